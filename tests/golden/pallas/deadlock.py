import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu


def greet(out_ref, greeted):
    pl.semaphore_signal(greeted, device_id={"ring": 0})
    pl.semaphore_wait(greeted, 1)
    out_ref[...] = jnp.zeros_like(out_ref)


shape = jax.ShapeDtypeStruct((8, 128), jnp.float32)
call = pl.pallas_call(greet, out_shape=shape, scratch_shapes=[pltpu.SemaphoreType.REGULAR])
mesh = jax.sharding.Mesh(jax.devices()[:2], "ring")
jax.jit(jax.shard_map(call, mesh=mesh, in_specs=(), out_specs=jax.P("ring"), check_vma=False))()
