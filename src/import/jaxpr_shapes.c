// Indices, and what moves lanes about. An array of PRNG keys ends in axes that hold their words,
// which no parameter mentions.
#include "import/jaxpr_rules.h"

static const TsType *operand_tile(TsJaxpr *jaxpr, const TsMlirOp *op) {
    return ts_typeof(jaxpr->builder, ts_array(jaxpr, op, 0));
}

void ts_append_axes(TsAxes *axes, TsAxes more) {
    for (int i = 0; i < more.count; i++)
        if (!(axes->set >> more.items[i] & 1))
            axes->items[axes->count++] = more.items[i];
    axes->set |= more.set;
}

TsAxes ts_other_axes(uint32_t set, int rank) {
    TsAxes others = {.set = ~set & ((1U << rank) - 1)};
    for (int axis = 0; axis < rank; axis++)
        if (others.set >> axis & 1)
            others.items[others.count++] = axis;
    return others;
}

TsReg ts_reshape_like(TsBuilder *builder, TsReg value, const TsType *shape) {
    int64_t constant;
    if (ts_is_constant(builder, value, &constant) &&
        ts_typeof(builder, value)->lanes == shape->lanes)
        return ts_constant(builder, ts_type_like(builder, ts_typeof(builder, value)->scalar, shape),
                           constant);
    return ts_reshape(builder, value, shape->rank, shape->dims);
}

TsReg ts_indices_along(TsBuilder *builder, const TsType *shape, int axis) {
    if (axis >= shape->rank)
        ts_raise(builder->arena->trap, "malformed IR: a tile of rank %d has no axis %d",
                 shape->rank, axis);
    int32_t dims[TS_MAX_RANK];
    for (int i = 0; i < shape->rank; i++)
        dims[i] = i == axis ? shape->dims[i] : 1;
    TsReg line = ts_emit(builder, ts_type(builder, TS_I32, 1, &dims[axis]),
                         (TsInstruction){.op = TS_OP_IOTA});
    return ts_broadcast(builder, ts_reshape(builder, line, shape->rank, dims), shape);
}

TsReg ts_transpose(TsJaxpr *jaxpr, TsReg value, TsAxes order) {
    const TsType *from = ts_typeof(jaxpr->builder, value);
    ts_append_axes(&order, ts_other_axes(order.set, from->rank));
    uint8_t *items = TS_NEW(jaxpr->arena, uint8_t, (size_t)order.count);
    int32_t dims[TS_MAX_RANK];
    bool moves = false;
    for (int i = 0; i < order.count; i++) {
        items[i] = (uint8_t)order.items[i];
        dims[i] = from->dims[items[i]];
        moves |= items[i] != i;
    }
    if (!moves)
        return value;
    return ts_emit(jaxpr->builder, ts_type(jaxpr->builder, from->scalar, from->rank, dims),
                   (TsInstruction){.op = TS_OP_TRANSPOSE, .order = items, TS_OPERANDS(value)});
}

TsReg ts_flip(TsBuilder *builder, TsReg value, int axis) {
    int32_t size = ts_axis_size(builder, value, axis);
    return ts_slice(builder, value, axis, size - 1, -1, size);
}

TsReg ts_concat_all(TsBuilder *builder, TsReg *parts, size_t count, int axis) {
    for (size_t gap = 1; gap < count; gap *= 2)
        for (size_t i = 0; i + gap < count; i += 2 * gap)
            parts[i] = ts_concat(builder, parts[i], parts[i + gap], axis);
    return parts[0];
}

TsReg ts_gather(TsBuilder *builder, TsReg value, TsReg indices, int axis) {
    const TsType *type =
        ts_type_like(builder, ts_typeof(builder, value)->scalar, ts_typeof(builder, indices));
    return ts_emit(builder, type,
                   (TsInstruction){.op = TS_OP_GATHER, .axis = axis, TS_OPERANDS(value, indices)});
}

static void iota(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    const TsType *shape = ts_result_tile(jaxpr, op, 0);
    TsReg indices =
        ts_indices_along(jaxpr->builder, shape, ts_axis_param(jaxpr, "dimension", shape->rank));
    ts_jaxpr_give(jaxpr, op,
                  ts_cast(jaxpr->builder, indices, ts_dtype_named(jaxpr, "int32"),
                          ts_result_dtype(jaxpr, op, 0)));
}

static TsAxes last_axes(int count, int rank) {
    return ts_other_axes((1U << (rank - count)) - 1, rank);
}

