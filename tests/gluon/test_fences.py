"""A missing fence is an error, unless the compiler adds it."""

import torch
import triton
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia.hopper import mbarrier, tma

import tilesan
from gluon_names import tma_store
from gluon_pipelines import described

ROWS = gl.constexpr(gl.BlockedLayout([1, 8], [4, 8], [4, 1], [1, 0]))
ADDS_FENCES = not triton.__version__.startswith(("3.6.", "3.7.", "3.8."))


@gluon.jit
def stage(staged, ready):
    staged.store(gl.full([64, 64], 1.0, gl.float16, ROWS))
    mbarrier.arrive(ready, count=1)


@gluon.jit
def send(out, staged, ready):
    mbarrier.wait(ready, 0)
    tma_store(out, [0, 0], staged)
    tma.store_wait(0)


@gluon.jit
def unfenced(out, IS_SPLIT: gl.constexpr):
    staged = gl.allocate_shared_memory(out.dtype, [64, 64], out.layout)
    ready = gl.allocate_shared_memory(gl.int64, [1], mbarrier.MBarrierLayout())
    mbarrier.init(ready, count=1)
    if IS_SPLIT:
        gl.warp_specialize([(stage, (staged, ready)), (send, (out, staged, ready))], [1], [40])
    else:
        stage(staged, ready)
        send(out, staged, ready)


def finding_of(is_split):
    with tilesan.checking(keep_going=True) as report:
        unfenced[(1,)](*described(torch.zeros(64, 64, dtype=torch.float16)), is_split)
    (finding,) = report.findings
    assert "no fence" in finding.message
    return finding.kind, finding.severity


def test_within_a_partition():
    assert finding_of(False) == ("race", "warning" if ADDS_FENCES else "error")


def test_between_partitions():
    assert finding_of(True) == ("race", "error")
