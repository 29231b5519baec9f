// Products of matrices, and convolutions, which are made into those.
#include "import/jaxpr_rules.h"

static int32_t lanes_along(const TsType *type, TsAxes axes) {
    int32_t lanes = 1;
    for (int i = 0; i < axes.count; i++)
        lanes *= type->dims[axes.items[i]];
    return lanes;
}

// Narrow types are multiplied and summed in 32 bits.
static const TsDtype *accumulator_for(TsJaxpr *jaxpr, const TsMlirOp *op) {
    const TsDtype *dtypes[] = {ts_operand_dtype(jaxpr, op, 0), ts_operand_dtype(jaxpr, op, 1),
                               ts_result_dtype(jaxpr, op, 0)};
    bool has_floats = false, is_wide = false;
    for (size_t i = 0; i < TS_COUNT(dtypes); i++) {
        has_floats |= ts_is_floating(dtypes[i]);
        is_wide |= dtypes[i]->bits == 64;
    }
    if (is_wide && !has_floats)
        ts_jaxpr_unsupported(jaxpr, "of 64-bit integers");
    return ts_dtype_named(jaxpr, is_wide ? "float64" : has_floats ? "float32" : "int32");
}

static TsReg multiply(TsBuilder *builder, TsReg a, TsReg b) {
    TsType shape = *ts_typeof(builder, a);
    shape.dims[shape.rank - 1] = ts_axis_size(builder, b, shape.rank - 1);
    const TsType *type = ts_type_like(builder, shape.scalar, &shape);
    return ts_emit(
        builder, type,
        (TsInstruction){.op = TS_OP_DOT, TS_OPERANDS(a, b, ts_constant(builder, type, 0))});
}

// One side of a `dot_general` as a matrix, or a batch of them.
static TsReg as_matrices(TsJaxpr *jaxpr, const TsMlirOp *op, size_t side, TsReg value) {
    const TsType *type = ts_typeof(jaxpr->builder, value);
    const TsMlirAttribute *numbers = ts_param(jaxpr, "dimension_numbers");
    TsAxes summed = ts_as_axes(jaxpr, ts_item(jaxpr, ts_item(jaxpr, numbers, 0), side), type->rank);
    TsAxes batch = ts_as_axes(jaxpr, ts_item(jaxpr, ts_item(jaxpr, numbers, 1), side), type->rank);
    if (summed.set & batch.set)
        ts_jaxpr_malformed(jaxpr, "names an axis twice");
    TsAxes kept = ts_other_axes(summed.set | batch.set, type->rank), order = batch;
    TsAxes rows = side ? summed : kept, columns = side ? kept : summed;
    ts_append_axes(&order, rows);
    ts_append_axes(&order, columns);
    int32_t dims[] = {lanes_along(type, batch), lanes_along(type, rows),
                      lanes_along(type, columns)};
    value = ts_cast(jaxpr->builder, value, ts_operand_dtype(jaxpr, op, side),
                    accumulator_for(jaxpr, op));
    bool is_single = !batch.count;
    return ts_reshape(jaxpr->builder, ts_transpose(jaxpr, value, order), 3 - is_single,
                      dims + is_single);
}

void ts_give_product(TsJaxpr *jaxpr, const TsMlirOp *op, TsReg left, TsReg right) {
    TsBuilder *builder = jaxpr->builder;
    TsReg a = as_matrices(jaxpr, op, 0, left), b = as_matrices(jaxpr, op, 1, right);
    TsReg product = ts_reshape_like(builder, multiply(builder, a, b), ts_result_tile(jaxpr, op, 0));
    ts_jaxpr_give(
        jaxpr, op,
        ts_cast(builder, product, accumulator_for(jaxpr, op), ts_result_dtype(jaxpr, op, 0)));
}

static void dot_general(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    ts_give_product(jaxpr, op, ts_array(jaxpr, op, 0), ts_array(jaxpr, op, 1));
}

// The batch or the output feature, the input feature, and then the axes of space.
static TsAxes layout_of(TsJaxpr *jaxpr, size_t which, int rank) {
    TsAxes axes =
        ts_as_axes(jaxpr, ts_item(jaxpr, ts_param(jaxpr, "dimension_numbers"), which), rank);
    if (rank < 2 || axes.count != rank)
        ts_jaxpr_malformed(jaxpr, "has axes that do not match");
    return axes;
}

static TsReg laid_out(TsJaxpr *jaxpr, const TsMlirOp *op, size_t side, int rank) {
    TsReg value = ts_cast(jaxpr->builder, ts_array(jaxpr, op, side),
                          ts_operand_dtype(jaxpr, op, side), accumulator_for(jaxpr, op));
    return ts_transpose(jaxpr, value, layout_of(jaxpr, side, rank));
}

