"""Random numbers, printing, assertions, and undefined lanes as they pass through values."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

import tilesan
from arrays import ANY_OPERATION, agrees, computed, normal
from kit import SMEM, ints, like, only, ramp, rows, silent, source, vmem


def test_jaxs_own_random_numbers_are_the_same():
    def function(seed):
        key = jax.random.fold_in(jax.random.key(seed[0]), 3)
        first, second = jax.random.split(key)
        keys = jnp.where(jnp.arange(2) > 0, first, jax.random.split(second, (2, 3)).T)
        return {
            "bits": jax.random.bits(first, (3, 50)),
            "normal": jax.random.normal(second, (99,)),
            "keys": jax.random.key_data(keys[1:]),
        }

    agrees(function, ints(42), rtol=1e-5)


def test_the_cores_generator_follows_its_seed():
    def kernel(seeds, out):
        step = pl.program_id(0)
        pl.when(seeds[step] >= 0)(lambda: pltpu.prng_seed(seeds[step], 7))

        @pl.loop(0, 2)
        def _(half):
            out[pl.ds(half * 4, 4)] = pltpu.prng_random_bits((4, 128))

    call = pl.pallas_call(
        kernel, like(40, 128, dtype=np.int32), grid=(5,), in_specs=[SMEM], out_specs=rows()
    )
    bits = silent(call, ints(1, -1, 2, 1, -1)).reshape(5, -1)
    np.testing.assert_array_equal(bits[:2], bits[3:])
    assert np.unique(bits[:3]).size == bits[:3].size
    shares = np.unpackbits(bits[:3].view(np.uint8)).reshape(-1, 32).mean(axis=0)
    assert abs(shares - 0.5).max() < 0.04


def test_a_pallas_key_draws_the_same_numbers_each_time():
    def kernel(key, out):
        for i, data in enumerate((1, 2, 1)):
            out[i] = jax.random.uniform(jax.random.fold_in(key[...], data), (8, 128))
        out[3] = pltpu.stateful_uniform((8, 128))

    call = pl.pallas_call(kernel, like(4, 8, 128), in_specs=[SMEM])
    draws = silent(call, pltpu.to_pallas_key(jax.random.key(0)))
    np.testing.assert_array_equal(draws[0], draws[2])
    assert not (draws[0] == draws[1]).any() and not (draws[2] == draws[3]).any()
    assert abs(draws.mean(axis=(1, 2)) - 0.5).max() < 0.04


def test_stochastic_rounding_gives_a_neighbour_without_bias():
    neighbours = {
        "bfloat16": (1, 1 + 2**-7),
        "float8_e5m2": (-8, -10),
        "float8_e4m3fn": (0, 2**-9),
        "int4": (2, 3),
    }

    def function(bits):
        return {
            dtype: pltpu.stochastic_round(
                jnp.full(bits.shape, 0.75 * near + 0.25 * far), bits, target_dtype=jnp.dtype(dtype)
            )
            for dtype, (near, far) in neighbours.items()
        }

    bits = np.random.default_rng(0).integers(2**32, size=(32, 128), dtype=np.uint32)
    for dtype, rounded in computed(function, bits).items():
        assert set(rounded.astype(float).flat) == set(neighbours[dtype])
        assert (rounded.astype(float) == neighbours[dtype][1]).mean() == pytest.approx(
            0.25, abs=0.03
        )


def test_printing(capfd):
    def kernel(n, x, out):
        pl.debug_print("step {} of 100%s, {}", pl.program_id(0), n[0].astype("uint32"))
        out[...] = x[...]

        @pl.when(pl.program_id(0) == 1)
        def _():
            pl.debug_print("no places:", n[0], n[0] < 0)
            pl.debug_print("x: {}", x[...])

    whole = pl.BlockSpec((2, 3), lambda i: (0, 0))
    call = pl.pallas_call(kernel, like(2, 3), grid=(2,), in_specs=[SMEM, whole], out_specs=whole)
    silent(call, ints(-1), np.float32([[0.1, -2, 1e20], [np.nan, np.inf, 1234567]]))
    assert capfd.readouterr().out.splitlines() == [
        "step 0 of 100%s, 4294967295",
        "step 1 of 100%s, 4294967295",
        "no places: -1 True",
        "x: [[0.1 -2.0 1e+20]",
        " [nan inf 1234567.0]]",
    ]


def test_a_check_that_fails_is_an_assertion():
    def kernel(n, out):
        pl.debug_check(n[0] < 4, "n is 100%s too large")
        pl.delay(100)
        with jax.named_scope("store"):
            out[...] = jnp.ones_like(out)

    call = pl.pallas_call(kernel, like(8, 128), in_specs=[SMEM])
    assert silent(call, ints(3)).all()
    finding = only("assertion", call, ints(4))
    assert finding.message.endswith("n is 100%s too large")
    assert source(finding).startswith("pl.debug_check")


def test_integers_may_wrap_on_the_way_to_an_index():
    def kernel(n, x, out):
        out[...] = x[n[0] * 65536 * 65536 + 1]

    call = pl.pallas_call(kernel, like(8, 128), in_specs=[SMEM, pl.BlockSpec()])
    np.testing.assert_array_equal(silent(call, ints(3), ramp(2, 8, 128)), ramp(2, 8, 128)[1])


def on_half_written(function):
    """The function is given an array whose last four rows are undefined, and a mask of the rest."""

    def kernel(x, out, scratch):
        scratch[:4] = x[:4]
        is_written = lax.broadcasted_iota("int32", x.shape, 0) < 4
        out[...] = jnp.broadcast_to(function(scratch[...], is_written), out.shape).astype(out.dtype)

    return pl.pallas_call(kernel, like(8, 128), scratch_shapes=[vmem(8, 128)])


def test_undefined_lanes_may_be_moved_cast_and_dropped():
    def function(x, is_written):
        kept = (
            jnp.where(is_written, jnp.tanh(x), 0).sum(0)
            + x[:4].max(0)
            + (x @ jnp.ones((128, 1)))[0]
        )
        for dtype in ("bfloat16", "float8_e4m3fn", "float8_e4m3fnuz", "int4", "int32", "bool"):
            x = x.astype(dtype).astype("float32")
        x = pltpu.bitcast(pltpu.bitcast(pltpu.roll(x.T, 1, 1).T, jnp.int8), jnp.float32)
        return jnp.concatenate([x[1:], kept[None]])

    assert np.isfinite(silent(on_half_written(function), normal(8, 128), **ANY_OPERATION)[-1]).all()


@pytest.mark.parametrize(
    ("function", "severity"),
    [
        (lambda x, _: -x, "warning"),
        (lambda x, _: x.sum(0), "error"),
        (lambda x, _: x.argmax(0), "error"),
        (lambda x, _: jnp.ones((8, 8)) @ x, "error"),
        (lambda x, _: lax.cond(x[7, 0] > 0, lambda: 1, lambda: 2), "error"),
    ],
)
def test_undefined_lanes_are_found_where_they_count(function, severity):
    call = on_half_written(function)
    finding = only("uninitialized", call, normal(8, 128), severity=severity, **ANY_OPERATION)
    assert "scratch[...]" in source(finding)


def test_an_unknown_primitive_is_unchecked_by_name_and_line():
    def kernel(x, out):
        out[...] = jnp.sort(x[...])

    with tilesan.checking(**ANY_OPERATION) as report, pytest.raises(Exception, match="`sort`"):
        pl.pallas_call(kernel, like(8, 128))(ramp(8, 128)).block_until_ready()
    (entry,) = report.unchecked
    assert "`sort` is not supported" in entry.reason and "jnp.sort" in source(entry)
