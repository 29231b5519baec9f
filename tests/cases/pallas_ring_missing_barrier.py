"""A ring all-reduce passes shards through one inbox per device. With no barrier between rounds, a
fast device can send its next shard while its neighbour is still reading the previous one."""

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
mesh = Mesh(np.array(jax.devices()[:N]), ("ring",))


def kernel(x_ref, o_ref, outbox, inbox, send_sem, recv_sem, free_sem):
    me = lax.axis_index("ring")
    left, right = (lax.rem(me + N - 1, N),), (lax.rem(me + 1, N),)

    def wait_for_right_neighbour(sem):
        pl.semaphore_signal(sem, device_id=left)
        pl.semaphore_wait(sem, 1)

    o_ref[...] = x_ref[...]
    outbox[...] = x_ref[...]
    wait_for_right_neighbour(pltpu.get_barrier_semaphore())
    for hop in range(N - 1):
        if hop > 0 and not BUG:
            wait_for_right_neighbour(free_sem)
        copy = pltpu.make_async_remote_copy(outbox, inbox, send_sem, recv_sem, right)  # fault: race
        copy.start()  # fault: race
        copy.wait()
        received = inbox[...]  # fault: race
        o_ref[...] += received
        outbox[...] = received


@jax.jit
@jax.shard_map(mesh=mesh, in_specs=P("ring"), out_specs=P("ring"), check_vma=False)
def all_reduce(x):
    box, dma = pltpu.VMEM(x.shape, x.dtype), pltpu.SemaphoreType.DMA
    return pl.pallas_call(
        kernel,
        out_shape=jax.ShapeDtypeStruct(x.shape, x.dtype),
        scratch_shapes=[box, box, dma, dma, pltpu.SemaphoreType.REGULAR],
        compiler_params=pltpu.CompilerParams(collective_id=0),
    )(x)


x = np.random.default_rng(0).standard_normal((N * 8, 128), np.float32)
out = all_reduce(x).block_until_ready()
if not BUG:
    np.testing.assert_allclose(out, np.tile(x.reshape(N, 8, 128).sum(0), (N, 1)), atol=1e-5)
