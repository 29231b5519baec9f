import contextlib

import torch
import triton
import triton.language as tl

import tilesan


@triton.jit
def warp_sum(x_ptr):
    x = tl.load(x_ptr + tl.arange(0, 32))
    y = tl.inline_asm_elementwise("redux.sync.add.s32 $0, $1, -1;", "=r,r", [x], tl.int32, True, 1)
    tl.store(x_ptr + tl.arange(0, 32), y)


with contextlib.suppress(tilesan.UncheckedKernel):
    warp_sum[(1,)](torch.ones(32, dtype=torch.int32, device="cuda"))
