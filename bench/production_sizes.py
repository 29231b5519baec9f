"""Launches far too large for this machine, checked on meta tensors with `addresses_only`.

    python production_sizes.py [--faulty] [NAME ...]

Prints one JSON line a launch: `kernel_s` (compile excluded), `first_s` (with it), `added_mib`
(to the process's peak memory, compile included) and the `verdict`.
"""

import argparse
import contextlib
import json
import resource
import time

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

import tilesan


@triton.jit
def add_kernel(x, y, out, n, BLOCK: tl.constexpr, FAULT: tl.constexpr):
    program = tl.program_id(0) if FAULT == "overflow" else tl.program_id(0).to(tl.int64)
    i = program * BLOCK + tl.arange(0, BLOCK)
    live = i <= n if FAULT == "out-of-bounds" else i < n
    tl.store(out + i, tl.load(x + i, mask=live) + tl.load(y + i, mask=live), mask=live)


def elementwise(fault=None):
    """Each tensor has 100 GB."""
    n = 25_000_000_003
    x, y, out = (torch.empty(n, device="meta") for _ in range(3))
    add_kernel[(triton.cdiv(n, 1024),)](x, y, out, n, 1024, fault)


@triton.jit
def matmul_kernel(
    a, b, out, M, N, K, a_pitch, TILE: tl.constexpr, DEPTH: tl.constexpr, GROUP: tl.constexpr
):
    across = tl.cdiv(N, TILE)
    first = tl.program_id(0) // (GROUP * across) * GROUP
    within = tl.program_id(0) % (GROUP * across)
    height = min(tl.cdiv(M, TILE) - first, GROUP)
    row = (first + within % height) * TILE + tl.arange(0, TILE)
    col = within // height * TILE + tl.arange(0, TILE)
    k = tl.arange(0, DEPTH)
    left_at = a + (row % M)[:, None] * a_pitch + k[None, :]
    right_at = b + k[:, None] * N + (col % N)[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for step in range(tl.cdiv(K, DEPTH)):
        left = tl.load(left_at, mask=k[None, :] < K - step * DEPTH, other=0.0)
        right = tl.load(right_at, mask=k[:, None] < K - step * DEPTH, other=0.0)
        total = tl.dot(left, right, total)
        left_at += DEPTH
        right_at += DEPTH * N
    live = (row[:, None] < M) & (col[None, :] < N)
    tl.store(out + row[:, None] * N + col[None, :], total.to(tl.float16), mask=live)


def matmul(fault=None, size=32768):
    pitch = 3 * size if fault == "overflow" else size
    a = torch.empty(size, pitch, dtype=torch.half, device="meta")[:, :size]
    b = torch.empty(size, size, dtype=torch.half, device="meta")
    out = b.new_empty(size - (fault == "out-of-bounds"), size)
    matmul_kernel[(triton.cdiv(size, 128) ** 2,)](a, b, out, size, size, size, pitch, 128, 64, 8)


@triton.jit
def attend(query, key, value, visible, peak, norm, total):
    score = tl.where(visible, tl.dot(query, tl.trans(key)), float("-inf"))
    higher = tl.maximum(peak, tl.max(score, 1))
    weight = tl.exp2(score - higher[:, None])
    decay = tl.exp2(peak - higher)
    total = tl.dot(weight.to(tl.float16), value, total * decay[:, None])
    return higher, norm * decay + tl.sum(weight, 1), total


@triton.jit
def attention_kernel(q, k, v, out, length, beyond, DIM: tl.constexpr, TILE: tl.constexpr):
    head = tl.program_id(1) * length * DIM
    first = tl.program_id(0) * 2 * TILE
    row = first + tl.arange(0, 2 * TILE)
    col, d = tl.arange(0, TILE), tl.arange(0, DIM)
    here = head + row[:, None] * DIM + d[None, :]
    query = tl.load(q + here, mask=row[:, None] < length, other=0.0)
    key_at = k + head + col[:, None] * DIM + d[None, :]
    value_at = v + head + col[:, None] * DIM + d[None, :]
    peak = tl.full((2 * TILE,), float("-inf"), tl.float32)
    norm = tl.zeros((2 * TILE,), tl.float32)
    total = tl.zeros((2 * TILE, DIM), tl.float32)
    for _ in range(0, first, TILE):
        peak, norm, total = attend(
            query, tl.load(key_at), tl.load(value_at), True, peak, norm, total
        )
        key_at += TILE * DIM
        value_at += TILE * DIM
    for start in range(first, first + 2 * TILE + beyond, TILE):
        visible = row[:, None] >= start + col[None, :]
        peak, norm, total = attend(
            query, tl.load(key_at), tl.load(value_at), visible, peak, norm, total
        )
        key_at += TILE * DIM
        value_at += TILE * DIM
    tl.store(out + here, (total / norm[:, None]).to(tl.float16), mask=row[:, None] < length)


def attention(fault=None, length=131072):
    heads = 160 if fault == "overflow" else 32
    q, k, v, out = (
        torch.empty(heads, length, 128, dtype=torch.half, device="meta") for _ in range(4)
    )
    beyond = 16 * (fault == "out-of-bounds")
    attention_kernel[(length // 128, heads)](q, k, v, out, length, beyond, 128, 64)


@triton.jit
def described_attention_kernel(q, k, v, out, length, DIM: tl.constexpr, TILE: tl.constexpr):
    head, first = tl.program_id(1) * length, tl.program_id(0) * TILE
    query = q.load([head + first, 0])
    peak = tl.full((TILE,), float("-inf"), tl.float32)
    norm = tl.zeros((TILE,), tl.float32)
    total = tl.zeros((TILE, DIM), tl.float32)
    for start in range(0, first + TILE, TILE):
        visible = first + tl.arange(0, TILE)[:, None] >= start + tl.arange(0, TILE)[None, :]
        key, value = k.load([head + start, 0]), v.load([head + start, 0])
        peak, norm, total = attend(query, key, value, visible, peak, norm, total)
    out.store([head + first, 0], (total / norm[:, None]).to(tl.float16))


def described_attention(fault=None, length=131072):
    rows = 32 * length
    tensors = [
        torch.empty(rows - (i == 3 and bool(fault)), 128, dtype=torch.half, device="meta")
        for i in range(4)
    ]
    descriptors = [TensorDescriptor(each, [rows, 128], [128, 1], [128, 128]) for each in tensors]
    described_attention_kernel[(length // 128, 32)](*descriptors, length, 128, 128)


BOTH = ("out-of-bounds", "overflow")
FAULTS = {elementwise: BOTH, matmul: BOTH, attention: BOTH, described_attention: BOTH[:1]}
LAUNCHES = {launch.__name__: launch for launch in FAULTS}


def peak_mib():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def measure(launch, fault):
    seconds = []
    with tilesan.checking(addresses_only=True) as report:
        before = peak_mib()
        for _ in range(4):
            start = time.perf_counter()
            with contextlib.suppress(tilesan.KernelFault):
                launch(fault)
            seconds.append(time.perf_counter() - start)
    kinds = [each.kind for each in report.findings] + [f"no {each.kind}" for each in report.omitted]
    if kinds != ([fault] if fault else []):
        raise SystemExit(f"{launch.__name__} should have given {fault}:\n{report}")
    return {
        "kernel_s": min(seconds[1:]),
        "first_s": seconds[0],
        "added_mib": peak_mib() - before,
        "verdict": fault or "clean",
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", default=list(LAUNCHES))
    parser.add_argument("--faulty", action="store_true", help="also launch faulty variants")
    args = parser.parse_args()
    if unknown := sorted(set(args.names) - set(LAUNCHES)):
        parser.error(f"no launch {', '.join(unknown)}; there are: {', '.join(LAUNCHES)}")
    for name in args.names:
        for fault in (None, *FAULTS[LAUNCHES[name]]) if args.faulty else (None,):
            print(json.dumps({"name": name, **measure(LAUNCHES[name], fault)}), flush=True)
