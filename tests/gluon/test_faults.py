"""Each kernel copies 3 tiles, and has a fault at the marked line if BUG is set."""

import inspect
import re
from contextlib import suppress

import pytest
import torch
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import hopper
from triton.experimental.gluon.language.nvidia.ampere import async_copy
from triton.experimental.gluon.language.nvidia.hopper import mbarrier, tma

import tilesan
from gluon_names import copy_in, tma_load, tma_store
from gluon_pipelines import described, whole_numbers

ROWS = gl.constexpr(gl.BlockedLayout([1, 8], [4, 8], [4, 1], [1, 0]))
SUMS = gl.constexpr(gl.NVMMADistributedLayout([3, 0], [4, 1], [16, 64, 16]))
TILE_BYTES = gl.constexpr(64 * 64 * 2)


@gluon.jit
def lanes(tile):
    rows = tile * 64 + gl.arange(0, 64, gl.SliceLayout(1, ROWS))
    return rows[:, None] * 64 + gl.arange(0, 64, gl.SliceLayout(0, ROWS))[None, :]


@gluon.jit
def barrier(count: gl.constexpr = 1):
    made = gl.allocate_shared_memory(gl.int64, [1], mbarrier.MBarrierLayout())
    mbarrier.init(made, count=count)
    return made


@gluon.jit
def stale_parity(x, out, x_ptr, out_ptr, BUG: gl.constexpr):
    staged = gl.allocate_shared_memory(x.dtype, [64, 64], x.layout)
    full = barrier()
    for tile in range(3):
        mbarrier.expect(full, TILE_BYTES)
        tma_load(x, [tile * 64, 0], full, staged)
        mbarrier.wait(full, 0 if BUG else tile & 1)
        gl.store(out_ptr + lanes(tile), staged.load(ROWS))  # fault: race


@gluon.jit
def too_many_bytes(x, out, x_ptr, out_ptr, BUG: gl.constexpr):
    staged = gl.allocate_shared_memory(x.dtype, [64, 64], x.layout)
    full = barrier()
    for tile in range(3):
        mbarrier.expect(full, TILE_BYTES * (1 + BUG))
        tma_load(x, [tile * 64, 0], full, staged)
        mbarrier.wait(full, tile & 1)  # fault: deadlock
        gl.store(out_ptr + lanes(tile), staged.load(ROWS))


@gluon.jit
def too_few_bytes(x, out, x_ptr, out_ptr, BUG: gl.constexpr):
    slots = gl.allocate_shared_memory(x.dtype, [3, 64, 64], x.layout)
    full = barrier()
    mbarrier.expect(full, TILE_BYTES * (3 - BUG))
    for tile in range(3):
        tma_load(x, [tile * 64, 0], full, slots.index(tile))
    mbarrier.wait(full, 0)
    for tile in range(3):
        gl.store(out_ptr + lanes(tile), slots.index(tile).load(ROWS))  # fault: race


@gluon.jit
def too_many_arrivals(x, out, x_ptr, out_ptr, BUG: gl.constexpr):
    staged = gl.allocate_shared_memory(x.dtype, [64, 64], x.layout)
    full = barrier(1 + BUG)
    for tile in range(3):
        mbarrier.expect(full, TILE_BYTES)
        tma_load(x, [tile * 64, 0], full, staged)
        mbarrier.wait(full, tile & 1)  # fault: deadlock
        gl.store(out_ptr + lanes(tile), staged.load(ROWS))


@gluon.jit
def fence_too_early(x, out, x_ptr, out_ptr, BUG: gl.constexpr):
    staged = gl.allocate_shared_memory(x.dtype, [64, 64], x.layout)
    for tile in range(3):
        hopper.fence_async_shared()
        staged.store(gl.load(x_ptr + lanes(tile)))
        if not BUG:
            hopper.fence_async_shared()
        tma_store(out, [tile * 64, 0], staged)  # fault: race
        tma.store_wait(0)


@gluon.jit
def slot_reused(x, out, x_ptr, out_ptr, BUG: gl.constexpr):
    slots = gl.allocate_shared_memory(x.dtype, [2, 64, 64], x.layout)
    for tile in range(3):
        tma.store_wait(1 + BUG)
        slots.index(tile % 2).store(gl.load(x_ptr + lanes(tile)))  # fault: race
        hopper.fence_async_shared()
        tma_store(out, [tile * 64, 0], slots.index(tile % 2))
    tma.store_wait(0)


