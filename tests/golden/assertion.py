import torch
import triton
import triton.language as tl


@triton.jit
def check_tokens(tokens_ptr, vocabulary):
    tl.assume(vocabulary > 8)
    tokens = tl.load(tokens_ptr + tl.arange(0, 8))
    tl.device_assert(tokens < vocabulary, "token id is too large")


check_tokens[(1,)](torch.arange(8, device="cuda"), 5)
