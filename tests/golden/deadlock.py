import torch
import triton
import triton.language as tl


@triton.jit
def add_positive(x_ptr, total_ptr, lock_ptr):
    x = tl.load(x_ptr + tl.program_id(0))
    while tl.atomic_cas(lock_ptr, 0, 1) != 0:
        pass
    if x > 0:
        tl.store(total_ptr, tl.load(total_ptr) + x)
        tl.atomic_xchg(lock_ptr, 0)


x = torch.tensor([1.0, -2.0, 3.0, 4.0], device="cuda")
lock = torch.zeros(1, dtype=torch.int32, device="cuda")
add_positive[(4,)](x, torch.zeros(1, device="cuda"), lock)
