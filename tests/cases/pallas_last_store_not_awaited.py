"""Each step waits for the store of the step before it. Nothing waits for the last store, so the
kernel ends with that DMA outstanding and its semaphore not back at zero."""

import sys

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

BUG = {"bug": True, "ok": False}[sys.argv[1]]
STEPS = 3


def kernel(x_ref, o_hbm, stage_ref, sem):
    step = pl.program_id(0)

    def store(i):
        return pltpu.make_async_copy(stage_ref, o_hbm.at[i], sem)  # fault: semaphore-leak

    @pl.when(step > 0)
    def _():
        store(step - 1).wait()

    stage_ref[...] = jnp.abs(x_ref[...])
    store(step).start()  # fault: semaphore-leak

    if not BUG:

        @pl.when(step == STEPS - 1)
        def _():
            store(step).wait()


@jax.jit
def magnitude(x):
    specs = dict(
        grid=(STEPS,),
        in_specs=[pl.BlockSpec((None, 8, 128), lambda i: (i, 0, 0))],
        out_specs=pl.BlockSpec(memory_space=pl.ANY),
        scratch_shapes=[pltpu.VMEM((8, 128), jnp.float32), pltpu.SemaphoreType.DMA],
    )
    shape = jax.ShapeDtypeStruct(x.shape, x.dtype)
    return pl.pallas_call(kernel, shape, **specs)(x)  # fault: semaphore-leak


x = np.random.default_rng(0).standard_normal((STEPS, 8, 128), np.float32)
out = magnitude(x).block_until_ready()
if not BUG:
    np.testing.assert_array_equal(out, np.abs(x))
