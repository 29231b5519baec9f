"""This folder has what the docs take for the reader's own files."""

import torch
import triton
import triton.language as tl


@triton.jit
def copy(x_ptr, out_ptr, n, BLOCK: tl.constexpr):
    offs = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(x_ptr + offs, mask=offs < n)
    tl.store(out_ptr + offs, x, mask=offs < n)


@triton.jit
def softmax(x_ptr, n, BLOCK: tl.constexpr):
    offs = tl.arange(0, BLOCK)
    weights = tl.exp(tl.load(x_ptr + offs, mask=offs < n, other=-float("inf")))
    tl.store(x_ptr + offs, weights / tl.sum(weights), mask=offs < n)


def check(n):
    """Goes wrong past 100."""
    x = torch.ones(100, device="cuda")
    copy[(triton.cdiv(n, 32),)](x, torch.empty_like(x), n, BLOCK=32)
