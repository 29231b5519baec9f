"""Copies and semaphores on one core, and JAX's pipelines of them."""

import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

import tilesan
from kit import (
    DMA,
    HBM,
    REGULAR,
    SMEM,
    ints,
    like,
    only,
    ramp,
    rows,
    run,
    semantics,
    silent,
    source,
    vmem,
)

X = ramp(2, 8, 128)


def staged(kernel, **options):
    """kernel(x_hbm, o_hbm, slots, sems), with two of each."""
    specs = {"in_specs": [HBM], "out_specs": HBM, "scratch_shapes": [vmem(2, 8, 128), DMA((2,))]}
    return pl.pallas_call(kernel, like(2, 8, 128), **specs, **options)


def reads_too_soon(x_hbm, o_hbm, slots, sems):
    copy = pltpu.async_copy(x_hbm, slots, sems.at[0])
    slots[...] += 1  # here
    copy.wait()


def overwrites_a_source(x_hbm, o_hbm, slots, sems):
    slots[...] = jnp.zeros_like(slots)
    copy = pltpu.async_copy(slots, o_hbm, sems.at[0])
    slots[1] = jnp.ones((8, 128))  # here
    copy.wait()


def chains_without_waiting(x_hbm, o_hbm, slots, sems):
    first = pltpu.async_copy(x_hbm, slots, sems.at[0])
    pltpu.async_copy(slots, o_hbm, sems.at[1]).wait()  # here
    first.wait()


def waits_for_the_other(x_hbm, o_hbm, slots, sems):
    copies = [pltpu.async_copy(x_hbm.at[i], slots.at[i], sems.at[i]) for i in range(2)]
    copies[0].wait()
    slots[0] = slots[1]  # here
    copies[1].wait()


def waits_for_one_of_two(x_hbm, o_hbm, slots, sems):
    copies = [pltpu.async_copy(x_hbm.at[i], slots.at[i], sems.at[0]) for i in range(2)]
    copies[0].wait()
    slots[0] += 1  # here
    copies[1].wait()


def copies_twice_to_one_place(x_hbm, o_hbm, slots, sems):
    first = pltpu.async_copy(x_hbm.at[0], o_hbm.at[0], sems.at[0])
    pltpu.async_copy(x_hbm.at[1], o_hbm.at[0], sems.at[1]).wait()  # here
    first.wait()


def waits_with_no_start(x_hbm, o_hbm, slots, sems):
    pltpu.make_async_copy(x_hbm, o_hbm, sems.at[0]).wait()  # here


def waits_for_too_much(x_hbm, o_hbm, slots, sems):
    pltpu.async_copy(x_hbm.at[0], o_hbm.at[0], sems.at[0])
    pltpu.make_async_copy(x_hbm, o_hbm, sems.at[0]).wait()  # here


def waits_for_too_little(x_hbm, o_hbm, slots, sems):
    pltpu.async_copy(x_hbm, o_hbm, sems.at[0])  # here
    pltpu.make_async_copy(x_hbm.at[0], o_hbm.at[0], sems.at[0]).wait()


def uses_a_third_semaphore(x_hbm, o_hbm, slots, sems):
    pltpu.async_copy(x_hbm, o_hbm, sems.at[pl.program_id(0) + 2]).wait()  # here


@pytest.mark.parametrize(
    ("kind", "kernel"),
    [
        ("race", reads_too_soon),
        ("race", overwrites_a_source),
        ("race", chains_without_waiting),
        ("race", waits_for_the_other),
        ("race", waits_for_one_of_two),
        ("race", copies_twice_to_one_place),
        ("deadlock", waits_with_no_start),
        ("deadlock", waits_for_too_much),
        ("semaphore-leak", waits_for_too_little),
        ("out-of-bounds", uses_a_third_semaphore),
    ],
)
def test_a_fault_is_found_at_its_line(kind, kernel):
    assert source(only(kind, staged(kernel, grid=1), X)).endswith("# here")


