import torch
import triton
import triton.language as tl


@triton.jit
def copy(in_ptr, out_ptr, n, BLOCK: tl.constexpr):
    offs = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(in_ptr + offs, mask=offs < n)
    tl.store(out_ptr + offs, x + 1)


@triton.jit
def previous(ptr, offs, n):
    return tl.load(
        ptr + offs - 1,
        mask=offs < n,
    )


@triton.jit
def difference(x_ptr, out_ptr, n):
    offs = tl.arange(0, 128)
    x = tl.load(x_ptr + offs, mask=offs < n)
    tl.store(out_ptr + offs, x - previous(x_ptr, offs, n), mask=offs < n)
    tl.load(x_ptr + n)


@triton.jit
def count_words(bytes_ptr, table_ptr):
    words = bytes_ptr.to(tl.pointer_type(tl.int32))
    tl.atomic_add(words + tl.program_id(0), 1)
    row = tl.load(table_ptr).to(tl.pointer_type(tl.float32))
    tl.store(row + tl.arange(0, 128), 0.0)


x, out = torch.ones(100, device="cuda"), torch.empty(100, device="cuda")
copy[(4,)](x, out, 100, BLOCK=32)
difference[(1,)](x, out, 100)
table = torch.tensor([out.data_ptr()], device="cuda")
count_words[(3,)](torch.zeros(10, dtype=torch.uint8, device="cuda"), table)
