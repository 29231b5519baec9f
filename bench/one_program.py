"""The time of a Triton launch that has next to nothing to do: the first, and a warm one."""

import json
import time
from statistics import median

import torch
import triton
import triton.language as tl


@triton.jit
def add(x, y, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    live = i < n
    tl.store(out + i, tl.load(x + i, mask=live) + tl.load(y + i, mask=live), mask=live)


def launch(n):
    x, y, out = torch.randn(n), torch.randn(n), torch.empty(n)
    start = time.perf_counter()
    add[(1,)](x, y, out, n, BLOCK=128)
    return time.perf_counter() - start


if __name__ == "__main__":
    first_s, warm = launch(101), []
    while len(warm) < 2000 and sum(warm) < 1:
        warm.append(launch(65 + 2 * (len(warm) % 32)))
    print(json.dumps({"name": "add", "first_s": first_s, "warm_s": median(warm)}))
