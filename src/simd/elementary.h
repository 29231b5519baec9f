// Elementary functions of one f32 lane, within 2 ulp, written so that they vectorise. The
// polynomials are minimax fits of the error in the function's result, with the lowest power first.
#ifndef TILESAN_SIMD_ELEMENTARY_H
#define TILESAN_SIMD_ELEMENTARY_H

#include "simd/level.h"

#include <math.h>

// Adding this rounds a small number to an integer, and leaves that in the low bits, plus the bias
// of two exponents.
#define ROUNDER (0x1.8p23F + 2 * 127)
// The high part is short enough for its product with any exponent to be exact.
#define LN2_HIGH 0x1.62e4p-1F
#define LN2_LOW 1.42860682e-6F
#define LOG2E_HIGH 1.44269502F
#define LOG2E_LOW 1.92596299e-8F

INLINE float multiply_add(float a, float b, float c) {
#if defined(__FMA__) || defined(__ARM_FEATURE_FMA)
    return fmaf(a, b, c);
#else
    return a * b + c;
#endif
}

INLINE float horner(float x, const float *terms, int count) {
    float sum = terms[count - 1];
    UNROLLED
    for (int i = count - 2; i >= 0; i--)
        sum = multiply_add(sum, x, terms[i]);
    return sum;
}

#define POLYNOMIAL(x, terms) horner(x, terms, sizeof(terms) / sizeof(terms)[0])

// The number mantissa * 2^n, where `rounded` is n + ROUNDER.
typedef struct {
    float mantissa, rounded;
} Power;

INLINE Power split_exp(float x) {
    static const float terms[] = {
        1, 1, 0.49999994F, 0.166665211F, 0.0416682772F, 0.00836868677F, 0.00138198247F};
    float rounded = multiply_add(x, LOG2E_HIGH, ROUNDER), n = rounded - ROUNDER;
    float rest = multiply_add(n, -LN2_LOW, multiply_add(n, -LN2_HIGH, x));
    return (Power){POLYNOMIAL(rest, terms), rounded};
}

INLINE Power split_exp2(float x) {
    static const float terms[] = {1,
                                  0.693147182F,
                                  0.240226477F,
                                  0.0555035993F,
                                  0.00961850584F,
                                  0.00133908063F,
                                  0.000153264613F};
    float rounded = x + ROUNDER, rest = x - (rounded - ROUNDER);
    return (Power){POLYNOMIAL(rest, terms), rounded};
}

// An exponential is 0 up to `low`, and infinite from `high` on.
typedef struct {
    Power (*split)(float x);
    float low, high;
} Exponential;

#define BASE_E ((Exponential){split_exp, -104, 89})
// As on the GPU, only base e gives subnormals. This `low` is the last f32 under -126.
#define BASE_2 ((Exponential){split_exp2, -0x1.f80002p6F, 128})

// Two factors reach both infinity and the subnormals.
INLINE float value_of(Power power) {
    uint32_t biased = ts_f32_to_bits(power.rounded), half = biased >> 1;
    return power.mantissa * ts_f32_from_bits(half << 23) * ts_f32_from_bits((biased - half) << 23);
}

INLINE float masked(float x, uint32_t mask) {
    return ts_f32_from_bits(ts_f32_to_bits(x) & mask);
}

// Underflow costs a microcode assist, and a kernel's masked lanes are often -inf. So a lane whose
// result is 0 computes on 0 and is cleared afterwards, in bits, which the compiler leaves alone.
INLINE float exponential(Exponential base, float x) {
    uint32_t is_live = x <= base.low ? 0 : UINT32_MAX;
    return masked(value_of(base.split(masked(x > base.high ? base.high : x, is_live))), is_live);
}

INLINE float exp_f32(float x) {
    return exponential(BASE_E, x);
}

INLINE float exp2_f32(float x) {
    return exponential(BASE_2, x);
}

#if VECTOR_BYTES == 64
#include <immintrin.h>

INLINE void split_lane(Exponential base, float x, float *mantissa, float *exponent) {
    Power power = base.split(x);
    *mantissa = power.mantissa;
    *exponent = power.rounded - ROUNDER;
}

// The same bits, but AVX-512 scales and masks in one instruction.
INLINE void exponential_block(Exponential base, void *out, const void *a) {
    __m512 x = _mm512_loadu_ps(a), capped = _mm512_min_ps(_mm512_set1_ps(base.high), x);
    __mmask16 is_live = _mm512_cmp_ps_mask(x, _mm512_set1_ps(base.low), _CMP_NLE_UQ);
    float lanes[16], mantissas[16], exponents[16];
    _mm512_storeu_ps(lanes, capped);
    EACH_LANE
    for (int i = 0; i < 16; i++)
        split_lane(base, lanes[i], &mantissas[i], &exponents[i]);
    _mm512_storeu_ps(out, _mm512_maskz_scalef_ps(is_live, _mm512_loadu_ps(mantissas),
                                                 _mm512_loadu_ps(exponents)));
}

