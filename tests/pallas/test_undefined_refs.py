"""Unwritten scratch, outputs and padding, and the NaNs that are not those."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

from kit import DMA, HBM, like, only, ramp, rows, run, silent, source, vmem


def rows_below(limit):
    return jax.lax.broadcasted_iota(jnp.int32, (8, 128), 0) < limit


def on_half_written(use):
    def kernel(x_ref, o_ref, half):
        half[:4] = x_ref[:4]
        value = half[...]
        o_ref[...] = use(value)

    return pl.pallas_call(kernel, like(8, 128), scratch_shapes=[vmem(8, 128)])


@pytest.mark.parametrize(
    ("use", "severity"),
    [
        (lambda v: v, None),
        (lambda v: v.astype(jnp.bfloat16).astype(jnp.float32), None),
        (lambda v: jnp.where(rows_below(4), v * 2, 0), None),
        (lambda v: jnp.broadcast_to(v[:4].sum(0, keepdims=True), v.shape), None),
        (lambda v: v * 2, "warning"),
        (lambda v: v * rows_below(4), "warning"),
        (lambda v: jnp.broadcast_to(v.sum(0, keepdims=True), v.shape), "error"),
        (lambda v: jax.lax.cond(v[7, 0] > 0, jnp.ones_like, jnp.zeros_like, v), "error"),
    ],
)
def test_what_counts_is_how_the_value_is_used(use, severity):
    if severity is None:
        silent(on_half_written(use), ramp(8, 128))
    else:
        finding = only("uninitialized", on_half_written(use), ramp(8, 128), severity=severity)
        assert (source(finding), finding.start) == ("value = half[...]", [4, 0])


def test_an_unwritten_index_is_an_error():
    def kernel(x_ref, o_ref, at):
        o_ref[0] = x_ref[at[0]]

    call = pl.pallas_call(kernel, like(1, 128), scratch_shapes=[pltpu.SMEM((1,), np.int32)])
    assert "decides an address" in only("uninitialized", call, ramp(8, 128)).message


def test_a_wait_does_not_use_where_its_ref_starts():
    def kernel(x_hbm, o_ref, at, sem):
        pltpu.async_copy(x_hbm.at[0], o_ref, sem)
        pltpu.make_async_copy(x_hbm.at[at[0]], o_ref.at[pl.ds(at[0], 8)], sem).wait()

    scratch = [pltpu.SMEM((1,), np.int32), DMA]
    silent(
        pl.pallas_call(kernel, like(8, 128), in_specs=[HBM], scratch_shapes=scratch),
        ramp(2, 8, 128),
    )


@pytest.mark.parametrize(
    ("dtype", "memory", "fill"),
    [(np.float32, "nan", np.nan), (np.int32, "nan", 2**31 - 1), (np.float32, "zero", 0)],
)
def test_the_fill(dtype, memory, fill):
    def kernel(o_ref, unwritten):
        o_ref[...] = unwritten[...]

    shape = like(8, 128, dtype=dtype)
    call = pl.pallas_call(kernel, shape, scratch_shapes=[vmem(8, 128, dtype=dtype)])
    np.testing.assert_array_equal(
        silent(call, uninitialized_memory=memory), np.full((8, 128), fill)
    )


def test_a_scope_starts_afresh_each_time():
    def kernel(o_ref):
        def body(total):
            @pl.when(pl.program_id(0) == 0)
            def _():
                total[...] = jnp.zeros_like(total)

            total[...] += 1
            o_ref[...] = total[...]

        pl.run_scoped(body, vmem(8, 128))

    assert only("uninitialized", pl.pallas_call(kernel, like(8, 128), grid=2)).program[0] == 1


@pytest.mark.parametrize(("axis", "is_fault"), [(0, True), (1, False)])
def test_padding_may_not_be_mixed_with_the_array(axis, is_fault):
    def kernel(x_ref, o_ref):
        o_ref[...] = x_ref[...] / x_ref[...].sum(axis, keepdims=True)

    call = pl.pallas_call(kernel, like(12, 128), grid=2, in_specs=[rows()], out_specs=rows())
    messages = [finding.message for finding in run(call, ramp(12, 128) + 1)[1]]
    mixed = "the padding of a partial block of `x_ref` is mixed into a stored result"
    assert messages == [mixed] * is_fault


def test_what_one_launch_left_unwritten_is_undefined_in_the_next():
    def first(o_ref):
        o_ref[:4] = jnp.ones((4, 128))

    def second(x_ref, o_ref):
        o_ref[...] = x_ref[...].sum(0, keepdims=True)

    def both():
        return pl.pallas_call(second, like(1, 128))(pl.pallas_call(first, like(8, 128))())

    findings = run(jax.jit(both))[1]
    assert [(f.kernel, f.severity) for f in findings] == [("first", "warning"), ("second", "error")]


@pytest.mark.parametrize("aliases", [{}, {0: 0}])
def test_a_nan_is_blamed_on_what_made_it_and_padding_is_not(aliases):
    def kernel(x_ref, o_ref):
        ratio = x_ref[...] / x_ref[...]
        o_ref[...] = ratio + x_ref[...]

    specs = {"grid": 2, "in_specs": [rows()], "out_specs": rows(), "input_output_aliases": aliases}
    call = jax.jit(pl.pallas_call(kernel, like(12, 128), **specs))
    silent(call, ramp(12, 128) + 1, checks="all")
    finding = only("nan", call, ramp(12, 128) - 9 * 128, checks="all")
    assert (source(finding), finding.program[0]) == ("ratio = x_ref[...] / x_ref[...]", 1)
