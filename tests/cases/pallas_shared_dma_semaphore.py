"""Both slots of a double buffer signal one DMA semaphore. Copies may finish out of order, so the
wait for this step's block can be satisfied by the prefetch of the next one."""

import sys

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

BUG = {"bug": True, "ok": False}[sys.argv[1]]
STEPS = 4


def kernel(x_hbm, o_ref, slots, sems):
    def fetch(step):
        slot = lax.rem(step, 2)
        sem = sems.at[0 if BUG else slot]
        return pltpu.make_async_copy(x_hbm.at[step], slots.at[slot], sem)  # fault: race

    o_ref[...] = jnp.zeros_like(o_ref)
    fetch(0).start()  # fault: race

    @pl.loop(0, STEPS)
    def _(step):
        @pl.when(step + 1 < STEPS)
        def _():
            fetch(step + 1).start()  # fault: race

        fetch(step).wait()
        o_ref[...] += slots[lax.rem(step, 2)]  # fault: race


@jax.jit
def sum_blocks(x):
    return pl.pallas_call(
        kernel,
        out_shape=jax.ShapeDtypeStruct((8, 128), jnp.float32),
        in_specs=[pl.BlockSpec(memory_space=pl.ANY)],
        scratch_shapes=[pltpu.VMEM((2, 8, 128), jnp.float32), pltpu.SemaphoreType.DMA((2,))],
    )(x)


x = np.random.default_rng(0).standard_normal((STEPS, 8, 128), np.float32)
out = sum_blocks(x).block_until_ready()
if not BUG:
    np.testing.assert_allclose(out, x.sum(0), atol=1e-5)
