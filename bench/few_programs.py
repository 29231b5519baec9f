"""Launches of so few programs that tracing ten of them traces all: the dearest case."""

import torch
import triton
import triton.language as tl

from one_program import add


@triton.jit
def row_sums(x, out, width, BLOCK: tl.constexpr):
    row, cols = tl.program_id(0), tl.arange(0, BLOCK)
    total = tl.zeros([BLOCK], tl.float32)
    for start in range(0, width, BLOCK):
        total += tl.load(x + row * width + start + cols, mask=start + cols < width, other=0.0)
    tl.store(out + row, tl.sum(total))


@triton.jit
def picked_sums(x, picks, out, width, BLOCK: tl.constexpr):
    row, cols = tl.program_id(0), tl.arange(0, BLOCK)
    total = tl.zeros([BLOCK], tl.float32)
    for start in range(0, width, BLOCK):
        at = tl.load(picks + row * width + start + cols)
        total += tl.load(x + at, mask=at >= 0, other=0.0)
    tl.store(out + row, tl.sum(total))


def one_program():
    x, y, out = torch.randn(3, 101)
    return lambda: add[(1,)](x, y, out, 101, BLOCK=128)


def long_loop():
    x, out = torch.randn(8, 50_000), torch.empty(8)
    return lambda: row_sums[(8,)](x, out, 50_000, 128)


def long_gather():
    x, picks, out = torch.randn(4096), torch.randint(-100, 4096, (8, 16384)), torch.empty(8)
    return lambda: picked_sums[(8,)](x, picks, out, 16384, 1024)


WORKLOADS = {f.__name__: f for f in (one_program, long_loop, long_gather)}