static void broadcast(TsJaxpr *jaxpr, const TsMlirOp *op, int names_axes) {
    TsBuilder *builder = jaxpr->builder;
    TsReg value = ts_array(jaxpr, op, 0);
    const TsType *from = ts_typeof(builder, value), *to = ts_result_tile(jaxpr, op, 0);
    TsAxes places = names_axes
                        ? ts_as_axes(jaxpr, ts_param(jaxpr, "broadcast_dimensions"), to->rank)
                        : (TsAxes){0};
    if (from->rank <= to->rank && places.count < from->rank)
        ts_append_axes(&places, last_axes(from->rank - places.count, to->rank));
    if (places.count != from->rank)
        ts_jaxpr_malformed(jaxpr, "does not place each axis");
    TsAxes order = {0};
    TsType spread = *to;
    for (int axis = 0; axis < to->rank; axis++) {
        spread.dims[axis] = 1;
        for (int i = 0; i < places.count; i++) {
            if (places.items[i] == axis) {
                spread.dims[axis] = from->dims[i];
                order.items[order.count++] = i;
            }
        }
    }
    if (from->rank)
        value = ts_reshape_like(builder, ts_transpose(jaxpr, value, order),
                                ts_type_like(builder, from->scalar, &spread));
    ts_jaxpr_give(jaxpr, op, ts_broadcast(builder, value, to));
}

static void reshape(TsJaxpr *jaxpr, const TsMlirOp *op, int may_transpose) {
    TsReg value = ts_array(jaxpr, op, 0);
    const TsMlirAttribute *order = ts_optional(&op->attributes, "dimensions");
    if (may_transpose && order)
        value = ts_transpose(jaxpr, value, ts_as_axes(jaxpr, order, operand_tile(jaxpr, op)->rank));
    ts_jaxpr_give(jaxpr, op, ts_reshape_like(jaxpr->builder, value, ts_result_tile(jaxpr, op, 0)));
}

static void transpose(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    TsAxes order = ts_as_axes(jaxpr, ts_param(jaxpr, "permutation"), operand_tile(jaxpr, op)->rank);
    ts_jaxpr_give(jaxpr, op, ts_transpose(jaxpr, ts_array(jaxpr, op, 0), order));
}

static void slice(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    TsReg value = ts_array(jaxpr, op, 0);
    const TsType *to = ts_result_tile(jaxpr, op, 0);
    const TsMlirAttribute *strides = ts_optional(&op->attributes, "strides");
    const TsMlirAttribute *starts = ts_param(jaxpr, "start_indices");
    for (int axis = 0; axis < to->rank && (size_t)axis < starts->items.count; axis++) {
        int32_t start = ts_integer_item(jaxpr, starts, (size_t)axis);
        int32_t step = strides ? ts_integer_item(jaxpr, strides, (size_t)axis) : 1;
        if (start || to->dims[axis] != ts_axis_size(jaxpr->builder, value, axis))
            value = ts_slice(jaxpr->builder, value, axis, start, step, to->dims[axis]);
    }
    ts_jaxpr_give(jaxpr, op, value);
}

static void reverse(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    TsReg value = ts_array(jaxpr, op, 0);
    const TsType *type = operand_tile(jaxpr, op);
    TsAxes axes = ts_as_axes(jaxpr, ts_param(jaxpr, "dimensions"), type->rank);
    for (int i = 0; i < axes.count; i++)
        value = ts_flip(jaxpr->builder, value, axes.items[i]);
    ts_jaxpr_give(jaxpr, op, value);
}

static void concatenate(TsJaxpr *jaxpr, const TsMlirOp *op, int stacks) {
    TsBuilder *builder = jaxpr->builder;
    int axis =
        ts_axis_param(jaxpr, stacks ? "axis" : "dimension", operand_tile(jaxpr, op)->rank + stacks);
    TsReg *parts = TS_NEW(jaxpr->arena, TsReg, op->operands.count);
    for (size_t i = 0; i < op->operands.count; i++) {
        parts[i] = ts_array(jaxpr, op, i);
        if (ts_typeof(builder, parts[i])->rank != operand_tile(jaxpr, op)->rank)
            ts_jaxpr_malformed(jaxpr, "has operands of different ranks");
        if (stacks)
            parts[i] = ts_insert_axis(builder, parts[i], axis);
    }
    ts_jaxpr_give(jaxpr, op, ts_concat_all(builder, parts, op->operands.count, axis));
}

