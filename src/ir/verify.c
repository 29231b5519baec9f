#include "ir/refs.h"

typedef struct {
    const TsInstruction *instruction;
    const TsType *result, *operands[TS_MAX_OPERANDS];
} Typed;

static bool is_integer(const TsType *type) {
    return type->scalar >= TS_I8 && type->scalar <= TS_I64;
}

static bool is_wide_float(const TsType *type) {
    return type->scalar == TS_F32 || type->scalar == TS_F64;
}

static bool is_scalar(const TsType *type, TsScalar scalar) {
    return type->rank == 0 && type->scalar == scalar;
}

static bool is_tile_like(const TsType *type, TsScalar scalar, const TsType *shape) {
    return type->scalar == scalar && ts_same_shape(type, shape);
}

static bool same_but_for_axis(const TsType *a, const TsType *b, int axis) {
    bool same = a->rank == b->rank && axis >= 0 && axis < a->rank;
    for (int i = 0; same && i < a->rank; i++)
        same = i == axis || a->dims[i] == b->dims[i];
    return same;
}

static bool operands_are(const Typed *typed, int first, const TsType *type) {
    for (int i = first; i < typed->instruction->operand_count; i++)
        if (typed->operands[i] != type)
            return false;
    return true;
}

// Whether `op` computes on lanes of `type`.
static bool computes_on(TsOpcode op, const TsType *type) {
    if (ts_ops[op].form == TS_FORM_FLOAT || ts_ops[op].form == TS_FORM_FLOAT_TEST)
        return is_wide_float(type);
    bool is_logical = op == TS_OP_AND || op == TS_OP_OR || op == TS_OP_XOR;
    return is_integer(type) || (is_logical && type->scalar == TS_I1);
}

static bool source_is_valid(const Typed *typed) {
    const TsInstruction *instruction = typed->instruction;
    const TsType *result = typed->result;
    if (instruction->op == TS_OP_CONSTANT)
        return result->scalar == TS_I1
                   ? (uint64_t)instruction->value <= 1
                   : instruction->value ==
                         ts_lane_extend(result->bytes, (uint64_t)instruction->value);
    if (instruction->op == TS_OP_IOTA)
        return result->rank == 1 && result->scalar == TS_I32 && instruction->value >= INT32_MIN &&
               instruction->value <= (int64_t)INT32_MAX + 1 - (int64_t)result->lanes;
    return is_scalar(result, TS_I32) && instruction->axis >= 0 && instruction->axis < 3;
}

static bool broadcast_is_valid(const TsType *from, const TsType *to) {
    bool valid = from->rank == 0 || from->rank == to->rank;
    for (int i = 0; valid && i < from->rank; i++)
        valid = from->dims[i] == 1 || from->dims[i] == to->dims[i];
    return valid;
}

static bool transpose_is_valid(const uint8_t *order, const TsType *from, const TsType *to) {
    uint32_t seen = 0;
    for (int i = 0; i < to->rank; i++) {
        if (order[i] >= from->rank || from->dims[order[i]] != to->dims[i])
            return false;
        seen |= 1U << order[i];
    }
    return from->rank == to->rank && __builtin_popcount(seen) == to->rank;
}

static bool slice_is_valid(const TsInstruction *slice, const TsType *from, const TsType *to) {
    if (!same_but_for_axis(from, to, slice->axis))
        return false;
    int64_t last = slice->start + (int64_t)slice->step * (to->dims[slice->axis] - 1);
    int32_t size = from->dims[slice->axis];
    return slice->start >= 0 && slice->start < size && last >= 0 && last < size;
}

static bool is_reduced_shape(const TsType *from, const TsType *to, int axis) {
    bool is_reduced = from->rank == to->rank + 1 && axis >= 0 && axis < from->rank;
    for (int i = 0; is_reduced && i < to->rank; i++)
        is_reduced = to->dims[i] == from->dims[i + (i >= axis)];
    return is_reduced;
}

