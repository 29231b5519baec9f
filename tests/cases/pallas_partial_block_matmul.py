"""The contraction length 200 is not a multiple of the block of 128. The padding of the last,
partial blocks holds arbitrary values, and it is fed to the dot product unmasked."""

import sys

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental import pallas as pl

BUG = {"bug": True, "ok": False}[sys.argv[1]]
M, K, N, BK = 8, 200, 128, 128


def kernel(a_ref, b_ref, o_ref):
    step = pl.program_id(0)

    @pl.when(step == 0)
    def _():
        o_ref[...] = jnp.zeros_like(o_ref)

    a, b = a_ref[...], b_ref[...]  # fault: uninitialized
    if not BUG:
        left = K - step * BK
        a = jnp.where(lax.broadcasted_iota(jnp.int32, a.shape, 1) < left, a, 0.0)
        b = jnp.where(lax.broadcasted_iota(jnp.int32, b.shape, 0) < left, b, 0.0)
    o_ref[...] += jnp.dot(a, b, preferred_element_type=jnp.float32)  # fault: uninitialized


@jax.jit
def matmul(a, b):
    return pl.pallas_call(
        kernel,
        out_shape=jax.ShapeDtypeStruct((M, N), jnp.float32),
        grid=(pl.cdiv(K, BK),),
        in_specs=[pl.BlockSpec((M, BK), lambda k: (0, k)), pl.BlockSpec((BK, N), lambda k: (k, 0))],
        out_specs=pl.BlockSpec((M, N), lambda k: (0, 0)),
    )(a, b)


rng = np.random.default_rng(0)
a, b = (rng.integers(-3, 4, shape).astype(np.float32) for shape in [(M, K), (K, N)])
out = matmul(a, b).block_until_ready()
if not BUG:
    np.testing.assert_array_equal(out, a @ b)
