"""Every program stores its own verdict to one found-inf flag, so a clean block can overwrite an
alarm. In the corrected twin several programs still store there, but all store the same value."""

import sys

import torch
import triton
import triton.language as tl

ok = {"bug": False, "ok": True}[sys.argv[1]]


@triton.jit
def check_finite(x_ptr, flag_ptr, BLOCK: tl.constexpr, FIXED: tl.constexpr):
    x = tl.load(x_ptr + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK))
    found = tl.max((tl.abs(x) == float("inf")).to(tl.int32))
    if FIXED:
        tl.store(flag_ptr, found, mask=found == 1)
    else:
        tl.store(flag_ptr, found)  # fault: race


torch.manual_seed(0)
x = torch.randn(4, 32, device="cuda")
x[1, 5] = x[3, 9] = float("inf")
flag = torch.zeros(1, dtype=torch.int32, device="cuda")
check_finite[(4,)](x, flag, BLOCK=32, FIXED=ok)
torch.cuda.synchronize()
if ok:
    assert flag.item() == int(x.isinf().any())
