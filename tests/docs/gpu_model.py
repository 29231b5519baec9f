import numpy as np
from jax.experimental.pallas import mosaic_gpu as plgpu


def double(x_ref, out_ref):
    out_ref[...] = 2 * x_ref[...]


x = np.ones(128, np.float32)
np.testing.assert_array_equal(plgpu.kernel(double, out_type=x)(x), 2 * x)
