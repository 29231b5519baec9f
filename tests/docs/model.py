import numpy as np
from jax.experimental import pallas as pl


def double(x_ref, out_ref):
    out_ref[...] = 2 * x_ref[...]


x = np.ones((8, 128), np.float32)
np.testing.assert_array_equal(pl.pallas_call(double, out_shape=x)(x), 2 * x)
