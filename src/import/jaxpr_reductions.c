// What combines the lanes along an axis.
#include "import/jaxpr_rules.h"

// Truth values are folded as bytes, but for logic.
static TsReg foldable_operand(TsJaxpr *jaxpr, const TsMlirOp *op) {
    const TsDtype *dtype = ts_operand_dtype(jaxpr, op, 0);
    TsReg value = ts_widen(jaxpr->builder, ts_array(jaxpr, op, 0), dtype);
    return dtype->scalar == TS_I1 ? ts_bits_of(jaxpr->builder, value) : value;
}

static void reduce(TsJaxpr *jaxpr, const TsMlirOp *op, int operation) {
    TsBuilder *builder = jaxpr->builder;
    const TsDtype *dtype = ts_operand_dtype(jaxpr, op, 0);
    TsOpcode combine = ts_opcode_for(jaxpr, (TsOperator)operation, dtype);
    TsReg value = foldable_operand(jaxpr, op);
    const TsType *type = ts_typeof(builder, value);
    TsAxes axes = ts_as_axes(jaxpr, ts_param(jaxpr, "axes"), type->rank);
    // The outer axes go first, since those folds are over whole rows.
    for (int axis = 0, gone = 0; axis < type->rank; axis++)
        if (axes.set >> axis & 1)
            value = ts_reduce(builder, combine, value, axis - gone++);
    ts_give_narrowed(jaxpr, op, dtype->scalar == TS_I1 ? ts_truth_of(builder, value) : value);
}

const TsJaxprRule ts_jaxpr_reduction_rules[] = {
    {"reduce_sum", reduce, TS_SUM},    {"reduce_prod", reduce, TS_PRODUCT},
    {"reduce_min", reduce, TS_LEAST},  {"reduce_max", reduce, TS_GREATEST},
    {"reduce_and", reduce, TS_ALL},    {"reduce_or", reduce, TS_ANY},
    {"reduce_xor", reduce, TS_PARITY}, {0},
};
