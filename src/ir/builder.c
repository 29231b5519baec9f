#include "ir/builder.h"

enum { LAUNCH_LEVEL, PROGRAM_LEVEL };

static size_t current_level(const TsBuilder *builder) {
    return builder->levels.count - 1;
}

static void push_level(TsBuilder *builder, bool in_open_loop) {
    TsLevel level = {.first_register = builder->facts.count, .in_open_loop = in_open_loop};
    TS_PUSH(builder->arena, builder->levels, level);
}

static TsCode pop_level(TsBuilder *builder) {
    const TsLevel *level = &builder->levels.items[--builder->levels.count];
    for (size_t reg = level->first_register; reg < builder->facts.count; reg++)
        if (builder->facts.items[reg].level > current_level(builder))
            builder->facts.items[reg].level = current_level(builder);
    return level->code;
}

static void merge_level(TsBuilder *builder) {
    TsCode inner = pop_level(builder);
    TsCode *outer = &builder->levels.items[current_level(builder)].code;
    for (size_t i = 0; i < inner.count; i++)
        TS_PUSH(builder->arena, *outer, inner.items[i]);
}

static TsReg new_register(TsBuilder *builder, const TsType *type, size_t level) {
    TS_PUSH(builder->arena, builder->kernel->registers, type);
    TS_PUSH(builder->arena, builder->facts, (TsRegisterFacts){.level = level});
    return (TsReg)builder->facts.count - 1;
}

void ts_builder_start(TsBuilder *builder, TsArena *arena, TsKernel *kernel) {
    *builder = (TsBuilder){.arena = arena, .kernel = kernel};
    new_register(builder, NULL, LAUNCH_LEVEL);
    push_level(builder, false);
    push_level(builder, false);
}

void ts_builder_finish(TsBuilder *builder) {
    ts_emit(builder, NULL, (TsInstruction){.op = TS_OP_RETURN});
    TsKernel *kernel = builder->kernel;
    kernel->entry = (uint32_t)builder->levels.items[LAUNCH_LEVEL].code.count;
    merge_level(builder);
    TsCode code = builder->levels.items[LAUNCH_LEVEL].code;
    kernel->code.items = code.items;
    kernel->code.count = kernel->code.capacity = code.count;
    ts_analyse(builder->arena, kernel, builder->label_count);
    ts_find_sites(builder->arena, kernel);
}

static TsType *intern_type(TsBuilder *builder, TsScalar scalar, int rank, const int32_t *dims) {
    TsTrap *trap = builder->arena->trap;
    if (rank > TS_MAX_RANK)
        ts_raise(trap, "a tile has more axes than the limit of %d", TS_MAX_RANK);
    int32_t key[1 + TS_MAX_RANK] = {(int32_t)scalar};
    size_t lanes = 1;
    for (int i = 0; i < rank; i++) {
        if (dims[i] < 1)
            ts_raise(trap, "malformed IR: a tile has no lanes");
        key[1 + i] = dims[i];
        lanes *= (size_t)dims[i];
        if (lanes > TS_MAX_LANES)
            ts_raise(trap, "a tile has more lanes than the limit of %d", TS_MAX_LANES);
    }
    void **slot =
        ts_table_slot(builder->arena, &builder->types, key, (size_t)(1 + rank) * sizeof *key);
    if (!*slot) {
        TsType *type = TS_NEW(builder->arena, TsType, 1);
        *type = (TsType){
            .scalar = scalar, .bytes = ts_scalars[scalar].bytes, .rank = rank, .lanes = lanes};
        memcpy(type->dims, key + 1, sizeof type->dims);
        *slot = type;
    }
    return *slot;
}

const TsType *ts_type(TsBuilder *builder, TsScalar scalar, int rank, const int32_t *dims) {
    TsType *type = intern_type(builder, scalar, rank, dims);
    if (type->as_i64)
        return type;
    TsType *kin[] = {intern_type(builder, TS_I1, rank, dims),
                     intern_type(builder, TS_I32, rank, dims),
                     intern_type(builder, TS_I64, rank, dims), type};
    for (size_t i = 0; i < TS_COUNT(kin); i++) {
        kin[i]->as_i1 = kin[0];
        kin[i]->as_i32 = kin[1];
        kin[i]->as_i64 = kin[2];
    }
    return type;
}

TsReg ts_parameter(TsBuilder *builder, TsScalar scalar, bool is_buffer) {
    TsReg reg = new_register(builder, ts_scalar_type(builder, scalar), LAUNCH_LEVEL);
    TsParameter parameter = {.reg = reg, .is_buffer = is_buffer};
    TS_PUSH(builder->arena, builder->kernel->parameters, parameter);
    return reg;
}

