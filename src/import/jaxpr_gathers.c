// What moves lanes by amounts that are known only as the kernel runs.
#include "import/jaxpr_rules.h"

// Any integers, as i32s that lie on the same side of every size.
static TsReg index_operand(TsJaxpr *jaxpr, const TsMlirOp *op, size_t operand) {
    TsBuilder *builder = jaxpr->builder;
    const TsDtype *dtype = ts_operand_dtype(jaxpr, op, operand);
    TsReg index = ts_array(jaxpr, op, operand);
    if (dtype->bits + dtype->is_unsigned > 32)
        index = ts_with_integer(builder, ts_opcode_for(jaxpr, TS_LEAST, dtype), index, INT32_MAX);
    if (dtype->bits > 32)
        index = ts_with_integer(builder, TS_OP_SMAX, index, -1);
    return ts_cast(builder, index, dtype, ts_dtype_named(jaxpr, "int32"));
}

static TsReg within(TsBuilder *builder, TsReg index, int64_t highest) {
    return ts_with_integer(builder, TS_OP_SMIN, ts_with_integer(builder, TS_OP_SMAX, index, 0),
                           highest);
}

static TsReg roll_by_constant(TsBuilder *builder, TsReg value, int axis, int64_t shift) {
    int32_t size = ts_axis_size(builder, value, axis),
            moved = (int32_t)((shift % size + size) % size);
    if (!moved)
        return value;
    TsReg end = ts_slice(builder, value, axis, size - moved, 1, moved);
    return ts_concat(builder, end, ts_slice(builder, value, axis, 0, 1, size - moved), axis);
}

// With a stride, each index along `stride_axis` adds that much to the shift.
static void roll(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    TsBuilder *builder = jaxpr->builder;
    TsReg value = ts_array(jaxpr, op, 0);
    const TsType *type = ts_typeof(builder, value);
    int axis = ts_axis_param(jaxpr, "axis", type->rank);
    int32_t size = type->dims[axis];
    bool has_stride = ts_optional(&op->attributes, "stride");
    int64_t known;
    if (!has_stride && ts_is_constant(builder, ts_array(jaxpr, op, 1), &known)) {
        ts_jaxpr_give(jaxpr, op, roll_by_constant(builder, value, axis, known));
        return;
    }
    TsReg shift = ts_cast(builder, ts_array(jaxpr, op, 1), ts_operand_dtype(jaxpr, op, 1),
                          ts_dtype_named(jaxpr, "int64"));
    shift = ts_broadcast(builder, shift, type);
    if (has_stride) {
        TsReg rows =
            ts_indices_along(builder, type, ts_axis_param(jaxpr, "stride_axis", type->rank));
        shift = ts_offset(builder, shift, rows, ts_integer_param(jaxpr, "stride"));
    }
    shift =
        ts_convert(builder, TS_OP_TRUNC, ts_with_integer(builder, TS_OP_SREM, shift, size), TS_I32);
    TsReg source = ts_with_integer(builder, TS_OP_ADD, ts_indices_along(builder, type, axis), size);
    source =
        ts_with_integer(builder, TS_OP_UREM, ts_binary(builder, TS_OP_SUB, source, shift), size);
    ts_jaxpr_give(jaxpr, op, ts_gather(builder, value, source, axis));
}

// A window that would hang over an edge is moved back.
static void dynamic_slice(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    TsBuilder *builder = jaxpr->builder;
    TsReg value = ts_array(jaxpr, op, 0);
    const TsType *to = ts_result_tile(jaxpr, op, 0);
    for (int axis = 0; axis < to->rank; axis++) {
        int32_t room = ts_axis_size(builder, value, axis) - to->dims[axis];
        if (room <= 0)
            continue;
        TsType shape = *ts_typeof(builder, value);
        shape.dims[axis] = to->dims[axis];
        TsReg start = within(builder, index_operand(jaxpr, op, 1 + (size_t)axis), room);
        TsReg indices = ts_binary(builder, TS_OP_ADD, ts_indices_along(builder, &shape, axis),
                                  ts_broadcast(builder, start, &shape));
        value = ts_gather(builder, value, indices, axis);
    }
    ts_jaxpr_give(jaxpr, op, value);
}

// The parameters of a `gather`, as XLA documents them.
typedef struct {
    TsAxes offsets, collapsed, indexed, operand_batch, indices_batch;
    const TsType *operand, *result;
    TsReg indices;
    TsReg is_inside; // so far
} Gather;

static int place_in(TsAxes axes, int axis) {
    int place = 0;
    while (place < axes.count && axes.items[place] != axis)
        place++;
    return place;
}

