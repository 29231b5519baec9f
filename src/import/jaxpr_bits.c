// What looks at the bits of lanes, or packs them.
#include "import/jaxpr_rules.h"

static TsDtype unsigned_like(const TsDtype *dtype) {
    TsScalar scalar = (TsScalar)(TS_I8 + __builtin_ctz((unsigned)ts_scalars[dtype->scalar].bytes));
    return (TsDtype){.scalar = scalar, .bits = dtype->bits, .is_unsigned = true};
}

// An operand's bits, in the low end of an integer that is otherwise zero.
static TsReg bits_operand(TsJaxpr *jaxpr, const TsMlirOp *op, size_t operand) {
    TsDtype bits = unsigned_like(ts_operand_dtype(jaxpr, op, operand));
    return ts_widen(jaxpr->builder, ts_bits_of(jaxpr->builder, ts_array(jaxpr, op, operand)),
                    &bits);
}

// Any bits above the type's own are ignored.
static TsReg from_bits(TsBuilder *builder, TsReg bits, const TsDtype *to) {
    TsDtype same = unsigned_like(to);
    bits = ts_convert(builder, TS_OP_TRUNC, bits, same.scalar);
    return ts_bitcast(builder, ts_narrow(builder, bits, ts_is_floating(to) ? &same : to),
                      to->scalar);
}

// The first part is the lowest.
static TsReg pack(TsBuilder *builder, const TsReg *parts, int width, const TsDtype *to) {
    TsReg whole = 0;
    for (int i = 0; i * width < to->bits; i++) {
        TsReg part = ts_convert(builder, TS_OP_ZEXT, parts[i], unsigned_like(to).scalar);
        whole = i ? ts_binary(builder, TS_OP_OR, whole,
                              ts_with_integer(builder, TS_OP_SHL, part, (int64_t)i * width))
                  : part;
    }
    return whole;
}

enum { MAX_PARTS = 32 };

static TsReg merge_along(TsJaxpr *jaxpr, TsReg bits, int axis, int width, const TsDtype *to) {
    int count = to->bits / width;
    int32_t size = ts_axis_size(jaxpr->builder, bits, axis);
    if (size % count)
        ts_jaxpr_malformed(jaxpr, "has lanes left over");
    TsReg parts[MAX_PARTS] = {0};
    for (int i = 0; i < count; i++)
        parts[i] = ts_slice(jaxpr->builder, bits, axis, i, count, size / count);
    return pack(jaxpr->builder, parts, width, to);
}

// The parts of a lane lie along a new axis, after that one.
static TsReg part_along(TsBuilder *builder, TsReg bits, int axis, int width, const TsDtype *to) {
    TsReg parts[MAX_PARTS] = {0};
    size_t count = (size_t)(width / to->bits);
    bits = ts_insert_axis(builder, bits, axis + 1);
    for (size_t i = 0; i < count; i++)
        parts[i] = ts_convert(builder, TS_OP_TRUNC,
                              ts_with_integer(builder, TS_OP_LSHR, bits, (int64_t)i * to->bits),
                              unsigned_like(to).scalar);
    return ts_concat_all(builder, parts, count, axis + 1);
}

// XLA packs neighbours along the last axis, and Pallas by default along the one before.
static void bitcast(TsJaxpr *jaxpr, const TsMlirOp *op, int axis_from_end) {
    TsBuilder *builder = jaxpr->builder;
    const TsDtype *from = ts_operand_dtype(jaxpr, op, 0), *to = ts_result_dtype(jaxpr, op, 0);
    int rank = ts_typeof(builder, ts_array(jaxpr, op, 0))->rank;
    int axis = ts_optional(&op->attributes, "dim") ? ts_axis_param(jaxpr, "dim", rank)
                                                   : rank - axis_from_end;
    if (axis < -1)
        ts_jaxpr_malformed(jaxpr, "names an axis that its array lacks");
    TsRole outer = ts_begin_cast(builder);
    TsReg bits = bits_operand(jaxpr, op, 0);
    if (from->bits < to->bits)
        bits = merge_along(jaxpr, bits, axis, from->bits, to);
    else if (from->bits > to->bits)
        bits = part_along(builder, bits, axis, from->bits, to);
    TsReg value =
        ts_reshape_like(builder, from_bits(builder, bits, to), ts_result_tile(jaxpr, op, 0));
    ts_jaxpr_give(jaxpr, op, ts_end_cast(builder, outer, value));
}

static const TsDtype *packed_dtype(TsJaxpr *jaxpr) {
    return ts_dtype_named(jaxpr, ts_as_string(jaxpr, ts_param(jaxpr, "packed_dtype")));
}

