"""The lanes in which tilesan is known not to follow the H100. docs/numerics.md explains each.

A recording keeps these lanes, so after a change here it is enough to shrink a full one again.
"""

import fnmatch

import numpy as np

LEAST_NORMAL_FP32 = 2.0**-126
NEARLY_LARGEST_FP32 = 2.0**128 * (1 - 2.0**-22)
NEARLY_LARGEST_FP64 = np.finfo(np.float64).max * (1 - 2.0**-51)


def _every_lane(**_):
    return True


def _subnormal(x, **_):
    return (x != 0) & (np.abs(x) < LEAST_NORMAL_FP32)


def _subnormal_or_least_normal(x, **_):
    return (x != 0) & (np.abs(x) <= LEAST_NORMAL_FP32)


def _subnormal_erfc(x, **_):
    return (x > 9.19) & (x < 10.06)


def _tiny_bessel_argument(n, x, **_):
    return (n >= 2) & (x != 0) & (np.abs(x) < 1e-16)


def _quotient_about_to_overflow(x, y, **_):
    size = np.abs(x / y)
    is_exact = np.abs(np.frexp(y)[0]) == 0.5
    return (size > NEARLY_LARGEST_FP32) & (size <= 2.0**128) & ~is_exact


def _side_about_to_overflow(x, y, **_):
    longer = np.maximum(np.abs(x), np.abs(y))
    return np.isfinite(longer) & (longer > NEARLY_LARGEST_FP64)


def _negative_nan(x, **_):
    return np.isnan(x) & np.signbit(x)


def _fits_32_bits(x, **_):
    return x >> 32 == 0


def _rest_of_16_bytes(lane, **_):
    return (lane // 64 < 13) & (lane % 64 >= 37) & (lane % 64 < 40)


# Globs for cases, and a function of their operands' numbers and of the `lane` index.
DIFFERENCES = {
    "undefined/floordiv_by_zero/?64": _fits_32_bits,
    "float/clamp_symmetric/* float/clamp_negated/*": _negative_nan,
    "math/fdiv*/fp32 float/truediv/fp32 float/truediv/bf16 libdevice/fast_dividef/* "
    "ptx/div.full* ptx/div.approx*": _quotient_about_to_overflow,
    "libdevice/cbrt/fp32 libdevice/rcbrt/fp32 libdevice/logb/fp32 libdevice/tgamma/fp32 "
    "libdevice/normcdfinv/fp32 libdevice/ldexp/fp32* libdevice/scalbn/fp32* "
    "libdevice/y[01n]/*fp32": _subnormal,
    "libdevice/pow/fp32_fp32": _subnormal_or_least_normal,
    "libdevice/erfc/fp32": _subnormal_erfc,
    "libdevice/jn/*": _tiny_bessel_argument,
    "libdevice/hypot/fp64*": _side_about_to_overflow,
    "dot/overflow/i8/16x* dot/overflow/i8/2x* dot/overflow/i8/batched": _every_lane,
    "histogram/out_of_range": _every_lane,
    "descriptor/store/*_37_columns": _rest_of_16_bytes,
}


def differing_lanes(case, lane_count):
    differs = np.zeros(lane_count, bool)
    for patterns, is_different in DIFFERENCES.items():
        if any(fnmatch.fnmatchcase(case.name, pattern) for pattern in patterns.split()):
            numbers = {name: case.own_lanes(each).numbers for name, each in case.operands.items()}
            with np.errstate(all="ignore"):
                differs |= is_different(lane=np.arange(lane_count), **numbers)
    return differs
