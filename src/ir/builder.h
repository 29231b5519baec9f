// Appends verified instructions to a kernel. One that gives the same value in every turn of a loop,
// or in every program, is placed before that loop, or before the kernel's entry.
#ifndef TILESAN_IR_BUILDER_H
#define TILESAN_IR_BUILDER_H

#include "base/table.h"
#include "ir/ir.h"

typedef TS_LIST(TsInstruction) TsCode;

typedef struct {
    TsCode code;
    size_t first_register;
    bool in_open_loop;
    size_t open_loop; // its number, counted from 1, if this is one
} TsLevel;

typedef struct {
    size_t level; // the outermost at which its value is known
    bool is_constant;
    int64_t value;
} TsRegisterFacts;

typedef struct {
    TsArena *arena;
    TsKernel *kernel;
    const TsLocation *location; // of the instructions to come
    TsRole role;                // likewise
    TsTable types, constants;
    TS_LIST(TsLevel) levels; // the launch, the program, then each unfinished loop
    TS_LIST(TsRegisterFacts) facts;
    uint32_t label_count;
    size_t instruction_count;
} TsBuilder;

// For a TsInstruction literal.
#define TS_OPERANDS(...) \
    .operands = (TsReg[]){__VA_ARGS__}, .operand_count = TS_COUNT(((TsReg[]){__VA_ARGS__}))

void ts_builder_start(TsBuilder *builder, TsArena *arena, TsKernel *kernel);
void ts_builder_finish(TsBuilder *builder);

const TsType *ts_type(TsBuilder *builder, TsScalar scalar, int rank, const int32_t *dims);

static inline const TsType *ts_scalar_type(TsBuilder *builder, TsScalar scalar) {
    return ts_type(builder, scalar, 0, NULL);
}

static inline const TsType *ts_type_like(TsBuilder *builder, TsScalar scalar, const TsType *shape) {
    return ts_type(builder, scalar, shape->rank, shape->dims);
}

static inline const TsType *ts_typeof(const TsBuilder *builder, TsReg reg) {
    return ts_type_of(builder->kernel, reg);
}

TsReg ts_parameter(TsBuilder *builder, TsScalar scalar, bool is_buffer);

// Gives the instruction a new register of that type, or none if `type` is NULL.
TsReg ts_emit(TsBuilder *builder, const TsType *type, TsInstruction instruction);
// For an instruction whose results are already made, by ts_variable().
void ts_emit_in_place(TsBuilder *builder, TsInstruction instruction);

// `value` is cut to the lane; for a float it is the bits.
TsReg ts_constant(TsBuilder *builder, const TsType *type, int64_t value);
bool ts_is_constant(const TsBuilder *builder, TsReg reg, int64_t *value);

// A variable is a register that is assigned on several paths. It is read once for each assignment,
// by ts_take(), so what is computed from it never changes under its users.
TsReg ts_variable(TsBuilder *builder, const TsType *type);
void ts_assign(TsBuilder *builder, TsReg variable, TsReg value);
TsReg ts_take(TsBuilder *builder, TsReg variable);

uint32_t ts_new_label(TsBuilder *builder);
void ts_place_label(TsBuilder *builder, uint32_t label);
void ts_jump(TsBuilder *builder, uint32_t label);
void ts_jump_unless(TsBuilder *builder, TsReg condition, uint32_t label);

// Every jump backwards is the end of one of these. Returns the label of the loop's start.
uint32_t ts_begin_loop(TsBuilder *builder, bool is_open);
void ts_end_loop(TsBuilder *builder, uint32_t start);

// The code between these two is handed back, and is no part of the kernel; what it needs that does
// not depend on the variables made in between is.
void ts_begin_trial(TsBuilder *builder);
TsCode ts_end_trial(TsBuilder *builder);

#endif