static bool shape_is_valid(const Typed *typed) {
    const TsInstruction *instruction = typed->instruction;
    const TsType *result = typed->result, *a = typed->operands[0], *b = typed->operands[1];
    int axis = instruction->axis;
    if (instruction->op == TS_OP_BITCAST)
        return ts_same_shape(a, result) && a->bytes == result->bytes && result->scalar != TS_I1;
    if (a->scalar != result->scalar)
        return false;
    switch (instruction->op) {
    case TS_OP_BROADCAST: return broadcast_is_valid(a, result);
    case TS_OP_RESHAPE: return a->lanes == result->lanes;
    case TS_OP_TRANSPOSE: return transpose_is_valid(instruction->order, a, result);
    case TS_OP_SLICE: return slice_is_valid(instruction, a, result);
    case TS_OP_CONCAT:
        return a->scalar == b->scalar && same_but_for_axis(a, result, axis) &&
               same_but_for_axis(b, result, axis) &&
               a->dims[axis] + b->dims[axis] == result->dims[axis];
    case TS_OP_GATHER:
        return is_integer(b) && ts_same_shape(b, result) && same_but_for_axis(a, result, axis);
    case TS_OP_REDUCED: return a == result && is_reduced_shape(b, result, axis);
    case TS_OP_GET_LANE: return result->rank == 0 && is_scalar(b, TS_I32);
    case TS_OP_SET_LANE: return a->rank == 0 && is_scalar(b, TS_I32);
    default: return a == result;
    }
}

static bool conversion_is_valid(TsOpcode op, const TsType *from, const TsType *to) {
    bool integers = is_integer(from) && is_integer(to);
    switch (op) {
    case TS_OP_SEXT:
    case TS_OP_ZEXT: return integers && from->bytes < to->bytes;
    case TS_OP_TRUNC: return integers && from->bytes > to->bytes;
    case TS_OP_SITOF:
    case TS_OP_UITOF: return is_integer(from) && ts_is_float(to->scalar);
    case TS_OP_FTOSI:
    case TS_OP_FTOUI: return ts_is_float(from->scalar) && is_integer(to);
    default: return ts_is_float(from->scalar) && ts_is_float(to->scalar);
    }
}

static bool libdevice_is_valid(const Typed *typed) {
    const TsLibdeviceFunction *function = typed->instruction->function;
    bool valid = function->operand_count == typed->instruction->operand_count &&
                 function->result == typed->result->scalar;
    for (int i = 0; valid && i < function->operand_count; i++)
        valid = function->operands[i] == typed->operands[i]->scalar;
    return valid;
}

static bool lanewise_is_valid(const Typed *typed) {
    TsOpcode op = typed->instruction->op;
    const TsType *result = typed->result, *a = typed->operands[0];
    for (int i = 0; i < typed->instruction->operand_count; i++)
        if (!ts_same_shape(typed->operands[i], result))
            return false;
    switch (ts_ops[op].form) {
    case TS_FORM_INTEGER:
    case TS_FORM_FLOAT: return operands_are(typed, 0, result) && computes_on(op, result);
    case TS_FORM_INTEGER_TEST:
    case TS_FORM_FLOAT_TEST:
        return result->scalar == TS_I1 && operands_are(typed, 1, a) && computes_on(op, a);
    case TS_FORM_OFFSET:
        return a == result && a->scalar == TS_I64 && is_integer(typed->operands[1]);
    case TS_FORM_SELECT: return a->scalar == TS_I1 && operands_are(typed, 1, result);
    case TS_FORM_CONVERT: return conversion_is_valid(op, a, result);
    default: return op == TS_OP_PTX || libdevice_is_valid(typed);
    }
}

static bool reduce_is_valid(const TsInstruction *reduce, const TsType *from, const TsType *to) {
    return from->scalar == to->scalar && is_reduced_shape(from, to, reduce->axis) &&
           ts_is_foldable(reduce->combine) && computes_on(reduce->combine, from);
}

