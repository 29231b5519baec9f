// What combines the lanes along an axis.
#include "import/jaxpr_rules.h"
#include "ir/combine.h"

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

static TsReg reduce_and_keep_axis(TsBuilder *builder, TsOpcode combine, TsReg value, int axis) {
    return ts_insert_axis(builder, ts_reduce(builder, combine, value, axis), axis);
}

// The first of equals wins, and a NaN beats any number.
static void find_extreme(TsJaxpr *jaxpr, const TsMlirOp *op, int operation) {
    TsBuilder *builder = jaxpr->builder;
    const TsDtype *dtype = ts_operand_dtype(jaxpr, op, 0);
    TsReg value = foldable_operand(jaxpr, op);
    const TsType *type = ts_typeof(builder, value);
    TsAxes axes = ts_as_axes(jaxpr, ts_param(jaxpr, "axes"), type->rank);
    if (axes.count != 1)
        ts_jaxpr_malformed(jaxpr, "needs one axis");
    int axis = axes.items[0];
    TsReg best = reduce_and_keep_axis(builder, ts_opcode_for(jaxpr, (TsOperator)operation, dtype),
                                      value, axis);
    TsReg wins = ts_binary(builder, ts_opcode_for(jaxpr, TS_EQUAL, dtype), value,
                           ts_broadcast(builder, best, type));
    if (ts_is_floating(dtype))
        wins = ts_binary(builder, TS_OP_OR, wins,
                         ts_not(builder, ts_binary(builder, TS_OP_FEQ, value, value)));
    TsReg indices = ts_select(builder, wins, ts_indices_along(builder, type, axis),
                              ts_constant(builder, type->as_i32, INT32_MAX));
    TsReg first = ts_reduce(builder, TS_OP_SMIN, indices, axis);
    ts_jaxpr_give(
        jaxpr, op,
        ts_cast(builder, first, ts_dtype_named(jaxpr, "int32"), ts_result_dtype(jaxpr, op, 0)));
}

// An i64 for each lane that orders it by its value, and equals by `from_end`, which is its low
// half.
static TsReg ranks_of(TsJaxpr *jaxpr, const TsMlirOp *op, TsReg from_end, bool wants_greatest) {
    TsBuilder *builder = jaxpr->builder;
    const TsDtype *dtype = ts_operand_dtype(jaxpr, op, 0);
    if (dtype->bits > 32)
        ts_jaxpr_unsupported(jaxpr, "of a 64-bit type");
    TsReg rank = ts_bits_of(builder, foldable_operand(jaxpr, op));
    rank = ts_convert(builder, dtype->is_unsigned ? TS_OP_ZEXT : TS_OP_SEXT, rank, TS_I32);
    if (dtype->is_unsigned)
        rank = ts_with_integer(builder, TS_OP_XOR, rank, INT32_MIN);
    if (ts_is_floating(dtype))
        rank = ts_select(builder, ts_with_integer(builder, TS_OP_SLT, rank, 0),
                         ts_with_integer(builder, TS_OP_XOR, rank, INT32_MAX), rank);
    if (!wants_greatest)
        rank = ts_with_integer(builder, TS_OP_XOR, rank, -1);
    rank = ts_with_integer(builder, TS_OP_SHL, ts_convert(builder, TS_OP_SEXT, rank, TS_I64), 32);
    return ts_offset(builder, rank, from_end, 1);
}

// The approximate one is given the exact answer.
static void top_k(TsJaxpr *jaxpr, const TsMlirOp *op, int is_approximate) {
    TsBuilder *builder = jaxpr->builder;
    TsReg value = ts_array(jaxpr, op, 0);
    const TsType *type = ts_typeof(builder, value);
    int axis = ts_integer_param(jaxpr, is_approximate ? "reduction_dimension" : "axis");
    axis += axis < 0 ? type->rank : 0;
    int32_t size = ts_axis_size(builder, value, axis),
            count = ts_result_tile(jaxpr, op, 0)->dims[axis];
    if (count < 1 || count > size)
        ts_jaxpr_malformed(jaxpr, "has values of the wrong types");
    TsReg from_end = ts_binary(builder, TS_OP_SUB, ts_constant(builder, type->as_i32, size),
                               ts_indices_along(builder, type, axis));
    TsReg ranks =
        ranks_of(jaxpr, op, from_end, !is_approximate || ts_flag_param(jaxpr, "is_max_k"));
    TsReg *best = TS_NEW(jaxpr->arena, TsReg, (size_t)count);
    for (int32_t i = 0; i < count; i++) {
        best[i] = reduce_and_keep_axis(builder, TS_OP_SMAX, ranks, axis);
        TsReg is_taken = ts_binary(builder, TS_OP_EQ, ranks, ts_broadcast(builder, best[i], type));
        ranks = ts_select(builder, is_taken, ts_integer_like(builder, ranks, INT64_MIN), ranks);
    }
    from_end =
        ts_convert(builder, TS_OP_TRUNC, ts_concat_all(builder, best, (size_t)count, axis), TS_I32);
    TsReg indices =
        ts_binary(builder, TS_OP_SUB, ts_integer_like(builder, from_end, size), from_end);
    TsAtom results[] = {{.reg = ts_gather(builder, value, indices, axis)}, {.reg = indices}};
    ts_jaxpr_give_all(jaxpr, op, (TsAtoms){TS_COUNT(results), results});
}

typedef struct {
    TsBuilder *builder;
    TsOpcode combine;
} Accumulation;

static void emit_step(void *context, const TsReg *arguments, TsReg *results) {
    const Accumulation *accumulation = context;
    results[0] =
        ts_binary(accumulation->builder, accumulation->combine, arguments[0], arguments[1]);
}

static void accumulate(TsJaxpr *jaxpr, const TsMlirOp *op, int operation) {
    TsBuilder *builder = jaxpr->builder;
    TsReg value = ts_wide_operand(jaxpr, op, 0);
    int axis = ts_axis_param(jaxpr, "axis", ts_typeof(builder, value)->rank);
    Accumulation accumulation = {
        builder, ts_opcode_for(jaxpr, (TsOperator)operation, ts_operand_dtype(jaxpr, op, 0))};
    bool is_reversed = ts_flag_param(jaxpr, "reverse");
    value = is_reversed ? ts_flip(builder, value, axis) : value;
    ts_scan_with(builder, &(TsBody){emit_step, &accumulation, 2, 1}, &value, axis);
    ts_give_narrowed(jaxpr, op, is_reversed ? ts_flip(builder, value, axis) : value);
}

const TsJaxprRule ts_jaxpr_reduction_rules[] = {
    {"reduce_sum", reduce, TS_SUM},        {"reduce_prod", reduce, TS_PRODUCT},
    {"reduce_min", reduce, TS_LEAST},      {"reduce_max", reduce, TS_GREATEST},
    {"reduce_and", reduce, TS_ALL},        {"reduce_or", reduce, TS_ANY},
    {"reduce_xor", reduce, TS_PARITY},     {"argmin", find_extreme, TS_LEAST},
    {"argmax", find_extreme, TS_GREATEST}, {"top_k", top_k, false},
    {"approx_top_k", top_k, true},         {"cumsum", accumulate, TS_SUM},
    {"cumprod", accumulate, TS_PRODUCT},   {"cummin", accumulate, TS_LEAST},
    {"cummax", accumulate, TS_GREATEST},   {0},
};