def one_wait_for_both(x_hbm, o_hbm, slots, sems):
    for i in range(2):
        pltpu.async_copy(x_hbm.at[i], slots.at[i], sems.at[0])
    pltpu.make_async_copy(x_hbm, slots, sems.at[0]).wait()
    pltpu.async_copy(slots, o_hbm, sems.at[0]).wait()


def reads_a_source_in_flight(x_hbm, o_hbm, slots, sems):
    pltpu.sync_copy(x_hbm.at[0], slots.at[0])
    copy = pltpu.async_copy(slots.at[0], o_hbm.at[0], sems.at[0])
    slots[1] = slots[0] + 8 * 128
    pltpu.sync_copy(slots.at[1], o_hbm.at[1])
    copy.wait()


@pytest.mark.parametrize("kernel", [one_wait_for_both, reads_a_source_in_flight])
def test_these_are_ordered(kernel):
    np.testing.assert_array_equal(silent(staged(kernel), X), X)


def test_a_race_is_found_just_if_the_elements_meet():
    shape, rng = (3, 12, 10), random.Random(0)
    sizes, strides = (2, 3, 4), (1, 3, 2)

    def kernel(at, x_hbm, o_ref, sem):
        o_ref[...] = jnp.zeros_like(o_ref)
        target = o_ref.at[tuple(pl.ds(at[i], size) for i, size in enumerate(sizes))]
        copy = pltpu.async_copy(x_hbm, target, sem)
        spans = zip(sizes, strides, strict=True)
        o_ref[tuple(pl.ds(at[3 + i], *span) for i, span in enumerate(spans))] = -jnp.ones(sizes)
        copy.wait()

    call = jax.jit(pl.pallas_call(kernel, like(*shape), in_specs=[SMEM, HBM], scratch_shapes=[DMA]))
    outcomes = set()
    for _ in range(150):
        starts, marks = [], np.zeros(shape, int)
        for steps in ((1, 1, 1), strides):
            reach = [(size - 1) * step + 1 for size, step in zip(sizes, steps, strict=True)]
            first = [rng.randint(0, whole - part) for whole, part in zip(shape, reach, strict=True)]
            marks[tuple(map(slice, first, np.add(first, reach), steps))] += 1
            starts += first
        findings = run(call, ints(*starts), ramp(*sizes), checks="race")[1]
        assert sum(finding.lanes for finding in findings) == (marks == 2).sum(), starts
        outcomes.add(bool(findings))
    assert outcomes == {False, True}


@pytest.mark.parametrize(
    ("signals", "waits", "kind"), [(2, 2, None), (3, 2, "semaphore-leak"), (1, 2, "deadlock")]
)
def test_a_regular_semaphore_counts(signals, waits, kind):
    def kernel(o_ref, sem):
        pl.semaphore_signal(sem, signals)
        o_ref[0] = pl.semaphore_read(sem)
        pl.semaphore_wait(sem, waits)

    call = pl.pallas_call(kernel, like(1, dtype=np.int32), out_specs=SMEM, scratch_shapes=[REGULAR])
    result, findings = run(call)
    assert [finding.kind for finding in findings] == ([kind] if kind else [])
    assert kind or result[0] == signals


def test_parallel_steps_may_not_copy_to_one_place():
    def kernel(x_hbm, o_hbm, slots, sems):
        pltpu.sync_copy(x_hbm.at[pl.program_id(0)], o_hbm.at[0])
        pltpu.sync_copy(x_hbm.at[0], o_hbm.at[1])

    silent(staged(kernel, grid=2), X)
    only("race", staged(kernel, grid=2, compiler_params=semantics("parallel")), X)


@pytest.mark.parametrize(("start", "warns"), [((8, 128), False), ((3, 0), True), ((0, 5), True)])
def test_a_copy_off_the_tiles_warns(start, warns):
    def kernel(at, x_hbm, o_ref):
        pltpu.sync_copy(x_hbm.at[pl.ds(at[0], 8), pl.ds(at[1], 128)], o_ref)

    call = pl.pallas_call(kernel, like(8, 128), in_specs=[SMEM, HBM])
    findings = run(call, ints(*start), ramp(16, 256))[1]
    assert [(f.kind, f.severity) for f in findings] == [("tile-alignment", "warning")] * warns


