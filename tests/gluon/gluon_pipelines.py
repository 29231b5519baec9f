"""Pipelined kernels. Each function in LAUNCHES gives a kernel's result and the right one.

A comment on each wait, fence and barrier says what is found without that line.
"""

import torch
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import blackwell, hopper
from triton.experimental.gluon.language.nvidia.ampere import async_copy
from triton.experimental.gluon.language.nvidia.hopper import mbarrier, tma
from triton.experimental.gluon.nvidia.hopper import TensorDescriptor

from gluon_names import copy_in, tma_load, tma_store

TILE, SLOTS = gl.constexpr(64), gl.constexpr(2)
SUMS = gl.constexpr(gl.NVMMADistributedLayout([3, 0], [4, 1], [16, 64, 16]))


def whole_numbers(*shape, dtype=torch.float16):
    """Their sums are exact, in any order."""
    count = torch.Size(shape).numel()
    return (torch.arange(count) ** 2 % 101 % 7 - 3).reshape(shape).to("cuda", dtype)


def described(*tensors):
    block = [TILE.value, TILE.value]
    layout = gl.NVMMASharedLayout.get_default_for(block, gl.float16)
    return [TensorDescriptor.from_tensor(tensor, block, layout) for tensor in tensors]


@gluon.jit
def running_sums(x_ptr, out_ptr, columns):
    layout: gl.constexpr = gl.BlockedLayout([1], [32], [4], [0])
    slots = gl.allocate_shared_memory(gl.float32, [3, 128], gl.SwizzledSharedLayout(1, 1, 1, [0]))
    lanes = gl.arange(0, 128, layout)
    row = gl.program_id(0) * columns
    for ahead in gl.static_range(2):
        first = ahead * 128 + lanes
        copy_in(slots.index(ahead), x_ptr + row + first, first < columns)
        async_copy.commit_group()  # without: race
    total = gl.zeros([128], gl.float32, layout)
    for step in range(gl.cdiv(columns, 128)):
        here = step * 128 + lanes
        copy_in(slots.index((step + 2) % 3), x_ptr + row + here + 256, here + 256 < columns)
        async_copy.commit_group()  # without: race
        async_copy.wait_group(2)  # without: race
        total += slots.index(step % 3).load(layout)
        gl.store(out_ptr + row + here, total, here < columns)
    async_copy.wait_group(0)  # without: semaphore-leak


def copied():
    x = whole_numbers(2, 600, dtype=torch.float32)
    out = torch.empty_like(x)
    running_sums[(2,)](x, out, 600)
    padded = torch.nn.functional.pad(x, (0, 40))
    return out, padded.reshape(2, 5, 128).cumsum(1).reshape(2, 640)[:, :600]


@gluon.jit
def barriers():
    made = gl.allocate_shared_memory(gl.int64, [SLOTS, 1], mbarrier.MBarrierLayout())
    for slot in gl.static_range(SLOTS):
        mbarrier.init(made.index(slot), count=1)  # without: uninitialized
    return made


@gluon.jit
def fetch(a, b, a_slots, b_slots, full, step):
    slot = step % SLOTS
    mbarrier.expect(full.index(slot), 2 * a.block_type.nbytes)  # without: deadlock
    tma_load(a, [gl.program_id(0) * TILE, step * TILE], full.index(slot), a_slots.index(slot))
    tma_load(b, [step * TILE, gl.program_id(1) * TILE], full.index(slot), b_slots.index(slot))


@gluon.jit
def put_away(c, sums):
    staged = gl.allocate_shared_memory(c.dtype, [TILE, TILE], c.layout)
    staged.store(sums.to(c.dtype))
    hopper.fence_async_shared()  # without: race
    tma_store(c, [gl.program_id(0) * TILE, gl.program_id(1) * TILE], staged)
    tma.store_wait(0)  # without: semaphore-leak


