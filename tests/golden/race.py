import torch
import triton
import triton.language as tl


@triton.jit
def column_sums(x_ptr, out_ptr, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    row = tl.load(x_ptr + tl.program_id(0) * BLOCK + columns)
    total = tl.load(out_ptr + columns)
    tl.store(out_ptr + columns, total + row)


x = torch.ones(2, 32, device="cuda")
column_sums[(2,)](x, torch.zeros(32, device="cuda"), BLOCK=32)


@triton.jit
def last_row(out_ptr):
    tl.store(out_ptr, tl.program_id(0))


last_row[(3,)](torch.zeros(1, dtype=torch.int32, device="cuda"))
