"""bias_faulty.py, with the mask that it lacks."""

import torch
import triton
import triton.language as tl


@triton.jit
def add_bias(x_ptr, bias_ptr, out_ptr, width, BLOCK: tl.constexpr):
    start = tl.program_id(0) * width
    cols = tl.arange(0, BLOCK)
    x = tl.load(x_ptr + start + cols, mask=cols < width)
    bias = tl.load(bias_ptr + cols, mask=cols < width)
    tl.store(out_ptr + start + cols, x + bias, mask=cols < width)


x = torch.randn(8, 100, device="cuda")
bias = torch.randn(100, device="cuda")
out = torch.empty_like(x)
add_bias[(8,)](x, bias, out, 100, BLOCK=128)
torch.testing.assert_close(out, x + bias)
print("The result matches PyTorch's.")