def pipelined(body, grid, in_spec, out_spec, out_shape):
    def kernel(x_hbm, o_hbm):
        pltpu.emit_pipeline(body, grid=grid, in_specs=[in_spec], out_specs=[out_spec])(x_hbm, o_hbm)

    return pl.pallas_call(kernel, like(*out_shape), in_specs=[HBM], out_specs=HBM)


def double(x_ref, o_ref):
    o_ref[...] = 2 * x_ref[...]


@pytest.mark.parametrize("shape", [(24, 256), (20, 200)])
def test_a_pipeline_rounds_its_last_blocks_up_in_silence(shape):
    spec = rows(lambda i, j: (i, j))
    result = silent(pipelined(double, (3, 2), spec, spec, shape), ramp(*shape))
    np.testing.assert_array_equal(result, 2 * ramp(*shape))


def test_a_pipeline_with_bounded_slices_and_three_buffers():
    def some_rows(i):
        return pl.ds(8 * i, 8 + 8 * (i // 2))

    def spec(**options):
        block = (pl.BoundedSlice(16), 128)
        return pl.BlockSpec(block, lambda i: (some_rows(jnp.int32(i)), 0), **options)

    call = pipelined(double, (3,), spec(pipeline_mode=pl.Buffered(3)), spec(), (32, 128))
    np.testing.assert_array_equal(silent(call, ramp(32, 128)), 2 * ramp(32, 128))


def test_a_pipeline_has_the_faults_of_a_grid():
    def center(x_ref, o_ref):
        o_ref[...] = x_ref[...] - x_ref[...].max(0, keepdims=True)

    only("out-of-bounds", pipelined(double, (4,), rows(), rows(), (32, 128)), ramp(24, 128))
    only("uninitialized", pipelined(center, (3,), rows(), rows(), (20, 128)), ramp(20, 128))
    back = rows(lambda i: (i % 3, 0))
    only("output-revisit", pipelined(double, (4,), rows(), back, (24, 128)), ramp(32, 128))


@pytest.mark.parametrize("side", ["input", "output"])
def test_a_copy_must_not_outlast_its_block(side):
    def copy_rows(waits_late):
        def kernel(x_ref, o_ref, sem):
            step = pl.program_id(0)
            part = pl.ds(step * 8, 8)
            ends = (x_ref, o_ref.at[part]) if side == "input" else (x_ref.at[part], o_ref)
            copy = pltpu.make_async_copy(*ends, sem)
            copy.start()
            pl.loop(0, (step == 3) * 4 if waits_late else 1)(lambda _: copy.wait())

        x_spec, o_spec = (rows(), HBM) if side == "input" else (HBM, rows())
        return pl.pallas_call(
            kernel,
            like(32, 128),
            grid=(4,),
            in_specs=[x_spec],
            out_specs=o_spec,
            scratch_shapes=[DMA],
        )

    x = ramp(32, 128)
    np.testing.assert_array_equal(silent(copy_rows(False), x), x)
    finding = only("race", copy_rows(True), x)
    assert source(finding) == "copy.start()"
    assert "may still be in flight when the pipeline moves the block" in finding.message


def test_a_semaphore_that_outlives_its_kernel_is_unchecked(report):
    spec = pl.BlockSpec(memory_space=pltpu.SEMAPHORE)
    start = pl.pallas_call(lambda sem: None, DMA(()), out_specs=spec)
    finish = pl.pallas_call(lambda sem, o_ref: None, like(8, 128), in_specs=[spec])
    with pytest.raises(tilesan.UncheckedKernel, match="outlives its kernel"):
        jax.jit(lambda: finish(start()))()
    assert len(report.unchecked) == 1
