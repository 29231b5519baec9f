#include "ir/gang.h"

#include "ir/builder.h"

// A gang's tiles should stay near the processor.
enum { MOST_GANG_LANES = 16384, MOST_MEMBERS = 256 };

static bool is_first_index(const TsInstruction *instruction) {
    return instruction->op == TS_OP_PROGRAM_ID && instruction->axis == 0;
}

// Each member makes its own writes, even where all are alike.
static bool has_members(const TsInstruction *instruction, const bool *varies) {
    bool has_any = varies[instruction->result] || is_first_index(instruction) ||
                   instruction->op == TS_OP_STORE || instruction->op == TS_OP_ATOMIC;
    for (int i = 0; i < instruction->operand_count; i++)
        has_any |= varies[instruction->operands[i]];
    return has_any;
}

// By register: whether it may differ between members. They all take the same branches.
static const bool *find_varying(TsArena *arena, const TsKernel *kernel) {
    bool *varies = TS_NEW(arena, bool, kernel->registers.count);
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t at = 0; at < kernel->code.count; at++) {
            const TsInstruction *instruction = &kernel->code.items[at];
            if (instruction->result && !varies[instruction->result] &&
                has_members(instruction, varies))
                changed = varies[instruction->result] = true;
        }
    }
    return varies;
}

// The rest know their program, count lanes across the tile, or judge a tile as a whole.
static bool can_join(const TsInstruction *instruction, const bool *varies) {
    switch (instruction->op) {
    case TS_OP_PTX:
    case TS_OP_PROBE:
    case TS_OP_PRINT:
    case TS_OP_PRINT_LINE: return false;
    case TS_OP_GET_LANE:
    case TS_OP_SET_LANE:
    case TS_OP_HISTOGRAM:
    case TS_OP_DOT: return !has_members(instruction, varies);
    case TS_OP_PROMISE:
        return ts_is_hint(instruction->promise) || !has_members(instruction, varies);
    default: return true;
    }
}

int32_t ts_best_gang_size(TsArena *arena, const TsKernel *kernel) {
    if (kernel->chip || kernel->needs_order || kernel->open_loop_count)
        return 0;
    const bool *varies = find_varying(arena, kernel);
    size_t widest = MOST_GANG_LANES / MOST_MEMBERS;
    for (size_t at = 0; at < kernel->code.count; at++) {
        const TsInstruction *instruction = &kernel->code.items[at];
        if (!can_join(instruction, varies))
            return 0;
        for (int i = -1; i < instruction->operand_count && has_members(instruction, varies); i++) {
            const TsType *type =
                ts_type_of(kernel, i < 0 ? instruction->result : instruction->operands[i]);
            if (type && type->rank + 2 > TS_MAX_RANK)
                return 0;
            widest = type && type->lanes > widest ? type->lanes : widest;
        }
    }
    return (int32_t)(MOST_GANG_LANES / widest);
}

typedef struct {
    TsBuilder types; // serves only to intern them
    TsArena *arena;
    const TsKernel *single;
    TsKernel *gang;
    int32_t members;
    const bool *varies;
    TsReg *shared; // by register: a copy for every member, if it does not vary and needs one
} Widening;

// `first` places, and then the type's axes, or else `rank` axes of size 1.
static const TsType *with_first_axis(Widening *widening, int32_t first, const TsType *type,
                                     int rank) {
    int32_t dims[TS_MAX_RANK] = {first};
    for (int axis = 0; axis < rank; axis++)
        dims[axis + 1] = type->rank ? type->dims[axis] : 1;
    return ts_type(&widening->types, type->scalar, rank + 1, dims);
}

static const TsType *for_members(Widening *widening, const TsType *type) {
    return with_first_axis(widening, widening->members, type, type->rank);
}

static TsReg new_register(Widening *widening, const TsType *type) {
    TS_PUSH(widening->arena, widening->gang->registers, type);
    return (TsReg)widening->gang->registers.count - 1;
}

static void append(Widening *widening, TsInstruction instruction) {
    TsReg *operands = TS_NEW(widening->arena, TsReg, instruction.operand_count);
    for (int i = 0; i < instruction.operand_count; i++)
        operands[i] = instruction.operands[i];
    instruction.operands = operands;
    if (instruction.op != TS_OP_JUMP_UNLESS)
        ts_verify(widening->arena->trap, widening->gang, &instruction);
    TS_PUSH(widening->arena, widening->gang->code, instruction);
}

static TsReg emit(Widening *widening, TsReg result, TsInstruction instruction) {
    instruction.result = result;
    instruction.result_count = 1;
    append(widening, instruction);
    return result;
}

static TsReg move_lanes(Widening *widening, TsOpcode op, TsReg result, TsReg operand,
                        bool is_last_use) {
    bool may_have_wrapped = !ts_is_float(ts_type_of(widening->gang, operand)->scalar);
    return emit(widening, result,
                (TsInstruction){.op = op,
                                .tracks_wraps = may_have_wrapped,
                                .last_uses = is_last_use,
                                TS_OPERANDS(operand)});
}

// Comes straight after the register is set, and so is hoisted as far.
static void share(Widening *widening, TsReg reg) {
    const TsType *type = ts_type_of(widening->single, reg);
    if (!widening->shared[reg])
        return;
    TsReg one = reg;
    if (type->rank)
        one = move_lanes(widening, TS_OP_RESHAPE,
                         new_register(widening, with_first_axis(widening, 1, type, type->rank)),
                         reg, false);
    move_lanes(widening, TS_OP_BROADCAST, widening->shared[reg], one, one != reg);
}

