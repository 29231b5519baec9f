import torch
import triton
import triton.language as tl


@triton.jit
def first_of_row(x_ptr, out_ptr, row, row_stride):
    start = row * row_stride
    tl.store(out_ptr, tl.load(x_ptr + start))


x = torch.ones(8, device="cuda")
first_of_row[(1,)](x, torch.empty(1, device="cuda"), 40_000, 65_536)
