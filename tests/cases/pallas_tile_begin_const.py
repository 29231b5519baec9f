"""Tiles of 16 rows start at row 3 of 128, so the last one ends at row 131. Padding the input only
up to a multiple of the block adds nothing, and that tile is read past the end."""

import sys

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental import pallas as pl

BUG = {"bug": True, "ok": False}[sys.argv[1]]
ROWS, BEGIN, BLOCK = 128, 3, 16
PAD = -ROWS % BLOCK + (0 if BUG else BEGIN % BLOCK)


def kernel(x_ref, o_ref):
    def add_tile(t, total):
        start = BEGIN + t * BLOCK
        tile = x_ref[pl.ds(start, BLOCK), :]  # fault: out-of-bounds
        row = start + lax.broadcasted_iota(jnp.int32, tile.shape, 0)
        return total + jnp.where(row < ROWS, tile, 0.0).sum(0, keepdims=True)

    tiles = pl.cdiv(ROWS - BEGIN, BLOCK)
    o_ref[...] = lax.fori_loop(0, tiles, add_tile, jnp.zeros(o_ref.shape, jnp.float32))


@jax.jit
def tail_sum(x):
    padded = jnp.pad(x, ((0, PAD), (0, 0)))
    return pl.pallas_call(kernel, out_shape=jax.ShapeDtypeStruct((1, 128), jnp.float32))(padded)


x = np.random.default_rng(0).standard_normal((ROWS, 128), np.float32)
out = tail_sum(x).block_until_ready()
if not BUG:
    np.testing.assert_allclose(out[0], x[BEGIN:].sum(0), atol=1e-4)
