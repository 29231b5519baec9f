"""Attention loads a whole page of a torch.empty cache and trusts zero weights to hide the unwritten
tail. That works for keys, whose scores tl.where replaces, but not for values: 0 * NaN is NaN."""

import sys

import torch
import triton
import triton.language as tl

ok = {"bug": False, "ok": True}[sys.argv[1]]


@triton.jit
def attend(q_ptr, k_ptr, v_ptr, out_ptr, length, D: tl.constexpr, FIXED: tl.constexpr):
    r = tl.arange(0, D)  # queries, page size and head size are all D
    tile = r[:, None] * D + r[None, :]
    q = tl.load(q_ptr + tile)
    k = tl.load(k_ptr + tile)
    scores = tl.dot(q, tl.trans(k), input_precision="ieee")
    scores = tl.where(r[None, :] < length, scores, float("-inf"))
    p = tl.exp(scores - tl.max(scores, 1)[:, None])
    if FIXED:
        v = tl.load(v_ptr + tile, mask=r[:, None] < length, other=0.0)
    else:
        v = tl.load(v_ptr + tile)  # fault: uninitialized
    tl.store(out_ptr + tile, tl.dot(p, v, input_precision="ieee") / tl.sum(p, 1)[:, None])


torch.manual_seed(0)
q, k, v = (torch.randn(n, 16, device="cuda") for n in (16, 11, 11))
k_page = torch.empty(16, 16, device="cuda")
v_page = torch.empty(16, 16, device="cuda")
k_page[:11] = k
v_page[:11] = v
out = torch.empty_like(q)
attend[(1,)](q, k_page, v_page, out, 11, D=16, FIXED=ok)
torch.cuda.synchronize()
if ok:
    torch.testing.assert_close(out, (q @ k.T).softmax(1) @ v, atol=1e-4, rtol=1e-4)
