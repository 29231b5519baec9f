// Powers, roundings and the transcendental functions.
#include "import/jaxpr_rules.h"

#include <math.h>
#include <stdio.h>

static TsReg float_operand(TsJaxpr *jaxpr, const TsMlirOp *op, size_t operand) {
    if (!ts_is_floating(ts_operand_dtype(jaxpr, op, operand)))
        ts_jaxpr_malformed(jaxpr, "has integers where it needs floats");
    return ts_wide_operand(jaxpr, op, operand);
}

static void vectorised(TsJaxpr *jaxpr, const TsMlirOp *op, int opcode) {
    TsReg operands[3] = {0};
    for (int i = 0; i < ts_ops[opcode].operand_count; i++)
        operands[i] = float_operand(jaxpr, op, (size_t)i);
    ts_give_narrowed(jaxpr, op, ts_compute(jaxpr->builder, (TsOpcode)opcode, operands));
}

// `name` is C's for doubles. `b` may be none.
static TsReg call_by_lane(TsJaxpr *jaxpr, const char *name, TsReg a, TsReg b) {
    const TsType *type = ts_typeof(jaxpr->builder, a);
    char symbol[32];
    snprintf(symbol, sizeof symbol, "__nv_%s%s", name, type->scalar == TS_F32 ? "f" : "");
    return ts_emit(jaxpr->builder, type,
                   (TsInstruction){.op = TS_OP_LIBDEVICE,
                                   .function = ts_libdevice_find(symbol),
                                   .operands = (TsReg[]){a, b},
                                   .operand_count = b ? 2 : 1});
}

// The primitive has the name of the function.
static void by_lane(TsJaxpr *jaxpr, const TsMlirOp *op, int operand_count) {

    TsReg a = float_operand(jaxpr, op, 0), b = operand_count > 1 ? float_operand(jaxpr, op, 1) : 0;
    ts_give_narrowed(jaxpr, op, call_by_lane(jaxpr, op->name, a, b));
}

static void remainder_of(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    const TsDtype *dtype = ts_result_dtype(jaxpr, op, 0);
    TsReg a = ts_wide_operand(jaxpr, op, 0), b = ts_wide_operand(jaxpr, op, 1);
    ts_give_narrowed(
        jaxpr, op,
        ts_is_floating(dtype)
            ? call_by_lane(jaxpr, "fmod", a, b)
            : ts_binary(jaxpr->builder, dtype->is_unsigned ? TS_OP_UREM : TS_OP_SREM, a, b));
}

static TsReg inverse_of(TsBuilder *builder, TsReg value) {
    return ts_binary(builder, TS_OP_FDIV, ts_float_like(builder, value, 1), value);
}

static void reciprocal(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    ts_give_narrowed(jaxpr, op, inverse_of(jaxpr->builder, float_operand(jaxpr, op, 0)));
}

static void logistic(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    TsBuilder *builder = jaxpr->builder;
    TsReg odds = ts_unary(builder, TS_OP_EXP, ts_negated(builder, float_operand(jaxpr, op, 0)));
    ts_give_narrowed(jaxpr, op, inverse_of(builder, ts_with_float(builder, TS_OP_FADD, odds, 1)));
}

static void one_minus_square(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    TsBuilder *builder = jaxpr->builder;
    TsReg value = float_operand(jaxpr, op, 0), sum = ts_with_float(builder, TS_OP_FADD, value, 1);
    TsReg difference = ts_binary(builder, TS_OP_FSUB, ts_float_like(builder, value, 1), value);
    ts_give_narrowed(jaxpr, op, ts_binary(builder, TS_OP_FMUL, sum, difference));
}

// The logarithm of the rounded sum, scaled by how much the rounding changed the operand.
static void log_of_one_plus(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    TsBuilder *builder = jaxpr->builder;
    TsReg value = float_operand(jaxpr, op, 0), sum = ts_with_float(builder, TS_OP_FADD, value, 1);
    TsReg rounded = ts_with_float(builder, TS_OP_FSUB, sum, 1);
    TsReg scale =
        ts_select(builder, ts_binary(builder, TS_OP_FEQ, value, rounded),
                  ts_float_like(builder, value, 1), ts_binary(builder, TS_OP_FDIV, value, rounded));
    TsReg result = ts_binary(builder, TS_OP_FMUL, ts_unary(builder, TS_OP_LOG, sum), scale);
    ts_give_narrowed(jaxpr, op,
                     ts_select(builder, ts_with_float(builder, TS_OP_FEQ, sum, 1), value, result));
}

