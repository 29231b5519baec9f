// Constants, and the exact operations that work lane by lane.
#include "import/jaxpr_rules.h"

// The bits of each lane, or of just one if they are all the same.
static void constant(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    TsBuilder *builder = jaxpr->builder;
    const TsType *type = ts_result_tile(jaxpr, op, 0);
    const TsMlirAttribute *lanes = ts_param(jaxpr, "lanes");
    size_t count = lanes->items.count;
    if (count != 1 && count != type->lanes)
        ts_jaxpr_malformed(jaxpr, "has the wrong number of lanes");
    const TsType *part = count == 1 ? type : ts_type(builder, type->scalar, 1, (int32_t[]){1});
    TsReg *parts = TS_NEW(jaxpr->arena, TsReg, count);
    for (size_t i = 0; i < count; i++)
        parts[i] = ts_constant(builder, part, ts_as_integer(jaxpr, ts_item(jaxpr, lanes, i)));
    TsReg value = ts_reshape_like(builder, ts_concat_all(builder, parts, count, 0), type);
    const TsDtype *dtype = ts_result_dtype(jaxpr, op, 0);
    ts_jaxpr_give(jaxpr, op, ts_is_floating(dtype) ? value : ts_widen(builder, value, dtype));
}

TsReg ts_wide_operand(TsJaxpr *jaxpr, const TsMlirOp *op, size_t operand) {
    TsReg wide = ts_widen(jaxpr->builder, ts_array(jaxpr, op, operand),
                          ts_operand_dtype(jaxpr, op, operand));
    return ts_broadcast(jaxpr->builder, wide, ts_result_tile(jaxpr, op, 0));
}

void ts_give_narrowed(TsJaxpr *jaxpr, const TsMlirOp *op, TsReg wide) {
    ts_jaxpr_give(jaxpr, op, ts_narrow(jaxpr->builder, wide, ts_result_dtype(jaxpr, op, 0)));
}

TsOpcode ts_opcode_for(TsJaxpr *jaxpr, TsOperator operation, const TsDtype *dtype) {
    static const struct {
        TsOpcode on_signed, on_unsigned, on_floats;
    } opcodes[] = {
        [TS_SUM] = {TS_OP_ADD, TS_OP_ADD, TS_OP_FADD},
        [TS_DIFFERENCE] = {TS_OP_SUB, TS_OP_SUB, TS_OP_FSUB},
        [TS_PRODUCT] = {TS_OP_MUL, TS_OP_MUL, TS_OP_FMUL},
        [TS_QUOTIENT] = {TS_OP_SDIV, TS_OP_UDIV, TS_OP_FDIV},
        [TS_LEAST] = {TS_OP_SMIN, TS_OP_UMIN, TS_OP_FMIN},
        [TS_GREATEST] = {TS_OP_SMAX, TS_OP_UMAX, TS_OP_FMAX},
        [TS_ALL] = {TS_OP_AND, TS_OP_AND, TS_OP_COUNT},
        [TS_ANY] = {TS_OP_OR, TS_OP_OR, TS_OP_COUNT},
        [TS_PARITY] = {TS_OP_XOR, TS_OP_XOR, TS_OP_COUNT},
        [TS_EQUAL] = {TS_OP_EQ, TS_OP_EQ, TS_OP_FEQ},
        [TS_BELOW] = {TS_OP_SLT, TS_OP_ULT, TS_OP_FLT},
        [TS_AT_MOST] = {TS_OP_SLE, TS_OP_ULE, TS_OP_FLE},
    };
    TsOpcode opcode = ts_is_floating(dtype) ? opcodes[operation].on_floats
                      : dtype->is_unsigned  ? opcodes[operation].on_unsigned
                                            : opcodes[operation].on_signed;
    if (opcode == TS_OP_COUNT)
        ts_jaxpr_malformed(jaxpr, "has floats where it needs integers");
    return opcode;
}

