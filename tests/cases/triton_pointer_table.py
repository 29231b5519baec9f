"""Rows are reached through a table of raw addresses and all are read at the longest length.
The short row is not a kernel argument; the first row is."""

import sys

import torch
import triton
import triton.language as tl

ok = {"bug": False, "ok": True}[sys.argv[1]]


@triton.jit
def dot_with_first(first_ptr, table_ptr, lens_ptr, out_ptr, BLOCK: tl.constexpr):
    i = tl.program_id(0)
    offs = tl.arange(0, BLOCK)
    mask = offs < tl.load(lens_ptr + i)
    row_ptr = tl.load(table_ptr + i).to(tl.pointer_type(tl.float32))
    row = tl.load(row_ptr + offs, mask=mask, other=0.0)  # fault: out-of-bounds
    first = tl.load(first_ptr + offs, mask=mask, other=0.0)
    tl.store(out_ptr + i, tl.sum(row * first))


torch.manual_seed(0)
rows = [torch.randn(n, device="cuda") for n in (48, 20, 48)]
table = torch.tensor([r.data_ptr() for r in rows], dtype=torch.int64, device="cuda")
lens = torch.tensor([len(r) if ok else 48 for r in rows], dtype=torch.int32, device="cuda")
out = torch.empty(3, device="cuda")
dot_with_first[(3,)](rows[0], table, lens, out, BLOCK=64)
torch.cuda.synchronize()
if ok:
    torch.testing.assert_close(out, torch.stack([(r * rows[0][: len(r)]).sum() for r in rows]))
