"""Multiplies two matrices. One mask forgets the last, partial step along K."""

import torch
import triton
import triton.language as tl


@triton.jit
def matmul(a_ptr, b_ptr, c_ptr, M, N, K, T: tl.constexpr):
    m = tl.program_id(0) * T + tl.arange(0, T)[:, None]
    n = tl.program_id(1) * T + tl.arange(0, T)[None, :]
    total = tl.zeros([T, T], tl.float32)
    for start in range(0, K, T):
        k = start + tl.arange(0, T)
        inside = (m < M) & (k[None, :] < K)
        a = tl.load(a_ptr + m * K + k[None, :], inside, 0.0)
        b = tl.load(b_ptr + k[:, None] * N + n, n < N, 0.0)
        total += tl.dot(a, b, input_precision="ieee")
    tl.store(c_ptr + m * N + n, total, (m < M) & (n < N))


a = torch.randn(40, 26, device="cuda")
b = torch.randn(26, 60, device="cuda")
c = torch.empty(40, 60, device="cuda")
matmul[(3, 4)](a, b, c, 40, 60, 26, T=16)
torch.testing.assert_close(c, a @ b)