static int item_of(TsJaxpr *jaxpr, TsAxes axes, int place) {
    if (place >= axes.count)
        ts_jaxpr_malformed(jaxpr, "has axes that do not match");
    return axes.items[place];
}

static TsReg window_start(TsJaxpr *jaxpr, Gather *gather, int axis) {
    TsBuilder *builder = jaxpr->builder;
    int last = ts_typeof(builder, gather->indices)->rank - 1;
    TsType spread = *gather->result;
    for (int i = 0; i < gather->offsets.count; i++)
        spread.dims[gather->offsets.items[i]] = 1;
    TsReg start = ts_slice(builder, gather->indices, last, place_in(gather->indexed, axis), 1, 1);
    start =
        ts_broadcast(builder, ts_reshape(builder, start, spread.rank, spread.dims), gather->result);
    int64_t room = (int64_t)gather->operand->dims[axis] -
                   ts_integer_item(jaxpr, ts_param(jaxpr, "slice_sizes"), (size_t)axis);
    gather->is_inside = ts_binary(builder, TS_OP_AND, gather->is_inside,
                                  ts_with_integer(builder, TS_OP_ULE, start, room));
    return within(builder, start, room);
}

// For each lane of the result, where it comes from along that axis of the operand.
static TsReg source_along(TsJaxpr *jaxpr, Gather *gather, int axis) {
    TsBuilder *builder = jaxpr->builder;
    if (gather->operand_batch.set >> axis & 1) {
        int of_indices =
            item_of(jaxpr, gather->indices_batch, place_in(gather->operand_batch, axis));
        TsAxes batch = ts_other_axes(gather->offsets.set, gather->result->rank);
        return ts_indices_along(builder, gather->result, item_of(jaxpr, batch, of_indices));
    }
    TsReg start = gather->indexed.set >> axis & 1 ? window_start(jaxpr, gather, axis)
                                                  : ts_constant(builder, gather->result->as_i32, 0);
    if (gather->collapsed.set >> axis & 1)
        return start;
    TsAxes kept =
        ts_other_axes(gather->collapsed.set | gather->operand_batch.set, gather->operand->rank);
    int along = item_of(jaxpr, gather->offsets, place_in(kept, axis));
    return ts_binary(builder, TS_OP_ADD, start, ts_indices_along(builder, gather->result, along));
}

static TsReg flattened(TsBuilder *builder, TsReg value) {
    return ts_reshape(builder, value, 1, (int32_t[]){(int32_t)ts_typeof(builder, value)->lanes});
}

static void gather(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    TsBuilder *builder = jaxpr->builder;
    TsReg value = ts_array(jaxpr, op, 0), indices = index_operand(jaxpr, op, 1);
    const TsType *from = ts_typeof(builder, value), *to = ts_result_tile(jaxpr, op, 0);
    const TsMlirAttribute *numbers = ts_param(jaxpr, "dimension_numbers");
    Gather plan = {.offsets = ts_as_axes(jaxpr, ts_item(jaxpr, numbers, 0), to->rank),
                   .collapsed = ts_as_axes(jaxpr, ts_item(jaxpr, numbers, 1), from->rank),
                   .indexed = ts_as_axes(jaxpr, ts_item(jaxpr, numbers, 2), from->rank),
                   .operand_batch = ts_as_axes(jaxpr, ts_item(jaxpr, numbers, 3), from->rank),
                   .indices_batch = ts_as_axes(jaxpr, ts_item(jaxpr, numbers, 4), to->rank),
                   .operand = from,
                   .result = to,
                   .indices = indices,
                   .is_inside = ts_constant(builder, to->as_i1, 1)};
    TsReg lanes = ts_constant(builder, to->as_i32, 0);
    for (int axis = 0; axis < from->rank; axis++) {
        lanes = ts_with_integer(builder, TS_OP_MUL, lanes, from->dims[axis]);
        lanes = ts_binary(builder, TS_OP_ADD, lanes, source_along(jaxpr, &plan, axis));
    }
    value = flattened(builder, value);
    value = ts_reshape_like(builder, ts_gather(builder, value, flattened(builder, lanes), 0), to);
    const TsMlirAttribute *fill = ts_optional(&op->attributes, "fill_value");
    if (fill)
        value = ts_select(builder, plan.is_inside, value,
                          ts_constant(builder, to, ts_as_integer(jaxpr, fill)));
    ts_jaxpr_give(jaxpr, op, value);
}

const TsJaxprRule ts_jaxpr_gather_rules[] = {
    {"roll", roll, 0},
    {"dynamic_slice", dynamic_slice, 0},
    {"gather", gather, 0},
    {0},
};
