import jax.numpy as jnp
import numpy as np
from jax.experimental import pallas as pl


def column_sums(x_ref, out_ref):
    pl.when(pl.program_id(0) == 0)(lambda: out_ref.set(jnp.zeros_like(out_ref)))
    out_ref[...] += x_ref[...]


x = np.ones((16, 256), np.float32)
block = pl.BlockSpec((8, 128), lambda row, column: (row, column))
total = pl.BlockSpec((8, 128), lambda row, column: (0, column))
pl.pallas_call(column_sums, out_shape=x[:8], grid=(2, 2), in_specs=[block], out_specs=total)(x)
