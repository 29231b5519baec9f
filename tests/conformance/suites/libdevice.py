"""Every libdevice function that Triton binds, in every overload."""

import numpy as np

from expressions import lanewise
from formats import F32, F64, I1, I32, I64, U32, U64
from inputs import conversion_sources, moderate, operands, whole_numbers

from .math_functions import exponential_growth

ROUNDINGS = ("rn", "rz", "rd", "ru")


def _rounded(*stems):
    return " ".join(f"{stem}_{rounding}" for stem in stems for rounding in ROUNDINGS)


# By the count of operands and the tolerance: functions of fp32 or fp64 that return the same type.
FLOAT_FUNCTIONS = {
    1: {
        "exact": f"abs floor ceil trunc rint nearbyint round logb {_rounded('rcp', 'sqrt')}",
        "approximate": "sqrt rsqrt",
        "elementary": "exp exp2 exp10 expm1 log log2 log10 log1p sin cos tan sinpi cospi asin acos "
        "atan sinh cosh tanh asinh acosh atanh cbrt rcbrt erf",
        "special": "erfc erfcx erfinv erfcinv normcdf normcdfinv tgamma cyl_bessel_i0 "
        "cyl_bessel_i1",
        "log_gamma": "lgamma",
    },
    2: {
        "exact": f"copysign nextafter fmod remainder fdim {_rounded('add', 'sub', 'mul', 'div')}",
        "elementary": "atan2 hypot rhypot pow",
    },
    3: {"exact": f"fma {_rounded('fma')}", "elementary": "norm3d rnorm3d"},
    4: {"elementary": "norm4d rnorm4d"},
}

# Operand types, result type and names. Triton types some unsigned results as signed.
EXACT_FUNCTIONS = [
    ((I32,), I32, "clz popc ffs brev abs"),
    ((I64,), I32, "clz popc ffs"),
    ((I64,), I64, "brev abs"),
    ((I32, I32), I32, "mulhi mul24 hadd rhadd"),
    ((U32, U32), U32, "mulhi mul24 hadd rhadd"),
    ((I64, I64), I64, "mulhi"),
    ((U64, U64), U64, "mulhi"),
    ((I32, I32), F64, "hiloint2double"),
    ((I32, I32, I32), I32, "byte_perm"),
    ((I32, I32, U32), I32, "sad"),
    ((U32, U32, U32), U32, "sad"),
    ((F32,), F32, "saturatef rsqrt_rn"),
    ((F32,), I1, "isnan isinf finitef"),
    ((F64,), I1, "isnan isinf isfinited"),
    ((F32,), I32, "signbit ilogb"),
    ((F64,), I32, "signbit ilogb"),
]
BITCASTS = [
    ((I32,), F32, "int_as_float"),
    ((U32,), F32, "uint_as_float"),
    ((I64,), F64, "longlong_as_double"),
    ((F32,), I32, "float_as_int float_as_uint"),
    ((F64,), I32, "double2loint double2hiint"),
    ((F64,), I64, "double_as_longlong"),
]
CONVERSIONS = [
    (F64, F32, _rounded("double2float")),
    (F64, I32, _rounded("double2int", "double2uint")),
    (F64, I64, _rounded("double2ll", "double2ull") + " llrint llround"),
    (F32, I32, _rounded("float2int", "float2uint")),
    (F32, I64, _rounded("float2ll", "float2ull") + " llrint llround"),
    (I32, F32, _rounded("int2float")),
    (U32, F32, _rounded("uint2float")),
    (I32, F64, "int2double_rn"),
    (U32, F64, "uint2double_rn"),
    (I64, F32, _rounded("ll2float")),
    (U64, F32, _rounded("ull2float")),
    (I64, F64, _rounded("ll2double")),
    (U64, F64, _rounded("ull2double")),
]


class _Calls:
    """Calls of several functions on the same operands."""

    def __init__(self, inputs):
        signature = "_".join(values.format.name for values in inputs.values())
        self.table = lanewise(f"libdevice/{{}}/{signature}", inputs)
        self._arguments = ", ".join(inputs)

    def add(self, names, result, tolerance="exact", **details):
        for name in names.split():
            source = f"libdevice.{name}({self._arguments})"
            self.table.add(name, source, result, tolerance, **details)
        return self.table


def _with_integer_operand(fmt):
    inputs = operands(fmt, I32)
    yield _Calls(inputs).add("ldexp scalbn", fmt)
    # Repeated squaring loses about an ulp for each unit of the power.
    power = whole_numbers(I32, "power", 1024, -12, 12)
    base = operands(fmt)["x"]
    growth = 1 + np.abs(power.numbers) / 4
    yield _Calls({"x": base, "y": power}).add("pow", fmt, "elementary", growth=growth)
    # Bessel functions have no stated accuracy once the phase of a huge argument is lost.
    x = base.replace(
        np.isfinite(base.numbers) & (np.abs(base.numbers) > 128), fmt.from_numbers([9])
    )
    yield _Calls({"x": x}).add("j0 j1 y0 y1", fmt, f"bessel_{fmt}")
    order = whole_numbers(I32, "order", 1024, -1, 6)
    yield _Calls({"n": order, "x": x}).add("jn yn", fmt, f"bessel_{fmt}")


def _fast_functions():
    inputs = operands(F32)
    x = inputs["x"].numbers
    calls = _Calls(inputs)
    calls.add("fast_logf fast_log2f fast_log10f", F32, "fast_log")
    calls.add("fast_expf", F32, "exponential", growth=exponential_growth(x))
    calls.add("fast_exp10f", F32, "exponential", growth=exponential_growth(3 * x))
    # The error is unbounded further out, and for the tangent near its poles.
    calls.add("fast_sinf fast_cosf", F32, "fast_trig", lanes=~np.isfinite(x) | (np.abs(x) <= np.pi))
    yield calls.add("fast_tanf", F32, "fast_trig", lanes=np.abs(x) <= 1, growth=4)
    yield _Calls(operands(F32, F32)).add("fast_dividef", F32, "approximate")
    base, power = moderate(F32, "base", 512), moderate(F32, "power", 512, -4, 1)
    growth = exponential_growth(4 * power.numbers)
    yield _Calls({"x": base, "y": power}).add("fast_powf", F32, "exponential", growth=growth)
    yield _Calls(operands(F64)).add("rcp64h", F64, "high_word")


def launches():
    for fmt in (F32, F64):
        for arity, by_tolerance in FLOAT_FUNCTIONS.items():
            for tolerance, names in by_tolerance.items():
                yield _Calls(operands(*[fmt] * arity)).add(names, fmt, tolerance)
        yield from _with_integer_operand(fmt)
    for formats, result, names in EXACT_FUNCTIONS:
        yield _Calls(operands(*formats)).add(names, result)
    for formats, result, names in BITCASTS:
        yield _Calls(operands(*formats)).add(names, result, "bits")
    for source, result, names in CONVERSIONS:
        yield _Calls({"x": conversion_sources(source)}).add(names, result)
    yield from _fast_functions()
