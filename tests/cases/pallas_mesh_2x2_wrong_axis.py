"""Devices of a 2x2 mesh swap shards along "model". The partner's coordinate is worked out from the
"data" index, so two devices address themselves and the other two are never signalled."""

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
mesh = Mesh(np.array(jax.devices()[:4]).reshape(2, 2), ("data", "model"))
SPEC = P("data", "model")


def kernel(x_hbm, o_hbm, send_sem, recv_sem):
    partner = {"model": 1 - lax.axis_index("data" if BUG else "model")}
    ready = pltpu.get_barrier_semaphore()
    pl.semaphore_signal(ready, device_id=partner)
    pl.semaphore_wait(ready, 1)  # fault: deadlock

    copy = pltpu.make_async_remote_copy(x_hbm, o_hbm, send_sem, recv_sem, partner)
    copy.start()
    copy.wait()


@jax.jit
@jax.shard_map(mesh=mesh, in_specs=SPEC, out_specs=SPEC, check_vma=False)
def swap(x):
    return pl.pallas_call(
        kernel,
        out_shape=jax.ShapeDtypeStruct(x.shape, x.dtype),
        in_specs=[pl.BlockSpec(memory_space=pl.ANY)],
        out_specs=pl.BlockSpec(memory_space=pl.ANY),
        scratch_shapes=[pltpu.SemaphoreType.DMA] * 2,
        compiler_params=pltpu.CompilerParams(collective_id=0),
    )(x)


x = np.random.default_rng(0).standard_normal((16, 256), np.float32)
out = swap(x).block_until_ready()
if not BUG:
    np.testing.assert_array_equal(out, np.roll(x, 128, axis=1))
