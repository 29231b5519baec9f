// Triton swaps lanes by XOR, which would seem to mix each with the other.
#include "ir/ir.h"

typedef const TsInstruction *Producer;

static Producer made_by(const Producer *producers, Producer user, int operand, TsOpcode op) {
    Producer producer = user ? producers[user->operands[operand]] : NULL;
    return producer && producer->op == op ? producer : NULL;
}

// The axis whose pairs it swaps, or -1.
static int swapped_axis(const TsKernel *kernel, Producer swap, const Producer *producers) {
    Producer spread = made_by(producers, swap, 1, TS_OP_BROADCAST);
    Producer kept = made_by(producers, spread, 0, TS_OP_RESHAPE);
    Producer sum = made_by(producers, kept ? kept : spread, 0, TS_OP_REDUCE);
    if (!sum || sum->combine != TS_OP_XOR || sum->operands[0] != swap->operands[0])
        return -1;
    const TsType *type = ts_type_of(kernel, swap->result);
    const TsType *sums = ts_type_of(kernel, spread->operands[0]);
    bool is_in_place = !sums->rank || sums->dims[sum->axis] == 1;
    return is_in_place && type->dims[sum->axis] == 2 ? sum->axis : -1;
}

void ts_find_swaps(TsArena *arena, TsKernel *kernel) {
    Producer *producers = TS_NEW(arena, Producer, kernel->registers.count);
    for (size_t at = 0; at < kernel->code.count; at++) {
        TsInstruction *instruction = &kernel->code.items[at];
        int axis = instruction->op == TS_OP_XOR ? swapped_axis(kernel, instruction, producers) : -1;
        if (axis >= 0) {
            instruction->op = TS_OP_SLICE;
            instruction->operand_count = 1;
            instruction->axis = axis;
            instruction->start = 1;
            instruction->step = -1;
        }
        producers[instruction->result] = instruction;
    }
}