// The variant is the exponent, unless it is zero.
static void integer_power(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    TsBuilder *builder = jaxpr->builder;
    const TsDtype *dtype = ts_result_dtype(jaxpr, op, 0);
    TsOpcode times = ts_opcode_for(jaxpr, TS_PRODUCT, dtype);
    int32_t exponent = variant ? variant : ts_integer_param(jaxpr, "y");
    TsReg square = ts_wide_operand(jaxpr, op, 0), power = 0;
    for (int32_t rest = exponent < 0 ? -exponent : exponent; rest; rest >>= 1) {
        if (rest & 1)
            power = power ? ts_binary(builder, times, power, square) : square;
        square = ts_binary(builder, times, square, square);
    }
    if (!power)
        power = ts_is_floating(dtype) ? ts_float_like(builder, square, 1)
                                      : ts_integer_like(builder, square, 1);
    ts_give_narrowed(jaxpr, op, exponent < 0 ? inverse_of(builder, power) : power);
}

// The exponent may be an integer.
static void power(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    TsBuilder *builder = jaxpr->builder;
    TsReg base = float_operand(jaxpr, op, 0);
    const TsType *type = ts_typeof(builder, base);
    TsReg exponent = ts_cast(builder, ts_array(jaxpr, op, 1), ts_operand_dtype(jaxpr, op, 1),
                             ts_dtype_named(jaxpr, type->scalar == TS_F32 ? "float32" : "float64"));
    ts_give_narrowed(jaxpr, op,
                     call_by_lane(jaxpr, "pow", base, ts_broadcast(builder, exponent, type)));
}

static void round_to_whole(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    const char *method = ts_as_string(jaxpr, ts_param(jaxpr, "rounding_method"));
    ts_give_narrowed(jaxpr, op,
                     ts_rounded(jaxpr->builder, float_operand(jaxpr, op, 0),
                                strcmp(method, "TO_NEAREST_EVEN") == 0));
}

static void is_finite(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    TsReg size = ts_magnitude(jaxpr->builder, float_operand(jaxpr, op, 0));
    ts_jaxpr_give(jaxpr, op, ts_with_float(jaxpr->builder, TS_OP_FLT, size, INFINITY));
}

const TsJaxprRule ts_jaxpr_math_rules[] = {
    {"sqrt", vectorised, TS_OP_SQRT},
    {"rsqrt", vectorised, TS_OP_RSQRT},
    {"exp", vectorised, TS_OP_EXP},
    {"exp2", vectorised, TS_OP_EXP2},
    {"log", vectorised, TS_OP_LOG},
    {"log2", vectorised, TS_OP_LOG2},
    {"sin", vectorised, TS_OP_SIN},
    {"cos", vectorised, TS_OP_COS},
    {"erf", vectorised, TS_OP_ERF},
    {"floor", vectorised, TS_OP_FLOOR},
    {"ceil", vectorised, TS_OP_CEIL},
    {"fmuladd", vectorised, TS_OP_FMA},
    {"acos", by_lane, 1},
    {"acosh", by_lane, 1},
    {"asin", by_lane, 1},
    {"asinh", by_lane, 1},
    {"atan", by_lane, 1},
    {"atan2", by_lane, 2},
    {"atanh", by_lane, 1},
    {"cbrt", by_lane, 1},
    {"cosh", by_lane, 1},
    {"erfc", by_lane, 1},
    {"expm1", by_lane, 1},
    {"lgamma", by_lane, 1},
    {"sinh", by_lane, 1},
    {"tan", by_lane, 1},
    {"tanh", vectorised, TS_OP_TANH},
    {"log1p", log_of_one_plus, 0},
    {"one_minus_square", one_minus_square, 0},
    {"rem", remainder_of, 0},
    {"reciprocal", reciprocal, 0},
    {"logistic", logistic, 0},
    {"integer_pow", integer_power, 0},
    {"square", integer_power, 2},
    {"pow", power, 0},
    {"round", round_to_whole, 0},
    {"is_finite", is_finite, 0},
    {0},
};
