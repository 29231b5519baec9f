"""Layer-norm backward sums weight gradients under a spin lock, but updates the
visit counter after letting go of the lock."""

import sys

import torch
import triton
import triton.language as tl

ok = {"bug": False, "ok": True}[sys.argv[1]]


@triton.jit
def weight_grad(
    xhat_ptr, dy_ptr, dw_ptr, locks_ptr, GROUPS: tl.constexpr, N: tl.constexpr, FIXED: tl.constexpr
):
    row = tl.program_id(0)
    group = row % GROUPS
    cols = tl.arange(0, N)
    lock, visits = locks_ptr + group, locks_ptr + GROUPS + group
    dw = tl.load(xhat_ptr + row * N + cols) * tl.load(dy_ptr + row * N + cols)
    while tl.atomic_cas(lock, 0, 1, sem="acquire") != 0:
        pass
    count = tl.load(visits)  # fault: race
    if count > 0:  # the first visitor finds the buffer unwritten
        dw += tl.load(dw_ptr + group * N + cols)
    tl.store(dw_ptr + group * N + cols, dw)
    tl.debug_barrier()
    if FIXED:
        tl.store(visits, count + 1)
        tl.debug_barrier()
    tl.atomic_xchg(lock, 0, sem="release")
    if not FIXED:
        tl.store(visits, count + 1)  # fault: race


torch.manual_seed(0)
xhat = torch.randn(8, 64, device="cuda")
dy = torch.randn(8, 64, device="cuda")
partial = torch.empty(2, 64, device="cuda")
locks = torch.zeros(4, dtype=torch.int32, device="cuda")
weight_grad[(8,)](xhat, dy, partial, locks, GROUPS=2, N=64, FIXED=ok)
torch.cuda.synchronize()
if ok:
    torch.testing.assert_close(partial.sum(0), (xhat * dy).sum(0))
