"""Blocks of padding tokens are skipped, so their part of the output is never written. The caller
then sums over the whole output."""

import sys

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

BUG = {"bug": True, "ok": False}[sys.argv[1]]
BLOCKS = 4


def kernel(used_ref, x_ref, o_ref):
    active = pl.program_id(0) < used_ref[0]

    @pl.when(active)
    def _():
        o_ref[...] = x_ref[...] * x_ref[...]

    if not BUG:

        @pl.when(jnp.logical_not(active))
        def _():
            o_ref[...] = jnp.zeros_like(o_ref)


@jax.jit
def sum_of_squares(used, x):
    x_spec = pl.BlockSpec((8, 128), lambda i, used: (i, 0))
    o_spec = pl.BlockSpec((8, 128), lambda i, used: (i, 0))  # fault: uninitialized
    spec = pltpu.PrefetchScalarGridSpec(1, grid=(BLOCKS,), in_specs=[x_spec], out_specs=o_spec)
    shape = jax.ShapeDtypeStruct(x.shape, x.dtype)
    squares = pl.pallas_call(kernel, shape, grid_spec=spec)(used, x)  # fault: uninitialized
    return squares.sum(0)


x = np.random.default_rng(0).standard_normal((BLOCKS * 8, 128), np.float32)
out = sum_of_squares(np.array([2], np.int32), x).block_until_ready()
if not BUG:
    np.testing.assert_allclose(out, (x[:16] ** 2).sum(0), rtol=1e-5)