@gluon.jit
def slot_past_end(x, out, x_ptr, out_ptr, BUG: gl.constexpr):
    slots = gl.allocate_shared_memory(x.dtype, [2, 64, 64], x.layout)
    for tile in range(3):
        slot = slots.index(tile if BUG else tile % 2)
        copy_in(slot, x_ptr + lanes(tile))  # fault: out-of-bounds
        async_copy.commit_group()
        async_copy.wait_group(0)
        gl.store(out_ptr + lanes(tile), slot.load(ROWS))


@gluon.jit
def sums_never_cleared(x, out, x_ptr, out_ptr, BUG: gl.constexpr):
    for tile in range(3):
        sums = gl.allocate_shared_memory(x.dtype, [64, 64], x.layout)
        if not BUG or tile == 0:
            sums.store(gl.zeros([64, 64], x.dtype, ROWS))
        old = sums.load(ROWS)  # fault: uninitialized
        sums.store(old + gl.load(x_ptr + lanes(tile)))
        gl.store(out_ptr + lanes(tile), sums.load(ROWS))


@gluon.jit
def product_used_early(x, out, x_ptr, out_ptr, BUG: gl.constexpr):
    ones = gl.allocate_shared_memory(x.dtype, [64, 64], x.layout, (lanes(0) % 65 == 0).to(x.dtype))
    slots = gl.allocate_shared_memory(x.dtype, [3, 64, 64], x.layout)
    zeros = gl.zeros([64, 64], gl.float32, SUMS)
    product = hopper.warpgroup_mma_init(zeros)
    for tile in range(4):
        previous = product
        if tile < 3:
            slots.index(tile).store(gl.load(x_ptr + lanes(tile)))
            hopper.fence_async_shared()
            product = hopper.warpgroup_mma(slots.index(tile), ones, zeros, is_async=True)
        else:
            hopper.warpgroup_mma_wait(0, deps=[product])
        result = hopper.warpgroup_mma_wait(1 + BUG, deps=[previous])
        if tile > 0:
            narrow = result.to(x.dtype)  # fault: race
            gl.store(out_ptr + lanes(tile - 1), gl.convert_layout(narrow, ROWS))


@gluon.jit
def both_alive(x, out, x_ptr, out_ptr, BUG: gl.constexpr):
    first = gl.allocate_shared_memory(x.dtype, [16, 64, 64], x.layout)
    first.index(0).store(gl.load(x_ptr + lanes(0)))
    gl.store(out_ptr + lanes(0), first.index(0).load(ROWS))
    second = gl.allocate_shared_memory(x.dtype, [20, 64, 64], x.layout)  # fault: capacity
    for tile in range(1, 3):
        second.index(tile).store(gl.load(x_ptr + lanes(tile)))
        gl.store(out_ptr + lanes(tile), second.index(tile).load(ROWS))
    if BUG:
        gl.store(out_ptr + lanes(0), first.index(0).load(ROWS))


KERNELS = [each for each in list(globals().values()) if "BUG" in getattr(each, "arg_names", ())]
pytestmark = pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.__name__)


def copy(kernel, bug):
    x = whole_numbers(192, 64)
    out = torch.empty_like(x)
    kernel[(1,)](*described(x, out), x, out, bug)
    return x, out


def test_the_fault_is_found_at_its_line(kernel):
    lines, first = inspect.getsourcelines(kernel.fn)
    marks = ((re.search(r"# fault: (\S+)", line), n) for n, line in enumerate(lines, first))
    # Whether a missing fence raises depends on the compiler: see test_fences.py.
    expecting = suppress if kernel is fence_too_early else pytest.raises
    with tilesan.checking() as report, expecting(tilesan.KernelFault):
        copy(kernel, bug=1)
    assert [(finding.kind, finding.line) for finding in report.findings] == [
        (mark[1], n) for mark, n in marks if mark
    ]


def test_the_corrected_twin_is_clean(kernel):
    with tilesan.checking(checks="all") as report:
        assert torch.equal(*copy(kernel, bug=0))
    assert not report.findings
