"""Captures of Pallas launches. test_cases.py replays each case too."""

import jax
import jax.numpy as jnp
import pytest
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

import tilesan
from replays import assert_replays


def test_an_operand_that_is_overwritten_is_saved_as_it_was(tmp_path):
    def kernel(old_ref, new_ref):
        link = old_ref[0]

        @pl.when(pl.program_id(0) == 0)
        def _():
            new_ref[0] = link + 5

        @pl.when(pl.program_id(0) == 1)
        def _():
            new_ref[new_ref[0]] = 0

    scalars = pl.BlockSpec(memory_space=pltpu.SMEM)
    step = pl.pallas_call(
        kernel,
        jax.ShapeDtypeStruct((8,), jnp.int32),
        grid=(2,),
        in_specs=[scalars],
        out_specs=scalars,
        input_output_aliases={0: 0},
    )
    twice = jax.jit(lambda x: jax.lax.fori_loop(0, 2, lambda _, x: step(x), x))
    with tilesan.checking(capture=tmp_path, keep_going=True) as report:
        twice(jnp.zeros(8, jnp.int32)).block_until_ready()
    assert (report.launches, report.findings[0].start) == (2, [10])
    assert_replays(report, tmp_path)


def test_what_an_earlier_launch_left_undefined_stays_so(tmp_path):
    def forget(o_ref):
        o_ref[0:8] = jnp.ones((8, 128))

    def total(x_ref, o_ref):
        o_ref[...] = x_ref[...].sum(0, keepdims=True)

    with tilesan.checking(checks="no-uninitialized"):
        x = pl.pallas_call(forget, jax.ShapeDtypeStruct((16, 128), jnp.float32))()
    with tilesan.checking(capture=tmp_path) as report, pytest.raises(tilesan.KernelFault):
        pl.pallas_call(total, jax.ShapeDtypeStruct((1, 128), jnp.float32))(x)
    assert report.findings[0].kind == "uninitialized"
    assert_replays(report, tmp_path)
