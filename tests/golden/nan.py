import torch
import triton
import triton.language as tl


@triton.jit
def softmax(x_ptr, out_ptr, N: tl.constexpr):
    offs = tl.program_id(0) * N + tl.arange(0, N)
    x = tl.load(x_ptr + offs)
    weights = tl.exp(x - tl.max(x))
    tl.store(out_ptr + offs, weights / tl.sum(weights))


scores = torch.zeros(4, 8, device="cuda")
scores[2] = -torch.inf
softmax[(4,)](scores, torch.empty_like(scores), N=8)

scores[2] = 0
scores[1, 5] = torch.nan
softmax[(4,)](scores, torch.empty_like(scores), N=8)
