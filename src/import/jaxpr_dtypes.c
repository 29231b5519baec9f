// JAX's types, and conversions between them as XLA makes them.
#include "import/jaxpr_rules.h"

#include <math.h>

enum { F32_MANTISSA = 23, F32_BIAS = 127, F32_INFINITY = 0x7f800000 };

#define INTEGERS(width, lane)                                                         \
    {.name = "int" #width, .scalar = (lane), .bits = (width)}, {                      \
        .name = "uint" #width, .scalar = (lane), .bits = (width), .is_unsigned = true \
    }

static const TsDtype dtypes[] = {
    {"float32", TS_F32, 32, false, TS_IEEE, F32_MANTISSA, F32_BIAS},
    INTEGERS(32, TS_I32),
    {.name = "bool", .scalar = TS_I1, .bits = 8, .is_unsigned = true},
    {"bfloat16", TS_BF16, 16, false, TS_IEEE, 7, F32_BIAS},
    {"float16", TS_F16, 16, false, TS_IEEE, 10, 15},
    {"float64", TS_F64, 64, false, TS_IEEE, 52, 1023},
    INTEGERS(64, TS_I64),
    INTEGERS(16, TS_I16),
    INTEGERS(8, TS_I8),
    INTEGERS(4, TS_I8),
    INTEGERS(2, TS_I8),
    {"float8_e4m3fn", TS_F8E4M3, 8, false, TS_NAN_AT_TOP, 3, 7},
    {"float8_e5m2", TS_F8E5M2, 8, false, TS_IEEE, 2, 15},
    {"float8_e4m3", TS_I8, 8, false, TS_IEEE, 3, 7},
    {"float8_e3m4", TS_I8, 8, false, TS_IEEE, 4, 3},
    {"float8_e4m3fnuz", TS_I8, 8, false, TS_NAN_FOR_ZERO, 3, 8},
    {"float8_e4m3b11fnuz", TS_I8, 8, false, TS_NAN_FOR_ZERO, 3, 11},
    {"float8_e5m2fnuz", TS_I8, 8, false, TS_NAN_FOR_ZERO, 2, 16},
    {"float8_e8m0fnu", TS_I8, 8, false, TS_BARE_EXPONENT, 0, F32_BIAS},
    {"float4_e2m1fn", TS_I8, 4, false, TS_ALL_FINITE, 1, 1},
};

const TsDtype *ts_dtype_named(TsJaxpr *jaxpr, const char *name) {
    for (size_t i = 0; i < TS_COUNT(dtypes); i++)
        if (strcmp(name, dtypes[i].name) == 0)
            return &dtypes[i];
    ts_raise(jaxpr->arena->trap, "the type `%s` is not supported", name);
}

static int sign_bit(const TsDtype *format) {
    return 1 << (format->bits - 1);
}

static int largest_code(const TsDtype *format) {
    int top = sign_bit(format) - 1;
    return format->specials == TS_IEEE ? top - (1 << format->mantissa_bits)
                                       : top - (format->specials == TS_NAN_AT_TOP);
}

static TsReg is_above(TsBuilder *builder, TsReg value, int64_t limit) {
    return ts_binary(builder, TS_OP_SLT, ts_integer_like(builder, value, limit), value);
}

static TsReg replace_where(TsBuilder *builder, TsReg condition, int64_t bits, TsReg value) {
    return ts_select(builder, condition, ts_integer_like(builder, value, bits), value);
}

// These four go between a small float's code, in an i32, and the bits of an f32.

static TsReg decode_exponent(TsBuilder *builder, TsReg code) {
    enum { HALF_OF_LEAST_NORMAL = 1 << (F32_MANTISSA - 1) };
    TsReg bits = ts_with_integer(builder, TS_OP_SHL, code, F32_MANTISSA);
    bits = ts_with_integer(builder, TS_OP_SMAX, bits, HALF_OF_LEAST_NORMAL);
    return replace_where(builder, is_above(builder, code, UINT8_MAX - 1), INT32_MAX, bits);
}

static TsReg encode_exponent(TsBuilder *builder, TsReg bits) {
    TsReg code = ts_with_integer(builder, TS_OP_ADD, bits, 1 << (F32_MANTISSA - 1));
    code = ts_with_integer(builder, TS_OP_LSHR, code, F32_MANTISSA);
    code = ts_with_integer(builder, TS_OP_SMIN, code, UINT8_MAX);
    code = replace_where(
        builder, ts_with_integer(builder, TS_OP_SLE, bits, 1 << (F32_MANTISSA - 1)), 0, code);
    return replace_where(builder, ts_with_integer(builder, TS_OP_SLE, bits, 0), UINT8_MAX, code);
}

