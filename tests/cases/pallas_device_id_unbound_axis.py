"""Every device sends its shard to the next one. The mesh axis was renamed to "ring", but the
device_id of the remote copy still names "x"."""

import sys

import jax
import numpy as np
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu
from jax.sharding import Mesh
from jax.sharding import PartitionSpec as P

jax.config.update("jax_num_cpu_devices", 4)

BUG = {"bug": True, "ok": False}[sys.argv[1]]
N = 4
COPY_AXIS = "x" if BUG else "ring"
mesh = Mesh(np.array(jax.devices()[:N]), ("ring",))


def kernel(x_hbm, o_hbm, send_sem, recv_sem):
    me = lax.axis_index("ring")
    ready = pltpu.get_barrier_semaphore()
    pl.semaphore_signal(ready, device_id={"ring": lax.rem(me + N - 1, N)})
    pl.semaphore_wait(ready, 1)

    to = {COPY_AXIS: lax.rem(me + 1, N)}
    copy = pltpu.make_async_remote_copy(x_hbm, o_hbm, send_sem, recv_sem, to)  # fault: unbound-axis
    copy.start()  # fault: unbound-axis
    copy.wait()


@jax.jit
@jax.shard_map(mesh=mesh, in_specs=P("ring"), out_specs=P("ring"), check_vma=False)
def shift(x):
    return pl.pallas_call(
        kernel,
        out_shape=jax.ShapeDtypeStruct(x.shape, x.dtype),
        in_specs=[pl.BlockSpec(memory_space=pl.ANY)],
        out_specs=pl.BlockSpec(memory_space=pl.ANY),
        scratch_shapes=[pltpu.SemaphoreType.DMA] * 2,
        compiler_params=pltpu.CompilerParams(collective_id=0),
    )(x)


x = np.random.default_rng(0).standard_normal((N * 8, 128), np.float32)
out = shift(x).block_until_ready()
if not BUG:
    np.testing.assert_array_equal(out, np.roll(x, 8, axis=0))