static bool dot_is_valid(const TsType *a, const TsType *b, const TsType *c) {
    int rank = c->rank;
    return rank >= 2 && (is_wide_float(c) || c->scalar == TS_I32) && a->scalar == c->scalar &&
           b->scalar == c->scalar && same_but_for_axis(a, c, rank - 1) &&
           same_but_for_axis(b, c, rank - 2) && a->dims[rank - 1] == b->dims[rank - 2];
}

static bool collective_is_valid(const Typed *typed) {
    const TsType *result = typed->result, *a = typed->operands[0], *b = typed->operands[1];
    switch (typed->instruction->op) {
    case TS_OP_REDUCE: return reduce_is_valid(typed->instruction, a, result);
    case TS_OP_SCAN:
        return a == result && same_but_for_axis(a, result, typed->instruction->axis) &&
               typed->instruction->combine == (is_integer(a) ? TS_OP_ADD : TS_OP_FADD) &&
               computes_on(typed->instruction->combine, a);
    case TS_OP_DOT: return typed->operands[2] == result && dot_is_valid(a, b, result);
    default:
        return is_integer(a) && is_tile_like(b, TS_I1, a) && result->rank == 1 &&
               result->scalar == TS_I32;
    }
}

static bool access_is_valid(const Typed *typed) {
    const TsInstruction *instruction = typed->instruction;
    bool is_cas = instruction->op == TS_OP_ATOMIC && instruction->access.atomic == TS_ATOMIC_CAS;
    if (instruction->operand_count != (is_cas ? TS_EXPECTED : TS_VALUE) + 1)
        return false;
    const TsType *value = typed->operands[TS_VALUE];
    return is_tile_like(typed->operands[TS_ORIGIN], TS_I32, value) &&
           is_tile_like(typed->operands[TS_OFFSET], TS_I64, value) &&
           is_tile_like(typed->operands[TS_MASK], TS_I1, value) && value->scalar != TS_I1 &&
           operands_are(typed, TS_VALUE, value) && (!typed->result || typed->result == value);
}

static bool line_is_valid(const TsInstruction *print) {
    size_t gaps = 0;
    for (size_t i = 0; i < print->line.count; i++)
        gaps += !print->line.pieces[i].text;
    return gaps == print->operand_count;
}

static bool promise_is_valid(const Typed *typed) {
    const TsPromise *promise = typed->instruction->promise;
    const TsType *const *operands = typed->operands;
    int count = typed->instruction->operand_count;
    if (ts_is_hint(promise))
        return count == TS_MASK + 1 && !ts_is_float(operands[TS_OFFSET]->scalar) &&
               is_tile_like(operands[TS_ORIGIN], TS_I32, operands[TS_OFFSET]) &&
               is_tile_like(operands[TS_MASK], TS_I1, operands[TS_OFFSET]);
    bool holds = promise->kind == TS_SPECIALISED ||
                 (count >= TS_OUTER_AXES && (count - TS_OUTER_AXES) % 2 == 0);
    for (int i = 0; i < count; i++)
        holds &= is_integer(operands[i]) && operands[i]->rank == 0;
    return holds;
}

static bool gives_number(TsOpcode op) {
    return op == TS_OP_PEEK || op == TS_OP_VIEW || op == TS_OP_TEST_PHASE || op == TS_OP_FORK ||
           op == TS_OP_STEAL;
}

static bool ref_operation_is_valid(const Typed *typed) {
    const TsInstruction *instruction = typed->instruction;
    const TsType *const *operands = typed->operands;
    int first_number = 0;
    if (instruction->op == TS_OP_READ || instruction->op == TS_OP_WRITE) {
        const TsType *value = typed->result ? typed->result : operands[TS_REF_VALUE];
        first_number = typed->result ? TS_REF_VALUE : TS_REF_VALUE + 1;
        if (instruction->operand_count < first_number ||
            !is_tile_like(operands[TS_REF_MASK], TS_I1, value))
            return false;
    }
    for (int i = first_number; i < instruction->operand_count; i++)
        if (!is_integer(operands[i]) || (operands[i]->rank && !first_number))
            return false;
    return !gives_number(instruction->op) || is_scalar(typed->result, TS_I32);
}