static TsReg decode(TsBuilder *builder, TsReg code, const TsDtype *format) {
    if (format->specials == TS_BARE_EXPONENT)
        return decode_exponent(builder, code);
    int mantissa = format->mantissa_bits, sign = sign_bit(format), largest = largest_code(format);
    TsReg size = ts_with_integer(builder, TS_OP_AND, code, sign - 1);
    TsReg normal = ts_with_integer(builder, TS_OP_SHL, size, F32_MANTISSA - mantissa);
    normal = ts_with_integer(builder, TS_OP_ADD, normal, (F32_BIAS - format->bias) << F32_MANTISSA);
    TsReg tiny = ts_with_float(builder, TS_OP_FMUL, ts_convert(builder, TS_OP_SITOF, size, TS_F32),
                               ldexp(1, 1 - format->bias - mantissa));
    TsReg bits = ts_select(builder, is_above(builder, size, (1 << mantissa) - 1), normal,
                           ts_bits_of(builder, tiny));
    if (format->specials == TS_IEEE) {
        bits = replace_where(builder, is_above(builder, size, largest), F32_INFINITY, bits);
        bits = replace_where(builder, is_above(builder, size, largest + 1), INT32_MAX, bits);
    } else if (format->specials == TS_NAN_FOR_ZERO) {
        bits =
            replace_where(builder, ts_with_integer(builder, TS_OP_EQ, code, sign), INT32_MAX, bits);
    }
    TsReg minus = ts_with_integer(builder, TS_OP_AND, code, sign);
    return ts_binary(builder, TS_OP_OR, bits,
                     ts_with_integer(builder, TS_OP_SHL, minus, 32 - format->bits));
}

TsReg ts_shift_to_even(TsBuilder *builder, TsReg bits, int distance) {
    TsReg odd = ts_with_integer(builder, TS_OP_AND,
                                ts_with_integer(builder, TS_OP_LSHR, bits, distance), 1);
    bits = ts_with_integer(builder, TS_OP_ADD, bits, (INT64_C(1) << (distance - 1)) - 1);
    return ts_with_integer(builder, TS_OP_LSHR, ts_binary(builder, TS_OP_ADD, bits, odd), distance);
}

// The code of the nearest magnitude, as if the exponent had no upper limit.
static TsReg round_magnitude(TsBuilder *builder, TsReg size, const TsDtype *format) {
    int dropped = F32_MANTISSA - format->mantissa_bits;
    int rebias = (F32_BIAS - format->bias) << F32_MANTISSA;
    TsReg normal =
        ts_shift_to_even(builder, ts_with_integer(builder, TS_OP_SUB, size, rebias), dropped);
    // The last place of this number is worth the format's least subnormal.
    float carrier = ldexpf(1, dropped + 1 - format->bias);
    TsReg sum = ts_with_float(builder, TS_OP_FADD, ts_bitcast(builder, size, TS_F32), carrier);
    TsReg tiny =
        ts_with_integer(builder, TS_OP_SUB, ts_bits_of(builder, sum), ts_f32_to_bits(carrier));
    return ts_select(builder, is_above(builder, size, rebias + (1 << F32_MANTISSA)), normal, tiny);
}

static TsReg encode(TsBuilder *builder, TsReg bits, const TsDtype *format) {
    if (format->specials == TS_BARE_EXPONENT)
        return encode_exponent(builder, bits);
    int sign = sign_bit(format);
    TsReg size = ts_with_integer(builder, TS_OP_AND, bits, INT32_MAX);
    // The code after the largest is an infinity or a NaN.
    TsReg code = ts_with_integer(builder, TS_OP_SMIN, round_magnitude(builder, size, format),
                                 largest_code(format) + (format->specials != TS_ALL_FINITE));
    if (format->specials == TS_IEEE || format->specials == TS_ALL_FINITE)
        code = replace_where(builder, is_above(builder, size, F32_INFINITY),
                             format->specials == TS_IEEE ? sign - 1 : sign, code);
    TsReg minus = ts_with_integer(builder, TS_OP_LSHR, bits, 32 - format->bits);
    TsReg whole =
        ts_binary(builder, TS_OP_OR, code, ts_with_integer(builder, TS_OP_AND, minus, sign));
    if (format->specials == TS_NAN_FOR_ZERO)
        return ts_select(builder, is_above(builder, code, 0), whole, code);
    return whole;
}

