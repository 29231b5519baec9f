// PTX's floating-point arithmetic. An approximate instruction gives the exact result, rounded.
#include "device/bits.h"
#include "device/ptx_step.h"
#include "device/rounding.h"
#include "device/special.h"

#include <math.h>

double ts_ptx_float(const TsPtxStep *step, const TsPtxType *type, uint64_t word) {
    if (step->modifiers & PTX_FTZ)
        word = ts_flush_subnormal(type->scalar, word);
    return ts_float_value(type->scalar, word);
}

static double value(const TsPtxStep *step, uint64_t word) {
    return ts_ptx_float(step, step->type, word);
}

static uint64_t finish(const TsPtxStep *step, double result) {
    if (step->modifiers & PTX_SAT)
        result = ts_saturate(result);
    if (step->modifiers & PTX_RELU && result <= 0)
        result = 0;
    if (step->modifiers & PTX_FTZ)
        return ts_round_and_flush(step->type->scalar, result, step->rounding);
    return ts_round_to_bits(step->type->scalar, result, step->rounding);
}

static uint64_t add(const TsPtxStep *step, const uint64_t *in) {
    return finish(step, ts_rounded_add(value(step, in[0]), value(step, in[1]), step->rounding));
}

static uint64_t subtract(const TsPtxStep *step, const uint64_t *in) {
    return finish(step, ts_rounded_add(value(step, in[0]), -value(step, in[1]), step->rounding));
}

static uint64_t multiply(const TsPtxStep *step, const uint64_t *in) {
    return finish(step,
                  ts_rounded_multiply(value(step, in[0]), value(step, in[1]), step->rounding));
}

static uint64_t multiply_add(const TsPtxStep *step, const uint64_t *in) {
    return finish(step, ts_rounded_fma(step->type->scalar, value(step, in[0]), value(step, in[1]),
                                       value(step, in[2]), step->rounding));
}

static uint64_t divide(const TsPtxStep *step, const uint64_t *in) {
    double a = value(step, in[0]), b = value(step, in[1]);
    return finish(step, step->modifiers & PTX_APPROX ? ts_approximate_divide(a, b)
                                                     : ts_rounded_divide(a, b, step->rounding));
}

static uint64_t reciprocal(const TsPtxStep *step, const uint64_t *in) {
    return finish(step, ts_rounded_divide(1, value(step, in[0]), step->rounding));
}

static uint64_t square_root(const TsPtxStep *step, const uint64_t *in) {
    return finish(step, ts_rounded_sqrt(value(step, in[0]), step->rounding));
}

static uint64_t reciprocal_root(const TsPtxStep *step, const uint64_t *in) {
    return finish(step, 1 / sqrt(value(step, in[0])));
}

static uint64_t coarse_reciprocal(const TsPtxStep *step, const uint64_t *in) {
    return finish(step, ts_high_word(1 / ts_high_word(value(step, in[0]))));
}

static uint64_t coarse_reciprocal_root(const TsPtxStep *step, const uint64_t *in) {
    return finish(step, ts_high_word(1 / sqrt(ts_high_word(value(step, in[0])))));
}

static uint64_t power_of_2(const TsPtxStep *step, const uint64_t *in) {
    return finish(step, exp2(value(step, in[0])));
}

static uint64_t logarithm(const TsPtxStep *step, const uint64_t *in) {
    return finish(step, log2(value(step, in[0])));
}

static uint64_t sine(const TsPtxStep *step, const uint64_t *in) {
    return finish(step, sin(value(step, ts_flush_subnormal(TS_F32, in[0]))));
}

static uint64_t cosine(const TsPtxStep *step, const uint64_t *in) {
    return finish(step, cos(value(step, in[0])));
}

static uint64_t hyperbolic_tangent(const TsPtxStep *step, const uint64_t *in) {
    return finish(step, tanh(value(step, in[0])));
}

static uint64_t negate(const TsPtxStep *step, const uint64_t *in) {
    return finish(step, -value(step, in[0]));
}

static uint64_t absolute(const TsPtxStep *step, const uint64_t *in) {
    return finish(step, fabs(value(step, in[0])));
}

// The sign comes from the first source, the reverse of C's order.
static uint64_t copy_sign(const TsPtxStep *step, const uint64_t *in) {
    uint64_t magnitude = ts_low_bits(step->type->bits - 1);
    return (in[0] & ~magnitude) | (in[1] & magnitude);
}

