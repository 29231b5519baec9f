import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import pallas as pl


def sum_tiles(x_ref, out_ref):
    def add_tile(tile, total):
        return total + x_ref[pl.ds(3 + 16 * tile, 16), :]

    out_ref[...] = jax.lax.fori_loop(0, 8, add_tile, jnp.zeros_like(out_ref))


x = np.ones((128, 128), np.float32)
pl.pallas_call(sum_tiles, out_shape=x[:16])(x)


def copy(x_ref, out_ref):
    out_ref[...] = x_ref[...]


same = pl.BlockSpec((32, 128), lambda step: (step, 0))
following = pl.BlockSpec((32, 128), lambda step: (step + 1, 0))
pl.pallas_call(copy, out_shape=x, grid=4, in_specs=[following], out_specs=same)(x)
