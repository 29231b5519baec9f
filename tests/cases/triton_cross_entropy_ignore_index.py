"""The target logit is fetched before the label is compared with ignore_index, so label -100
in an early row reads before the logits. The loss is still right."""

import sys

import torch
import triton
import triton.language as tl

ok = {"bug": False, "ok": True}[sys.argv[1]]


@triton.jit
def cross_entropy(
    logits_ptr, labels_ptr, loss_ptr, vocab, ignore, BLOCK: tl.constexpr, FIXED: tl.constexpr
):
    row = tl.program_id(0)
    row_ptr = logits_ptr + row * vocab
    cols = tl.arange(0, BLOCK)
    x = tl.load(row_ptr + cols, mask=cols < vocab, other=float("-inf"))
    top = tl.max(x)
    lse = top + tl.log(tl.sum(tl.exp(x - top)))
    label = tl.load(labels_ptr + row)
    if FIXED:
        picked = tl.load(row_ptr + label, mask=label != ignore, other=0.0)
    else:
        picked = tl.load(row_ptr + label)  # fault: out-of-bounds
    tl.store(loss_ptr + row, tl.where(label == ignore, 0.0, lse - picked))


torch.manual_seed(0)
logits = torch.randn(6, 50, device="cuda")
labels = torch.tensor([7, -100, 49, 0, -100, 21], device="cuda")
loss = torch.empty(6, device="cuda")
cross_entropy[(6,)](logits, labels, loss, 50, -100, BLOCK=64, FIXED=ok)
torch.cuda.synchronize()
if ok:
    torch.testing.assert_close(
        loss, torch.nn.functional.cross_entropy(logits, labels, reduction="none")
    )
