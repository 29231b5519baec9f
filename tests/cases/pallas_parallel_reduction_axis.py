"""The grid axis that accumulates into one output block is declared "parallel". Its steps may then
run in any order or on different cores, all updating the same block."""

import sys

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

BUG = {"bug": True, "ok": False}[sys.argv[1]]
BLOCKS, CHUNKS = 3, 4
SEMANTICS = ("parallel", "parallel" if BUG else "arbitrary")


def kernel(x_ref, o_ref):
    @pl.when(pl.program_id(1) == 0)
    def _():
        o_ref[...] = jnp.zeros_like(o_ref)  # fault: race

    o_ref[...] += x_ref[...]  # fault: race


@jax.jit
def fold_columns(x):
    x_spec = pl.BlockSpec((8, 128), lambda i, k: (i, k))
    o_spec = pl.BlockSpec((8, 128), lambda i, k: (i, 0))  # fault: race
    params = pltpu.CompilerParams(dimension_semantics=SEMANTICS)
    specs = dict(grid=(BLOCKS, CHUNKS), in_specs=[x_spec], out_specs=o_spec, compiler_params=params)
    shape = jax.ShapeDtypeStruct((BLOCKS * 8, 128), x.dtype)
    return pl.pallas_call(kernel, shape, **specs)(x)  # fault: race


x = np.random.default_rng(0).standard_normal((BLOCKS * 8, CHUNKS * 128), np.float32)
out = fold_columns(x).block_until_ready()
if not BUG:
    np.testing.assert_allclose(out, x.reshape(-1, CHUNKS, 128).sum(1), atol=1e-5)
