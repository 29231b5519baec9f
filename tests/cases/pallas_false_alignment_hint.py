"""A ragged row offset is promised to the compiler as a multiple of 8 although it is 20. The fix
rounds the start down, reads a wider window and masks the extra rows."""

import sys

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

BUG = {"bug": True, "ok": False}[sys.argv[1]]
ROWS, TAKE, WINDOW = 64, 8, 16


def kernel(offset_ref, x_ref, o_ref):
    offset = offset_ref[0]
    start = offset if BUG else offset - lax.rem(offset, 8)
    window = x_ref[pl.ds(pl.multiple_of(start, 8), WINDOW), :]  # fault: tile-alignment
    row = start + lax.broadcasted_iota(jnp.int32, window.shape, 0)
    wanted = (row >= offset) & (row < offset + TAKE)
    o_ref[...] = jnp.where(wanted, window, 0.0).sum(0, keepdims=True)


@jax.jit
def sum_rows_at(offset, x):
    return pl.pallas_call(
        kernel,
        out_shape=jax.ShapeDtypeStruct((1, 256), jnp.float32),
        in_specs=[pl.BlockSpec(memory_space=pltpu.SMEM), pl.BlockSpec(memory_space=pltpu.VMEM)],
    )(offset, x)


x = np.random.default_rng(0).standard_normal((ROWS, 256), np.float32)
out = sum_rows_at(np.array([20], np.int32), x).block_until_ready()
if not BUG:
    np.testing.assert_allclose(out[0], x[20 : 20 + TAKE].sum(0), atol=1e-5)
