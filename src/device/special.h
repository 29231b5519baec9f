// Functions that a GPU has and libm lacks. Each is within a few ulp of the true value.
#ifndef TILESAN_DEVICE_SPECIAL_H
#define TILESAN_DEVICE_SPECIAL_H

double ts_erfinv(double y);
double ts_erfcinv(double y);
double ts_erfcx(double x);
double ts_normcdf(double x);
double ts_normcdfinv(double p);
double ts_sinpi(double x);
double ts_cospi(double x);

// The modified Bessel function of the first kind, of order 0 or 1.
double ts_bessel_i(int order, double x);

// `div.approx.f32`, which multiplies by a reciprocal that it flushes to zero.
double ts_approximate_divide(double a, double b);

// The high word of a double, and zero if that is subnormal: all that the hardware's 64-bit
// approximations read and write.
double ts_high_word(double x);

#endif