static TsReg extend_in_byte(TsBuilder *builder, TsReg value, const TsDtype *dtype) {
    int unused = 8 - dtype->bits;
    if (unused <= 0)
        return value;
    if (dtype->is_unsigned)
        return ts_with_integer(builder, TS_OP_AND, value, UINT8_MAX >> unused);
    return ts_with_integer(builder, TS_OP_ASHR, ts_with_integer(builder, TS_OP_SHL, value, unused),
                           unused);
}

static TsReg widen(TsBuilder *builder, TsReg value, const TsDtype *from) {
    if (!ts_is_floating(from))
        return extend_in_byte(builder, value, from);
    if (ts_is_float(from->scalar))
        return from->bits < 32 ? ts_convert(builder, TS_OP_FCONVERT, value, TS_F32) : value;
    TsReg code = ts_convert(builder, TS_OP_ZEXT, value, TS_I32);
    return ts_bitcast(builder, decode(builder, code, from), TS_F32);
}

static TsReg narrow(TsBuilder *builder, TsReg wide, const TsDtype *to) {
    if (!ts_is_floating(to))
        return extend_in_byte(builder, wide, to);
    if (to->bits > 8)
        return ts_convert(builder, TS_OP_FCONVERT, wide, to->scalar);
    // The IR's own 8-bit conversions saturate, and XLA's do not.
    TsReg bits = ts_bits_of(builder, ts_convert(builder, TS_OP_FCONVERT, wide, TS_F32));
    TsReg code = ts_convert(builder, TS_OP_TRUNC, encode(builder, bits, to), TS_I8);
    return ts_bitcast(builder, code, to->scalar);
}

// Saturates, and makes zero of a NaN.
static TsReg float_to_integer(TsBuilder *builder, TsReg value, const TsDtype *to) {
    if (to->bits == 64 || ts_typeof(builder, value)->scalar == TS_F64)
        value = ts_select(builder, ts_binary(builder, TS_OP_FEQ, value, value), value,
                          ts_float_like(builder, value, 0));
    if (to->bits >= 16)
        return ts_convert(builder, to->is_unsigned ? TS_OP_FTOUI : TS_OP_FTOSI, value, to->scalar);
    int highest = (1 << (to->bits - !to->is_unsigned)) - 1;
    TsReg whole = ts_convert(builder, TS_OP_FTOSI, value, TS_I32);
    whole = ts_with_integer(builder, TS_OP_SMIN, whole, highest);
    whole = ts_with_integer(builder, TS_OP_SMAX, whole, to->is_unsigned ? 0 : -highest - 1);
    return ts_convert(builder, TS_OP_TRUNC, whole, to->scalar);
}

static TsReg convert(TsBuilder *builder, TsReg value, const TsDtype *from, const TsDtype *to) {
    value = widen(builder, value, from);
    if (to->scalar == TS_I1)
        return ts_is_floating(from) ? ts_not(builder, ts_with_float(builder, TS_OP_FEQ, value, 0))
                                    : ts_truth_of(builder, value);
    if (ts_is_floating(from))
        return ts_is_floating(to) ? narrow(builder, value, to)
                                  : float_to_integer(builder, value, to);
    TsOpcode op = to->scalar < from->scalar ? TS_OP_TRUNC
                  : from->is_unsigned       ? TS_OP_ZEXT
                                            : TS_OP_SEXT;
    TsScalar wide = to->scalar;
    if (ts_is_floating(to)) {
        op = from->is_unsigned ? TS_OP_UITOF : TS_OP_SITOF;
        wide = to->bits == 64 ? TS_F64 : TS_F32;
    }
    return narrow(builder, ts_convert(builder, op, value, wide), to);
}

TsReg ts_widen(TsBuilder *builder, TsReg value, const TsDtype *from) {
    TsRole outer = ts_begin_cast(builder);
    return ts_end_cast(builder, outer, widen(builder, value, from));
}

TsReg ts_narrow(TsBuilder *builder, TsReg wide, const TsDtype *to) {
    TsRole outer = ts_begin_cast(builder);
    return ts_end_cast(builder, outer, narrow(builder, wide, to));
}

TsReg ts_cast(TsBuilder *builder, TsReg value, const TsDtype *from, const TsDtype *to) {
    TsRole outer = ts_begin_cast(builder);
    return ts_end_cast(builder, outer, from == to ? value : convert(builder, value, from, to));
}
