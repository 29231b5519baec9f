"""Stream-K fix-up: program 0 waits for a flag from each later program, then adds their partial
sums. The flags are still set from the previous call, so it reads the partials without waiting."""

import sys

import torch
import triton
import triton.language as tl

ok = {"bug": False, "ok": True}[sys.argv[1]]


@triton.jit
def column_sum(x_ptr, parts_ptr, flags_ptr, out_ptr, ROWS: tl.constexpr, N: tl.constexpr):
    pid = tl.program_id(0)
    cols = tl.arange(0, N)
    rows = pid * ROWS + tl.arange(0, ROWS)
    acc = tl.sum(tl.load(x_ptr + rows[:, None] * N + cols[None, :]), 0)
    if pid != 0:
        tl.store(parts_ptr + pid * N + cols, acc)  # fault: race
        tl.debug_barrier()
        tl.atomic_xchg(flags_ptr + pid, 1, sem="release")
    else:
        for peer in range(1, tl.num_programs(0)):
            while tl.atomic_cas(flags_ptr + peer, 1, 1, sem="acquire") != 1:
                pass
            acc += tl.load(parts_ptr + peer * N + cols)  # fault: race
        tl.store(out_ptr + cols, acc)


torch.manual_seed(0)
x = torch.randn(12, 32, device="cuda")
parts = torch.randn(3, 32, device="cuda")  # the workspace as an earlier call left it
flags = torch.ones(3, dtype=torch.int32, device="cuda")
if ok:
    flags.zero_()
out = torch.empty(32, device="cuda")
column_sum[(3,)](x, parts, flags, out, ROWS=4, N=32)
torch.cuda.synchronize()
if ok:
    torch.testing.assert_close(out, x.sum(0))
