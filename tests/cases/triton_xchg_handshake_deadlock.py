"""The first program to arrive writes the output and signals READY. The others poll with an
exchange, which erases the signal, so at most one of them ever sees it."""

import sys

import torch
import triton
import triton.language as tl

ok = {"bug": False, "ok": True}[sys.argv[1]]
FREE, BUSY, READY = tl.constexpr(0), tl.constexpr(1), tl.constexpr(2)


@triton.jit
def sum_rows(x_ptr, out_ptr, state_ptr, N: tl.constexpr, FIXED: tl.constexpr):
    cols = tl.arange(0, N)
    x = tl.load(x_ptr + tl.program_id(0) * N + cols)
    if tl.atomic_cas(state_ptr, FREE, BUSY) == FREE:
        tl.store(out_ptr + cols, x)
        tl.debug_barrier()
        tl.atomic_xchg(state_ptr, READY)
    else:
        if FIXED:
            while tl.atomic_cas(state_ptr, READY, READY) != READY:
                pass
        else:
            while tl.atomic_xchg(state_ptr, BUSY) != READY:  # fault: deadlock
                pass
        tl.atomic_add(out_ptr + cols, x)


torch.manual_seed(0)
x = torch.randn(4, 32, device="cuda")
out = torch.empty(32, device="cuda")
state = torch.zeros(1, dtype=torch.int32, device="cuda")
sum_rows[(4,)](x, out, state, N=32, FIXED=ok)
torch.cuda.synchronize()
if ok:
    torch.testing.assert_close(out, x.sum(0))
