"""Within one program, partitions and TMA operations can race in global memory too."""

import pytest
import torch
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia.hopper import mbarrier

import tilesan
from gluon_names import tma_load
from gluon_pipelines import described

LINE = gl.constexpr(gl.BlockedLayout([1], [32], [4], [0]))


@gluon.jit
def fill(out_ptr, ready, first):
    gl.store(out_ptr + gl.arange(0, 128, LINE), first + gl.arange(0, 128, LINE))
    mbarrier.arrive(ready, count=1)


@gluon.jit
def double(out_ptr, ready, WAITS: gl.constexpr):
    if WAITS:
        mbarrier.wait(ready, 0)
    lanes = gl.arange(0, 128, LINE)
    gl.store(out_ptr + 128 + lanes, 2 * gl.load(out_ptr + lanes))


@gluon.jit
def barrier():
    made = gl.allocate_shared_memory(gl.int64, [1], mbarrier.MBarrierLayout())
    mbarrier.init(made, count=1)
    return made


@gluon.jit
def hand_over(out_ptr, WAITS: gl.constexpr):
    own, ready = out_ptr + 256 * gl.program_id(0), barrier()
    gl.warp_specialize([(fill, (own, ready, 0)), (double, (own, ready, WAITS))], [4], [64])


@gluon.jit
def both_fill(out_ptr, first):
    ready = barrier()
    gl.warp_specialize([(fill, (out_ptr, ready, 0)), (fill, (out_ptr, ready, first))], [4], [64])


@gluon.jit
def overwrite_a_source(x, x_ptr, WAITS: gl.constexpr):
    staged, full = gl.allocate_shared_memory(x.dtype, [64, 64], x.layout), barrier()
    mbarrier.expect(full, 64 * 64 * 2)
    tma_load(x, [0, 0], full, staged)
    if WAITS:
        mbarrier.wait(full, 0)
    gl.store(x_ptr + gl.arange(0, 128, LINE), 1.0)
    mbarrier.wait(full, 0)


def races(kernel, programs, *arguments, **options):
    with tilesan.checking(keep_going=True, **options) as report:
        kernel[(programs,)](*arguments)
    assert report.launches == 1
    return [(finding.kind, finding.argument) for finding in report.findings]


@pytest.mark.parametrize("schedule", ["forward", "reverse"])
def test_partitions_need_a_barrier(schedule):
    out = torch.zeros(3, 2, 128, dtype=torch.int32)
    assert races(hand_over, 3, out, True, schedule=schedule) == []
    assert (out[:, 1] == 2 * torch.arange(128)).all()
    assert races(hand_over, 3, out, False, schedule=schedule) == [("race", "out_ptr")]


def test_partitions_may_store_the_same():
    out = torch.zeros(128, dtype=torch.int32)
    assert races(both_fill, 1, out, 0) == []
    assert races(both_fill, 1, out, 5) == [("race", "out_ptr")]


def test_a_load_in_flight_holds_its_source():
    x = torch.zeros(64, 64, dtype=torch.float16)
    assert races(overwrite_a_source, 1, *described(x), x, True) == []
    assert ("race", "x") in races(overwrite_a_source, 1, *described(x), x, False)