// A product may be asked for in a type other than its operands'.
static TsReg operand_as_result(TsJaxpr *jaxpr, const TsMlirOp *op, size_t operand) {
    TsBuilder *builder = jaxpr->builder;
    const TsDtype *dtype = ts_result_dtype(jaxpr, op, 0);
    TsReg value =
        ts_cast(builder, ts_array(jaxpr, op, operand), ts_operand_dtype(jaxpr, op, operand), dtype);
    return ts_broadcast(builder, ts_widen(builder, value, dtype), ts_result_tile(jaxpr, op, 0));
}

static void binary(TsJaxpr *jaxpr, const TsMlirOp *op, int operation) {
    TsOpcode opcode = ts_opcode_for(jaxpr, (TsOperator)operation, ts_result_dtype(jaxpr, op, 0));
    TsReg a = operand_as_result(jaxpr, op, 0), b = operand_as_result(jaxpr, op, 1);
    ts_give_narrowed(jaxpr, op, ts_binary(jaxpr->builder, opcode, a, b));
}

enum { SWAPPED = 1 << 8, DENIED = 1 << 9 };

static void compare(TsJaxpr *jaxpr, const TsMlirOp *op, int test) {
    TsOpcode opcode =
        ts_opcode_for(jaxpr, (TsOperator)(test % SWAPPED), ts_operand_dtype(jaxpr, op, 0));
    bool swaps = test & SWAPPED;
    TsReg a = ts_wide_operand(jaxpr, op, swaps), b = ts_wide_operand(jaxpr, op, !swaps);
    if (test & DENIED && opcode == TS_OP_EQ) {
        ts_jaxpr_give(jaxpr, op, ts_binary(jaxpr->builder, TS_OP_NE, a, b));
        return;
    }
    TsReg holds = ts_binary(jaxpr->builder, opcode, a, b);
    ts_jaxpr_give(jaxpr, op, test & DENIED ? ts_not(jaxpr->builder, holds) : holds);
}

static void clamp(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    TsBuilder *builder = jaxpr->builder;
    const TsDtype *dtype = ts_result_dtype(jaxpr, op, 0);
    TsReg low = ts_wide_operand(jaxpr, op, 0), value = ts_wide_operand(jaxpr, op, 1);
    value = ts_binary(builder, ts_opcode_for(jaxpr, TS_GREATEST, dtype), value, low);
    ts_give_narrowed(jaxpr, op,
                     ts_binary(builder, ts_opcode_for(jaxpr, TS_LEAST, dtype), value,
                               ts_wide_operand(jaxpr, op, 2)));
}

// The kind of shift says whether the bits have a sign, whatever their type says.
static void shift(TsJaxpr *jaxpr, const TsMlirOp *op, int opcode) {
    TsBuilder *builder = jaxpr->builder;
    TsDtype bits = *ts_operand_dtype(jaxpr, op, 0);
    bits.is_unsigned = opcode != TS_OP_ASHR;
    TsReg value = ts_broadcast(builder, ts_widen(builder, ts_array(jaxpr, op, 0), &bits),
                               ts_result_tile(jaxpr, op, 0));
    ts_give_narrowed(jaxpr, op,
                     ts_binary(builder, (TsOpcode)opcode, value, ts_wide_operand(jaxpr, op, 1)));
}

static void invert(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    ts_give_narrowed(jaxpr, op,
                     ts_with_integer(jaxpr->builder, TS_OP_XOR, ts_array(jaxpr, op, 0), -1));
}

static void negate(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    TsBuilder *builder = jaxpr->builder;
    TsReg value = ts_wide_operand(jaxpr, op, 0);
    ts_give_narrowed(
        jaxpr, op,
        ts_is_floating(ts_operand_dtype(jaxpr, op, 0))
            ? ts_negated(builder, value)
            : ts_binary(builder, TS_OP_SUB, ts_integer_like(builder, value, 0), value));
}

