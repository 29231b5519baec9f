"""A kernel under `shard_map`: the devices meet, and the whole mesh is one launch."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu
from numpy.testing import assert_array_equal

import tilesan

SHARD = jax.ShapeDtypeStruct((8, 128), jnp.float32)
X = np.arange(4 * 8 * 128, dtype=np.float32).reshape(32, 128)


def shift(x):
    def send_right(x_ref, o_ref, sent, received):
        right = {"x": lax.rem(lax.axis_index("x") + 1, lax.axis_size("x"))}
        copy = pltpu.make_async_remote_copy(x_ref, o_ref, sent, received, right)
        copy.start()
        copy.wait()

    hbm = pl.BlockSpec(memory_space=pl.ANY)
    semaphores = [pltpu.SemaphoreType.DMA] * 2
    return pl.pallas_call(
        send_right, out_shape=SHARD, in_specs=[hbm], out_specs=hbm, scratch_shapes=semaphores
    )(x)


def add_position(x):
    def kernel(x_ref, o_ref):
        o_ref[...] = x_ref[...] + lax.axis_index("x")

    return pl.pallas_call(kernel, out_shape=SHARD)(x)


def read_own_row(x):
    def kernel(x_ref, o_ref):
        o_ref[...] = x_ref[...] + x_ref[pl.ds(5 + lax.axis_index("x"), 1), :]

    return pl.pallas_call(kernel, out_shape=SHARD)(x)


def test_a_mesh_is_one_launch(per_device, clean):
    assert_array_equal(per_device(shift, x=4)(X), np.roll(X, 8, 0))
    assert clean.launches == 1


def test_a_position_is_in_the_mesh_whatever_the_devices_ids(clean):
    mesh = jax.sharding.Mesh(np.array(jax.devices())[[6, 1, 4, 3]], "x")
    split = jax.sharding.PartitionSpec("x")
    eager = jax.shard_map(add_position, mesh=mesh, in_specs=split, out_specs=split, check_vma=False)
    assert_array_equal(eager(X), X + np.arange(32)[:, None] // 8)


def test_devices_meet_at_each_turn_and_between_collectives(per_device, clean):
    def turn(x, _):
        return lax.ppermute(shift(x), "x", [(i, (i + 1) % 4) for i in range(4)]), None

    result = per_device(lambda x: lax.scan(turn, x, length=5)[0], x=4)(X)
    assert_array_equal(result, np.roll(X, 2 * 5 * 8, 0))
    assert clean.launches == 5


def test_two_calls_of_one_function_do_not_mix(per_device, clean):
    once = jax.jit(shift)
    result = per_device(lambda x: once(x) - 3 * once(x + 1), x=4)(X)
    assert_array_equal(result, np.roll(X - 3 * (X + 1), 8, 0))


def test_a_kernel_that_only_some_devices_run(per_device, clean):
    def on_odd_devices(x):
        return lax.cond(lax.axis_index("x") % 2 == 1, add_position, lambda x: x, x)

    assert_array_equal(per_device(on_odd_devices, x=4)(X), X + np.repeat([0, 1, 0, 3], 8)[:, None])


def test_one_devices_fault_leaves_none_waiting_in_a_collective(per_device, report):
    with pytest.raises(tilesan.KernelFault, match="x=3"):
        per_device(lambda x: read_own_row(lax.psum(read_own_row(x), "x")), x=4)(X)
    assert (report.launches, len(report.findings)) == (1, 1)
    assert_array_equal(per_device(shift, x=4)(X), np.roll(X, 8, 0))