static void count_members(Widening *widening, const TsInstruction *index) {
    const TsType *type = ts_type_of(widening->gang, index->result);
    TsReg first =
        emit(widening, new_register(widening, ts_type_of(widening->single, index->result)), *index);
    TsReg firsts = move_lanes(widening, TS_OP_BROADCAST, new_register(widening, type), first, true);
    TsReg places = emit(widening, new_register(widening, type), (TsInstruction){.op = TS_OP_IOTA});
    emit(widening, index->result,
         (TsInstruction){.op = TS_OP_ADD, .last_uses = 3, TS_OPERANDS(firsts, places)});
}

// Gives the members' scalars that many axes of size 1.
static void lift_scalar(Widening *widening, TsInstruction *copy, int operand, int rank) {
    const TsType *lanes = ts_type_of(widening->gang, copy->operands[operand]);
    const TsType *type = with_first_axis(widening, widening->members,
                                         ts_scalar_type(&widening->types, lanes->scalar), rank);
    copy->operands[operand] = move_lanes(widening, TS_OP_RESHAPE, new_register(widening, type),
                                         copy->operands[operand], false);
    copy->last_uses |= UINT64_C(1) << operand;
}

static void widen_hint(Widening *widening, TsInstruction *copy, int rank) {
    for (int i = 0; !rank && i < copy->operand_count; i++)
        lift_scalar(widening, copy, i, 1);
    size_t axes = rank ? (size_t)rank : 1;
    int32_t *numbers = TS_NEW(widening->arena, int32_t, 1 + axes);
    numbers[0] = 1;
    memcpy(numbers + 1, copy->promise->numbers, axes * sizeof *numbers);
    TsPromise *hint = TS_NEW(widening->arena, TsPromise, 1);
    *hint = *copy->promise;
    hint->numbers = numbers;
    copy->promise = hint;
}

static const uint8_t *widened_order(Widening *widening, const uint8_t *order, int rank) {
    uint8_t *wider = TS_NEW(widening->arena, uint8_t, (size_t)rank + 1);
    for (int axis = 0; axis < rank; axis++)
        wider[axis + 1] = (uint8_t)(order[axis] + 1);
    return wider;
}

static void widen(Widening *widening, const TsInstruction *instruction) {
    TsInstruction copy = *instruction;
    TsReg operands[TS_MAX_OPERANDS] = {0};
    for (int i = 0; i < copy.operand_count; i++) {
        TsReg reg = instruction->operands[i];
        operands[i] = widening->varies[reg] ? reg : widening->shared[reg];
    }
    copy.operands = operands;
    copy.has_members = true;
    copy.axis++;
    int rank = ts_type_of(widening->single, instruction->operands[0])->rank;
    if (copy.op == TS_OP_BROADCAST && !rank)
        lift_scalar(widening, &copy, 0, ts_type_of(widening->single, copy.result)->rank);
    else if (copy.op == TS_OP_TRANSPOSE)
        copy.order = widened_order(widening, copy.order, rank);
    else if (copy.op == TS_OP_PROMISE)
        widen_hint(widening, &copy, rank);
    else if (ts_ops[copy.op].form == TS_FORM_ACCESS)
        copy.access.vectors.axis++;
    append(widening, copy);
}

static void declare_registers(Widening *widening) {
    const TsKernel *single = widening->single;
    for (TsReg reg = 0; reg < single->registers.count; reg++) {
        const TsType *type = ts_type_of(single, reg);
        new_register(widening, widening->varies[reg] ? for_members(widening, type) : type);
    }
    for (size_t at = 0; at < single->code.count; at++) {
        const TsInstruction *user = &single->code.items[at];
        for (int i = 0; i < user->operand_count && has_members(user, widening->varies); i++) {
            TsReg reg = user->operands[i];
            if (!widening->varies[reg] && !widening->shared[reg])
                widening->shared[reg] =
                    new_register(widening, for_members(widening, ts_type_of(single, reg)));
        }
    }
}

const TsKernel *ts_gang_kernel(TsArena *arena, const TsKernel *kernel, int32_t members) {
    TsKernel *gang = TS_NEW(arena, TsKernel, 1);
    *gang = *kernel;
    memset(&gang->registers, 0, sizeof gang->registers);
    memset(&gang->code, 0, sizeof gang->code);
    Widening widening = {.types.arena = arena,
                         .arena = arena,
                         .single = kernel,
                         .gang = gang,
                         .members = members,
                         .varies = find_varying(arena, kernel),
                         .shared = TS_NEW(arena, TsReg, kernel->registers.count)};
    declare_registers(&widening);
    for (size_t i = 0; i < kernel->parameters.count; i++)
        share(&widening, kernel->parameters.items[i].reg);

    uint32_t *places = TS_NEW(arena, uint32_t, kernel->code.count);
    for (size_t at = 0; at < kernel->code.count; at++) {
        const TsInstruction *instruction = &kernel->code.items[at];
        places[at] = (uint32_t)gang->code.count;
        if (is_first_index(instruction))
            count_members(&widening, instruction);
        else if (has_members(instruction, widening.varies))
            widen(&widening, instruction);
        else
            TS_PUSH(arena, gang->code, *instruction);
        if (instruction->result)
            share(&widening, instruction->result);
    }
    gang->entry = places[kernel->entry];
    for (size_t at = 0; at < gang->code.count; at++) {
        TsInstruction *instruction = &gang->code.items[at];
        if (ts_is_jump(instruction))
            instruction->target = places[instruction->target];
    }
    return gang;
}
