"""How far a result may lie from the H100's: the one table, and how an error is measured.

An error is counted in units in the last place (ulps) of the result's type, at the magnitude of the
H100's answer, or at the tolerance's or the case's floor where that is larger. Sums and dots set
their floor to the sum of their terms' magnitudes. NaN must always meet NaN.
"""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Tolerance:
    ulps: float = 0
    floor: float = 0
    any_nan: bool = True


TOLERANCES = {
    # Moves, selects and bitcasts: every bit, NaN payloads included.
    "bits": Tolerance(any_nan=False),
    # Integers, conversions, comparisons and what IEEE 754 defines: every bit, but NaNs are alike.
    "exact": Tolerance(),
    # A multiply and an add that the compiler is free to fuse.
    "contraction": Tolerance(1),
    # The hardware's division, reciprocal, roots and exp2.
    "approximate": Tolerance(2),
    # exp(x) is exp2(x * log2(e)), so these cases allow this much for each unit of 1 + |x|.
    "exponential": Tolerance(3),
    # The hardware's log2, whose error is absolute near 1.
    "fast_log": Tolerance(4, floor=1),
    # The hardware's sine and cosine on [-pi, pi]: 2**-20, absolute.
    "fast_trig": Tolerance(8, floor=1),
    # tanh.approx.f32: 2**-11, relative.
    "fast_tanh": Tolerance(2**13),
    # rcp64h works on the high word alone: 2**-19, relative.
    "high_word": Tolerance(2**34),
    # libdevice: exponentials, logarithms, trigonometry, powers, norms and erf.
    "elementary": Tolerance(4),
    # libdevice: gamma, the inverse and scaled error functions, modified Bessel functions.
    "special": Tolerance(10),
    # Functions with zeros away from the origin, near which the error is absolute.
    "log_gamma": Tolerance(10, floor=1),
    "bessel_fp32": Tolerance(20, floor=1),
    "bessel_fp64": Tolerance(2**15, floor=1),
    # Box-Muller: a logarithm, a root and a sine.
    "normal": Tolerance(8, floor=1),
    # The order of a sum or a product is the compiler's choice.
    "sum": Tolerance(4),
    "product": Tolerance(32),  # of up to 256 factors
    "softmax": Tolerance(32),
    # Tensor cores truncate as they accumulate. Rounding tf32 operands the wrong way, or not at all,
    # costs thousands of ulps.
    "dot": Tolerance(8),
    # Three bf16 products stand for one of fp32.
    "dot_bf16x3": Tolerance(256),
    # wgmma keeps about 14 bits of a sum of fp8 products.
    "dot_fp8": Tolerance(2**13),
}


def canonical_bits(values, tolerance):
    """The bits that must match under a tolerance of no ulps."""
    if not (values.format.is_float and tolerance.any_nan):
        return values.bits
    nan = values.format.from_bits([values.format.sign_bit - 1])
    return values.replace(np.isnan(values.numbers), nan).bits


def errors(got, want, tolerance, floor=0):
    """Each lane's error in ulps; infinite where lanes that must be equal are not."""
    same = canonical_bits(got, tolerance) == canonical_bits(want, tolerance)
    if tolerance.ulps == 0:
        return np.where(same, 0.0, np.inf)
    fmt = want.format
    with np.errstate(all="ignore"):
        magnitude = np.maximum(np.abs(want.numbers), np.maximum(floor, tolerance.floor))
        ulp = np.ldexp(1.0, fmt.exponent_of(magnitude) - fmt.fraction_bits)
        distance = np.abs(got.numbers - want.numbers) / ulp
    return np.where(same, 0.0, np.where(np.isnan(distance), np.inf, distance))
