// One lane from one float format to another, as base/scalar.c defines it, but fit to vectorise.
#ifndef TILESAN_SIMD_FORMATS_H
#define TILESAN_SIMD_FORMATS_H

#include "simd/level.h"

#include <math.h>

enum { F32_MANTISSA = 23, F32_BIAS = 127, F32_INFINITY = 0x7f800000, F32_NAN = 0x7fffffff };

// A format narrower than f32. `largest` and `beyond` encode the largest finite value, and what an
// overflow becomes.
typedef struct {
    int bits, mantissa_bits, bias;
    int32_t largest, beyond;
} Narrow;

#define FORMAT_F8E4M3 ((Narrow){8, 3, 7, 0x7e, 0x7e})
#define FORMAT_F8E5M2 ((Narrow){8, 2, 15, 0x7b, 0x7b})
#define FORMAT_F16 ((Narrow){16, 10, 15, 0x7bff, 0x7c00})
#define FORMAT_BF16 ((Narrow){16, 7, 127, 0x7f7f, 0x7f80})

INLINE float power_of_two(int exponent) {
    return ts_f32_from_bits((uint32_t)(exponent + F32_BIAS) << F32_MANTISSA);
}

// As on the GPU, only a bf16 NaN keeps its sign and payload.
INLINE float widen(Narrow format, uint32_t code) {
    if (format.bias == F32_BIAS)
        return ts_f32_from_bits(code << 16);
    int32_t unit = 1 << format.mantissa_bits, size = (int32_t)code & ((1 << (format.bits - 1)) - 1);
    uint32_t sign = code << (32 - format.bits) & 0x80000000;
    uint32_t normal = (uint32_t)(size + (F32_BIAS - format.bias) * unit)
                      << (F32_MANTISSA - format.mantissa_bits);
    float subnormal = (float)size * power_of_two(1 - format.bias - format.mantissa_bits);
    uint32_t bits = size < unit ? ts_f32_to_bits(subnormal) : normal;
    int32_t last_number = format.largest;
    if ((format.largest + 1) % unit == 0) // E4M3 has no infinity
        bits = size == ++last_number ? F32_INFINITY : bits;
    return ts_f32_from_bits(size > last_number ? F32_NAN : sign | bits);
}

// For a `size` below the smallest normal number of the format.
INLINE int32_t narrow_subnormal(Narrow format, float size, bool to_nearest) {
    int step = 1 - format.bias - format.mantissa_bits;
    if (!to_nearest)
        return (int32_t)(size * power_of_two(-step));
    float rounder = power_of_two(step + F32_MANTISSA); // its last place is one step
    return (int32_t)(ts_f32_to_bits(size + rounder) - ts_f32_to_bits(rounder));
}

INLINE uint32_t narrow(Narrow format, float value, bool to_nearest) {
    int dropped = F32_MANTISSA - format.mantissa_bits;
    uint32_t bits = ts_f32_to_bits(value), sign = 1U << (format.bits - 1);
    int32_t size = (int32_t)(bits & INT32_MAX);
    uint32_t nudge = to_nearest ? (1U << (dropped - 1)) - 1 + (bits >> dropped & 1) : 0;
    if (format.bias == F32_BIAS)
        return (size > F32_INFINITY ? F32_NAN : bits + nudge) >> dropped;
    int32_t rebias = F32_BIAS - format.bias, least_normal = (rebias + 1) << F32_MANTISSA;
    int32_t code =
        (int32_t)(((uint32_t)size + nudge) >> dropped) - (rebias << format.mantissa_bits);
    float small = ts_f32_from_bits((uint32_t)(size < least_normal ? size : least_normal));
    int32_t subnormal = narrow_subnormal(format, small, to_nearest);
    code = size < least_normal ? subnormal : code;
    int32_t limit = to_nearest || size == F32_INFINITY ? format.beyond : format.largest;
    code = code < limit ? code : limit;
    return size > F32_INFINITY ? sign - 1 : (bits >> (32 - format.bits) & sign) | (uint32_t)code;
}

INLINE float f32_toward_zero(double value) {
    float nearest = (float)value;
    return ts_f32_from_bits(ts_f32_to_bits(nearest) - (fabsf(nearest) > fabs(value)));
}

// Rounding to odd sets the last bit if any was lost. A second rounding, to a format at least two
// bits shorter, then gives what a single one would have.
INLINE float f32_to_odd(double value) {
    float truncated = f32_toward_zero(value);
    return ts_f32_from_bits(ts_f32_to_bits(truncated) | (truncated != value));
}

// Likewise, drops the 11 bits that a double may lack room for.
INLINE uint64_t integer_to_odd(uint64_t bits) {
    return (bits | ((bits & 0x7ff) + 0x7ff)) & ~UINT64_C(0x7ff);
}

INLINE float signed_to_odd(int64_t value) {
    bool fits = value > -(INT64_C(1) << 53) && value < INT64_C(1) << 53;
    return f32_to_odd((double)(fits ? value : (int64_t)integer_to_odd((uint64_t)value)));
}

INLINE float unsigned_to_odd(uint64_t value) {
    return f32_to_odd((double)(value >> 53 ? integer_to_odd(value) : value));
}

#endif
