"""Each device squares its shard in a kernel, and a collective outside the kernel adds the shards.
The mesh's axis was renamed to "data" and the collective still says "batch"."""

import sys

import jax
import numpy as np
from jax import lax
from jax.experimental import pallas as pl
from jax.sharding import Mesh
from jax.sharding import PartitionSpec as P

jax.config.update("jax_num_cpu_devices", 4)

BUG = {"bug": True, "ok": False}[sys.argv[1]]
mesh = Mesh(np.array(jax.devices()[:4]), ("data",))


def kernel(x_ref, o_ref):
    o_ref[...] = x_ref[...] * x_ref[...]


@jax.jit
@jax.shard_map(mesh=mesh, in_specs=P("data"), out_specs=P(), check_vma=False)
def sum_of_squares(x):
    squares = pl.pallas_call(kernel, out_shape=jax.ShapeDtypeStruct(x.shape, x.dtype))(x)
    return lax.psum(squares, "batch" if BUG else "data")  # fault: unbound-axis


x = np.random.default_rng(0).standard_normal((32, 128), np.float32)
out = sum_of_squares(x).block_until_ready()
if not BUG:
    np.testing.assert_allclose(out, (x * x).reshape(4, 8, 128).sum(0), atol=1e-5)
