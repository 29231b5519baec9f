// Arithmetic, functions and tests on f32 and f64.
#include "simd/elementary.h"
#include "simd/walk.h"

#include <float.h>

// The two ways to ask for the lesser agree, except on zeros of both signs and on a NaN. Joining
// their bits then gives -0, or a NaN. For the greater, it is the common sign that counts.
#define DEFINE_EXTREMES(f, F, U)                                                              \
    INLINE F min_##f(F a, F b) {                                                              \
        return ts_##f##_from_bits(ts_##f##_to_bits(a < b ? a : b) |                           \
                                  ts_##f##_to_bits(b < a ? b : a));                           \
    }                                                                                         \
    INLINE F number_##f(F a, F instead) {                                                     \
        U is_number = -(U)(a == a);                                                           \
        return ts_##f##_from_bits((ts_##f##_to_bits(a) & is_number) |                         \
                                  (ts_##f##_to_bits(instead) & ~is_number));                  \
    }                                                                                         \
    INLINE F max_##f(F a, F b) {                                                              \
        U one = ts_##f##_to_bits(a > b ? a : b), other = ts_##f##_to_bits(b > a ? b : a);     \
        return ts_##f##_from_bits((one | other) ^ ((one ^ other) & ts_##f##_to_bits(-(F)0))); \
    }
DEFINE_EXTREMES(f32, float, uint32_t)
DEFINE_EXTREMES(f64, double, uint64_t)

// The GPU's, which is C's fmod only while the rounded quotient has the true one's whole part.
#define REMAINDER(suffix, a, b) (isinf(b) ? (a) : fma##suffix(-trunc##suffix((a) / (b)), b, a))

// The GPU reads a subnormal f32 as zero in some functions.
INLINE float flushed_f32(float x) {
    return masked(x, fabsf(x) < FLT_MIN ? ts_f32_to_bits(-0.0F) : UINT32_MAX);
}

INLINE double flushed_f64(double x) {
    return x;
}

INLINE float moderate_wave(float x, bool is_cosine) {
    return shifted_sine(flushed_f32(x), is_cosine ? 0.5 : 0);
}

INLINE float wave(float x, bool is_cosine) {
    if (fabsf(x) > MOST_RADIANS)
        return is_cosine ? cosf(x) : sinf(x);
    return moderate_wave(x, is_cosine);
}

INLINE void wave_block(float *out, const float *lanes, bool is_cosine) {
    int huge = 0;
    for (int i = 0; i < BLOCK; i++)
        huge |= fabsf(lanes[i]) > MOST_RADIANS;
    if (huge) {
        ONE_BY_ONE
        for (int i = 0; i < BLOCK; i++)
            out[i] = wave(lanes[i], is_cosine);
        return;
    }
    EACH_LANE
    for (int i = 0; i < BLOCK; i++)
        out[i] = moderate_wave(lanes[i], is_cosine);
}

INLINE void sin_block(void *out, const void *a) {
    wave_block(out, a, false);
}

INLINE void cos_block(void *out, const void *a) {
    wave_block(out, a, true);
}

// X(width, operation, effort, operand count, result type, operand type, value).
#define OPERATIONS(X, bits, F, usual, suffix)                                                  \
    X(bits, FADD, usual, 2, F, F, a + b)                                                       \
    X(bits, FSUB, usual, 2, F, F, a - b)                                                       \
    X(bits, FMUL, usual, 2, F, F, (a * b))                                                     \
    X(bits, FDIV, VECTOR, 2, F, F, a / b)                                                      \
    X(bits, FREM, SCALAR, 2, F, F, REMAINDER(suffix, a, b))                                    \
    X(bits, FMIN, VECTOR, 2, F, F, min_f##bits(a, b))                                          \
    X(bits, FMAX, VECTOR, 2, F, F, max_f##bits(a, b))                                          \
    X(bits, FMINNUM, VECTOR, 2, F, F, min_f##bits(number_f##bits(a, b), number_f##bits(b, a))) \
    X(bits, FMAXNUM, VECTOR, 2, F, F, max_f##bits(number_f##bits(a, b), number_f##bits(b, a))) \
    X(bits, FMA, usual, 3, F, F, fma##suffix(a, b, c))                                         \
    X(bits, SQRT, VECTOR, 1, F, F, sqrt##suffix(a))                                            \
    X(bits, RSQRT, VECTOR, 1, F, F, 1 / sqrt##suffix(flushed_f##bits(a)))                      \
    X(bits, FLOOR, VECTOR, 1, F, F, floor##suffix(flushed_f##bits(a)))                         \
    X(bits, CEIL, VECTOR, 1, F, F, ceil##suffix(flushed_f##bits(a)))                           \
    X(bits, FEQ, VECTOR, 2, uint8_t, F, a == b)                                                \
    X(bits, FLT, usual, 2, uint8_t, F, a < b)                                                  \
    X(bits, FLE, usual, 2, uint8_t, F, a <= b)

#define FUNCTIONS(X, bits, F, effort, suffix)       \
    X(bits, LOG, effort, 1, F, F, log##suffix(a))   \
    X(bits, LOG2, effort, 1, F, F, log2##suffix(a)) \
    X(bits, TANH, effort, 1, F, F, tanh##suffix(a)) \
    X(bits, ERF, effort, 1, F, F, erf##suffix(flushed_f##bits(a)))

#define EVERY_WIDTH(X)                            \
    OPERATIONS(X, 32, float, HOT, f)              \
    OPERATIONS(X, 64, double, VECTOR, )           \
    FUNCTIONS(X, 32, float, VECTOR, _f32)         \
    FUNCTIONS(X, 64, double, SCALAR, )            \
    X(64, SIN, SCALAR, 1, double, double, sin(a)) \
    X(64, COS, SCALAR, 1, double, double, cos(a)) \
    X(64, EXP, SCALAR, 1, double, double, exp(a)) \
    X(64, EXP2, SCALAR, 1, double, double, exp2(a))

#define DEFINE(bits, op, effort, count, Out, In, value) \
    LOOP(op##_##bits, effort, NULL, count, Out, In, In, In, value)
EVERY_WIDTH(DEFINE)
LOOP(EXP_32, VECTOR, EXP_BLOCK, 1, float, float, float, float, exp_f32(a))
LOOP(EXP2_32, VECTOR, EXP2_BLOCK, 1, float, float, float, float, exp2_f32(a))
LOOP(SIN_32, VECTOR, sin_block, 1, float, float, float, float, wave(a, false))
LOOP(COS_32, VECTOR, cos_block, 1, float, float, float, float, wave(a, true))

#define ENTRY(bits, op, ...) [TS_OP_##op][TS_F##bits == TS_F64] = op##_##bits,
static TsLoop *const loops[TS_OP_COUNT][2] = {ENTRY(32, EXP, ) ENTRY(32, EXP2, ) ENTRY(32, SIN, )
                                                  ENTRY(32, COS, ) EVERY_WIDTH(ENTRY)};

TsLoop *LEVEL(float_loop)(TsOpcode op, TsScalar type) {
    return type == TS_F32 || type == TS_F64 ? loops[op][type == TS_F64] : NULL;
}
