import torch
from ops import copy

x, out = (make(12, device="cuda") for make in (torch.ones, torch.empty))
copy[(1,)](x, out, 10, BLOCK=16)
out.sum()
