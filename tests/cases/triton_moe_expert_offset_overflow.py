"""expert * stride is computed in int32 and wraps for the last expert of a weight tensor over 2
GiB."""

import sys

import torch
import triton
import triton.language as tl

ok = {"bug": False, "ok": True}[sys.argv[1]]


@triton.jit
def dequantize_first_row(
    w_ptr, ids_ptr, out_ptr, expert_stride, scale, BLOCK: tl.constexpr, FIXED: tl.constexpr
):
    i = tl.program_id(0)
    cols = tl.arange(0, BLOCK)
    expert = tl.load(ids_ptr + i)
    if FIXED:
        expert = expert.to(tl.int64)
    w = tl.load(w_ptr + expert * expert_stride + cols)  # fault: overflow
    tl.store(out_ptr + i * BLOCK + cols, w.to(tl.float32) * scale)


torch.manual_seed(0)
w = torch.empty(129, 2**24, dtype=torch.int8, device="cuda")
used = [3, 127, 128]
rows = torch.randint(-100, 100, (3, 64), dtype=torch.int8, device="cuda")
for expert, row in zip(used, rows, strict=True):
    w[expert, :64] = row
ids = torch.tensor(used, dtype=torch.int32, device="cuda")
out = torch.empty(3, 64, device="cuda")
dequantize_first_row[(3,)](w, ids, out, w.stride(0), 0.5, BLOCK=64, FIXED=ok)
torch.cuda.synchronize()
if ok:
    torch.testing.assert_close(out, rows.float() * 0.5)