INLINE void exp_block(void *out, const void *a) {
    exponential_block(BASE_E, out, a);
}

INLINE void exp2_block(void *out, const void *a) {
    exponential_block(BASE_2, out, a);
}

#define EXP_BLOCK exp_block
#define EXP2_BLOCK exp2_block
#else
#define EXP_BLOCK NULL
#define EXP2_BLOCK NULL
#endif

// x = 2^exponent * (1 + fraction), and log(1 + fraction) = fraction + correction.
typedef struct {
    float exponent, fraction, correction;
} Logarithm;

INLINE Logarithm split_logarithm(float x) {
    static const float terms[] = {-0.499999881F, 0.333333254F,  -0.250016063F,
                                  0.20002012F,   -0.166085467F, 0.141807124F,
                                  -0.132463813F, 0.129133254F,  -0.0762453899F};
    enum { SQRT_HALF = 0x3f3504f3, MANTISSA = 0x7fffff };
    // The bits of a subnormal, read as an integer, are its value times 2^149.
    uint32_t bits = ts_f32_to_bits(x);
    bool is_subnormal = bits <= MANTISSA;
    bits = (is_subnormal ? ts_f32_to_bits((float)(int32_t)bits) : bits) - SQRT_HALF;
    int32_t exponent = ((int32_t)bits >> 23) - (is_subnormal ? 149 : 0);
    float fraction = ts_f32_from_bits((bits & MANTISSA) + SQRT_HALF) - 1;
    return (Logarithm){(float)exponent, fraction,
                       fraction * fraction * POLYNOMIAL(fraction, terms)};
}

INLINE float with_logarithm_edges(float x, float result) {
    result = x < INFINITY ? result : x;
    result = x == 0 ? -INFINITY : result;
    return x < 0 ? NAN : result;
}

INLINE float log_f32(float x) {
    Logarithm parts = split_logarithm(x);
    float rest = parts.fraction + multiply_add(parts.exponent, LN2_LOW, parts.correction);
    return with_logarithm_edges(x, multiply_add(parts.exponent, LN2_HIGH, rest));
}

INLINE float log2_f32(float x) {
    Logarithm parts = split_logarithm(x);
    float rest = multiply_add(parts.correction, LOG2E_HIGH, parts.fraction * LOG2E_LOW);
    return with_logarithm_edges(x, parts.exponent + multiply_add(parts.fraction, LOG2E_HIGH, rest));
}

INLINE float tanh_f32(float x) {
    // (tanh(x) / x - 1) / x^2 in x^2, as far as the quotient below would cancel.
    static const float terms[] = {-0.333332866F, 0.133315608F, -0.0537484437F, 0.0206647236F,
                                  -0.00573119475F};
    float size = fabsf(x) > 10 ? 10 : fabsf(x), square = size * size;
    float near = multiply_add(size, square * POLYNOMIAL(square, terms), size);
    float far = 1 - 2 / (value_of(split_exp(2 * size)) + 1);
    return copysignf(size < 0.625F ? near : far, x);
}

// Up to this size, a multiple of pi can be taken off exactly enough.
#define MOST_RADIANS 0x1p20F

// sin(x + pi * shift), by Taylor's series about the nearest zero.
INLINE float shifted_sine(float x, double shift) {
    const double rounder = 0x1.8p52, pi_high = 0x1.921fb544p1, pi_low = 0x1.0b4611a626331p-33;
    static const double terms[] = {
        1, -1.0 / 6, 1.0 / 120, -1.0 / 5040, 1.0 / 362880, -1.0 / 39916800, 1.0 / 6227020800};
    double rounded = x * M_1_PI + shift + rounder, turns = rounded - rounder - shift;
    double rest = x - turns * pi_high - turns * pi_low, sum = 0;
    UNROLLED
    for (int i = sizeof terms / sizeof *terms - 1; i >= 0; i--)
        sum = sum * (rest * rest) + terms[i];
    return (float)ts_f64_from_bits(ts_f64_to_bits(rest * sum) ^ ts_f64_to_bits(rounded) << 63);
}

INLINE float erf_f32(float x) {
    // Below 1, erf(x) / x - 1 in x^2. From there to 4, where erf rounds to 1, log2(erfc(x)) in x
    // - 1.
    static const float near_terms[] = {0.128379166F,   -0.37612626F,  0.112835787F,
                                       -0.0268533472F, 0.0051871622F, -0.00079978531F,
                                       7.80690316e-05F};
    static const float far_terms[] = {-2.66841674F,  -3.80722141F,    -1.2164017F,    -0.059698768F,
                                      0.0139460126F, -0.00237668445F, 0.000195465444F};
    float size = fabsf(x) > 4 ? 4 : fabsf(x);
    float near = multiply_add(size, POLYNOMIAL(size * size, near_terms), size);
    float far = 1 - exp2_f32(POLYNOMIAL(size - 1, far_terms));
    return copysignf(size < 1 ? near : far, x);
}

#endif
