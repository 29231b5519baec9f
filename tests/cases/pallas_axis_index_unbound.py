"""A kernel adds each shard's global row number. It asks for its position along "model", but the
mesh that it runs under has only a "data" axis."""

import sys

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental import pallas as pl
from jax.sharding import Mesh
from jax.sharding import PartitionSpec as P

jax.config.update("jax_num_cpu_devices", 4)

BUG = {"bug": True, "ok": False}[sys.argv[1]]
AXIS = "model" if BUG else "data"
mesh = Mesh(np.array(jax.devices()[:4]), ("data",))


def kernel(x_ref, o_ref):
    shard = lax.axis_index(AXIS)  # fault: unbound-axis
    row = shard * x_ref.shape[0] + lax.broadcasted_iota(jnp.int32, x_ref.shape, 0)
    o_ref[...] = x_ref[...] + row.astype(jnp.float32)


@jax.jit
@jax.shard_map(mesh=mesh, in_specs=P("data"), out_specs=P("data"), check_vma=False)
def add_row_number(x):
    return pl.pallas_call(kernel, out_shape=jax.ShapeDtypeStruct(x.shape, x.dtype))(x)


x = np.random.default_rng(0).standard_normal((32, 128), np.float32)
out = add_row_number(x).block_until_ready()
if not BUG:
    np.testing.assert_allclose(out, x + np.arange(32)[:, None], atol=1e-5)
