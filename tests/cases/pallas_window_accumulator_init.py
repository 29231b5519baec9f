"""A sliding window skips the leading blocks, but the scratch accumulator is still cleared only at
block 0. When the window starts later, the first addition reads memory that nothing wrote."""

import sys

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

BUG = {"bug": True, "ok": False}[sys.argv[1]]
BLOCKS = 4


def kernel(first_ref, x_ref, o_ref, acc_ref):
    block, first = pl.program_id(0), first_ref[0]

    @pl.when(block >= first)
    def _():
        @pl.when(block == (0 if BUG else first))
        def _():
            acc_ref[...] = jnp.zeros_like(acc_ref)

        acc_ref[...] += x_ref[...]  # fault: uninitialized

    @pl.when(block == BLOCKS - 1)
    def _():
        o_ref[...] = acc_ref[...]  # fault: uninitialized


@jax.jit
def window_sum(first, x):
    return pl.pallas_call(
        kernel,
        out_shape=jax.ShapeDtypeStruct((8, 128), jnp.float32),
        grid_spec=pltpu.PrefetchScalarGridSpec(
            num_scalar_prefetch=1,
            grid=(BLOCKS,),
            in_specs=[pl.BlockSpec((None, 8, 128), lambda b, first: (b, 0, 0))],
            out_specs=pl.BlockSpec((8, 128), lambda b, first: (0, 0)),
            scratch_shapes=[pltpu.VMEM((8, 128), jnp.float32)],
        ),
    )(first, x)


x = np.random.default_rng(0).standard_normal((BLOCKS, 8, 128), np.float32)
out = window_sum(np.array([1], np.int32), x).block_until_ready()
if not BUG:
    np.testing.assert_allclose(out, x[1:].sum(0), atol=1e-5)
