import jax
from jax.experimental.pallas import mosaic_gpu as plgpu


def kernel(out_ref):
    x = plgpu.layout_cast(jax.numpy.ones((64, 64)), plgpu.Layout.WGMMA)
    out_ref[...] = x[:, :20]


plgpu.kernel(kernel, out_type=jax.ShapeDtypeStruct((64, 20), "float32"))()
