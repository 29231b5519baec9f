import jax.numpy as jnp
import numpy as np
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu


def read_early(x_hbm, out_ref, staged, arrived):
    copy = pltpu.make_async_copy(x_hbm, staged, arrived)
    copy.start()
    out_ref[...] = staged[...]
    copy.wait()


x = np.ones((8, 128), np.float32)
scratch = [pltpu.VMEM(x.shape, x.dtype), pltpu.SemaphoreType.DMA]
in_hbm = pl.BlockSpec(memory_space=pl.ANY)
pl.pallas_call(read_early, out_shape=x, in_specs=[in_hbm], scratch_shapes=scratch)(x)


def last_step(out_ref):
    out_ref[...] = jnp.full_like(out_ref, pl.program_id(0))


parallel = pltpu.CompilerParams(dimension_semantics=["parallel"])
pl.pallas_call(last_step, out_shape=x, grid=2, compiler_params=parallel)()
