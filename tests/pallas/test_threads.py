"""Threads share the steps along leading "parallel" axes, and copies. That must change nothing."""

import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

from kit import DMA, HBM, like, ramp, rows, run, semantics, silent, vmem

GROUPS = 384


def accumulate(x_ref, o_ref, total, start=lambda i, j: j == 0):
    @pl.when(start(pl.program_id(0), pl.program_id(1)))
    def _():
        total[...] = jnp.zeros_like(total)

    total[...] += x_ref[...]
    o_ref[...] = total[...]


def late_stale(x_ref, o_ref, total):
    accumulate(x_ref, o_ref, total, lambda i, j: (j == 0) & (i != GROUPS - 2))


def harmless_stale(x_ref, o_ref, total):
    pl.when(pl.program_id(0) == 0)(lambda: total.__setitem__(..., x_ref[...]))
    total[:4] = x_ref[:4]
    o_ref[...] = total[...]
    total[4:] = x_ref[4:]


def skip_one(x_ref, o_ref, total):
    pl.when(pl.program_id(0) != 300)(lambda: o_ref.__setitem__(..., x_ref[...]))


def late_nan(x_ref, o_ref, total):
    o_ref[...] = jnp.sqrt(jnp.where(pl.program_id(0) >= 300, -1.0, x_ref[...]))


def draw(x_ref, o_ref, total):
    pl.when(pl.program_id(0) == 0)(lambda: pltpu.prng_seed(1))
    o_ref[...] = pltpu.prng_random_bits(o_ref.shape).astype(jnp.float32)


def talk(x_ref, o_ref, total):
    pl.when(pl.program_id(0) % 150 == 149)(lambda: pl.debug_print("at {}", pl.program_id(0)))
    o_ref[...] = x_ref[...]


def own(i, j):
    return i, 0


@pytest.mark.parametrize(
    ("kernel", "writes", "kinds"),
    [
        (accumulate, own, []),
        (accumulate, lambda i, j: (jnp.where(i == 300, 7, i), 0), ["race", "uninitialized"]),
        (accumulate, lambda i, j: (i + i // 300, 0), ["out-of-bounds", "uninitialized"]),
        (late_stale, own, ["race"]),
        (harmless_stale, own, []),
        (skip_one, own, ["uninitialized"]),
        (late_nan, own, ["nan"]),
        (draw, own, []),
        (talk, own, []),
    ],
)
def test_threads_change_nothing(kernel, writes, kinds, capsys):
    call = pl.pallas_call(
        kernel,
        like(8 * GROUPS - 3, 128),
        grid=(GROUPS, 2),
        in_specs=[rows(lambda i, j: (2 * i + j, 0))],
        out_specs=rows(writes),
        scratch_shapes=[vmem(8, 128)],
        compiler_params=semantics("parallel", "arbitrary"),
    )
    x, outcomes = ramp(16 * GROUPS, 128), []
    for threads in (1, 4):
        result, findings = run(call, x, threads=threads, keep_going=True, checks="all")
        outcomes.append((result.tobytes(), findings, capsys.readouterr().out))
    assert outcomes[0] == outcomes[1]
    assert [finding.kind for finding in findings] == kinds
    if kernel is accumulate and not kinds:
        sums = x.reshape(GROUPS, 2, 8, 128).sum(1).reshape(-1, 128)
        np.testing.assert_array_equal(result, sums[:-3])


def test_copies_between_arrays_keep_their_order_among_other_accesses():
    def relay(x_ref, o_ref, slot, done):
        def part(i):
            return o_ref.at[pl.ds(i * 32, 32)]

        pltpu.async_copy(x_ref, part(0), done).wait()

        @pl.loop(1, 400)
        def _(i):
            pltpu.async_copy(part(i - 1), part(i), done).wait()

            @pl.when(i % 100 == 50)
            def _():
                pltpu.async_copy(part(i), slot, done).wait()
                slot[...] += 1
                pltpu.async_copy(slot, part(i), done).wait()

    scratch = [vmem(32, 128), DMA]
    call = pl.pallas_call(
        relay, like(400 * 32, 128), in_specs=[HBM], out_specs=HBM, scratch_shapes=scratch
    )
    x, added = ramp(32, 128), (np.arange(400) + 50) // 100
    result = silent(call, x, threads=2)
    np.testing.assert_array_equal(result.reshape(400, 32, 128), x + added[:, None, None])


@pytest.mark.parametrize("width", [128, 256], ids=["whole rows", "half rows"])
def test_a_buffer_may_be_refilled_before_the_spare_thread_has_copied_it(width):
    """Each part is written five times, and now and then read back."""

    def rounds(x_ref, o_ref, slot, done):
        @pl.loop(0, 500)
        def _(i):
            part = o_ref.at[pl.ds(i % 100 * 32, 32), pl.ds(width - 128, 128)]
            slot[...] = x_ref[...] + i.astype(jnp.float32)

            @pl.when(i % 150 == 149)
            def _():
                pltpu.async_copy(part, slot, done).wait()
                slot[...] *= 2

            pltpu.async_copy(slot, part, done).wait()

    x, zeros = ramp(32, 128), jnp.zeros((3200, width), jnp.float32)
    call = pl.pallas_call(
        lambda x_ref, _, *rest: rounds(x_ref, *rest),
        like(3200, width),
        in_specs=[pl.BlockSpec(), HBM],
        out_specs=HBM,
        scratch_shapes=[vmem(32, 128), DMA],
        input_output_aliases={1: 0},
    )
    expected = np.zeros((100, 32, width), np.float32)
    for i in range(500):
        part = expected[i % 100, :, -128:]
        part[...] = part * 2 if i % 150 == 149 else x + i
    np.testing.assert_array_equal(silent(call, x, zeros, threads=2).reshape(100, 32, -1), expected)
