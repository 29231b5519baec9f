"""A block pointer is advanced over the keys with a boundary check on columns only,
so the last tile reads rows that do not exist."""

import sys

import torch
import triton
import triton.language as tl

ok = {"bug": False, "ok": True}[sys.argv[1]]


@triton.jit
def mean_key(k_ptr, out_ptr, T, D, BT: tl.constexpr, BD: tl.constexpr, FIXED: tl.constexpr):
    block = tl.make_block_ptr(k_ptr, (T, D), (D, 1), (0, 0), (BT, BD), (1, 0))
    acc = tl.zeros([BD], tl.float32)
    for _ in range(0, T, BT):
        if FIXED:
            k = tl.load(block, boundary_check=(0, 1), padding_option="zero")
        else:
            k = tl.load(block, boundary_check=(1,), padding_option="zero")  # fault: out-of-bounds
        acc += tl.sum(k, 0)
        block = tl.advance(block, (BT, 0))
    tl.store(
        tl.make_block_ptr(out_ptr, (D,), (1,), (0,), (BD,), (0,)), acc / T, boundary_check=(0,)
    )


torch.manual_seed(0)
k = torch.randn(41, 24, device="cuda")
out = torch.empty(24, device="cuda")
mean_key[(1,)](k, out, 41, 24, BT=16, BD=32, FIXED=ok)
torch.cuda.synchronize()
if ok:
    torch.testing.assert_close(out, k.mean(0))
