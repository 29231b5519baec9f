import torch
import triton
import triton.language as tl


@triton.jit
def scale(x_ptr, factor_ptr, n, HAS_FACTOR: tl.constexpr):
    offs = tl.arange(0, 32)
    x = tl.load(x_ptr + offs, mask=offs < n, other=0.0)
    if HAS_FACTOR:
        x *= tl.load(factor_ptr)
    tl.store(x_ptr + offs, x, mask=offs < n)


scale[(1,)](torch.ones(32, device="cuda"), None, 32, HAS_FACTOR=False)
