#include "device/special.h"

#include "device/rounding.h"

#include <float.h>
#include <math.h>

// Winitzki's closed form for erfinv(y), given log(1 - y^2). It is good to two parts in a thousand.
static double guess_erfinv(double logarithm) {
    const double a = 0.147;
    double middle = M_2_PI / a + logarithm / 2;
    return sqrt(sqrt(middle * middle - logarithm / a) - middle);
}

// For |y| <= 1/2, by Halley's method from the start of the series.
static double central_erfinv(double y) {
    double first = y / M_2_SQRTPI, square = first * first;
    double x = first * (1 + square * (1.0 / 3 + square * 7 / 30));
    for (int i = 0; i < 2 && square > DBL_EPSILON; i++) {
        double step = (erf(x) - y) * exp(x * x) / M_2_SQRTPI;
        x -= step / (1 + x * step);
    }
    return x;
}

// For y <= 1/2, by Halley's method on log(erfc(x) / y), which cannot underflow.
static double tail_erfcinv(double y) {
    if (y <= 0)
        return y == 0 ? INFINITY : NAN;
    double x = guess_erfinv(log(y * (2 - y)));
    for (int i = 0; i < 3; i++) {
        double scaled = ts_erfcx(x), slope = M_2_SQRTPI / scaled;
        double excess = x < 5 ? log(erfc(x) / y) : log(scaled) - fma(x, x, log(y));
        double step = excess / slope;
        x += step / (1 + step * (slope / 2 - x));
    }
    return x;
}

double ts_erfinv(double y) {
    return fabs(y) <= 0.5 ? central_erfinv(y) : copysign(tail_erfcinv(1 - fabs(y)), y);
}

double ts_erfcinv(double y) {
    return y < 0.5 ? tail_erfcinv(y) : y > 1.5 ? -tail_erfcinv(2 - y) : central_erfinv(1 - y);
}

double ts_erfcx(double x) {
    if (x < -27)
        return INFINITY;
    if (x < 25) {
        // `exp` magnifies the rounding error of the square, so that error is put back.
        double square = x * x, product = exp(square) * erfc(x);
        return isinf(product) ? product : product + product * fma(x, x, -square);
    }
    double series = 1;
    for (int odd = 17; odd > 0; odd -= 2)
        series = 1 - series * odd / (2 * x * x);
    return series * (M_2_SQRTPI / 2) / x;
}

double ts_normcdf(double x) {
    if (fabs(x) > 40)
        return x > 0;
    // The tail magnifies the rounding error of x / sqrt(2), so that error is put back.
    const double rest_of_sqrt1_2 = -4.833646656726457e-17;
    double scaled = -x * M_SQRT1_2;
    double error = fma(-x, M_SQRT1_2, -scaled) - x * rest_of_sqrt1_2;
    return (erfc(scaled) - error * M_2_SQRTPI * exp(-scaled * scaled)) / 2;
}

double ts_normcdfinv(double p) {
    return 0 - M_SQRT2 * ts_erfcinv(2 * p); // not a negation: the median is +0
}

// sin(pi * (x + quarters / 2)), reduced exactly to an eighth of a turn. Its zeros are positive.
static double shifted_sinpi(double x, int quarters) {
    if (!isfinite(x))
        return NAN;
    double turn = fmod(x, 2), nearest = rint(2 * turn), angle = M_PI * (turn - nearest / 2);
    int quadrant = ((int)nearest + quarters) & 3;
    double value = quadrant & 1 ? cos(angle) : sin(angle);
    return quadrant & 2 ? 0 - value : value;
}

double ts_sinpi(double x) {
    return signbit(x) ? -shifted_sinpi(-x, 0) : shifted_sinpi(x, 0);
}

double ts_cospi(double x) {
    return shifted_sinpi(fabs(x), 1);
}

static long double bessel_i_power_series(int order, long double x) {
    long double term = order ? x / 2 : 1, sum = term;
    for (int k = 1; term > sum * 0x1p-60; k++) {
        term *= x * x / (4 * k * (k + order));
        sum += term;
    }
    return sum;
}

static long double bessel_i_asymptotic(int order, long double x) {
    long double term = 1, sum = 1, half = expl(x / 2); // e^x overflows before the result does
    for (int k = 1; fabsl(term) > 0x1p-60; k++) {
        term *= ((2 * k - 1) * (2 * k - 1) - 4 * order) / (8 * k * x);
        sum += term;
    }
    return half * sum / sqrtl(2 * M_PI * x) * half;
}

double ts_bessel_i(int order, double x) {
    double size = fabs(x), value = INFINITY;
    if (size >= 25 && size < 720)
        value = (double)bessel_i_asymptotic(order, size);
    else if (size < 25 || isnan(size))
        value = (double)bessel_i_power_series(order, size);
    return order ? copysign(value, x) : value;
}

double ts_approximate_divide(double a, double b) {
    return fabs(b) > 0x1p126 ? a * copysign(0, b) : a / b;
}

double ts_high_word(double x) {
    double high = ts_f64_from_bits(ts_flush_subnormal(TS_F64, ts_f64_to_bits(x)) >> 32 << 32);
    return isnan(high) ? ts_f64_from_bits(0x7fffffff00000000) : high;
}
