"""Each segment is tiled from an offset known only at run time. Without block - 1 spare rows after
the input, the final tile of the final segment is read past the end."""

import sys

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

BUG = {"bug": True, "ok": False}[sys.argv[1]]
ROWS, BLOCK = 128, 16
PAD = -ROWS % BLOCK + (0 if BUG else BLOCK - 1)


def kernel(offsets_ref, x_ref, o_ref):
    begin, end = offsets_ref[pl.program_id(0)], offsets_ref[pl.program_id(0) + 1]

    def add_tile(t, total):
        start = begin + t * BLOCK
        tile = x_ref[pl.ds(start, BLOCK), :]  # fault: out-of-bounds
        row = start + lax.broadcasted_iota(jnp.int32, tile.shape, 0)
        return total + jnp.where(row < end, tile, 0.0).sum(0, keepdims=True)

    tiles = pl.cdiv(end - begin, BLOCK)
    o_ref[...] = lax.fori_loop(0, tiles, add_tile, jnp.zeros(o_ref.shape, jnp.float32))


@jax.jit
def segment_sum(offsets, x):
    segments = offsets.shape[0] - 1
    return pl.pallas_call(
        kernel,
        out_shape=jax.ShapeDtypeStruct((segments, 1, 128), jnp.float32),
        grid_spec=pltpu.PrefetchScalarGridSpec(
            num_scalar_prefetch=1,
            grid=(segments,),
            in_specs=[pl.BlockSpec((ROWS + PAD, 128), lambda s, offsets: (0, 0))],
            out_specs=pl.BlockSpec((None, 1, 128), lambda s, offsets: (s, 0, 0)),
        ),
    )(offsets, jnp.pad(x, ((0, PAD), (0, 0))))


offsets = np.array([0, 21, 75, ROWS], np.int32)
x = np.random.default_rng(0).standard_normal((ROWS, 128), np.float32)
out = segment_sum(offsets, x).block_until_ready()
if not BUG:
    np.testing.assert_allclose(out[:, 0], np.add.reduceat(x, offsets[:-1]), atol=1e-4)
