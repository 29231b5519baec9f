"""Sums 100 rows in blocks of 32. The last block hangs over the end, so its padding is masked."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import pallas as pl

ROWS, BLOCK = 100, 32


def sum_rows(x_ref, out_ref):
    step = pl.program_id(0)
    pl.when(step == 0)(lambda: out_ref.set(jnp.zeros_like(out_ref)))
    row = step * BLOCK + jax.lax.broadcasted_iota(jnp.int32, x_ref.shape, 0)
    block = jnp.where(row < ROWS, x_ref[...], 0)
    out_ref[...] += block.sum(axis=0, keepdims=True)


x = np.ones((ROWS, 128), np.float32)
out = pl.pallas_call(
    sum_rows,
    out_shape=jax.ShapeDtypeStruct((1, 128), x.dtype),
    grid=pl.cdiv(ROWS, BLOCK),
    in_specs=[pl.BlockSpec((BLOCK, 128), lambda step: (step, 0))],
)(x)
np.testing.assert_allclose(out[0], x.sum(axis=0))
print("The result matches NumPy's.")