static uint64_t extremum(const TsPtxStep *step, const uint64_t *in, bool want_lower) {
    double a = value(step, in[0]), b = value(step, in[1]);
    bool signs_differ = !signbit(a) != !signbit(b);
    if (step->modifiers & PTX_ABS) {
        a = fabs(a);
        b = fabs(b);
    }
    bool a_is_lower = a < b || (a == b && signbit(a)); // -0 counts as less than +0
    double chosen = a_is_lower == want_lower ? a : b;
    if (isnan(a) || isnan(b))
        chosen = step->modifiers & PTX_NAN ? NAN : isnan(a) ? b : a;
    return finish(step, step->modifiers & PTX_XORSIGN && signs_differ ? -chosen : chosen);
}

static uint64_t minimum(const TsPtxStep *step, const uint64_t *in) {
    return extremum(step, in, true);
}

static uint64_t maximum(const TsPtxStep *step, const uint64_t *in) {
    return extremum(step, in, false);
}

enum {
    ARITHMETIC = PTX_FLOATS | PTX_F32X2,
    NARROW = PTX_F32 | PTX_HALVES | PTX_BFLOATS,
    WIDE = PTX_F32 | PTX_F64,
    CLAMPS = PTX_FTZ | PTX_SAT,
    EXTREMUM_MODIFIERS = PTX_FTZ | PTX_NAN | PTX_XORSIGN | PTX_ABS,
};

const TsPtxForm ts_ptx_float_forms[] = {
    {"add", "ttt", add, .types = ARITHMETIC, .optional = PTX_ROUNDING | CLAMPS},
    {"sub", "ttt", subtract, .types = ARITHMETIC, .optional = PTX_ROUNDING | CLAMPS},
    {"mul", "ttt", multiply, .types = ARITHMETIC, .optional = PTX_ROUNDING | CLAMPS},
    {"fma", "tttt", multiply_add, .types = ARITHMETIC, .one_of = PTX_ROUNDING,
     .optional = CLAMPS | PTX_RELU},
    {"mad", "tttt", multiply_add, .types = WIDE, .one_of = PTX_ROUNDING, .optional = CLAMPS},
    {"div", "ttt", divide, .types = PTX_F32, .one_of = PTX_ROUNDING | PTX_APPROX | PTX_FULL,
     .optional = PTX_FTZ},
    {"div", "ttt", divide, .types = PTX_F64, .one_of = PTX_ROUNDING},
    {"rcp", "tt", reciprocal, .types = PTX_F32, .one_of = PTX_ROUNDING | PTX_APPROX,
     .optional = PTX_FTZ},
    {"rcp", "tt", reciprocal, .types = PTX_F64, .one_of = PTX_ROUNDING},
    {"rcp.approx.ftz", "tt", coarse_reciprocal, .types = PTX_F64},
    {"sqrt", "tt", square_root, .types = PTX_F32, .one_of = PTX_ROUNDING | PTX_APPROX,
     .optional = PTX_FTZ},
    {"sqrt", "tt", square_root, .types = PTX_F64, .one_of = PTX_ROUNDING},
    {"rsqrt", "tt", reciprocal_root, .types = PTX_F32, .one_of = PTX_APPROX, .optional = PTX_FTZ},
    {"rsqrt", "tt", reciprocal_root, .types = PTX_F64, .one_of = PTX_APPROX},
    {"rsqrt.approx.ftz", "tt", coarse_reciprocal_root, .types = PTX_F64},
    {"ex2", "tt", power_of_2, .types = NARROW, .one_of = PTX_APPROX, .optional = PTX_FTZ},
    {"lg2", "tt", logarithm, .types = PTX_F32, .one_of = PTX_APPROX, .optional = PTX_FTZ},
    {"sin", "tt", sine, .types = PTX_F32, .one_of = PTX_APPROX, .optional = PTX_FTZ},
    {"cos", "tt", cosine, .types = PTX_F32, .one_of = PTX_APPROX, .optional = PTX_FTZ},
    {"tanh", "tt", hyperbolic_tangent, .types = NARROW, .one_of = PTX_APPROX},
    {"neg", "tt", negate, .types = PTX_FLOATS, .optional = PTX_FTZ},
    {"abs", "tt", absolute, .types = PTX_FLOATS, .optional = PTX_FTZ},
    {"copysign", "ttt", copy_sign, .types = WIDE},
    {"min", "ttt", minimum, .types = PTX_FLOATS, .optional = EXTREMUM_MODIFIERS},
    {"max", "ttt", maximum, .types = PTX_FLOATS, .optional = EXTREMUM_MODIFIERS},
    {0},
};
