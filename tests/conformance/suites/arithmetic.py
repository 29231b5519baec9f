"""Operators, comparisons, minimum, maximum, clamp and where, on every type."""

import numpy as np

from expressions import lanewise
from formats import (
    BF16,
    E4M3,
    E5M2,
    F16,
    F32,
    F64,
    FLOATS,
    FORMATS,
    I1,
    I8,
    I16,
    I32,
    I64,
    INTEGERS,
    U8,
    U32,
    U64,
)
from inputs import any_bits, moderate, operands, whole_numbers

COMPARISONS = {
    "eq": "x == y",
    "ne": "x != y",
    "lt": "x < y",
    "le": "x <= y",
    "gt": "x > y",
    "ge": "x >= y",
}
RING = {"add": "x + y", "sub": "x - y", "mul": "x * y"}
BITWISE = {"and": "x & y", "or": "x | y", "xor": "x ^ y", "invert": "~x"}
EXTREMA = {"minimum": "tl.minimum(x, y)", "maximum": "tl.maximum(x, y)"}
PROPAGATE = "propagate_nan=tl.PropagateNan.ALL"


def _integers(fmt):
    inputs = operands(fmt, fmt)
    x, y = inputs["x"].numbers, inputs["y"].numbers
    # What is undefined has cases of its own.
    undefined = (y == 0) | ((x == fmt.integer_range.start) & (y == -1))
    inputs["divisor"] = inputs["y"].replace(undefined, fmt.from_bits([5]))
    inputs["count"] = whole_numbers(fmt, "count", x.size, 0, fmt.width - 1)
    table = lanewise(f"integer/{{}}/{fmt}", inputs)
    table.add_all(RING | BITWISE | EXTREMA, fmt)
    table.add_all(COMPARISONS, I1)
    sources = {
        "neg": "-x",
        "abs": "tl.abs(x)",
        "floordiv": "x // divisor",
        "mod": "x % divisor",
        "shl": "x << count",
        "shr": "x >> count",
        "floordiv_constant": "x // 7",
        "mod_constant": "x % 8",
        "affine_constant": "100 - x * 3",
        "shr_constant": "x >> 3",
        "cdiv": "tl.cdiv(x & 63, (y & 15) + 1)",
        "add_function": "tl.add(x, y, sanitize_overflow=False)",
        "sub_function": "tl.sub(x, y, sanitize_overflow=False)",
        "mul_function": "tl.mul(x, y, sanitize_overflow=False)",
    }
    table.add_all(sources, fmt)
    table.add("truediv", "x / divisor", F32, "approximate")
    if fmt.width >= 32:
        table.add("umulhi", "tl.umulhi(x, y)", fmt)
    return table


def _beyond_range(fmt):
    """Triton leaves these undefined. The answers are the hardware's, for operands in memory."""
    x = operands(fmt)["x"]
    lanes = x.bits.size
    long = whole_numbers(fmt, "count", lanes, fmt.width, 127)
    inputs = {
        "x": x,
        "zero": fmt.from_bits([0] * lanes),
        "minus_one": fmt.from_bits([-1] * lanes),
        "long": long,
        "wild": any_bits(fmt, "count", lanes),
    }
    table = lanewise(f"undefined/{{}}/{fmt}", inputs)
    sources = {
        "floordiv_by_zero": "x // zero",
        "mod_by_zero": "x % zero",
        "floordiv_by_minus_one": "x // minus_one",
        "mod_by_minus_one": "x % minus_one",
        "shl_long": "x << long",
        "shr_long": "x >> long",
        "shl_any": "x << wild",
        "shr_any": "x >> wild",
    }
    table.add_all(sources, fmt)
    return table


def _booleans():
    table = lanewise("integer/{}/i1", operands(I1, I1))
    table.add_all(RING | BITWISE | EXTREMA | COMPARISONS, I1)
    table.add_all({"logical_and": "x and y", "logical_or": "x or y", "not": "not x"}, I1)
    return table


