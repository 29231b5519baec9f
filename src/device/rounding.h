// Arithmetic and conversions with an explicit rounding, as PTX and libdevice both have them.
#ifndef TILESAN_DEVICE_ROUNDING_H
#define TILESAN_DEVICE_ROUNDING_H

#include "base/scalar.h"

// Each of these five takes values of `type`. Rounding what it returns to `type`, in the same
// direction, gives the correctly rounded result.
double ts_rounded_add(double a, double b, TsRounding rounding);
double ts_rounded_multiply(double a, double b, TsRounding rounding);
double ts_rounded_divide(double a, double b, TsRounding rounding);
double ts_rounded_sqrt(double a, TsRounding rounding);
double ts_rounded_fma(TsScalar type, double a, double b, double c, TsRounding rounding);

double ts_round_to_integral(double value, TsRounding rounding);

// Keeps as many significant bits as `type` has.
double ts_integer_to_float(TsScalar type, TsWide value, TsRounding rounding);

// Saturates. What a NaN gives depends on both types.
uint64_t ts_float_to_integer(TsScalar from, double value, int bits, bool is_signed,
                             TsRounding rounding);

TsWide ts_clamp_integer(TsWide value, int bits, bool is_signed);

// `ts_float_bits`, with a short cut for the commonest case.
static inline uint64_t ts_round_to_bits(TsScalar type, double value, TsRounding rounding) {
    if (type == TS_F32 && rounding == TS_ROUND_NEAREST && !__builtin_isnan(value))
        return ts_f32_to_bits((float)value);
    return ts_float_bits(type, value, rounding);
}

// What `.ftz` does: a subnormal becomes the zero of its sign.
static inline uint64_t ts_flush_subnormal(TsScalar type, uint64_t bits) {
    uint64_t sign = UINT64_C(1) << (ts_scalars[type].bits - 1);
    return (bits & (sign - 1)) >> ts_scalars[type].mantissa_bits ? bits : bits & sign;
}

// A result under `.ftz`. It is flushed if it would be subnormal with no lower limit on the
// exponent, though the spacing of subnormals might have rounded it up to a normal number.
static inline uint64_t ts_round_and_flush(TsScalar type, double value, TsRounding rounding) {
    uint64_t bits = ts_round_to_bits(type, value, rounding);
    uint64_t sign = UINT64_C(1) << (ts_scalars[type].bits - 1);
    uint64_t least_normal = UINT64_C(1) << ts_scalars[type].mantissa_bits;
    if ((bits & ~sign) > least_normal)
        return bits;
    uint64_t doubled = ts_round_to_bits(type, 2 * value, rounding);
    return (doubled & ~sign) < 2 * least_normal ? bits & sign : bits;
}

// What `.sat` does: clamps to [+0, 1], and a NaN gives +0.
static inline double ts_saturate(double value) {
    return value > 1 ? 1 : value > 0 ? value : 0;
}

#endif