static void pack_elementwise(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    TsBuilder *builder = jaxpr->builder;
    const TsDtype *packed = packed_dtype(jaxpr), *to = ts_result_dtype(jaxpr, op, 0);
    TsDtype bits = unsigned_like(packed);
    if (op->operands.count * (size_t)packed->bits != (size_t)to->bits)
        ts_jaxpr_malformed(jaxpr, "has the wrong number of values");
    TsRole outer = ts_begin_cast(builder);
    TsReg parts[MAX_PARTS] = {0};
    for (size_t i = 0; i < op->operands.count; i++) {
        TsReg part =
            ts_cast(builder, ts_array(jaxpr, op, i), ts_operand_dtype(jaxpr, op, i), packed);
        parts[i] = ts_widen(builder, ts_bits_of(builder, part), &bits);
    }
    ts_jaxpr_give(jaxpr, op, ts_end_cast(builder, outer, pack(builder, parts, packed->bits, to)));
}

static void unpack_elementwise(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    TsBuilder *builder = jaxpr->builder;
    const TsDtype *packed = packed_dtype(jaxpr);
    TsRole outer = ts_begin_cast(builder);
    TsReg bits = ts_with_integer(builder, TS_OP_LSHR, bits_operand(jaxpr, op, 0),
                                 (int64_t)ts_integer_param(jaxpr, "index") * packed->bits);
    TsReg value =
        ts_cast(builder, from_bits(builder, bits, packed), packed, ts_result_dtype(jaxpr, op, 0));
    ts_jaxpr_give(jaxpr, op, ts_end_cast(builder, outer, value));
}

// Adds neighbouring fields, which double in width each time.
static TsReg count_ones(TsBuilder *builder, TsReg bits, int width) {
    for (int field = 1; field < width; field *= 2) {
        int64_t even = (int64_t)(UINT64_MAX / ((UINT64_C(1) << field) + 1));
        TsReg odd = ts_with_integer(builder, TS_OP_LSHR, bits, field);
        bits = ts_binary(builder, TS_OP_ADD, ts_with_integer(builder, TS_OP_AND, bits, even),
                         ts_with_integer(builder, TS_OP_AND, odd, even));
    }
    return bits;
}

static void count_bits(TsJaxpr *jaxpr, const TsMlirOp *op, int counts_leading_zeros) {
    TsBuilder *builder = jaxpr->builder;
    int width = ts_operand_dtype(jaxpr, op, 0)->bits;
    TsReg bits = bits_operand(jaxpr, op, 0);
    for (int distance = 1; counts_leading_zeros && distance < width; distance *= 2)
        bits = ts_binary(builder, TS_OP_OR, bits,
                         ts_with_integer(builder, TS_OP_LSHR, bits, distance));
    TsReg count = count_ones(builder, bits, width);
    if (counts_leading_zeros)
        count = ts_binary(builder, TS_OP_SUB, ts_integer_like(builder, count, width), count);
    ts_give_narrowed(jaxpr, op, count);
}

static void multiply_high(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    TsBuilder *builder = jaxpr->builder;
    const TsDtype *dtype = ts_result_dtype(jaxpr, op, 0);
    if (dtype->bits < 8)
        ts_jaxpr_unsupported(jaxpr, "of a type narrower than a byte");
    TsReg factors[] = {ts_wide_operand(jaxpr, op, 0), ts_wide_operand(jaxpr, op, 1)};
    TsReg high = ts_binary(builder, TS_OP_MULHI, factors[0], factors[1]);
    // Read as unsigned, a negative factor adds the other one to the upper half.
    for (int i = 0; i < 2 && !dtype->is_unsigned; i++) {
        TsReg is_negative = ts_with_integer(builder, TS_OP_ASHR, factors[i], dtype->bits - 1);
        high = ts_binary(builder, TS_OP_SUB, high,
                         ts_binary(builder, TS_OP_AND, is_negative, factors[!i]));
    }
    ts_jaxpr_give(jaxpr, op, high);
}

