"""Operations that move or combine lanes, and control flow, against XLA's on the CPU."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental.pallas import tpu as pltpu

from arrays import agrees, assert_same, computed, normal
from kit import ints, ramp


def test_shapes():
    def function(x):
        return {
            "iota": lax.broadcasted_iota("int32", x.shape, 1),
            "float iota": lax.broadcasted_iota("bfloat16", x.shape, 2),
            "broadcast": lax.broadcast_in_dim(x[0, :, :1], (4, 2, 5, 3), (0, 2)),
            "reshape": lax.reshape(x, (10, 6), (2, 0, 1)),
            "transpose": x.transpose(1, 2, 0),
            "slice": lax.slice(x, (1, 0, 1), (3, 4, 5), (1, 3, 2)),
            "squeeze": x[1, :, 2],
            "flip": jnp.flip(x, (0, 2)),
            "concatenate": jnp.concatenate([x, x[:, :1], -x], axis=1),
            "stack": jnp.stack([x, -x, x + 1], axis=2),
            "split": jnp.split(x, [1, 3], axis=2)[1],
            "unstack": jnp.unstack(x, axis=1)[2],
            "tile": jnp.tile(x, (2, 1, 3)),
            "repeat": jnp.repeat(x, 2, axis=1),
            "pad": lax.pad(x, 7.0, [(1, 0, 0), (-1, 2, 1), (2, -3, 2)]),
            "tril": jnp.tril(x),
        }

    agrees(function, ramp(3, 4, 5))


def test_rolls():
    def function(x, shift):
        return {
            "constant": pltpu.roll(x, 7, 1),
            "whole turn": pltpu.roll(x, 3, 0),
            "variable": pltpu.roll(x, shift[0], 2),
            "backwards": pltpu.roll(x, -shift[0], 1),
            "strided": pltpu.roll(x, 1, 2, stride=2, stride_axis=1),
            "jnp": jnp.roll(x, -2, 2),
        }

    agrees(function, ramp(3, 4, 5), ints(13))


def test_gathers():
    def function(x, n):
        return {
            "along rows": jnp.take_along_axis(x, n, 1),
            "along columns": jnp.take_along_axis(x, n, 0),
            "integers": jnp.take_along_axis(n, n, 1),
            "clipped": jnp.take(x, n, axis=1, mode="clip"),
            "filled": jnp.take(x, n[0], axis=0, fill_value=-3),
            "points": x[n, n[::-1]],
            "window": lax.dynamic_slice(x, (n[0, 0], n[1, 1]), (2, 3)),
            "windows": jax.vmap(lambda i: lax.dynamic_slice(x, (i, i), (2, 3)))(n[2]),
        }

    agrees(function, ramp(6, 7), np.random.default_rng(0).integers(-9, 9, (6, 7), np.int32))


@pytest.mark.parametrize("dtype", ["float32", "int32", "uint8"])
def test_reductions(dtype):
    def function(x):
        results = {"top": lax.top_k(x[1:], 4)[0], "places": lax.top_k(x[1:], 4)[1]}
        for axis in (0, 2):
            for name in ("argmax", "argmin", "cumsum"):
                results[f"{name} {axis}"] = getattr(jnp, name)(x, axis)
        for axes in (1, (0, 2)):
            for name in ("sum", "max", "min", "any", "all"):
                results[f"{name} {axes}"] = getattr(jnp, name)(x, axes)
        return results | {"prod": x.prod(0), "back": lax.cummax(x, 1, reverse=True)}

    x = np.random.default_rng(0).integers(-5, 6, (3, 5, 70)).astype(dtype)
    if dtype == "float32":
        x[0, 1, [9, 30]] = np.nan
    agrees(function, x)


def test_narrow_floats_are_summed_in_32_bits():
    ours = computed(lambda x: {"sum": lax.reduce_sum(x, [1])}, np.ones((1, 1024), jnp.bfloat16))
    assert ours["sum"] == [1024]


def test_products():
    def function(a, b):
        halves, bytes_ = a.astype("bfloat16"), (a * 40).astype("int8")
        wide = {"preferred_element_type": "float32"}
        return {
            "plain": a[0] @ b[0].T,
            "transposed": jnp.einsum("ki,kj->ij", a[0], a[1]),
            "batched": jnp.einsum("bik,bjk->bij", a, b),
            "batch last": jnp.einsum("ikb,ijb->bkj", a, b),
            "two axes": jnp.einsum("bik,bjk->ij", a, b),
            "vector": a[0] @ b[0, 0],
            "outer": lax.dot_general(a[0, 0], b[0, 0], (((), ()), ((), ()))),
            "halves": jnp.dot(halves[0], halves[1].T, **wide),
            "rounded": jnp.dot(halves[0], halves[1].T),
            "mixed": lax.dot_general(halves[0], b[0], (((1,), (1,)), ((), ())), **wide),
            "bytes": jnp.dot(bytes_[0], bytes_[1].T, preferred_element_type="int32"),
            "accumulated": a[0, :, :3] + a[1] @ b[1, :3].T,
        }

    # Every sum of these is exact.
    agrees(function, (normal(2, 19, 37) * 4).round(), (normal(2, 70, 37, seed=1) * 4).round())


def test_convolutions():
    def function(x, w):
        layout = ("NHWC", "HWIO", "NHWC")
        convolve = lax.conv_general_dilated
        return {
            "same": convolve(x, w, (1, 2), "SAME", dimension_numbers=layout),
            "dilated": convolve(x, w, (2, 1), [(1, 2), (-1, 3)], (2, 1), (1, 2), layout),
            "grouped": convolve(x, w[:, :, :2], (1, 1), "VALID", None, None, layout, 2),
            "line": convolve(x[0].transpose(0, 2, 1), w[0].T, (1,), "VALID"),
        }

    agrees(function, (normal(2, 6, 7, 4) * 4).round(), (normal(2, 3, 4, 6, seed=1) * 4).round())


def test_control_flow():
    @jax.custom_vjp
    def doubled(x):
        return 2 * x

    doubled.defvjp(lambda x: (doubled(x), None), lambda _, g: (g,))
    branches = [jnp.negative, jnp.square, doubled]

    def function(x, n):
        def collatz(state):
            number, steps = state
            return jnp.where(number % 2 == 0, number // 2, 3 * number + 1), steps + x

        carried, stacked = lax.scan(lambda a, row: (a + row, a * row), x[0], x, reverse=True)
        return {
            **{f"switch {i}": lax.switch(n[i], branches, x) for i in range(4)},
            "cond": lax.cond(n[1] > 0, lambda: x + 1, lambda: x - 1),
            "counted": lax.fori_loop(0, 5, lambda i, a: a * 2 + i, x),
            "variable": lax.fori_loop(n[1], n[3], lambda i, a: a * 2 + i, x),
            "no turn": lax.fori_loop(n[3], n[1], lambda i, a: a + 1, x),
            "swapped": lax.fori_loop(0, 3, lambda i, pair: pair[::-1], (x, -x))[0],
            "while": lax.while_loop(lambda state: state[0] > 1, collatz, (n[3], x))[1],
            "carried": carried,
            "stacked": stacked,
            "calls": jax.checkpoint(jax.jit(jax.nn.relu))(lax.stop_gradient(x - 5)),
        }

    agrees(function, ramp(3, 4), ints(0, 1, 2, 7))


def test_a_kernel_takes_the_branch_for_its_platform():
    def function(x):
        return {"chosen": lax.platform_dependent(x, cpu=jnp.sort, default=jnp.negative)}

    assert_same(computed(function, ramp(8)), {"chosen": -ramp(8)})


def test_a_function_may_hold_a_table():
    table = np.array([[3, 1, 4], [1, 5, 9]], np.int32)

    def function(x):
        return {"sum": lax.fori_loop(0, 2, lambda i, a: jax.jit(lambda a: a + table)(a), x)}

    agrees(function, table * 10)


def test_what_only_pallas_defines():
    def function(x):
        greatest, places = lax.approx_max_k(x, 3)
        return {"top": greatest, "places": places, "einshape": pltpu.einshape("a(bc)->bac", x, b=2)}

    x = normal(8, 128)
    places = np.argsort(-x)[:, :3].astype(np.int32)
    expected = {
        "top": np.take_along_axis(x, places, 1),
        "places": places,
        "einshape": x.reshape(8, 2, 64).transpose(1, 0, 2),
    }
    assert_same(computed(function, x), expected)


@pytest.mark.skipif(not hasattr(pltpu, "conv"), reason="this JAX lacks it")
def test_a_reversed_convolution_onto_an_accumulator():
    x, w, layout = normal(1, 9, 8).round(), normal(3, 8, 4).round(), ("NWC", "WIO", "NWC")

    def function(x, w):
        start = jnp.ones((1, 7, 4))
        return {"sum": pltpu.conv(x, w, start, dimension_numbers=layout, window_reversal=(True,))}

    expected = 1 + lax.conv_general_dilated(x, w[::-1], (1,), "VALID", dimension_numbers=layout)
    assert_same(computed(function, x, w), {"sum": expected})
