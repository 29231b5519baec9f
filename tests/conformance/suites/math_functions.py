"""tl.math, sigmoid and softmax."""

import numpy as np

from expressions import Expressions, lanewise
from formats import F32, F64
from inputs import moderate, operands


def exponential_growth(exponent):
    """An error in the exponent's last place is this many in the result's."""
    return 1 + np.fmin(np.abs(exponent), 128)


def _unary(fmt):
    inputs = operands(fmt)
    table = lanewise(f"math/{{}}/{fmt}", inputs)
    hardware = "approximate" if fmt == F32 else "elementary"
    tolerances = dict.fromkeys(["log", "log2", "sin", "cos", "erf"], "elementary")
    tolerances |= {"floor": "exact", "ceil": "exact", "exp2": hardware, "rsqrt": hardware}
    tolerances |= {"sqrt": hardware, "sqrt_rn": "exact"} if fmt == F32 else {"sqrt": "exact"}
    for name, tolerance in tolerances.items():
        table.add(name, f"tl.{name}(x)", fmt, tolerance)
    for name in ("exp", "sigmoid"):
        if fmt == F32:
            growth = exponential_growth(inputs["x"].numbers)
            table.add(name, f"tl.{name}(x)", fmt, "exponential", growth=growth)
        else:
            table.add(name, f"tl.{name}(x)", fmt, "elementary")
    return table


def _divisions(fmt):
    table = lanewise(f"math/{{}}/{fmt}", operands(fmt, fmt))
    tolerance = "approximate" if fmt == F32 else "exact"
    table.add("fdiv", "tl.fdiv(x, y)", fmt, tolerance)
    table.add("fdiv_ieee", "tl.fdiv(x, y, ieee_rounding=True)", fmt, tolerance)
    if fmt == F32:
        table.add("div_rn", "tl.div_rn(x, y)", fmt)
    return table


def _softmax(fmt):
    inputs = {"x": moderate(fmt, "softmax", (2, 8, 32), -3, 1)}
    table = Expressions(f"math/{{}}/{fmt}", inputs)
    table.add("softmax_flat", "tl.softmax(tl.ravel(x))", fmt, "softmax")
    table.add("softmax_columns", "tl.softmax(x, 0)", fmt, "softmax")
    table.add("softmax_rows", "tl.softmax(x, 1, keep_dims=True)", fmt, "softmax")
    return table


def launches():
    for fmt in (F32, F64):
        yield from (_unary(fmt), _divisions(fmt), _softmax(fmt))
