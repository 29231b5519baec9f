// The commonest operations on single integers, which are most of the instructions of a loop over
// copies or blocks. This path can only accept: a mark or a wrap sends the step to ts_evaluate().
#ifndef TILESAN_VM_SCALARS_H
#define TILESAN_VM_SCALARS_H

#include "vm/evaluate.h"

static inline bool ts_is_plain_integer(const TsTile *tile) {
    return tile->form == TS_UNIFORM && !ts_is_float(tile->type->scalar) &&
           !((uintptr_t)tile->excess | (uintptr_t)tile->shadow | (uintptr_t)tile->nans);
}

// In 64 bits. False if the operation is another, or if its result needs more.
static inline bool ts_exact_scalar(TsOpcode op, TsTile *const *operands, int64_t *result) {
    int64_t a = operands[0]->base, b = operands[1]->base;
    // Narrower ones have rules of their own, for signs and for wraps.
    bool are_numbers = operands[0]->type->bytes >= 4;
    switch (op) {
    case TS_OP_ADD: return are_numbers && !__builtin_add_overflow(a, b, result);
    case TS_OP_SUB: return are_numbers && !__builtin_sub_overflow(a, b, result);
    case TS_OP_MUL: return are_numbers && !__builtin_mul_overflow(a, b, result);
    case TS_OP_SDIV: *result = b > 0 ? a / b : 0; return are_numbers && b > 0;
    case TS_OP_SREM: *result = b > 0 ? a % b : 0; return are_numbers && b > 0;
    case TS_OP_SLT: *result = a < b; return are_numbers;
    case TS_OP_SLE: *result = a <= b; return are_numbers;
    case TS_OP_EQ: *result = a == b; return true;
    case TS_OP_NE: *result = a != b; return true;
    case TS_OP_AND: *result = a & b; return true;
    case TS_OP_OR: *result = a | b; return true;
    case TS_OP_XOR: *result = a ^ b; return true;
    case TS_OP_SELECT: *result = a ? b : operands[2]->base; return true;
    default: return false;
    }
}

// NULL if the step needs the general way.
static inline TsTile *ts_quick_scalar(TsPool *pool, TsStep step) {
    int count = step.instruction->operand_count;
    if (step.type->rank || count < 2 || pool->is_dense)
        return NULL;
    for (int i = 0; i < count; i++)
        if (!ts_is_plain_integer(step.operands[i]))
            return NULL;
    int64_t value;
    bool fits = ts_exact_scalar(step.instruction->op, step.operands, &value) &&
                ts_fits(step.type, value, value);
    return fits ? ts_uniform(pool, step.type, value) : NULL;
}

#endif
