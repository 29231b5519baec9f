"""Operations that work lane by lane, against XLA's on the CPU."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

from arrays import agrees, assert_same, computed, normal, pairs

FLOATS = [0.0, -0.0, 0.5, -0.5, 0.49999997, 1, -1, 1.5, 2.5, -2.5, 3, -7.25, 100, 8388609, 3e38]
FLOATS += [np.inf, -np.inf, np.nan]
SMALL_FLOATS = [
    *("float8_e4m3fn", "float8_e5m2", "float8_e4m3", "float8_e3m4", "float8_e4m3fnuz"),
    *("float8_e4m3b11fnuz", "float8_e5m2fnuz", "float8_e8m0fnu", "float4_e2m1fn"),
]
INTEGERS = [f"{sign}int{bits}" for bits in (4, 8, 16, 32) for sign in ("", "u")]
TESTS = ("eq", "ne", "lt", "le", "gt", "ge")

pytestmark = pytest.mark.filterwarnings("ignore:.*encountered in cast")


def apply(names, *operands):
    return {name: getattr(lax, name)(*operands) for name in names}


def edges(dtype):
    info = jnp.iinfo(dtype)
    small = [0, 1, 2, 3, 7, info.bits - 1, info.bits, info.bits + 1, -1, -2, -7]
    return [n for n in small if info.min <= n <= info.max] + [info.min, info.max, info.max // 3]


@pytest.mark.parametrize("dtype", ["int4", "uint4", "int8", "uint16", "int32", "uint32"])
def test_integers(dtype):
    def function(a, b):
        shifts = ("shift_left", "shift_right_logical", "shift_right_arithmetic")
        logic = ("bitwise_and", "bitwise_or", "bitwise_xor")
        results = apply(("add", "sub", "mul", "min", "max", *shifts, *logic, *TESTS), a, b)
        results |= apply(("neg", "sign", "bitwise_not"), a)
        results |= apply(("div", "rem"), a, b)
        if dtype != "int4":  # JAX has no `abs` for it, and XLA counts the bits of a whole byte
            results |= apply(("clz", "population_count"), a) | {"abs": abs(a)}
        return results | {"cube": a**3, "clamp": lax.clamp(b, a, a.dtype.type(5))}

    agrees(function, *pairs(edges(dtype), dtype))


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float16"])
def test_exact_operations_on_floats(dtype):
    def function(a, b):
        results = apply(("add", "sub", "mul", "min", "max", "rem", *TESTS), a, b)
        results |= apply(("neg", "abs", "sign", "floor", "ceil", "round", "is_finite", "square"), a)
        after = lax.bitcast_convert_type(lax.nextafter(a, b), f"uint{8 * a.dtype.itemsize}")
        return results | {
            "rint": jnp.rint(a),
            "signs": jnp.signbit(lax.sign(jnp.where(a == a, -a, 0))),
            "nextafter": jnp.where((a == a) & (b == b), after, lax.nextafter(a, b) != b),
            "reduced": lax.reduce_precision(a * b, 4, 2),
        }

    agrees(function, *pairs(FLOATS, jnp.dtype(dtype)))


def test_truth_values():
    def function(a, b):
        results = apply(("bitwise_and", "bitwise_or", "bitwise_xor", "min", "max", *TESTS), a, b)
        return results | {"not": ~a, "int": a.astype("int32"), "float": a.astype("bfloat16")}

    agrees(function, *pairs([False, True], bool))


def test_functions():
    def function(x, y):
        names = "exp log log1p expm1 sqrt rsqrt sin cos tan tanh logistic erf erf_inv asin sinh"
        return (
            apply(names.split(), x)
            | apply(("div", "pow", "atan2"), x, y)
            | {"exp2": jnp.exp2(x), "inverse": x**-2, "one": x**0, "gelu": jax.nn.gelu(x)}
        )

    x = np.concatenate([normal(500) * 0.4, normal(200) * 4, [0, 1e-9, -1, 1, np.inf, -np.inf]])
    x = np.append(x, np.nan).astype(np.float32)
    agrees(function, x, normal(x.size, seed=1), rtol=4e-6, atol=1e-6)


def test_functions_keep_their_precision_near_zero():
    x = np.geomspace(1e-30, 30, 4096, dtype=np.float32)
    ours = computed(lambda x: {"tanh": jnp.tanh(x), "log1p": jnp.log1p(x)}, x)
    exact = {name: getattr(np, name)(x.astype(float)).astype(np.float32) for name in ours}
    assert_same(ours, exact, rtol=4e-7)


def test_reciprocal():
    x = normal(8, 128)
    reciprocal = getattr(pltpu, "reciprocal", None) or pl.reciprocal
    ours = computed(lambda x: {"inverse": reciprocal(x, approx=True)}, x)
    assert_same(ours, {"inverse": 1 / x})


def test_casts_between_integers_and_floats():
    targets = [*INTEGERS, "bool", "float32", "bfloat16", "float16"]
    sources = {dtype: np.array(edges(dtype)).astype(dtype) for dtype in INTEGERS}
    large = [-129, 127.9, 255.5, 256, -32769, 65536, 2**31, -(2**31), 2**32]
    sources |= {dtype: np.array(FLOATS + large).astype(dtype) for dtype in ("float32", "bfloat16")}

    def function(*arrays):
        return {f"{x.dtype} to {to}": x.astype(to) for x in arrays for to in targets}

    agrees(function, *sources.values())


def test_casts_to_and_from_small_floats():
    def function(wide, *codes):
        narrowed = {f"to {dtype}": wide.astype(dtype) for dtype in SMALL_FLOATS}
        return narrowed | {f"from {code.dtype}": code.astype("float32") for code in codes}

    halves = np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)
    wide = np.concatenate([halves[~np.isnan(halves)], normal(999) * 1e9, np.float32([np.nan])])
    codes = [np.arange(2 ** jnp.finfo(d).bits, dtype=np.uint8).view(d) for d in SMALL_FLOATS]
    assert_same(computed(function, wide, *codes), function(wide, *codes))


def test_sixty_four_bits():
    def function(n, x):
        casts = {f"{a.dtype} to {to}": a.astype(to) for a in (n, x) for to in ("int32", "uint64")}
        counts = apply(("clz", "population_count"), n)
        return casts | counts | apply(("tanh", "round", "neg"), x) | {"third": n // 3}

    with jax.enable_x64():
        agrees(function, np.array(edges("int64")), np.array(FLOATS), rtol=1e-15)


def test_selects_and_operands_that_broadcast():
    def function(x, n):
        return {
            "where": jnp.where(n > 1, x, x[:1]),
            "cases": lax.select_n(n, x, x + 1, -x),
            "whole": lax.select_n(n[0, 0] > 0, x, -x),
            "row": x * x[:1] - x[:, :1] + x[0, 0],
        }

    agrees(function, normal(3, 4).round(), np.arange(12, dtype=np.int32).reshape(3, 4) % 3)


def test_bitcasts():
    def function(words, halves, nibbles):
        results = {}
        for x in (words, halves, nibbles):
            for to in ("uint32", "int16", "int8", "int4"):
                results[f"{x.dtype} to {to}"] = pltpu.bitcast(x, jnp.dtype(to))
        parted = lax.bitcast_convert_type(words, "uint8")
        return results | {"parted": parted, "merged": lax.bitcast_convert_type(parted, "int32")}

    x = normal(16, 5)
    agrees(function, x, x.astype(jnp.bfloat16), (x * 3).astype(jnp.int4))


def test_packing_lane_by_lane():
    def function(x, n):
        floats = pltpu.pack_elementwise([x, -x], packed_dtype=jnp.bfloat16)
        integers = pltpu.pack_elementwise([n + i for i in range(8)], packed_dtype=jnp.int4)
        unpack = pltpu.unpack_elementwise
        return {
            "packed": floats,
            "float": unpack(floats, index=1, packed_dtype=jnp.bfloat16, unpacked_dtype=x.dtype),
            "integer": unpack(integers, index=5, packed_dtype=jnp.int4, unpacked_dtype=n.dtype),
        }

    x, n = normal(8, 128), np.arange(-512, 512, dtype=np.int32).reshape(8, 128)
    halves = np.stack([x, -x], axis=-1).astype(jnp.bfloat16)
    expected = {
        "packed": halves.view(np.uint32)[..., 0],
        "float": halves[..., 1].astype(np.float32),
        "integer": (n + 5 + 8) % 16 - 8,
    }
    assert_same(computed(function, x, n), expected)


@pytest.mark.skipif(not hasattr(lax, "mulhi"), reason="this JAX lacks it")
def test_upper_halves_of_products():
    def function(a, b):
        return {"signed": lax.mulhi(a, b), "not": lax.mulhi(a.astype("uint32"), b.astype("uint32"))}

    agrees(function, *pairs(edges("int32"), "int32"))


@pytest.mark.skipif(not hasattr(lax, "polynomial"), reason="this JAX lacks it")
def test_polynomials():
    def function(x):
        slope = jax.grad(lambda x: jnp.tanh(x).sum())(x)
        return {
            "quadratic": lax.polynomial(x, [1.0, 2.0, 3.0]),
            "fma": lax.fmuladd(x, x, x),
            "d": slope,
        }

    agrees(function, normal(8, 128), rtol=1e-5, atol=1e-6)