static void split(TsJaxpr *jaxpr, const TsMlirOp *op, int unstacks) {
    TsBuilder *builder = jaxpr->builder;
    int axis = ts_axis_param(jaxpr, "axis", operand_tile(jaxpr, op)->rank);
    TsAtoms parts = ts_new_atoms(jaxpr, op->results.count);
    int32_t start = 0;
    for (size_t i = 0; i < parts.count; i++) {
        const TsType *type = ts_result_tile(jaxpr, op, i);
        int32_t size = unstacks ? 1 : type->dims[axis];
        TsReg part = ts_slice(builder, ts_array(jaxpr, op, 0), axis, start, 1, size);
        parts.items[i].reg = ts_reshape_like(builder, part, type);
        start += size;
    }
    ts_jaxpr_give_all(jaxpr, op, parts);
}

static int32_t checked_size(TsJaxpr *jaxpr, int64_t size) {
    if (size < 1)
        ts_jaxpr_unsupported(jaxpr, "with an empty array");
    if (size > TS_MAX_LANES)
        ts_raise(jaxpr->arena->trap, "a tile has more lanes than the limit of %d", TS_MAX_LANES);
    return (int32_t)size;
}

// Of the shape of `like`, but for its size along that axis.
static TsReg broadcast_along(TsJaxpr *jaxpr, TsReg value, TsReg like, int axis, int64_t size) {
    TsType shape = *ts_typeof(jaxpr->builder, like);
    shape.dims[axis] = checked_size(jaxpr, size);
    return ts_broadcast(jaxpr->builder, value, &shape);
}

static void tile(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    TsBuilder *builder = jaxpr->builder;
    TsReg value = ts_array(jaxpr, op, 0);
    for (int axis = operand_tile(jaxpr, op)->rank; axis--;) {
        int32_t count = ts_integer_item(jaxpr, ts_param(jaxpr, "reps"), (size_t)axis);
        if (count == 1)
            continue;
        value = ts_insert_axis(builder, value, axis);
        value = ts_merge_axes(builder, broadcast_along(jaxpr, value, value, axis, count), axis);
    }
    ts_jaxpr_give(jaxpr, op, value);
}

TsReg ts_pad(TsJaxpr *jaxpr, TsReg value, TsReg fill, int axis, TsMargins margins) {
    TsBuilder *builder = jaxpr->builder;
    int64_t size = ts_axis_size(builder, value, axis);
    if (margins.between) {
        value = ts_insert_axis(builder, value, axis + 1);
        TsReg gaps = broadcast_along(jaxpr, fill, value, axis + 1, margins.between);
        value = ts_merge_axes(builder, ts_concat(builder, value, gaps, axis + 1), axis);
        size += (size - 1) * margins.between;
        value = ts_slice(builder, value, axis, 0, 1, (int32_t)size);
    }
    if (margins.before > 0)
        value = ts_concat(builder, broadcast_along(jaxpr, fill, value, axis, margins.before), value,
                          axis);
    if (margins.after > 0)
        value = ts_concat(builder, value, broadcast_along(jaxpr, fill, value, axis, margins.after),
                          axis);
    if (margins.before >= 0 && margins.after >= 0)
        return value;
    return ts_slice(builder, value, axis, margins.before < 0 ? -margins.before : 0, 1,
                    checked_size(jaxpr, size + margins.before + margins.after));
}

static void pad(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    TsReg value = ts_array(jaxpr, op, 0);
    for (int axis = 0; axis < operand_tile(jaxpr, op)->rank; axis++) {
        const TsMlirAttribute *given =
            ts_item(jaxpr, ts_param(jaxpr, "padding_config"), (size_t)axis);
        TsMargins margins = {ts_integer_item(jaxpr, given, 0), ts_integer_item(jaxpr, given, 1),
                             ts_integer_item(jaxpr, given, 2)};
        value = ts_pad(jaxpr, value, ts_array(jaxpr, op, 1), axis, margins);
    }
    ts_jaxpr_give(jaxpr, op, value);
}

const TsJaxprRule ts_jaxpr_shape_rules[] = {
    {"iota", iota, 0},
    {"broadcast_in_dim", broadcast, true},
    {"broadcast_to", broadcast, false},
    {"reshape", reshape, true},
    {"squeeze", reshape, false},
    {"transpose", transpose, 0},
    {"slice", slice, 0},
    {"rev", reverse, 0},
    {"concatenate", concatenate, false},
    {"stack", concatenate, true},
    {"split", split, false},
    {"unstack", split, true},
    {"tile", tile, 0},
    {"pad", pad, 0},
    {0},
};
