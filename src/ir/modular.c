// Finds the arithmetic whose wraps are meant, beyond the operations that ops.def says consume one.
#include "ir/ir.h"

typedef const TsInstruction *Producer;

static bool is_quotient_of(Producer producer, TsReg dividend) {
    if (!producer)
        return false;
    TsOpcode op = producer->op;
    return (op == TS_OP_SDIV || op == TS_OP_UDIV || op == TS_OP_ASHR || op == TS_OP_LSHR) &&
           producer->operands[0] == dividend;
}

// `h - h // n * n`, or the same with shifts.
static bool is_remainder(const TsInstruction *difference, const Producer *producers) {
    Producer product = producers[difference->operands[1]];
    TsReg whole = difference->operands[0];
    return product && (product->op == TS_OP_MUL || product->op == TS_OP_SHL) &&
           (is_quotient_of(producers[product->operands[0]], whole) ||
            is_quotient_of(producers[product->operands[1]], whole));
}

static bool is_modular(const TsKernel *kernel, const TsInstruction *instruction,
                       const Producer *producers) {
    switch (instruction->op) {
    case TS_OP_SUB: return is_remainder(instruction, producers);
    case TS_OP_REDUCE: return ts_ops[instruction->combine].wraps == TS_WRAPS_DROPS;
    // On 8 or 16 bits, these two are as good as an `&`.
    case TS_OP_TRUNC:
    case TS_OP_SHL: return ts_type_of(kernel, instruction->result)->bytes < 4;
    default: return false;
    }
}

void ts_find_modular(TsArena *arena, TsKernel *kernel) {
    Producer *producers = TS_NEW(arena, Producer, kernel->registers.count);
    for (size_t at = 0; at < kernel->code.count; at++) {
        TsInstruction *instruction = &kernel->code.items[at];
        instruction->is_modular = is_modular(kernel, instruction, producers);
        producers[instruction->result] = instruction;
    }
}