static int32_t spatial_param(TsJaxpr *jaxpr, const char *name, int axis) {
    return ts_integer_item(jaxpr, ts_param(jaxpr, name), (size_t)axis - 2);
}

// Splits that axis of the input in two: the place in the window, and then the window.
static TsReg unfold(TsJaxpr *jaxpr, TsReg input, int axis, int32_t width, int32_t count) {
    TsBuilder *builder = jaxpr->builder;
    const TsMlirAttribute *padding = ts_item(jaxpr, ts_param(jaxpr, "padding"), (size_t)axis - 2);
    TsMargins margins = {ts_integer_item(jaxpr, padding, 0), ts_integer_item(jaxpr, padding, 1),
                         spatial_param(jaxpr, "lhs_dilation", axis) - 1};
    TsReg zero =
        ts_constant(builder, ts_scalar_type(builder, ts_typeof(builder, input)->scalar), 0);
    input = ts_pad(jaxpr, input, zero, axis, margins);
    bool is_reversed = ts_optional(&jaxpr->op->attributes, "window_reversal") &&
                       spatial_param(jaxpr, "window_reversal", axis);
    TsReg *places = TS_NEW(jaxpr->arena, TsReg, (size_t)width);
    for (int32_t i = 0; i < width; i++) {
        int64_t start =
            (int64_t)(is_reversed ? width - 1 - i : i) * spatial_param(jaxpr, "rhs_dilation", axis);
        TsReg place = ts_slice(builder, input, axis, (int32_t)start,
                               spatial_param(jaxpr, "window_strides", axis), count);
        places[i] = ts_insert_axis(builder, place, axis);
    }
    return ts_concat_all(builder, places, (size_t)width, axis);
}

// For each group of features, the filters times a matrix with a column for each window.
static void convolve(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    TsBuilder *builder = jaxpr->builder;
    const TsType *to = ts_result_tile(jaxpr, op, 0);
    if (ts_integer_param(jaxpr, "batch_group_count") != 1)
        ts_jaxpr_unsupported(jaxpr, "with groups in its batch");
    TsReg input = laid_out(jaxpr, op, 0, to->rank), filters = laid_out(jaxpr, op, 1, to->rank);
    const TsType *window = ts_typeof(builder, filters);
    TsAxes layout = layout_of(jaxpr, 2, to->rank), order = {to->rank, {0}, layout.set};
    int32_t groups = ts_integer_param(jaxpr, "feature_group_count"), dims[TS_MAX_RANK];
    if (groups < 1)
        ts_jaxpr_malformed(jaxpr, "has a parameter that is out of range");
    for (int axis = to->rank; axis--;) {
        int place = axis < 2 ? !axis : axis; // the product has the features first
        order.items[layout.items[axis]] = place;
        dims[place] = to->dims[layout.items[axis]];
        if (axis >= 2)
            input = unfold(jaxpr, input, axis, window->dims[axis], dims[axis]);
    }
    int rank = ts_typeof(builder, input)->rank;
    uint32_t of_windows = 1; // the batch, and the second of each pair of axes
    for (int axis = 3; axis < rank; axis += 2)
        of_windows |= 1U << axis;
    TsAxes rows = ts_other_axes(of_windows, rank), columns = ts_other_axes(rows.set, rank);
    int32_t depth = (int32_t)window->lanes / window->dims[0];
    int32_t windows = lanes_along(ts_typeof(builder, input), columns);
    ts_append_axes(&rows, columns);
    input = ts_reshape(builder, ts_transpose(jaxpr, input, rows), 3,
                       (int32_t[]){groups, depth, windows});
    filters = ts_reshape(builder, filters, 3, (int32_t[]){groups, window->dims[0] / groups, depth});
    TsReg sums = ts_reshape(builder, multiply(builder, filters, input), to->rank, dims);
    sums = ts_transpose(jaxpr, sums, order);
    const TsDtype *wide = accumulator_for(jaxpr, op), *dtype = ts_result_dtype(jaxpr, op, 0);
    if (op->operands.count > 2)
        sums = ts_binary(
            builder, ts_opcode_for(jaxpr, TS_SUM, wide), sums,
            ts_cast(builder, ts_array(jaxpr, op, 2), ts_operand_dtype(jaxpr, op, 2), wide));
    ts_jaxpr_give(jaxpr, op, ts_cast(builder, sums, wide, dtype));
}

const TsJaxprRule ts_jaxpr_product_rules[] = {
    {"dot_general", dot_general, 0},
    {"conv_general_dilated", convolve, 0},
    {"conv", convolve, 0},
    {0},
};
