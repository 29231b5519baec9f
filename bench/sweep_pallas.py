"""For `tilesan sweep`: a wrapper that goes wrong only at n = 4 * block + 1."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import pallas as pl


def scale_rows(x_ref, out_ref):
    out_ref[...] = 2 * x_ref[...]


def scale(n: int, d: int = 16, block: int = 128) -> None:
    x = jnp.ones((n, d))
    # The fault: a fifth block that holds one row is counted twice.
    steps = pl.cdiv(n, block) + (n == 4 * block + 1)
    spec = pl.BlockSpec((block, d), lambda i: (i, 0))
    out = pl.pallas_call(
        scale_rows,
        jax.ShapeDtypeStruct(x.shape, x.dtype),
        grid=(steps,),
        in_specs=[spec],
        out_specs=spec,
    )(x)
    np.testing.assert_array_equal(out, 2)
