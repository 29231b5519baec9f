// PTX's `cvt`.
#include "device/bits.h"
#include "device/ptx_step.h"
#include "device/rounding.h"

#include <math.h>

enum { E2M1_SIGN = 8, E2M1_LARGEST = 7, UE8M0_BIAS = 127, UE8M0_NAN = 0xff };

static const double e2m1_values[] = {0, 0.5, 1, 1.5, 2, 3, 4, 6};

// To nearest even. There is no NaN and no infinity, so both give the largest value.
static uint64_t e2m1_bits(double value) {
    if (isnan(value))
        return E2M1_LARGEST;
    uint64_t code = 0;
    for (; code < E2M1_LARGEST; code++) {
        double middle = (e2m1_values[code] + e2m1_values[code + 1]) / 2;
        if (fabs(value) < middle || (fabs(value) == middle && code % 2 == 0))
            break;
    }
    return signbit(value) ? code | E2M1_SIGN : code;
}

// A power of two alone, with no sign, zero or infinity.
static uint64_t ue8m0_bits(const TsPtxStep *step, double value) {
    double size = fabs(value);
    if (isnan(size))
        return UE8M0_NAN;
    if (size <= 0x1p-127)
        return 0;
    int code = isinf(size) ? UE8M0_NAN : ilogb(size) + UE8M0_BIAS;
    if (step->rounding == TS_ROUND_UP && code < UE8M0_NAN)
        code += size > ldexp(1, code - UE8M0_BIAS);
    return code == UE8M0_NAN && step->modifiers & PTX_SATFINITE ? UE8M0_NAN - 1 : (uint64_t)code;
}

// In a conversion, `.ftz` speaks of f32 alone.
static uint64_t flushed(const TsPtxStep *step, const TsPtxType *type, uint64_t bits) {
    bool flush = step->modifiers & PTX_FTZ && type->scalar == TS_F32;
    return flush ? ts_flush_subnormal(TS_F32, bits) : bits;
}

static double decode(const TsPtxStep *step, uint64_t word) {
    const TsPtxType *type = step->source_type;
    if (type->kind == PTX_KIND_E2M1)
        return e2m1_values[word & E2M1_LARGEST] * (word & E2M1_SIGN ? -1 : 1);
    if (type->kind == PTX_KIND_UE8M0)
        return (uint8_t)word == UE8M0_NAN ? NAN : ldexp(1, (uint8_t)word - UE8M0_BIAS);
    return ts_float_value(type->scalar, flushed(step, type, word));
}

static uint64_t encode(const TsPtxStep *step, double value) {
    const TsPtxType *type = step->type;
    if (step->modifiers & PTX_SAT)
        value = ts_saturate(value);
    if (step->modifiers & PTX_RELU && value <= 0)
        value = 0;
    if (type->kind == PTX_KIND_E2M1)
        return e2m1_bits(value);
    if (type->kind == PTX_KIND_UE8M0)
        return ue8m0_bits(step, value);
    uint64_t bits = ts_round_to_bits(type->scalar, value, step->rounding);
    if (step->modifiers & PTX_SATFINITE && type->bits > 8 &&
        isinf(ts_float_value(type->scalar, bits)))
        bits--;
    return flushed(step, type, bits);
}

static uint64_t integer_from_integer(const TsPtxStep *step, const uint64_t *in) {
    TsWide value = ts_ptx_integer(step->source_type, in[0]);
    if (step->modifiers & PTX_SAT)
        value = ts_clamp_integer(value, step->type->bits, step->type->kind == PTX_KIND_SIGNED);
    return (uint64_t)ts_ptx_integer(step->type, (uint64_t)value);
}

// Two saturated integers, the first above the second, under what the third source can still fit.
static uint64_t pack_integers(const TsPtxStep *step, const uint64_t *in) {
    int bits = step->type->bits;
    uint64_t packed = in[2];
    for (int i = 0; i < 2; i++)
        packed = packed << bits | (integer_from_integer(step, &in[i]) & ts_low_bits(bits));
    return packed;
}

static uint64_t integer_from_float(const TsPtxStep *step, const uint64_t *in) {
    return ts_float_to_integer(step->source_type->scalar, decode(step, in[0]), step->type->bits,
                               step->type->kind == PTX_KIND_SIGNED, step->rounding);
}

static uint64_t float_from_integer(const TsPtxStep *step, const uint64_t *in) {
    TsWide value = ts_ptx_integer(step->source_type, in[0]);
    return encode(step, ts_integer_to_float(step->type->scalar, value, step->rounding));
}

static uint64_t float_from_float(const TsPtxStep *step, const uint64_t *in) {
    return encode(step, decode(step, in[0]));
}

// A shift, which keeps the payload of a NaN.
static uint64_t widen_bfloat(const TsPtxStep *step, const uint64_t *in) {
    (void)step;
    return (in[0] & 0xffff) << 16;
}

