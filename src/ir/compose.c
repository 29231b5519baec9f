#include "ir/compose.h"

TsReg ts_integer_like(TsBuilder *builder, TsReg like, int64_t value) {
    return ts_constant(builder, ts_typeof(builder, like), value);
}

TsReg ts_float_like(TsBuilder *builder, TsReg like, double value) {
    TsScalar scalar = ts_typeof(builder, like)->scalar;
    if (!ts_is_float(scalar))
        ts_raise(builder->arena->trap, "malformed IR: an integer where a float is needed");
    return ts_integer_like(builder, like, (int64_t)ts_float_bits(scalar, value, TS_ROUND_NEAREST));
}

static TsReg emit_as(TsBuilder *builder, TsOpcode op, TsReg value, TsScalar to) {
    return ts_emit(builder, ts_type_like(builder, to, ts_typeof(builder, value)),
                   (TsInstruction){.op = op, TS_OPERANDS(value)});
}

static TsReg emit_computation(TsBuilder *builder, TsOpcode op, TsReg *operands) {
    const TsType *type = ts_typeof(builder, operands[0]);
    bool is_test = ts_ops[op].form == TS_FORM_INTEGER_TEST || ts_ops[op].form == TS_FORM_FLOAT_TEST;
    return ts_emit(builder, is_test ? ts_type_like(builder, TS_I1, type) : type,
                   (TsInstruction){.op = op,
                                   .operands = operands,
                                   .operand_count = (uint8_t)ts_ops[op].operand_count});
}

static TsReg mask_as_bytes(TsBuilder *builder, TsReg mask, bool is_signed) {
    TsReg bytes = ts_bitcast(builder, mask, TS_I8);
    if (!is_signed)
        return bytes;
    return emit_computation(builder, TS_OP_SUB,
                            (TsReg[]){ts_integer_like(builder, bytes, 0), bytes});
}

static TsReg lowest_bit(TsBuilder *builder, TsReg value) {
    TsReg one = ts_integer_like(builder, value, 1);
    TsReg bit = emit_computation(builder, TS_OP_AND, (TsReg[]){value, one});
    return emit_computation(builder, TS_OP_EQ, (TsReg[]){bit, one});
}

TsReg ts_convert(TsBuilder *builder, TsOpcode op, TsReg value, TsScalar to) {
    if (ts_typeof(builder, value)->scalar == to)
        return value;
    if (ts_typeof(builder, value)->scalar == TS_I1)
        value = mask_as_bytes(builder, value, op == TS_OP_SEXT || op == TS_OP_SITOF);
    if (to == TS_I1)
        return lowest_bit(builder, op == TS_OP_TRUNC ? value : emit_as(builder, op, value, TS_I32));
    return ts_typeof(builder, value)->scalar == to ? value : emit_as(builder, op, value, to);
}

static bool reads_sign(TsOpcode op) {
    return op == TS_OP_SDIV || op == TS_OP_SREM || op == TS_OP_ASHR || op == TS_OP_SMIN ||
           op == TS_OP_SMAX || op == TS_OP_SLT || op == TS_OP_SLE;
}

TsReg ts_compute(TsBuilder *builder, TsOpcode op, const TsReg *operands) {
    TsScalar scalar = ts_typeof(builder, operands[0])->scalar;
    bool is_logical = op == TS_OP_AND || op == TS_OP_OR || op == TS_OP_XOR;
    bool is_mask = scalar == TS_I1 && !is_logical;
    bool is_narrow = ts_is_float(scalar) && scalar < TS_F32;
    TsReg wide[3] = {0};
    for (int i = 0; i < ts_ops[op].operand_count && i < (int)TS_COUNT(wide); i++)
        wide[i] = is_mask     ? mask_as_bytes(builder, operands[i], reads_sign(op))
                  : is_narrow ? ts_convert(builder, TS_OP_FCONVERT, operands[i], TS_F32)
                              : operands[i];
    TsReg result = emit_computation(builder, op, wide);
    if (ts_typeof(builder, result)->scalar == TS_I1)
        return result;
    return ts_convert(builder, is_mask ? TS_OP_TRUNC : TS_OP_FCONVERT, result, scalar);
}

TsReg ts_select(TsBuilder *builder, TsReg condition, TsReg if_true, TsReg if_false) {
    const TsType *type = ts_typeof(builder, if_true);
    int64_t holds;
    // Triton folds this too, so a load that only the other side uses never runs on a GPU.
    if (ts_is_constant(builder, condition, &holds) && type == ts_typeof(builder, if_false))
        return holds ? if_true : if_false;
    if (if_true == if_false)
        return if_true;
    condition = ts_broadcast(builder, condition, type);
    return ts_emit(builder, type,
                   (TsInstruction){.op = TS_OP_SELECT, TS_OPERANDS(condition, if_true, if_false)});
}

TsReg ts_bitcast(TsBuilder *builder, TsReg value, TsScalar to) {
    return ts_typeof(builder, value)->scalar == to ? value
                                                   : emit_as(builder, TS_OP_BITCAST, value, to);
}

TsReg ts_truth_of(TsBuilder *builder, TsReg value) {
    TsInstruction test = {.op = TS_OP_NE,
                          .role = TS_ROLE_CAST,
                          TS_OPERANDS(value, ts_integer_like(builder, value, 0))};
    return ts_emit(builder, ts_type_like(builder, TS_I1, ts_typeof(builder, value)), test);
}

TsReg ts_bits_of(TsBuilder *builder, TsReg value) {
    int bytes = ts_typeof(builder, value)->bytes;
    return ts_bitcast(builder, value, (TsScalar)(TS_I8 + __builtin_ctz((unsigned)bytes)));
}