@gluon.jit
def pipelined_matmul(a, b, c):
    a_slots = gl.allocate_shared_memory(a.dtype, [SLOTS, TILE, TILE], a.layout)
    b_slots = gl.allocate_shared_memory(b.dtype, [SLOTS, TILE, TILE], b.layout)
    full = barriers()
    steps = gl.cdiv(a.shape[1], TILE)
    fetch(a, b, a_slots, b_slots, full, 0)
    sums = hopper.warpgroup_mma_init(gl.zeros([TILE, TILE], gl.float32, SUMS))
    for step in range(steps):
        slot = step % SLOTS
        mbarrier.wait(full.index(slot), step // SLOTS & 1)  # without: race
        sums = hopper.warpgroup_mma(a_slots.index(slot), b_slots.index(slot), sums, is_async=True)
        hopper.warpgroup_mma_wait(1, deps=[sums])  # without: race
        if step + 1 < steps:
            fetch(a, b, a_slots, b_slots, full, step + 1)
    hopper.warpgroup_mma_wait(0, deps=[sums])  # without: race
    # This one waits for nothing: it is how an accumulator becomes a tensor again.
    put_away(c, hopper.warpgroup_mma_wait(1, deps=[sums]))


@gluon.jit
def producer(a, b, a_slots, b_slots, full, empty):
    for step in range(gl.cdiv(a.shape[1], TILE)):
        mbarrier.wait(empty.index(step % SLOTS), step // SLOTS & 1 ^ 1)  # without: race
        fetch(a, b, a_slots, b_slots, full, step)


@gluon.jit
def consumer(a, a_slots, b_slots, full, empty):
    sums = gl.zeros([TILE, TILE], gl.float32, SUMS)
    for step in range(gl.cdiv(a.shape[1], TILE)):
        slot = step % SLOTS
        mbarrier.wait(full.index(slot), step // SLOTS & 1)  # without: deadlock
        sums = hopper.warpgroup_mma(a_slots.index(slot), b_slots.index(slot), sums)
        mbarrier.arrive(empty.index(slot))  # without: deadlock
    return (sums,)


@gluon.jit
def specialised_matmul(a, b, c):
    a_slots = gl.allocate_shared_memory(a.dtype, [SLOTS, TILE, TILE], a.layout)
    b_slots = gl.allocate_shared_memory(b.dtype, [SLOTS, TILE, TILE], b.layout)
    full = barriers()
    empty = barriers()
    (sums,) = gl.warp_specialize(
        [
            (consumer, (a, a_slots, b_slots, full, empty)),
            (producer, (a, b, a_slots, b_slots, full, empty)),
        ],
        [1],
        [40],
    )
    put_away(c, sums)


@gluon.jit
def blackwell_matmul(a, b, c):
    a_slots = gl.allocate_shared_memory(a.dtype, [SLOTS, TILE, TILE], a.layout)
    b_slots = gl.allocate_shared_memory(b.dtype, [SLOTS, TILE, TILE], b.layout)
    in_tensor_memory: gl.constexpr = blackwell.TensorMemoryLayout([TILE, TILE], col_stride=1)
    sums = blackwell.allocate_tensor_memory(gl.float32, [TILE, TILE], in_tensor_memory)
    full = barriers()
    done = barriers().index(0)
    steps = gl.cdiv(a.shape[1], TILE)
    fetch(a, b, a_slots, b_slots, full, 0)
    for step in range(steps):
        slot = step % SLOTS
        if step + 1 < steps:
            fetch(a, b, a_slots, b_slots, full, step + 1)
        mbarrier.wait(full.index(slot), step // SLOTS & 1)  # without: race
        blackwell.tcgen05_mma(a_slots.index(slot), b_slots.index(slot), sums, use_acc=step > 0)
        blackwell.tcgen05_commit(done)  # without: deadlock
        mbarrier.wait(done, step & 1)  # without: race
    put_away(c, sums.load(gl.BlockedLayout([1, 32], [16, 2], [4, 1], [0, 1])))


def multiplied(kernel):
    a, b = whole_numbers(100, 296), whole_numbers(296, 72)
    c = torch.empty(100, 72, dtype=torch.float16, device="cuda")
    kernel[(2, 2)](*described(a, b, c))
    return c, (a.float() @ b.float()).half()


LAUNCHES = {
    "running_sums": copied,
    "pipelined_matmul": lambda: multiplied(pipelined_matmul),
    "specialised_matmul": lambda: multiplied(specialised_matmul),
    "blackwell_matmul": lambda: multiplied(blackwell_matmul),
}
