// Products of matrices.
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
static TsReg as_matrices(TsJaxpr *jaxpr, const TsMlirOp *op, size_t side) {
    TsReg value = ts_array(jaxpr, op, side);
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

static void dot_general(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    TsBuilder *builder = jaxpr->builder;
    TsReg a = as_matrices(jaxpr, op, 0), b = as_matrices(jaxpr, op, 1);
    TsReg product = ts_reshape_like(builder, multiply(builder, a, b), ts_result_tile(jaxpr, op, 0));
    ts_jaxpr_give(
        jaxpr, op,
        ts_cast(builder, product, accumulator_for(jaxpr, op), ts_result_dtype(jaxpr, op, 0)));
}

const TsJaxprRule ts_jaxpr_product_rules[] = {
    {"dot_general", dot_general, 0},
    {0},
};
