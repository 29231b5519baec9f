import torch
from triton.experimental import gluon
from triton.experimental.gluon import language as gl


@gluon.jit
def count(out_ptr):
    offs = gl.arange(0, 128, layout=gl.BlockedLayout([1], [32], [4], [0]))
    gl.store(out_ptr + offs, offs)


count[(1,)](torch.empty(128, device="cuda"))
