"""The grid was reordered to (columns, rows) but the index map still takes (rows, columns). With 3
row blocks and 2 column blocks, it selects a column block that does not exist."""

import sys

import jax
import numpy as np
from jax.experimental import pallas as pl

BUG = {"bug": True, "ok": False}[sys.argv[1]]
ROWS, COLS, BR, BC = 20, 256, 8, 128  # the last row block is partial


def kernel(x_ref, o_ref):
    o_ref[...] = 2.0 * x_ref[...] + 1.0


def block_of(first, second):  # fault: out-of-bounds
    return (first, second) if BUG else (second, first)  # fault: out-of-bounds


@jax.jit
def affine(x):
    spec = pl.BlockSpec((BR, BC), block_of)  # fault: out-of-bounds
    grid = (pl.cdiv(COLS, BC), pl.cdiv(ROWS, BR))
    shape = jax.ShapeDtypeStruct(x.shape, x.dtype)
    specs = dict(grid=grid, in_specs=[spec], out_specs=spec)
    return pl.pallas_call(kernel, shape, **specs)(x)  # fault: out-of-bounds


x = np.random.default_rng(0).standard_normal((ROWS, COLS), np.float32)
out = affine(x).block_until_ready()
if not BUG:
    np.testing.assert_allclose(out, 2.0 * x + 1.0, atol=1e-6)
