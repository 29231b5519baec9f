"""What is compared with an H100. On one, `python gluon_h100.py > h100_answers.json` records it."""

import functools
import hashlib
import json

import torch
import triton
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import hopper
from triton.experimental.gluon.language.nvidia.ampere import async_copy
from triton.experimental.gluon.language.nvidia.hopper import mbarrier

import gluon_pipelines
from gluon_names import copy_in, reinterpret

PLAIN = gl.SwizzledSharedLayout(1, 1, 1, [1, 0])
ROWS = gl.constexpr(gl.BlockedLayout([1, 1], [1, 32], [4, 1], [1, 0]))


@gluon.jit
def numbered(shape: gl.constexpr):
    rows = gl.arange(0, shape[0], gl.SliceLayout(1, ROWS))
    return rows[:, None] * shape[1] + gl.arange(0, shape[1], gl.SliceLayout(0, ROWS))[None, :]


@gluon.jit
def see_again(
    out_ptr,
    old_shape: gl.constexpr,
    old: gl.constexpr,
    new_shape: gl.constexpr,
    new: gl.constexpr,
):
    buffer = gl.allocate_shared_memory(gl.int16, old_shape, old, numbered(old_shape).to(gl.int16))
    view = reinterpret(buffer, out_ptr.dtype.element_ty, new_shape, new)
    gl.store(out_ptr + numbered(new_shape), view.load(ROWS))


def reinterpreted(old_shape, old, new_shape=None, new=PLAIN, dtype=torch.int16):
    out = torch.empty(new_shape or old_shape, dtype=dtype, device="cuda")
    see_again[(1,)](out, old_shape, old, tuple(out.shape), new)
    return out


@gluon.jit
def copy_through_barrier(x_ptr, out_ptr, COUNTS_THREADS: gl.constexpr):
    lanes = numbered((8, 32))
    staged = gl.allocate_shared_memory(
        gl.float32, [8, 32], gl.SwizzledSharedLayout(1, 1, 1, [1, 0])
    )
    full = gl.allocate_shared_memory(gl.int64, [1], mbarrier.MBarrierLayout())
    mbarrier.init(full, count=128 if COUNTS_THREADS else 1)
    copy_in(staged, x_ptr + lanes, lanes < 200)
    async_copy.mbarrier_arrive(full, increment_count=not COUNTS_THREADS)
    if not COUNTS_THREADS:
        mbarrier.arrive(full)
    mbarrier.wait(full, 0)
    gl.store(out_ptr + lanes, staged.load(ROWS))


def through_barrier(counts_threads):
    out = torch.empty(256, device="cuda")
    copy_through_barrier[(1,)](torch.arange(1.0, 201, device="cuda"), out, counts_threads)
    return out


@gluon.jit
def pick_with_wgmma(x_ptr, out_ptr):
    layout: gl.constexpr = gl.NVMMASharedLayout(128, 32, 2)
    sums: gl.constexpr = gl.NVMMADistributedLayout([3, 0], [4, 1], [16, 64, 8])
    lanes = numbered((64, 64))
    x = gl.allocate_shared_memory(gl.float32, [64, 64], layout, gl.load(x_ptr + lanes))
    ones = gl.allocate_shared_memory(gl.float32, [64, 64], layout, (lanes % 65 == 0).to(gl.float32))
    hopper.fence_async_shared()
    dropped = gl.full([64, 64], 5, gl.float32, sums)
    picked = hopper.warpgroup_mma(x, ones.permute((1, 0)), dropped, use_acc=False)
    gl.store(out_ptr + lanes, gl.convert_layout(picked, ROWS))


def as_tf32():
    x = (torch.arange(4096, dtype=torch.int32) * 4099 + 0x3F800000).view(torch.float32).cuda()
    out = torch.empty_like(x)
    pick_with_wgmma[(1,)](x, out)
    return out


def _for_cores(row_bytes, bits=16, transposed=False):
    return gl.NVMMASharedLayout(row_bytes, bits, 2, transposed)


_SKEWED = [[0, 1], [0, 2], [1, 0], [0, 4], [2, 4], [0, 8], [4, 2], [0, 16]]
_VIEWS = {
    "swizzle 0": ((16, 512), _for_cores(0)),
    "swizzle 32": ((16, 64), _for_cores(32)),
    "swizzle 64": ((512, 64), _for_cores(64)),
    "swizzle 128": ((16, 128), _for_cores(128)),
    "transposed": ((128, 32), _for_cores(128, transposed=True)),
    "phases": ((32, 32), gl.SwizzledSharedLayout(4, 2, 4, [1, 0])),
    "phases by column": ((16, 64), gl.SwizzledSharedLayout(8, 1, 8, [0, 1])),
    "linear": ((8, 32), gl.SharedLinearLayout(_SKEWED)),
    "wider": ((16, 128), _for_cores(128), (32, 32), _for_cores(64, 32), torch.int32),
    "narrower": ((32, 32), _for_cores(32), (16, 128), _for_cores(128, 8), torch.int8),
}

CASES = {
    **{name: functools.partial(reinterpreted, *view) for name, view in _VIEWS.items()},
    "copy with its own arrivals": lambda: through_barrier(False),
    "copy that counts threads": lambda: through_barrier(True),
    "tf32": as_tf32,
    **{
        name: lambda launch=launch: launch()[0]
        for name, launch in gluon_pipelines.LAUNCHES.items()
        if "blackwell" not in name
    },
}


def digest(tensor):
    return hashlib.sha256(tensor.cpu().numpy().tobytes()).hexdigest()[:32]


if __name__ == "__main__":
    machine = {"gpu": torch.cuda.get_device_name(), "triton": triton.__version__}
    answers = {name: digest(run()) for name, run in CASES.items()}
    print(json.dumps({"machine": machine, "answers": answers}, indent=1))
