"""Log-softmax backward sums a masked load that has no `other`, so undefined lanes reach every
output. The load of y has no `other` either, which is harmless: its undefined lanes are never
stored."""

import sys

import torch
import triton
import triton.language as tl

ok = {"bug": False, "ok": True}[sys.argv[1]]


@triton.jit
def log_softmax_backward(y_ptr, dy_ptr, dx_ptr, n, BLOCK: tl.constexpr, FIXED: tl.constexpr):
    cols = tl.arange(0, BLOCK)
    offs = tl.program_id(0) * n + cols
    y = tl.load(y_ptr + offs, mask=cols < n)
    if FIXED:
        dy = tl.load(dy_ptr + offs, mask=cols < n, other=0.0)
    else:
        dy = tl.load(dy_ptr + offs, mask=cols < n)  # fault: uninitialized
    tl.store(dx_ptr + offs, dy - tl.exp(y) * tl.sum(dy), mask=cols < n)


torch.manual_seed(0)
y = torch.randn(3, 50, device="cuda").log_softmax(1)
dy = torch.randn(3, 50, device="cuda")
dx = torch.empty_like(y)
log_softmax_backward[(3,)](y, dy, dx, 50, BLOCK=64, FIXED=ok)
torch.cuda.synchronize()
if ok:
    torch.testing.assert_close(dx, dy - y.exp() * dy.sum(1, keepdim=True))
