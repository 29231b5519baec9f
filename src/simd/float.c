// Arithmetic, functions and tests on f32 and f64.
#include "simd/elementary.h"
#include "simd/walk.h"

// The two ways to ask for the lesser agree, except on zeros of both signs and on a NaN. Joining
// their bits then gives -0, or a NaN. For the greater, it is the common sign that counts.
#define DEFINE_EXTREMES(f, F, U)                                                              \
    INLINE F min_##f(F a, F b) {                                                              \
        return ts_##f##_from_bits(ts_##f##_to_bits(a < b ? a : b) |                           \
                                  ts_##f##_to_bits(b < a ? b : a));                           \
    }                                                                                         \
    INLINE F max_##f(F a, F b) {                                                              \
        U one = ts_##f##_to_bits(a > b ? a : b), other = ts_##f##_to_bits(b > a ? b : a);     \
        return ts_##f##_from_bits((one | other) ^ ((one ^ other) & ts_##f##_to_bits(-(F)0))); \
    }
DEFINE_EXTREMES(f32, float, uint32_t)
DEFINE_EXTREMES(f64, double, uint64_t)

// X(width, operation, how, operand count, result type, operand type, value).
#define OPERATIONS(X, bits, F, suffix)                                             \
    X(bits, FADD, VECTOR, 2, F, F, a + b)                                          \
    X(bits, FSUB, VECTOR, 2, F, F, a - b)                                          \
    X(bits, FMUL, VECTOR, 2, F, F, (a * b))                                        \
    X(bits, FDIV, VECTOR, 2, F, F, a / b)                                          \
    X(bits, FREM, SCALAR, 2, F, F, fmod##suffix(a, b))                             \
    X(bits, FMIN, VECTOR, 2, F, F, min_f##bits(a, b))                              \
    X(bits, FMAX, VECTOR, 2, F, F, max_f##bits(a, b))                              \
    X(bits, FMINNUM, VECTOR, 2, F, F, min_f##bits(a == a ? a : b, b == b ? b : a)) \
    X(bits, FMAXNUM, VECTOR, 2, F, F, max_f##bits(a == a ? a : b, b == b ? b : a)) \
    X(bits, FMA, VECTOR, 3, F, F, fma##suffix(a, b, c))                            \
    X(bits, SQRT, VECTOR, 1, F, F, sqrt##suffix(a))                                \
    X(bits, RSQRT, VECTOR, 1, F, F, 1 / sqrt##suffix(a))                           \
    X(bits, SIN, SCALAR, 1, F, F, sin##suffix(a))                                  \
    X(bits, COS, SCALAR, 1, F, F, cos##suffix(a))                                  \
    X(bits, FLOOR, VECTOR, 1, F, F, floor##suffix(a))                              \
    X(bits, CEIL, VECTOR, 1, F, F, ceil##suffix(a))                                \
    X(bits, FEQ, VECTOR, 2, uint8_t, F, a == b)                                    \
    X(bits, FLT, VECTOR, 2, uint8_t, F, a < b)                                     \
    X(bits, FLE, VECTOR, 2, uint8_t, F, a <= b)

#define FUNCTIONS(X, bits, F, how, suffix)       \
    X(bits, EXP, how, 1, F, F, exp##suffix(a))   \
    X(bits, EXP2, how, 1, F, F, exp2##suffix(a)) \
    X(bits, LOG, how, 1, F, F, log##suffix(a))   \
    X(bits, LOG2, how, 1, F, F, log2##suffix(a)) \
    X(bits, ERF, how, 1, F, F, erf##suffix(a))

#define EVERY_WIDTH(X)                    \
    OPERATIONS(X, 32, float, f)           \
    OPERATIONS(X, 64, double, )           \
    FUNCTIONS(X, 32, float, VECTOR, _f32) \
    FUNCTIONS(X, 64, double, SCALAR, )

#define DEFINE(bits, op, how, count, Out, In, value) \
    LOOP(op##_##bits, how, NULL, count, Out, In, In, In, value)
EVERY_WIDTH(DEFINE)

#define ENTRY(bits, op, ...) [TS_OP_##op][TS_F##bits == TS_F64] = op##_##bits,
static TsLoop *const loops[TS_OP_COUNT][2] = {EVERY_WIDTH(ENTRY)};

TsLoop *LEVEL(float_loop)(TsOpcode op, TsScalar type) {
    return type == TS_F32 || type == TS_F64 ? loops[op][type == TS_F64] : NULL;
}