static bool is_valid(const Typed *typed) {
    const TsInstruction *instruction = typed->instruction;
    const TsType *a = typed->operands[0];
    bool takes_origin = instruction->op == TS_OP_ADDRESS_OF;
    switch (ts_ops[instruction->op].form) {
    case TS_FORM_SOURCE: return source_is_valid(typed);
    case TS_FORM_SHAPE: return shape_is_valid(typed);
    case TS_FORM_COLLECTIVE: return collective_is_valid(typed);
    case TS_FORM_ADDRESS:
        return a->scalar == (takes_origin ? TS_I32 : TS_I64) &&
               is_tile_like(typed->result, takes_origin ? TS_I64 : TS_I32, a);
    case TS_FORM_ACCESS: return access_is_valid(typed);
    case TS_FORM_REF: return ref_operation_is_valid(typed);
    case TS_FORM_EFFECT:
        if (instruction->op == TS_OP_PROMISE)
            return promise_is_valid(typed);
        if (instruction->op == TS_OP_PRINT_LINE)
            return line_is_valid(instruction);
        return instruction->op == TS_OP_PRINT ? instruction->operand_count <= 1
                                              : a->scalar == TS_I1;
    case TS_FORM_CONTROL:
        if (instruction->op == TS_OP_LOOP_STEP)
            return !ts_is_float(a->scalar);
        return instruction->op != TS_OP_JUMP_UNLESS || is_scalar(a, TS_I1);
    default: return lanewise_is_valid(typed);
    }
}

static bool has_valid_counts(const TsKernel *kernel, const TsInstruction *instruction) {
    const TsOpInfo *info = &ts_ops[instruction->op];
    bool has_result = (info->form < TS_FORM_REF && instruction->op != TS_OP_STORE) ||
                      instruction->op == TS_OP_READ || gives_number(instruction->op) ||
                      (instruction->op == TS_OP_STEP && instruction->result);
    if (instruction->op == TS_OP_PTX ? !instruction->result_count
                                     : instruction->result_count != has_result)
        return false;
    if (instruction->operand_count > TS_MAX_OPERANDS || instruction->result_count > TS_MAX_OPERANDS)
        return false;
    if (info->operand_count != TS_ANY_COUNT && info->operand_count != instruction->operand_count)
        return false;
    for (int i = 0; i < instruction->operand_count; i++) {
        TsReg operand = instruction->operands[i];
        // A result is built while its operands are read, so it cannot be one of them.
        if (!operand || operand >= kernel->registers.count || operand == instruction->result)
            return false;
    }
    return has_result == (instruction->result != 0) &&
           instruction->result + instruction->result_count <= kernel->registers.count;
}

void ts_verify(TsTrap *trap, const TsKernel *kernel, const TsInstruction *instruction) {
    const char *name = ts_ops[instruction->op].name;
    if (!has_valid_counts(kernel, instruction))
        ts_raise(trap, "malformed IR: `%s` has the wrong operands or results", name);
    static const TsType absent;
    Typed typed = {.instruction = instruction, .result = ts_type_of(kernel, instruction->result)};
    for (int i = 0; i < TS_MAX_OPERANDS; i++)
        typed.operands[i] =
            i < instruction->operand_count ? ts_type_of(kernel, instruction->operands[i]) : &absent;
    bool valid = is_valid(&typed);
    for (TsReg i = 1; valid && i < instruction->result_count; i++)
        valid = ts_same_shape(ts_type_of(kernel, instruction->result + i), typed.result);
    if (!valid)
        ts_raise(trap, "malformed IR: `%s` cannot take these types or shapes", name);
}
