import numpy as np
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu


def window(x_ref, out_ref):
    start = pl.multiple_of(4 * pl.program_id(0), 8)
    out_ref[...] = x_ref[pl.ds(start, 8), :]


x = np.ones((16, 128), np.float32)
pl.pallas_call(window, out_shape=x[:8], grid=2)(x)


def copy(x_ref, out_ref):
    out_ref[...] = x_ref[...]


block = pl.BlockSpec((16, 32), lambda step: (0, step))
pl.pallas_call(copy, out_shape=x, grid=4, in_specs=[block], out_specs=block)(x)


def fetch(x_hbm, out_ref):
    pltpu.sync_copy(x_hbm.at[pl.ds(3, 8)], out_ref)


pl.pallas_call(fetch, out_shape=x[:8], in_specs=[pl.BlockSpec(memory_space=pl.ANY)])(x)
