import torch
import triton
import triton.language as tl


@triton.jit
def mirror(x_ptr, out_ptr, BLOCK: tl.constexpr):
    offs = tl.arange(0, BLOCK)
    tl.store(x_ptr + offs, offs)
    tl.store(out_ptr + offs, tl.load(x_ptr + BLOCK - 1 - offs))


x = torch.zeros(256, device="cuda")
mirror[(1,)](x, torch.empty_like(x), BLOCK=256)
