"""What a trace of Pallas kernels holds: blocks, lanes, copies, waits and findings."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu
from jax.experimental.pallas import tpu as pltpu

import hopper_kernels
import tilesan
from kit import DMA, HBM, REGULAR, SMEM, ints, like, ramp, rows, semantics, source, vmem
from traces import (
    NOWHERE,
    assert_events_show,
    awaited,
    is_unfinished,
    launch_of,
    shown_by,
    traced,
)

CELLS = np.arange(8 * 128).reshape(8, 128)
equal = np.testing.assert_array_equal


def double(x_ref, o_ref):
    o_ref[...] = 2 * x_ref[...]


def summary(launch):
    events = map(launch.event, range(len(launch.events)))
    return [(event.program[0], event.operation) for event in events]


def test_a_block_is_fetched_used_and_written_back_and_its_overhang_is_padding():
    call = pl.pallas_call(double, like(13, 128), grid=2, in_specs=[rows()], out_specs=rows())
    launch = launch_of(lambda: call(ramp(13, 128)), programs=[1])
    assert launch.grid == (2,)
    assert summary(launch) == [(1, "fetch"), (1, "load"), (1, "store"), (1, "write_back")]
    fetch, load, store, back = map(launch.event, range(4))
    is_inside = CELLS < 5 * 128
    for in_array in (fetch.source, back):
        assert (in_array.tensor.memory, in_array.tensor.shape) == ("hbm", [13, 128])
        assert in_array.overrun == [(8, 16, 13), (0, 128, 128)]
        equal(in_array.offsets, np.where(is_inside, CELLS + 8 * 128, NOWHERE))
        equal(in_array.states, np.where(is_inside, "active", "padding"))
    for access in (load, store):
        assert (access.tensor.memory, access.placement) == ("vmem", (8, 0))
        equal(access.offsets, CELLS)
        equal(access.undefined, ~is_inside)
    assert launch.tensors[load.tensor.array] is fetch.source.tensor
    assert launch.events["bytes"].tolist() == [2560, 4096, 4096, 2560]


def test_a_block_that_stays_is_fetched_once_and_written_back_in_its_last_step():
    def kernel(whole_ref, x_ref, o_ref):
        o_ref[...] = x_ref[...] + whole_ref[...]

    squeezed = pl.BlockSpec((None, 8, 128), lambda i: (i // 2, 0, 0))
    call = pl.pallas_call(
        kernel, like(2, 8, 128), grid=4, in_specs=[pl.BlockSpec(), squeezed], out_specs=squeezed
    )
    copies = launch_of(lambda: call(ramp(8, 128), ramp(2, 8, 128))).select("copy")
    assert [(each.program[0], each.tensor.name, each.operation) for each in copies] == [
        (0, "whole_ref", "fetch"),
        (0, "x_ref", "fetch"),
        (2, "x_ref", "fetch"),
        (1, "o_ref", "write_back"),
        (3, "o_ref", "write_back"),
    ]
    assert copies[2].placement == (1, 0, 0)
    equal(copies[2].source.offsets, CELLS + 1024)


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x.at[1, 2:10].at[pl.ds(1, 3, 2)],
        lambda x: x.reshape(32, 128).at[14:18],
        lambda x: x.at[:, 4:8].reshape(8, 128),
    ],
)
def test_offsets_are_those_of_the_lanes_that_were_read(view):
    def kernel(x_ref, o_ref):
        value = view(x_ref)[...]
        o_ref[...] = jnp.zeros_like(o_ref)
        o_ref[: len(value)] = value

    trace, result = traced(lambda: pl.pallas_call(kernel, like(8, 128))(ramp(2, 16, 128)))
    (load,) = trace.launches[0].select("load")
    equal(load.offsets, np.asarray(result)[: load.shape[0]])


@pytest.mark.parametrize("start", [66, -2, 2**31 - 1])
def test_a_stray_lane_keeps_its_indices_and_is_not_in_the_next_row(start):
    def kernel(at, x_ref, o_ref):
        o_ref[...] = x_ref.at[1][:, pl.ds(at[0], 64)]

    call = pl.pallas_call(kernel, like(8, 64), in_specs=[SMEM, pl.BlockSpec()])
    launch = launch_of(lambda: call(ints(start), ramp(2, 8, 128)))
    fault = shown_by(launch, launch.findings[0])["fault"]
    columns = np.broadcast_to(np.arange(start, start + 64), (8, 64))
    is_stray = (columns < 0) | (columns >= 128)
    assert fault.overrun == [(1, 2, 2), (0, 8, 8), (start, start + 64, 128)]
    equal(fault.stray, is_stray)
    equal(fault.offsets, np.where(is_stray, NOWHERE, 1024 + CELLS[:, :1] + columns))


def test_a_wait_is_linked_to_its_copy_which_lasts_until_then():
    def kernel(x_hbm, o_ref, sems):
        halves = [pl.ds(8 * i, 8) for i in range(2)]
        first, second = (
            pltpu.async_copy(x_hbm.at[half], o_ref.at[half], sems.at[i])
            for i, half in enumerate(halves)
        )
        second.wait()
        first.wait()

    call = pl.pallas_call(kernel, like(16, 128), in_specs=[HBM], scratch_shapes=[DMA((2,))])
    launch = launch_of(lambda: call(ramp(16, 128)))
    assert launch.links.tolist() == [[2, 1], [3, 0]]
    assert launch.events[["kind", "slot", "amount", "time", "end", "flags"]][:4].tolist() == [
        ("copy", 0, 4096, 0, 4, 1),
        ("copy", 1, 4096, 1, 3, 1),
        ("wait", 1, 4096, 2, 3, 0),
        ("wait", 0, 4096, 3, 4, 0),
    ]
    equal(launch.event(1).source.offsets, CELLS + 1024)


def test_each_device_waits_for_its_neighbours_copy(per_device):
    def kernel(x_hbm, o_hbm, sent, received):
        right = lax.rem(lax.axis_index("ring") + 1, 4)
        copy = pltpu.make_async_remote_copy(x_hbm, o_hbm, sent, received, {"ring": right})
        copy.start()
        copy.wait_recv()
        copy.wait_send()

    specs = {"in_specs": [HBM], "out_specs": HBM, "scratch_shapes": [DMA, DMA]}
    call = per_device(pl.pallas_call(kernel, like(8, 128), **specs), ring=4)
    launch = launch_of(lambda: call(ramp(32, 128)))
    assert launch.mesh == [{"name": "ring", "size": 4}]
    seen = set()
    for wait in launch.select("wait"):
        (copy,) = awaited(launch, wait)
        assert copy.operation == "remote_copy" and not is_unfinished(launch, copy)
        assert launch.events["end"][wait.index] > launch.events["time"][copy.index]
        seen.add(
            (wait.semaphore.name, *wait.task.device, copy.source.tensor.device, copy.tensor.device)
        )
    assert seen == {("received", i, (i - 1) % 4, i) for i in range(4)} | {
        ("sent", i, i, (i + 1) % 4) for i in range(4)
    }


def test_a_wait_takes_the_signals_of_two_cores_and_the_third_leaks():
    make = getattr(pltpu, "create_tensorcore_mesh", None) or pltpu.TensorCoreMesh
    mesh = make(axis_name="core", num_cores=2)

    @pl.kernel(out_type=like(8, 128), mesh=mesh, scratch_types=[REGULAR])
    def call(o_hbm, sem):
        pl.semaphore_signal(sem, device_id={"core": 0})
        pl.when(lax.axis_index("core") == 0)(lambda: pl.semaphore_wait(sem, 2))
        pl.when(lax.axis_index("core") == 1)(lambda: pl.semaphore_signal(sem, 5))

    launch = launch_of(call, target="v5p")
    (wait,) = launch.select("wait")
    assert [(each.task.core, each.semaphore.core) for each in awaited(launch, wait)] == [
        (0, 0),
        (1, 0),
    ]
    (leak,) = launch.findings
    assert_events_show(launch, leak)
    assert launch.events["amount"][leak.events[0].event] == 5


def on_tpu(x):
    def kernel(x_hbm, o_hbm):
        pltpu.emit_pipeline(double, grid=(3,), in_specs=[rows()], out_specs=[rows()])(x_hbm, o_hbm)

    return pl.pallas_call(kernel, like(24, 128), in_specs=[HBM], out_specs=HBM)(x)


def on_gpu(x):
    def kernel(x_ref, o_ref):
        specs = [plgpu.BlockSpec((8, 128), lambda i: (i, 0))]
        plgpu.emit_pipeline(
            lambda _, *refs: double(*refs),
            grid=(3,),
            in_specs=specs,
            out_specs=specs,
            max_concurrent_steps=2,
        )(x_ref, o_ref)

    return plgpu.kernel(kernel, out_type=like(24, 128))(x)


@pytest.mark.parametrize("pipeline", [on_tpu, on_gpu])
def test_an_access_to_a_slot_leads_to_its_place_in_the_array(pipeline):
    launch = launch_of(lambda: pipeline(ramp(24, 128)))
    loads, stores = launch.select("load"), launch.select("store")
    equal([each.block_copy.source.offsets for each in loads], ramp(3, 8, 128))
    equal([each.block_copy.offsets for each in stores], ramp(3, 8, 128))


def parallel_sums(x):
    def kernel(whole_ref, row_ref, x_ref, o_ref):
        pl.when(pl.program_id(2) == 0)(lambda: o_ref.set(whole_ref[...]))
        o_ref[...] += jnp.dot(row_ref[...], x_ref[...])

    return pl.pallas_call(
        kernel,
        like(16 * 8, 8 * 128),
        grid=(16, 8, 2),
        in_specs=[
            pl.BlockSpec(),
            rows(lambda i, j, k: (i, 0)),
            pl.BlockSpec((128, 128), lambda i, j, k: (k, j)),
        ],
        out_specs=rows(lambda i, j, k: (i, j)),
        compiler_params=semantics("parallel", "parallel", "arbitrary"),
    )(x[:8, :128], x[:128, :128], x)


@pytest.mark.parametrize(
    ("programs", "numbers"),
    [(4, [0, 85, 170, 255]), ("(*,*,0)", range(0, 256, 2)), ([(9, 0, 1), "last"], [145, 255])],
)
def test_steps_are_sampled_alike_on_any_number_of_threads(programs, numbers, report):
    x = ramp(256, 8 * 128) % 3
    call = functools.partial(jax.jit(parallel_sums), x)
    (one, result), (many, other) = (traced(call, programs=programs, threads=n) for n in (1, 4))
    equal(result, call())
    equal(result, other)
    assert not report.findings
    ours, theirs = one.launches[0], many.launches[0]
    assert ours.programs == [np.unravel_index(number, (16, 8, 2)) for number in numbers]
    assert (
        ours._stored.tables == theirs._stored.tables and ours._stored.lanes == theirs._stored.lanes
    )
    equal(ours.events, theirs.events)


@pytest.mark.parametrize("options", [{"programs": 1}, {"programs": "all", "trace_limit": 0.01}])
def test_a_late_fault_is_traced_and_an_array_in_place_is_updated_once(options, capsys):
    def kernel(x_ref, o_ref, unset):
        o_ref[...] = x_ref[...] + 1

        @pl.when(pl.program_id(0) == 37)
        def _():
            pl.debug_print("late")
            o_ref[0] = x_ref[0] * unset[5]

    specs = {"in_specs": [rows()], "out_specs": rows(), "scratch_shapes": [vmem(8, 128)]}
    call = pl.pallas_call(kernel, like(320, 128), grid=40, input_output_aliases={0: 0}, **specs)
    trace, result = traced(lambda: call(ramp(320, 128)), **options)
    equal(np.delete(result, 37 * 8, 0), np.delete(ramp(320, 128) + 1, 37 * 8, 0))
    assert capsys.readouterr().out == "late\n"
    (launch,), (finding,) = trace.launches, trace.report.findings
    assert (finding.count, launch.dropped > 0) == (1, "trace_limit" in options)
    shown = shown_by(launch, launch.findings[0])
    assert shown["fault"].program == shown["use"].program == (37, 0, 0)
    equal(shown["fault"].offsets[shown["fault"].undefined], CELLS[5])


def test_a_flaw_outlasts_the_pass_that_traces_a_fault():
    spec = pl.BlockSpec((8, 100), lambda i: (0, i))
    call = pl.pallas_call(double, like(8, 400), grid=6, in_specs=[spec], out_specs=spec)
    launch = launch_of(lambda: call(ramp(8, 400)), programs=1)
    assert [(f.kind, len(f.events)) for f in launch.findings] == [
        ("tile-alignment", 0),
        ("out-of-bounds", 1),
    ]


def test_the_elements_that_no_step_visits_are_shown():
    every_other = rows(lambda i: (2 * i, 0))
    call = pl.pallas_call(double, like(32, 128), grid=2, in_specs=[rows()], out_specs=every_other)
    launch = launch_of(lambda: call(ramp(16, 128)), programs=0)
    check = shown_by(launch, launch.findings[0])["fault"]
    assert check.task.after_grid
    equal(check.offsets[check.undefined], ramp(4, 1024)[1::2].ravel())


def test_each_launch_of_a_scan_is_traced_until_one_faults():
    def kernel(at, x_ref, o_ref):
        o_ref[...] = x_ref[pl.ds(at[0], 8)]

    call = pl.pallas_call(kernel, like(8, 128), in_specs=[SMEM, pl.BlockSpec()])
    scan = jax.jit(lambda starts: lax.scan(lambda x, at: (x, call(at, x)), ramp(24, 128), starts))
    trace, _ = traced(lambda: scan(ints(8, 16, 17, 0)[:, None]))
    assert [launch.status for launch in trace.launches] == ["finished", "finished", "fault"]
    firsts = [launch.select("load", tensor="x_ref")[0].offsets[0, 0] for launch in trace.launches]
    assert firsts == [8 * 128, 16 * 128, 17 * 128]


def test_a_launch_in_an_inner_block_is_in_the_outer_trace():
    def launch():
        with tilesan.checking():
            pl.pallas_call(double, like(8, 128))(ramp(8, 128))

    assert launch_of(launch).events["kind"].tolist() == ["copy", "load", "store", "copy"]


def test_an_interruption_gives_the_launch_back_to_xla(monkeypatch, tmp_path):
    def interrupt(*_):
        raise KeyboardInterrupt

    call = jax.jit(pl.pallas_call(double, like(8, 128)))
    with tilesan.checking(trace=tmp_path / "trace") as report:
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(tilesan._core, "launch_run", interrupt)
            call(ramp(8, 128))
        equal(call(ramp(8, 128)), 2 * ramp(8, 128))
    assert (report.launches, len(report.unchecked)) == (1, 1)


def test_on_the_triton_back_end_lanes_are_masked_picked_and_added():
    plt = pytest.importorskip("jax.experimental.pallas.triton", reason="JAX has dropped it")

    def kernel(_, at_ref, x_ref, o_ref):
        at = plt.load(at_ref, mask=jnp.arange(4) < 3, other=0)
        plt.atomic_add(o_ref, (slice(None),), x_ref[at])

    call = pl.pallas_call(
        kernel,
        like(4),
        grid=2,
        in_specs=[pl.BlockSpec(), pl.BlockSpec((4,), lambda i: (i,)), pl.BlockSpec()],
        input_output_aliases={0: 0},
        compiler_params=plt.CompilerParams(),
    )
    launch = launch_of(lambda: call(ramp(4), ints(7, 1, 5, 0, 2, 11, 9), ramp(10)), programs=1)
    assert summary(launch) == [(0, "load"), (0, "load"), (0, "atomic"), (1, "load"), (1, "load")]
    assert launch.event(1).offsets.tolist() == [7, 1, 5, 0]
    assert launch.event(3).offsets[:3].tolist() == [4, 5, 6]
    assert launch.event(3).states.tolist() == ["active"] * 3 + ["masked"]
    fault = shown_by(launch, launch.findings[0])["fault"]
    assert (fault.offsets.tolist(), fault.overrun) == ([2, NOWHERE, 9, 0], [(11, 12, 10)])


def hopper(matmul, without=None, **options):
    a, b = np.ones((128, 256), np.float16), np.ones((256, 128), np.float16)
    return launch_of(lambda: matmul(a, b, without), **options)


def test_a_warpgroup_waits_for_the_loads_of_both_blocks_and_for_its_product():
    launch = hopper(hopper_kernels.specialized)
    assert not any(is_unfinished(launch, launch.event(i)) for i in range(len(launch.events)))
    waits = [each for each in launch.select("wait", program=0) if each.task.get("thread") == 0]
    loaded = next(each for each in waits if each.semaphore.name == "loaded")
    loads = [each for each in awaited(launch, loaded) if each.operation == "tma_load"]
    assert [
        (each.tensor.name, each.task.core, each.task.thread, each.mask.sum()) for each in loads
    ] == [
        ("a_smem", 0, 2, 4096),
        *[("b_smem", 0, 2, 2048)] * 2,
        *[("b_smem", 1, 2, 2048)] * 2,
    ]
    equal(loads[0].source.offsets, ramp(128, 256)[:64, :64])
    expected = {
        "wait_wgmma": [("dot", 0)],
        "wait_tma_store": [("copy", 0)],
        "join": [("signal", 1), ("signal", 2)],
    }
    for operation, links in expected.items():
        wait = next(each for each in waits if each.operation == operation)
        assert [(each.kind, each.task.thread) for each in awaited(launch, wait)] == links


@pytest.mark.parametrize(
    ("without", "rival"),
    [
        ("wait for the load", "copy_gmem_to_smem"),
        ("wait for the product", "wgmma("),
        ("fence", "out_smem[...] ="),
        ("wait for the store", None),
    ],
)
def test_a_missing_wait_is_shown_with_no_room_for_anything_else(without, rival):
    launch = hopper(hopper_kernels.pipelined, without, programs=0, trace_limit=0.004)
    (finding,) = launch.findings
    assert_events_show(launch, finding)
    assert rival is None or rival in source(shown_by(launch, finding)["rival"])