TsReg ts_broadcast(TsBuilder *builder, TsReg value, const TsType *shape) {
    const TsType *type = ts_type_like(builder, ts_typeof(builder, value)->scalar, shape);
    int64_t constant;
    if (type == ts_typeof(builder, value))
        return value;
    if (ts_is_constant(builder, value, &constant))
        return ts_constant(builder, type, constant);
    return ts_emit(builder, type, (TsInstruction){.op = TS_OP_BROADCAST, TS_OPERANDS(value)});
}

TsReg ts_reshape(TsBuilder *builder, TsReg value, int rank, const int32_t *dims) {
    const TsType *type = ts_type(builder, ts_typeof(builder, value)->scalar, rank, dims);
    if (type == ts_typeof(builder, value))
        return value;
    return ts_emit(builder, type, (TsInstruction){.op = TS_OP_RESHAPE, TS_OPERANDS(value)});
}

TsReg ts_as_tf32(TsBuilder *builder, TsReg value) {
    if (ts_typeof(builder, value)->scalar != TS_F32)
        return value;
    TsReg bits = ts_with_integer(builder, TS_OP_AND, ts_bits_of(builder, value), -(1 << 13));
    return ts_bitcast(builder, bits, TS_F32);
}

TsReg ts_offset(TsBuilder *builder, TsReg offset, TsReg index, int64_t scale) {
    // As in LLVM's getelementptr, even a one-bit index has a sign.
    if (ts_typeof(builder, index)->scalar == TS_I1)
        index = mask_as_bytes(builder, index, true);
    return ts_emit(builder, ts_typeof(builder, offset),
                   (TsInstruction){.op = TS_OP_OFFSET, .value = scale, TS_OPERANDS(offset, index)});
}

int32_t ts_axis_size(TsBuilder *builder, TsReg value, int64_t axis) {
    const TsType *type = ts_typeof(builder, value);
    if (axis < 0 || axis >= type->rank)
        ts_raise(builder->arena->trap, "malformed IR: a tile of rank %d has no axis %lld",
                 type->rank, (long long)axis);
    return type->dims[axis];
}

TsReg ts_insert_axis(TsBuilder *builder, TsReg value, int axis) {
    const TsType *type = ts_typeof(builder, value);
    int32_t dims[TS_MAX_RANK + 1];
    for (int i = 0; i <= type->rank; i++)
        dims[i] = i == axis ? 1 : type->dims[i - (i > axis)];
    return ts_reshape(builder, value, type->rank + 1, dims);
}

static const TsType *type_without_axis(TsBuilder *builder, TsReg value, int axis) {
    const TsType *type = ts_typeof(builder, value);
    ts_axis_size(builder, value, axis);
    int32_t dims[TS_MAX_RANK];
    for (int i = 0; i + 1 < type->rank; i++)
        dims[i] = type->dims[i + (i >= axis)];
    return ts_type(builder, type->scalar, type->rank - 1, dims);
}

static const TsType *type_with_size(TsBuilder *builder, TsReg value, int axis, int32_t size) {
    ts_axis_size(builder, value, axis);
    TsType type = *ts_typeof(builder, value);
    type.dims[axis] = size;
    return ts_type_like(builder, type.scalar, &type);
}

TsReg ts_drop_axis(TsBuilder *builder, TsReg value, int axis) {
    const TsType *type = type_without_axis(builder, value, axis);
    return ts_reshape(builder, value, type->rank, type->dims);
}

TsReg ts_merge_axes(TsBuilder *builder, TsReg value, int axis) {
    const TsType *type = ts_typeof(builder, value);
    int32_t dims[TS_MAX_RANK];
    for (int i = 0; i + 1 < type->rank; i++)
        dims[i] = i == axis ? type->dims[i] * type->dims[i + 1] : type->dims[i + (i > axis)];
    return ts_reshape(builder, value, type->rank - 1, dims);
}

TsReg ts_swap_axes(TsBuilder *builder, TsReg value, int first, int second) {
    TsType type = *ts_typeof(builder, value);
    int32_t first_size = ts_axis_size(builder, value, first);
    int32_t second_size = ts_axis_size(builder, value, second);
    type.dims[first] = second_size;
    type.dims[second] = first_size;
    uint8_t *order = TS_NEW(builder->arena, uint8_t, (size_t)type.rank);
    for (int i = 0; i < type.rank; i++)
        order[i] = (uint8_t)(i == first ? second : i == second ? first : i);
    return ts_emit(builder, ts_type_like(builder, type.scalar, &type),
                   (TsInstruction){.op = TS_OP_TRANSPOSE, .order = order, TS_OPERANDS(value)});
}

TsReg ts_slice(TsBuilder *builder, TsReg value, int axis, int32_t start, int32_t step,
               int32_t count) {
    return ts_emit(
        builder, type_with_size(builder, value, axis, count),
        (TsInstruction){
            .op = TS_OP_SLICE, .axis = axis, .start = start, .step = step, TS_OPERANDS(value)});
}

TsReg ts_concat(TsBuilder *builder, TsReg a, TsReg b, int axis) {
    int32_t size = ts_axis_size(builder, a, axis) + ts_axis_size(builder, b, axis);
    return ts_emit(builder, type_with_size(builder, a, axis, size),
                   (TsInstruction){.op = TS_OP_CONCAT, .axis = axis, TS_OPERANDS(a, b)});
}

TsReg ts_reduce(TsBuilder *builder, TsOpcode combine, TsReg value, int axis) {
    return ts_emit(
        builder, type_without_axis(builder, value, axis),
        (TsInstruction){.op = TS_OP_REDUCE, .axis = axis, .combine = combine, TS_OPERANDS(value)});
}
