"""The reduction runs over the outer grid axis, so each output block is left and later returned to.
An output block is written back when it is left and is not loaded again."""

import sys

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import pallas as pl

BUG = {"bug": True, "ok": False}[sys.argv[1]]
LAYERS, BLOCKS = 3, 2


def order(layer, block):
    return (layer, block) if BUG else (block, layer)


def kernel(x_ref, o_ref):
    layer, _ = order(pl.program_id(0), pl.program_id(1))

    @pl.when(layer == 0)
    def _():
        o_ref[...] = jnp.zeros_like(o_ref)

    o_ref[...] += x_ref[...]  # fault: output-revisit


@jax.jit
def sum_layers(x):
    x_spec = pl.BlockSpec((None, 8, 128), lambda i, j: (*order(i, j), 0))
    o_spec = pl.BlockSpec((8, 128), lambda i, j: (order(i, j)[1], 0))  # fault: output-revisit
    specs = dict(grid=order(LAYERS, BLOCKS), in_specs=[x_spec], out_specs=o_spec)
    shape = jax.ShapeDtypeStruct(x.shape[1:], x.dtype)
    return pl.pallas_call(kernel, shape, **specs)(x)  # fault: output-revisit


x = np.random.default_rng(0).standard_normal((LAYERS, BLOCKS * 8, 128), np.float32)
out = sum_layers(x).block_until_ready()
if not BUG:
    np.testing.assert_allclose(out, x.sum(0), atol=1e-5)
