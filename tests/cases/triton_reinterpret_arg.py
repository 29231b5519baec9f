"""A byte buffer is passed through triton.reinterpret as float16, but its length is still in
bytes."""

import sys

import torch
import triton
import triton.language as tl

ok = {"bug": False, "ok": True}[sys.argv[1]]


@triton.jit
def fill_halves(src_ptr, dst_ptr, n_src, n_dst, BLOCK: tl.constexpr):
    offs = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(src_ptr + offs, mask=offs < n_src, other=0.0)
    tl.store(dst_ptr + offs, x.to(tl.float16), mask=offs < n_dst)  # fault: out-of-bounds


torch.manual_seed(0)
src = torch.randn(40, device="cuda")
raw = torch.empty(96, dtype=torch.uint8, device="cuda")
n_dst = raw.numel() // 2 if ok else raw.numel()
fill_halves[(triton.cdiv(n_dst, 32),)](
    src, triton.reinterpret(raw, tl.float16), 40, n_dst, BLOCK=32
)
torch.cuda.synchronize()
if ok:
    torch.testing.assert_close(raw.view(torch.float16), torch.nn.functional.pad(src, (0, 8)).half())
