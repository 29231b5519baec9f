import numpy as np
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu


def copy(x_ref, out_ref, table):
    out_ref[...] = x_ref[...]


x = np.ones((8, 128), np.float32)
pl.pallas_call(copy, out_shape=x, scratch_shapes=[pltpu.VMEM((8192, 8192), x.dtype)])(x)
