import jax.numpy as jnp
import numpy as np
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu


def leave_early(x_ref, out_hbm, sent):
    pltpu.make_async_copy(x_ref, out_hbm, sent).start()


x = np.ones((8, 128), np.float32)
in_hbm = pl.BlockSpec(memory_space=pl.ANY)
scratch = [pltpu.SemaphoreType.DMA]
pl.pallas_call(leave_early, out_shape=x, out_specs=in_hbm, scratch_shapes=scratch)(x)


def signal_twice(out_ref, ready):
    pl.semaphore_signal(ready, 2)
    pl.semaphore_wait(ready, 1)
    out_ref[...] = jnp.zeros_like(out_ref)


pl.pallas_call(signal_twice, out_shape=x, scratch_shapes=[pltpu.SemaphoreType.REGULAR])()
