import torch
import triton
import triton.language as tl


@triton.jit
def total(partials_ptr, out_ptr, n, BLOCK: tl.constexpr):
    offs = tl.arange(0, BLOCK)
    partials = tl.load(partials_ptr + offs, mask=offs < n, other=0.0)
    tl.store(out_ptr, tl.sum(partials))


@triton.jit
def largest(x_ptr, out_ptr, n, BLOCK: tl.constexpr):
    offs = tl.arange(0, BLOCK)
    x = tl.load(x_ptr + offs, mask=offs < n)
    tl.store(out_ptr, tl.max(x))


@triton.jit
def look_up(table_ptr, ids_ptr, out_ptr):
    offs = tl.arange(0, 8)
    ids = tl.load(ids_ptr + offs)
    tl.store(out_ptr + offs, tl.load(table_ptr + ids))


@triton.jit
def count(counts_ptr):
    tl.atomic_add(counts_ptr + tl.program_id(0), 1)


partials = torch.empty(12, device="cuda")
partials[:10] = 1.0
out = torch.empty(8, device="cuda")
total[(1,)](partials, out, 12, BLOCK=16)
largest[(1,)](-torch.ones(12, device="cuda"), out, 12, BLOCK=16)
ids = torch.empty(8, dtype=torch.int32, device="cuda")
ids[:6] = 0
look_up[(1,)](partials, ids.clone(), out)
count[(8,)](ids)
