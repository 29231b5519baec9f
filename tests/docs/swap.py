import torch
import triton
import triton.language as tl


@triton.jit
def swap(out_ptr):
    partner = tl.program_id(0) ^ 1
    tl.store(out_ptr + partner, 1.0)


swap[(2**30,)](torch.empty(2**30, device="meta"))
