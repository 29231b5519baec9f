"""Tiles of 16 rows are copied from HBM starting at row 3 of 128. The input is padded only up to a
multiple of the block, so the last DMA reads three rows beyond it."""

import sys

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

BUG = {"bug": True, "ok": False}[sys.argv[1]]
ROWS, BEGIN, BLOCK = 128, 3, 16
PAD = -ROWS % BLOCK + (0 if BUG else BEGIN % BLOCK)


def kernel(x_hbm, o_ref, tile_ref, sem):
    def add_tile(t, total):
        start = BEGIN + t * BLOCK
        rows = x_hbm.at[pl.ds(start, BLOCK)]
        copy = pltpu.make_async_copy(rows, tile_ref, sem)  # fault: out-of-bounds
        copy.start()  # fault: out-of-bounds
        copy.wait()
        row = start + lax.broadcasted_iota(jnp.int32, tile_ref.shape, 0)
        return total + jnp.where(row < ROWS, tile_ref[...], 0.0).sum(0, keepdims=True)

    tiles = pl.cdiv(ROWS - BEGIN, BLOCK)
    o_ref[...] = lax.fori_loop(0, tiles, add_tile, jnp.zeros(o_ref.shape, jnp.float32))


@jax.jit
def tail_sum(x):
    return pl.pallas_call(
        kernel,
        out_shape=jax.ShapeDtypeStruct((1, 128), jnp.float32),
        in_specs=[pl.BlockSpec(memory_space=pl.ANY)],
        scratch_shapes=[pltpu.VMEM((BLOCK, 128), jnp.float32), pltpu.SemaphoreType.DMA],
    )(jnp.pad(x, ((0, PAD), (0, 0))))


x = np.random.default_rng(0).standard_normal((ROWS, 128), np.float32)
out = tail_sum(x).block_until_ready()
if not BUG:
    np.testing.assert_allclose(out[0], x[BEGIN:].sum(0), atol=1e-4)
