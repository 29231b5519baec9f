#include "base/scalar.h"

#include <math.h>

const TsScalarInfo ts_scalars[TS_SCALAR_COUNT] = {
    [TS_I1] = {.name = "i1", .bytes = 1, .bits = 1},
    [TS_I8] = {.name = "i8", .bytes = 1, .bits = 8},
    [TS_I16] = {.name = "i16", .bytes = 2, .bits = 16},
    [TS_I32] = {.name = "i32", .bytes = 4, .bits = 32},
    [TS_I64] = {.name = "i64", .bytes = 8, .bits = 64},
    [TS_F8E4M3] = {.name = "f8E4M3FN", .bytes = 1, .bits = 8, .mantissa_bits = 3},
    [TS_F8E5M2] = {.name = "f8E5M2", .bytes = 1, .bits = 8, .mantissa_bits = 2},
    [TS_F16] = {.name = "f16", .bytes = 2, .bits = 16, .mantissa_bits = 10},
    [TS_BF16] = {.name = "bf16", .bytes = 2, .bits = 16, .mantissa_bits = 7},
    [TS_F32] = {.name = "f32", .bytes = 4, .bits = 32, .mantissa_bits = 23},
    [TS_F64] = {.name = "f64", .bytes = 8, .bits = 64, .mantissa_bits = 52},
};

typedef struct {
    int mantissa_bits, bias;
    uint64_t sign, largest; // `largest` is the encoding of the largest finite value
} Format;

static Format format_of(TsScalar type) {
    int mantissa_bits = ts_scalars[type].mantissa_bits;
    int exponent_bits = ts_scalars[type].bits - 1 - mantissa_bits;
    uint64_t sign = UINT64_C(1) << (ts_scalars[type].bits - 1);
    // E4M3 has no infinity: all of its top binade but one NaN is finite.
    uint64_t largest = type == TS_F8E4M3 ? sign - 2 : sign - (UINT64_C(1) << mantissa_bits) - 1;
    return (Format){mantissa_bits, (1 << (exponent_bits - 1)) - 1, sign, largest};
}

double ts_float_value(TsScalar type, uint64_t bits) {
    if (type == TS_F64)
        return ts_f64_from_bits(bits);
    if (type == TS_F32)
        return ts_f32_from_bits((uint32_t)bits);
    Format format = format_of(type);
    uint64_t magnitude = bits & (format.sign - 1), unit = UINT64_C(1) << format.mantissa_bits;
    double value;
    if (magnitude > format.largest) {
        value = magnitude % unit ? NAN : INFINITY;
    } else {
        int exponent = magnitude < unit ? 1 : (int)(magnitude >> format.mantissa_bits);
        uint64_t significand = magnitude < unit ? magnitude : unit + magnitude % unit;
        value = ldexp((double)significand, exponent - format.bias - format.mantissa_bits);
    }
    return bits & format.sign ? -value : value;
}

uint64_t ts_float_bits(TsScalar type, double value, TsRounding rounding) {
    if (type == TS_F64)
        return ts_f64_to_bits(value);
    Format format = format_of(type);
    if (isnan(value))
        return format.sign - 1;
    uint64_t sign = signbit(value) ? format.sign : 0;
    uint64_t beyond = ts_scalars[type].bits == 8 ? format.largest : format.largest + 1;
    if (isinf(value))
        return sign | beyond;

    int exponent = value == 0 ? 1 - format.bias : ilogb(value);
    exponent = exponent < 1 - format.bias ? 1 - format.bias : exponent;
    double steps = ldexp(fabs(value), format.mantissa_bits - exponent);
    bool away = rounding == (sign ? TS_ROUND_DOWN : TS_ROUND_UP);
    bool nearest = rounding == TS_ROUND_NEAREST;
    steps = nearest ? nearbyint(steps) : away ? ceil(steps) : floor(steps);
    // A significand that rounds up to the next binade carries into the exponent by itself.
    uint64_t magnitude =
        ((uint64_t)(exponent + format.bias - 1) << format.mantissa_bits) + (uint64_t)steps;
    if (magnitude > format.largest)
        magnitude = nearest || away ? beyond : format.largest;
    return sign | magnitude;
}