static uint64_t round_to_integral(const TsPtxStep *step, const uint64_t *in) {
    return encode(step, ts_round_to_integral(decode(step, in[0]), step->rounding));
}

// The first source goes to the upper element.
static uint64_t pair_from_floats(const TsPtxStep *step, const uint64_t *in) {
    return float_from_float(step, &in[0]) << step->type->bits | float_from_float(step, &in[1]);
}

// Rounds on the bits, where a carry out of the mantissa raises the exponent by itself.
static uint64_t tf32_from_float(const TsPtxStep *step, const uint64_t *in) {
    const uint32_t unit = 1 << 13;
    uint32_t bits = (uint32_t)in[0];
    float value = ts_f32_from_bits(bits);
    bool ties_away = step->modifiers & PTX_TIES_AWAY;
    if (isnan(value) && !ties_away)
        return INT32_MAX & -unit;
    if (step->modifiers & PTX_RELU && value <= 0)
        return 0;
    if (isfinite(value) && !(step->modifiers & PTX_TO_ZERO))
        bits += unit / 2 - (!ties_away && !(bits & unit));
    bits &= -unit;
    return step->modifiers & PTX_SATFINITE && !isfinite(ts_f32_from_bits(bits)) ? bits - unit
                                                                                : bits;
}

enum {
    INTEGERS = PTX_INTEGERS | PTX_U8 | PTX_S8,
    SUB_WORD = PTX_U8 | PTX_S8 | PTX_U4 | PTX_S4 | PTX_U2 | PTX_S2,
    SHORT = PTX_F16 | PTX_BF16,
    FLOATS = SHORT | PTX_F32 | PTX_F64,
    SHORT_PAIRS = PTX_F16X2 | PTX_BF16X2,
    TINY_PAIRS = PTX_E4M3X2 | PTX_E5M2X2 | PTX_E2M1X2,
    CLAMPS = PTX_FTZ | PTX_SAT,
    LIMITS = PTX_RELU | PTX_SATFINITE,
    NEAREST_OR_ZERO = PTX_NEAREST | PTX_TO_ZERO,
    ZERO_OR_UP = PTX_TO_ZERO | PTX_UP,
};

#define CVT(operands, compute, to, from, roundings, others) \
    { "cvt", operands, compute, to, from, roundings, others, false, NULL }

const TsPtxForm ts_ptx_convert_forms[] = {
    CVT("TS", integer_from_integer, INTEGERS, INTEGERS, 0, PTX_SAT),
    CVT("TS", integer_from_float, INTEGERS, FLOATS, PTX_INTEGRAL, CLAMPS),
    CVT("TS", float_from_integer, FLOATS, INTEGERS, PTX_ROUNDING, CLAMPS),
    CVT("TS", round_to_integral, FLOATS, FLOATS, PTX_INTEGRAL, CLAMPS),
    CVT("TS", widen_bfloat, PTX_F32, PTX_BF16, 0, 0),
    CVT("TS", float_from_float, FLOATS, SHORT, 0, CLAMPS),
    CVT("TS", float_from_float, PTX_F32 | PTX_F64, PTX_F32, 0, CLAMPS),
    CVT("TS", float_from_float, PTX_F64, PTX_F64, 0, PTX_SAT),
    CVT("TS", float_from_float, SHORT | PTX_F32, FLOATS, PTX_ROUNDING, CLAMPS),
    CVT("TS", float_from_float, SHORT, PTX_F32, NEAREST_OR_ZERO, LIMITS),
    CVT("TS", tf32_from_float, PTX_TF32, PTX_F32, NEAREST_OR_ZERO | PTX_TIES_AWAY, LIMITS),
    CVT("TSS", pair_from_floats, SHORT_PAIRS, PTX_F32, NEAREST_OR_ZERO, LIMITS),
    CVT("TSS", pair_from_floats, TINY_PAIRS, PTX_F32, PTX_NEAREST, LIMITS),
    CVT("TSS", pair_from_floats, PTX_UE8M0X2, PTX_F32, ZERO_OR_UP, PTX_SATFINITE),
    CVT("TS", float_from_float, TINY_PAIRS, SHORT_PAIRS, PTX_NEAREST, LIMITS),
    CVT("TS", float_from_float, PTX_UE8M0X2, PTX_BF16X2, ZERO_OR_UP, PTX_SATFINITE),
    CVT("TS", float_from_float, SHORT_PAIRS, TINY_PAIRS, PTX_NEAREST, PTX_RELU),
    CVT("TS", float_from_float, PTX_BF16X2, PTX_UE8M0X2, PTX_NEAREST, 0),
    {"cvt.pack", "uss", pack_integers, .types = PTX_U16 | PTX_S16, .source_types = PTX_S32,
     .one_of = PTX_SAT},
    {"cvt.pack", "ussu", pack_integers, .suffix = ".b32", .types = SUB_WORD,
     .source_types = PTX_S32, .one_of = PTX_SAT},
    {0},
};
