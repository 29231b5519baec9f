"""The kernels of test_kernels.c. `tilesan run` on this file prints their IR anew, beside it."""

import re
from pathlib import Path

import triton
import triton.language as tl

from tilesan._triton import driver, frontend


@triton.jit
def softmax(x_ptr, out_ptr, columns):
    offsets = tl.program_id(0) * columns + tl.arange(0, 128)
    inside = tl.arange(0, 128) < columns
    x = tl.load(x_ptr + offsets, inside, other=-float("inf"))
    weights = tl.exp(x - tl.max(x))
    tl.store(out_ptr + offsets, weights / tl.sum(weights), inside)


@triton.jit
def matmul(a_ptr, b_ptr, out_ptr, depth):
    """Each program makes 32 rows of 32 columns."""
    steps = tl.arange(0, 32)
    rows, columns = tl.program_id(0) * 32 + steps[:, None], steps[None, :]
    total = tl.zeros((32, 32), tl.float32)
    for k in range(0, depth, 32):
        a = tl.load(a_ptr + rows * depth + k + columns, k + columns < depth, other=0)
        b = tl.load(b_ptr + (k + steps[:, None]) * 32 + columns, k + steps[:, None] < depth, 0)
        total = tl.dot(a, b, total)
    tl.store(out_ptr + rows * 32 + columns, total)


@triton.jit
def quantise(x_ptr, integers_ptr, bytes_ptr, sums_ptr):
    offsets = tl.arange(0, 16)
    integers = tl.load(x_ptr + offsets).to(tl.int32)
    tl.store(integers_ptr + offsets, integers)
    tl.store(bytes_ptr + offsets, integers.to(tl.int8) >> 1)
    tl.store(sums_ptr + offsets, tl.cumsum(integers.to(tl.int8).to(tl.int32)))


@triton.jit
def multiply_add(x_ptr, plain_ptr, fused_ptr):
    offsets = tl.arange(0, 64)
    x = tl.load(x_ptr + offsets)
    tl.store(plain_ptr + offsets, x * x - 1)
    tl.store(fused_ptr + offsets, tl.fma(x, x, -1.0))


SIGNATURES = {
    softmax: "*fp32 *fp32 i32",
    matmul: "*fp16 *fp16 *fp32 i32",
    quantise: "*fp32 *i32 *i8 *i32",
    multiply_add: "*fp32 *fp32 *fp32",
}

for kernel, types in SIGNATURES.items():
    source = triton.compiler.ASTSource(
        kernel, dict(zip(kernel.arg_names, types.split(), strict=True))
    )
    text = frontend.translate(source, driver.current_target(), {})[0]
    unlocated = re.sub(r"^#loc.*\n| loc\((?:[^()]|\([^()]*\))*\)", "", text, flags=re.MULTILINE)
    Path(__file__).with_name(f"{kernel.__name__}.mlir").write_text(unlocated.strip() + "\n")
