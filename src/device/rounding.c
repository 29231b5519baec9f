// Rounding first to a double and then to a narrower type is harmless when both go in one direction.
// To nearest it is harmless too, but for a fused multiply-add, since a double has more than twice
// the bits of a float.
#include "device/rounding.h"

#include <fenv.h>
#include <math.h>

typedef enum { ADD, MULTIPLY, DIVIDE, SQRT, FMA } Operation;

// The mode belongs to this thread, and is put back before anything else can run on it. `volatile`
// pins the arithmetic between the two switches.
static double directed(Operation operation, double a, double b, double c, TsRounding rounding) {
    static const int modes[] = {
        [TS_ROUND_NEAREST] = FE_TONEAREST,
        [TS_ROUND_TO_ZERO] = FE_TOWARDZERO,
        [TS_ROUND_DOWN] = FE_DOWNWARD,
        [TS_ROUND_UP] = FE_UPWARD,
    };
    volatile double first = a, result = 0;
    int saved = fegetround();
    fesetround(modes[rounding]);
    switch (operation) {
    case ADD: result = first + b; break;
    case MULTIPLY: result = first * b; break;
    case DIVIDE: result = first / b; break;
    case SQRT: result = sqrt(first); break;
    case FMA: result = fma(first, b, c); break;
    }
    fesetround(saved);
    return result;
}

double ts_rounded_add(double a, double b, TsRounding rounding) {
    return rounding == TS_ROUND_NEAREST ? a + b : directed(ADD, a, b, 0, rounding);
}

double ts_rounded_multiply(double a, double b, TsRounding rounding) {
    return rounding == TS_ROUND_NEAREST ? a * b : directed(MULTIPLY, a, b, 0, rounding);
}

double ts_rounded_divide(double a, double b, TsRounding rounding) {
    return rounding == TS_ROUND_NEAREST ? a / b : directed(DIVIDE, a, b, 0, rounding);
}

double ts_rounded_sqrt(double a, TsRounding rounding) {
    return rounding == TS_ROUND_NEAREST ? sqrt(a) : directed(SQRT, a, 0, 0, rounding);
}

// An inexact sum gets an odd last bit, so that a later rounding cannot take it for a tie.
static double add_to_odd(double a, double b) {
    double sum = a + b, part_of_b = sum - a;
    double error = (a - (sum - part_of_b)) + (b - part_of_b);
    uint64_t bits = ts_f64_to_bits(sum);
    if (!isfinite(sum) || error == 0 || bits & 1)
        return sum;
    return ts_f64_from_bits((error > 0) == (sum > 0) ? bits + 1 : bits - 1);
}

double ts_rounded_fma(TsScalar type, double a, double b, double c, TsRounding rounding) {
    if (rounding != TS_ROUND_NEAREST)
        return directed(FMA, a, b, c, rounding);
    return type == TS_F64 ? fma(a, b, c) : add_to_odd(a * b, c); // a narrow product is exact
}

double ts_round_to_integral(double value, TsRounding rounding) {
    switch (rounding) {
    case TS_ROUND_TO_ZERO: return trunc(value);
    case TS_ROUND_DOWN: return floor(value);
    case TS_ROUND_UP: return ceil(value);
    default: return rint(value);
    }
}

double ts_integer_to_float(TsScalar type, TsWide value, TsRounding rounding) {
    bool negative = value < 0;
    uint64_t magnitude = (uint64_t)(negative ? -value : value);
    int dropped = 63 - __builtin_clzll(magnitude | 1) - ts_scalars[type].mantissa_bits;
    if (dropped <= 0)
        return (double)(int64_t)value;
    uint64_t unit = UINT64_C(1) << dropped, kept = magnitude >> dropped;
    uint64_t rest = magnitude & (unit - 1);
    if (rounding == TS_ROUND_NEAREST)
        kept += rest + (kept & 1) > unit / 2;
    else if (rounding == (negative ? TS_ROUND_DOWN : TS_ROUND_UP))
        kept += rest != 0;
    double rounded = (double)kept * (double)unit;
    return negative ? -rounded : rounded;
}

TsWide ts_clamp_integer(TsWide value, int bits, bool is_signed) {
    TsWide highest = ((TsWide)1 << (bits - is_signed)) - 1, lowest = is_signed ? -highest - 1 : 0;
    return value > highest ? highest : value < lowest ? lowest : value;
}

uint64_t ts_float_to_integer(TsScalar from, double value, int bits, bool is_signed,
                             TsRounding rounding) {
    if (isnan(value)) {
        uint64_t top_bit = UINT64_C(1) << (bits - 1);
        return from != TS_F64 && bits != 64 ? 0 : is_signed ? -top_bit : top_bit;
    }
    double bounded = fabs(value) > 0x1p64 ? copysign(0x1p64, value) : value;
    TsWide integral = (TsWide)ts_round_to_integral(bounded, rounding);
    return (uint64_t)ts_clamp_integer(integral, bits, is_signed);
}
