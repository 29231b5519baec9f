import torch
from ops import copy

x, out = (torch.empty(2**30, device="meta") for _ in range(2))
copy[(2**20,)](x, out, 2**30, BLOCK=1024)
