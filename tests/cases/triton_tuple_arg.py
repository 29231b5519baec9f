"""Tensors arrive in one tuple argument and all are given the length of the first; the last is
shorter."""

import sys

import torch
import triton
import triton.language as tl

ok = {"bug": False, "ok": True}[sys.argv[1]]


@triton.jit
def scale_all(ptrs, sizes, factor, COUNT: tl.constexpr, BLOCK: tl.constexpr):
    offs = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    for i in tl.static_range(COUNT):
        mask = offs < sizes[i]
        x = tl.load(ptrs[i] + offs, mask=mask)  # fault: out-of-bounds
        tl.store(ptrs[i] + offs, x * factor, mask=mask)  # fault: out-of-bounds


torch.manual_seed(0)
grads = tuple(torch.randn(n, device="cuda") for n in (60, 60, 44))
want = [g * 0.5 for g in grads]
sizes = tuple(g.numel() if ok else grads[0].numel() for g in grads)
scale_all[(2,)](grads, sizes, 0.5, COUNT=3, BLOCK=32)
torch.cuda.synchronize()
if ok:
    torch.testing.assert_close(list(grads), want)
