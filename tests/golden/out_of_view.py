import torch
import triton
import triton.language as tl


@triton.jit
def clear(x_ptr, row_stride, WIDTH: tl.constexpr):
    tl.store(x_ptr + tl.program_id(0) * row_stride + tl.arange(0, WIDTH), 0.0)


left = torch.ones(4, 16, device="cuda")[:, :6]
clear[(4,)](left, left.stride(0), WIDTH=8)
