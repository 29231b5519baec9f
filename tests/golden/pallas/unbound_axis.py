import contextlib

import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl


def place(out_ref):
    out_ref[...] = jnp.full_like(out_ref, jax.lax.axis_index("rings"))


call = pl.pallas_call(place, out_shape=jax.ShapeDtypeStruct((8, 128), jnp.int32))
mesh = jax.sharding.Mesh(jax.devices()[:2], "ring")
with contextlib.suppress(NameError):
    jax.jit(jax.shard_map(call, mesh=mesh, in_specs=(), out_specs=jax.P("ring"), check_vma=False))()