def _floats(fmt):
    inputs = operands(fmt, fmt)
    table = lanewise(f"float/{{}}/{fmt}", inputs)
    table.add_all(RING | EXTREMA, fmt)
    table.add_all(COMPARISONS, I1)
    positive_zero = inputs["x"].bits == 0
    table.add("neg", "-x", fmt, lanes=~positive_zero)
    table.add("neg_zero", "-x", fmt, lanes=positive_zero, changed_in=(3, 8))  # it was 0 - x
    table.add("abs", "tl.abs(x)", fmt)
    table.add("minimum_nan", f"tl.minimum(x, y, {PROPAGATE})", fmt)
    table.add("maximum_nan", f"tl.maximum(x, y, {PROPAGATE})", fmt)
    table.add("mul_constant", "x * 0.1", fmt)
    table.add("add_constant", "x + 1e-3", fmt)
    quotient, tolerance = (F64, "exact") if fmt == F64 else (F32, "approximate")
    table.add("truediv", "x / y", quotient, tolerance)
    table.add("mod", "x % y", quotient)
    return table


def _three_floats(fmt):
    inputs = operands(fmt, fmt, fmt)
    y, z = inputs["y"], inputs["z"]
    # Clamping to NaN, or to bounds in the wrong order, is undefined.
    one = fmt.from_numbers([1])
    y, z = y.replace(np.isnan(y.numbers), one), z.replace(np.isnan(z.numbers), one)
    swapped = y.numbers >= z.numbers
    inputs["low"], inputs["high"] = y.replace(swapped, z), z.replace(swapped, y)
    inputs["low"] = inputs["low"].replace(y.numbers == z.numbers, y)
    inputs["limit"] = fmt.from_numbers(np.abs(moderate(fmt, "limit", y.bits.size).numbers))
    table = lanewise(f"float/{{}}/{fmt}", inputs, enable_fp_fusion=False)
    sources = {
        "fma": "tl.fma(x, y, z)",
        "mul_add_unfused": "x * y + z",
        "clamp": "tl.clamp(x, low, high)",
        "clamp_nan": f"tl.clamp(x, low, high, {PROPAGATE})",
        "clamp_symmetric": "tl.clamp(x, -2.0, 2.0)",
        "clamp_symmetric_nan": f"tl.clamp(x, -2.0, 2.0, {PROPAGATE})",
    }
    table.add_all(sources, fmt)
    if fmt != BF16:  # which is widened after the negation, and so takes either way by the release
        table.add("clamp_negated", "tl.clamp(x, -limit, limit)", fmt)
    return table


def _contraction(fmt):
    inputs = {name: moderate(fmt, name, 512) for name in "xyz"}
    x, y, z = (values.numbers for values in inputs.values())
    table = lanewise(f"float/{{}}/{fmt}", inputs)
    table.add("mul_add", "x * y + z", fmt, "contraction", floor=np.abs(x * y) + np.abs(z))
    return table


def _fp8(fmt):
    table = lanewise(f"float/{{}}/{fmt}", operands(fmt, fmt))
    table.add_all(RING | EXTREMA | {"abs": "tl.abs(x)"}, fmt)
    table.add("lt", "x < y", I1)
    return table


def _where(fmt):
    table = lanewise(f"where/{{}}/{fmt}", operands(fmt, fmt) | {"pick": any_bits(I1, "pick", 2048)})
    table.add("tile", "tl.where(pick, x, y)", fmt, "bits")
    table.add("scalar", "tl.where(tl.program_id(0) == 1, x, y)", fmt, "bits")
    return table


def _mixed(left, right, result):
    table = lanewise(f"promotion/{{}}/{left}_{right}", operands(left, right))
    table.add_all({"add": "x + y", "mul": "x * y"}, result)
    table.add("lt", "x < y", I1)
    return table


def launches():
    yield _booleans()
    yield from map(_integers, INTEGERS)
    yield from map(_beyond_range, INTEGERS)
    for fmt in FLOATS:
        yield from (_floats(fmt), _three_floats(fmt), _contraction(fmt))
    yield from map(_fp8, (E4M3, E5M2))
    yield from map(_where, FORMATS)
    for formats in [
        (I1, I32, I32),
        (I8, U8, U8),
        (U8, I16, I16),
        (I32, U32, U32),
        (U32, I64, I64),
        (I8, U64, U64),
        (I32, F16, F16),
        (I64, F32, F32),
        (F16, BF16, F16),
        (BF16, F32, F32),
        (F32, F64, F64),
        (E4M3, E5M2, F16),
    ]:
        yield _mixed(*formats)