static void absolute(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    const TsDtype *dtype = ts_operand_dtype(jaxpr, op, 0);
    TsReg value = ts_wide_operand(jaxpr, op, 0);
    if (ts_is_floating(dtype))
        value = ts_magnitude(jaxpr->builder, value);
    else if (!dtype->is_unsigned)
        value = ts_unary(jaxpr->builder, TS_OP_ABS, value);
    ts_give_narrowed(jaxpr, op, value);
}

// A zero and a NaN are their own signs.
static void sign(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    TsBuilder *builder = jaxpr->builder;
    const TsDtype *dtype = ts_operand_dtype(jaxpr, op, 0);
    TsReg value = ts_wide_operand(jaxpr, op, 0);
    if (ts_is_floating(dtype)) {
        TsReg has_size = ts_binary(builder, TS_OP_FLT, ts_float_like(builder, value, 0),
                                   ts_magnitude(builder, value));
        value = ts_select(builder, has_size,
                          ts_with_sign_of(builder, ts_float_like(builder, value, 1), value), value);
    } else {
        value = ts_with_integer(builder, ts_opcode_for(jaxpr, TS_LEAST, dtype), value, 1);
        if (!dtype->is_unsigned)
            value = ts_with_integer(builder, TS_OP_SMAX, value, -1);
    }
    ts_give_narrowed(jaxpr, op, value);
}

// An index that is out of range takes the nearest case.
static void select_case(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    TsBuilder *builder = jaxpr->builder;
    const TsDtype *dtype = ts_operand_dtype(jaxpr, op, 0);
    TsReg which = ts_widen(builder, ts_array(jaxpr, op, 0), dtype), chosen = ts_array(jaxpr, op, 1);
    // PRNG keys have further axes, for their words.
    for (int axis = ts_typeof(builder, which)->rank;
         axis && axis < ts_typeof(builder, chosen)->rank; axis++)
        which = ts_insert_axis(builder, which, axis);
    for (size_t i = 2; i < op->operands.count; i++) {
        TsReg reaches = dtype->scalar == TS_I1
                            ? which
                            : ts_binary(builder, ts_opcode_for(jaxpr, TS_AT_MOST, dtype),
                                        ts_integer_like(builder, which, (int64_t)i - 1), which);
        chosen = ts_select(builder, reaches, ts_array(jaxpr, op, i), chosen);
    }
    ts_jaxpr_give(jaxpr, op, chosen);
}

static void convert(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    ts_jaxpr_give(jaxpr, op,
                  ts_cast(jaxpr->builder, ts_array(jaxpr, op, 0), ts_operand_dtype(jaxpr, op, 0),
                          ts_result_dtype(jaxpr, op, 0)));
}

const TsJaxprRule ts_jaxpr_arithmetic_rules[] = {
    {"constant", constant, 0},
    {"add", binary, TS_SUM},
    {"add_any", binary, TS_SUM},
    {"sub", binary, TS_DIFFERENCE},
    {"mul", binary, TS_PRODUCT},
    {"div", binary, TS_QUOTIENT},
    {"min", binary, TS_LEAST},
    {"max", binary, TS_GREATEST},
    {"and", binary, TS_ALL},
    {"or", binary, TS_ANY},
    {"xor", binary, TS_PARITY},
    {"eq", compare, TS_EQUAL},
    {"ne", compare, TS_EQUAL | DENIED},
    {"lt", compare, TS_BELOW},
    {"le", compare, TS_AT_MOST},
    {"gt", compare, TS_BELOW | SWAPPED},
    {"ge", compare, TS_AT_MOST | SWAPPED},
    {"clamp", clamp, 0},
    {"shift_left", shift, TS_OP_SHL},
    {"shift_right_logical", shift, TS_OP_LSHR},
    {"shift_right_arithmetic", shift, TS_OP_ASHR},
    {"not", invert, 0},
    {"neg", negate, 0},
    {"abs", absolute, 0},
    {"sign", sign, 0},
    {"select_n", select_case, 0},
    {"convert_element_type", convert, 0},
    {0},
};