static void append(TsBuilder *builder, size_t level, TsInstruction instruction) {
    if (++builder->instruction_count > TS_MAX_INSTRUCTIONS)
        ts_raise(builder->arena->trap, "the kernel has more operations than the limit of %d",
                 TS_MAX_INSTRUCTIONS);
    TsReg *operands = TS_NEW(builder->arena, TsReg, instruction.operand_count);
    for (int i = 0; i < instruction.operand_count; i++)
        operands[i] = instruction.operands[i];
    instruction.operands = operands;
    instruction.location = builder->location;
    instruction.role = instruction.role ? instruction.role : builder->role;
    instruction.in_open_loop = builder->levels.items[level].in_open_loop;
    ts_verify(builder->arena->trap, builder->kernel, &instruction);
    TS_PUSH(builder->arena, builder->levels.items[level].code, instruction);
}

// An operation with no effect is safe on any operands, so it may run where it is not needed.
static size_t earliest_level(const TsBuilder *builder, const TsInstruction *instruction) {
    if (ts_ops[instruction->op].form >= TS_FORM_ACCESS || instruction->op == TS_OP_MOVE)
        return current_level(builder);
    size_t level = instruction->op == TS_OP_PROGRAM_ID ? PROGRAM_LEVEL : LAUNCH_LEVEL;
    for (int i = 0; i < instruction->operand_count; i++) {
        size_t known = builder->facts.items[instruction->operands[i]].level;
        level = known > level ? known : level;
    }
    return level;
}

TsReg ts_emit(TsBuilder *builder, const TsType *type, TsInstruction instruction) {
    size_t level = earliest_level(builder, &instruction);
    instruction.result = type ? new_register(builder, type, level) : 0;
    instruction.result_count = type != NULL;
    append(builder, level, instruction);
    return instruction.result;
}

void ts_emit_in_place(TsBuilder *builder, TsInstruction instruction) {
    append(builder, current_level(builder), instruction);
}

TsReg ts_constant(TsBuilder *builder, const TsType *type, int64_t value) {
    value = type->scalar == TS_I1 ? value & 1 : ts_lane_extend(type->bytes, (uint64_t)value);
    uint64_t key[] = {(uintptr_t)type, (uint64_t)value};
    void **slot = ts_table_slot(builder->arena, &builder->constants, key, sizeof key);
    if (!*slot) {
        TsReg *reg = TS_NEW(builder->arena, TsReg, 1);
        *reg = ts_emit(builder, type, (TsInstruction){.op = TS_OP_CONSTANT, .value = value});
        builder->facts.items[*reg].is_constant = true;
        builder->facts.items[*reg].value = value;
        *slot = reg;
    }
    return *(TsReg *)*slot;
}

bool ts_is_constant(const TsBuilder *builder, TsReg reg, int64_t *value) {
    *value = builder->facts.items[reg].value;
    return builder->facts.items[reg].is_constant;
}

TsReg ts_variable(TsBuilder *builder, const TsType *type) {
    return new_register(builder, type, current_level(builder));
}

void ts_assign(TsBuilder *builder, TsReg variable, TsReg value) {
    ts_emit_in_place(
        builder, (TsInstruction){
                     .op = TS_OP_MOVE, .result = variable, .result_count = 1, TS_OPERANDS(value)});
}

TsReg ts_take(TsBuilder *builder, TsReg variable) {
    return ts_emit(builder, ts_typeof(builder, variable),
                   (TsInstruction){.op = TS_OP_MOVE, .last_uses = 1, TS_OPERANDS(variable)});
}

uint32_t ts_new_label(TsBuilder *builder) {
    return builder->label_count++;
}

void ts_place_label(TsBuilder *builder, uint32_t label) {
    ts_emit(builder, NULL, (TsInstruction){.op = TS_OP_LABEL, .target = label});
}

void ts_jump(TsBuilder *builder, uint32_t label) {
    ts_emit(builder, NULL, (TsInstruction){.op = TS_OP_JUMP, .target = label});
}

void ts_jump_unless(TsBuilder *builder, TsReg condition, uint32_t label) {
    ts_emit(builder, NULL,
            (TsInstruction){.op = TS_OP_JUMP_UNLESS, .target = label, TS_OPERANDS(condition)});
}

uint32_t ts_begin_loop(TsBuilder *builder, bool is_open) {
    size_t *count = &builder->kernel->open_loop_count;
    if (is_open)
        ts_emit(builder, NULL, (TsInstruction){.op = TS_OP_ENTER, .value = (int64_t)(*count)++});
    push_level(builder, is_open || builder->levels.items[current_level(builder)].in_open_loop);
    builder->levels.items[current_level(builder)].open_loop = is_open ? *count : 0;
    uint32_t start = ts_new_label(builder);
    ts_place_label(builder, start);
    return start;
}

void ts_end_loop(TsBuilder *builder, uint32_t start) {
    int64_t number = (int64_t)builder->levels.items[current_level(builder)].open_loop;
    if (number)
        ts_emit(builder, NULL, (TsInstruction){.op = TS_OP_TURN, .value = number - 1});
    ts_jump(builder, start);
    merge_level(builder);
}

void ts_begin_trial(TsBuilder *builder) {
    push_level(builder, false);
}

TsCode ts_end_trial(TsBuilder *builder) {
    return pop_level(builder);
}
