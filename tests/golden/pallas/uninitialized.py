import numpy as np
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu


def copy(x_ref, out_ref):
    out_ref[...] = x_ref[...]


x = np.ones((100, 128), np.float32)
block = pl.BlockSpec((32, 128), lambda step: (step, 0))
pl.pallas_call(copy, out_shape=x, grid=100 // 32, in_specs=[block], out_specs=block)(x)


def accumulate(x_ref, out_ref, total):
    total[...] += x_ref[...]
    out_ref[...] = total[...]


pl.pallas_call(accumulate, out_shape=x, scratch_shapes=[pltpu.VMEM(x.shape, x.dtype)])(x)
