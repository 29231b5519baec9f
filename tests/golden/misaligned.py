import torch
import triton
import triton.language as tl


@triton.jit
def row_sums(x_ptr, out_ptr, stride, N: tl.constexpr):
    start = tl.multiple_of(tl.program_id(0) * stride, 16)
    x = tl.load(x_ptr + start + tl.arange(0, N))
    tl.store(out_ptr + tl.program_id(0), tl.sum(x))


@triton.jit
def gather(x_ptr, index_ptr, out_ptr):
    index = tl.max_contiguous(tl.load(index_ptr + tl.arange(0, 8)), 4)
    tl.store(out_ptr + tl.arange(0, 8), tl.load(x_ptr + index))


@triton.jit
def read_words(bytes_ptr, out_ptr, header):
    words_ptr = (bytes_ptr + header).to(tl.pointer_type(tl.float32))
    tl.store(out_ptr + tl.arange(0, 4), tl.load(words_ptr + tl.arange(0, 4)))


@triton.jit
def clear_block(x_ptr, stride, column):
    blocks = tl.make_tensor_descriptor(x_ptr, [2, 64], [stride, 1], [2, 16])
    blocks.store([0, column], tl.zeros([2, 16], tl.float32))


@triton.jit
def clear(x_ptr, N: tl.constexpr):
    tl.store(x_ptr + tl.arange(0, N), 0.0)


x, out = torch.zeros(2, 513, device="cuda"), torch.zeros(8, device="cuda")
row_sums[(2,)](x, out, x.stride(0), N=512)
gather[(1,)](x, torch.tensor([0, 1, 2, 3, 8, 9, 20, 21], device="cuda"), out)
read_words[(1,)](torch.zeros(32, dtype=torch.uint8, device="cuda"), out, 6)
clear_block[(1,)](x, x.stride(0), 0)
clear_block[(1,)](x, 512, 6)
compiled = clear[(1,)](x[0], N=512)
compiled[(1, 1, 1)](x[1], 512)