static void next_after(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    TsBuilder *builder = jaxpr->builder;
    const TsDtype *dtype = ts_result_dtype(jaxpr, op, 0);
    const TsType *type = ts_result_tile(jaxpr, op, 0);
    if (!ts_is_float(dtype->scalar))
        ts_jaxpr_unsupported(jaxpr, "of this type");
    TsReg from = ts_wide_operand(jaxpr, op, 0), to = ts_wide_operand(jaxpr, op, 1);
    TsReg bits = ts_broadcast(builder, bits_operand(jaxpr, op, 0), type);
    TsReg goal = ts_broadcast(builder, bits_operand(jaxpr, op, 1), type);
    int64_t sign = (int64_t)(UINT64_C(1) << (dtype->bits - 1));
    TsReg differs = ts_binary(builder, TS_OP_XOR, bits, goal);
    TsReg shrinks = ts_binary(builder, TS_OP_OR, ts_with_integer(builder, TS_OP_SLT, differs, 0),
                              ts_binary(builder, TS_OP_ULT, goal, bits));
    TsReg next = ts_select(builder, shrinks, ts_with_integer(builder, TS_OP_SUB, bits, 1),
                           ts_with_integer(builder, TS_OP_ADD, bits, 1));
    TsReg least =
        ts_with_integer(builder, TS_OP_OR, ts_with_integer(builder, TS_OP_AND, goal, sign), 1);
    next = ts_select(
        builder,
        ts_with_integer(builder, TS_OP_EQ, ts_with_integer(builder, TS_OP_SHL, bits, 1), 0), least,
        next);
    TsReg size =
        ts_with_integer(builder, TS_OP_AND, ts_binary(builder, TS_OP_OR, bits, goal), ~sign);
    TsReg stays = ts_binary(builder, TS_OP_OR, ts_with_integer(builder, TS_OP_EQ, differs, 0),
                            ts_with_integer(builder, TS_OP_EQ, size, 0));
    next = ts_bitcast(builder, ts_select(builder, stays, goal, next), dtype->scalar);
    TsReg greater = ts_binary(builder, TS_OP_FMAX, from, to); // a NaN if either is
    ts_jaxpr_give(jaxpr, op,
                  ts_select(builder, ts_binary(builder, TS_OP_FEQ, greater, greater), next,
                            ts_narrow(builder, greater, dtype)));
}

// What is beyond the exponent's range becomes an infinity, and what is subnormal zero.
static TsReg limit_exponent(TsBuilder *builder, TsReg size, int exponent_bits) {
    int mantissa_bits = ts_typeof(builder, size)->bytes == 8 ? 52 : 23;
    int64_t bias = ts_typeof(builder, size)->bytes == 8 ? 1023 : 127;
    int64_t range = (INT64_C(1) << (exponent_bits - 1)) - 1;
    TsReg exponent = ts_with_integer(builder, TS_OP_LSHR, size, mantissa_bits);
    TsReg infinity = ts_integer_like(builder, size, (2 * bias + 1) << mantissa_bits);
    size = ts_select(builder, ts_with_integer(builder, TS_OP_SLE, exponent, bias + range), size,
                     infinity);
    return ts_select(builder, ts_with_integer(builder, TS_OP_SLE, exponent, bias - range),
                     ts_integer_like(builder, size, 0), size);
}

static void reduce_precision(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    TsBuilder *builder = jaxpr->builder;
    const TsDtype *dtype = ts_result_dtype(jaxpr, op, 0);
    int32_t exponent_bits = ts_integer_param(jaxpr, "exponent_bits"),
            mantissa_bits = ts_integer_param(jaxpr, "mantissa_bits");
    if (exponent_bits < 1 || mantissa_bits < 0)
        ts_jaxpr_malformed(jaxpr, "has a parameter that is out of range");
    TsRole outer = ts_begin_cast(builder);
    TsReg value = ts_wide_operand(jaxpr, op, 0),
          size = ts_bits_of(builder, ts_magnitude(builder, value));
    TsScalar wide = ts_typeof(builder, value)->scalar;
    if (mantissa_bits < dtype->mantissa_bits) {
        int dropped = ts_scalars[wide].mantissa_bits - mantissa_bits;
        size =
            ts_with_integer(builder, TS_OP_SHL, ts_shift_to_even(builder, size, dropped), dropped);
    }
    if (exponent_bits < dtype->bits - 1 - dtype->mantissa_bits)
        size = limit_exponent(builder, size, exponent_bits);
    TsReg reduced = ts_with_sign_of(builder, ts_bitcast(builder, size, wide), value);
    reduced = ts_select(builder, ts_binary(builder, TS_OP_FEQ, value, value), reduced, value);
    ts_give_narrowed(jaxpr, op, ts_end_cast(builder, outer, reduced));
}

const TsJaxprRule ts_jaxpr_bit_rules[] = {
    {"bitcast_convert_type", bitcast, 1},
    {"bitcast", bitcast, 2},
    {"pack_elementwise", pack_elementwise, 0},
    {"unpack_elementwise", unpack_elementwise, 0},
    {"population_count", count_bits, false},
    {"clz", count_bits, true},
    {"mulhi", multiply_high, 0},
    {"nextafter", next_after, 0},
    {"reduce_precision", reduce_precision, 0},
    {0},
};
