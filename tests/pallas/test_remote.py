"""Copies and signals between devices and between cores."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax._src.pallas.primitives import DeviceIdType
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

from kit import DMA, HBM, REGULAR, like, only, ramp, run, silent, source, vmem

X = ramp(32, 128)
SHARDS = X.reshape(4, 8, 128)


def sending(device_id, **options):
    def kernel(x_hbm, o_hbm, sent, received):
        copy = pltpu.make_async_remote_copy(x_hbm, o_hbm, sent, received, device_id(), **options)
        copy.start()
        copy.wait()

    specs = {"in_specs": [HBM], "out_specs": HBM, "scratch_shapes": [DMA, DMA]}
    return pl.pallas_call(kernel, like(8, 128), **specs)


def other(axis):
    return 1 - lax.axis_index(axis)


def following(*axes):
    return lax.rem(lax.axis_index(axes) + 1, 4)


@pytest.mark.parametrize(
    ("device_id", "options", "senders"),
    [
        (lambda: {"y": other("y")}, {}, [1, 0, 3, 2]),
        (lambda: {"x": other("x")}, {}, [2, 3, 0, 1]),
        (lambda: (other("x"), other("y")), {}, [3, 2, 1, 0]),
        (lambda: {("y", "x"): following("y", "x")}, {}, [3, 2, 0, 1]),
        (lambda: following("x", "y"), {"device_id_type": DeviceIdType.LOGICAL}, [3, 0, 1, 2]),
    ],
)
def test_each_way_to_name_a_device(device_id, options, senders, per_device):
    result = silent(per_device(sending(device_id, **options), x=2, y=2), X)
    np.testing.assert_array_equal(result.reshape(SHARDS.shape), SHARDS[senders])


def test_a_coordinate_outside_its_axis_is_not_another_device(per_device):
    call = sending(lambda: (lax.axis_index("x"), lax.axis_index("y") + 1))
    finding = only("out-of-bounds", per_device(call, x=2, y=2), X)
    assert finding.message == "there is no device at position 2 along `y`, as there are only 2"
    assert finding.device == [0, 1]


def test_an_unknown_key_is_an_unbound_axis(per_device):
    finding = only("unbound-axis", per_device(sending(lambda: {"ys": 0}), x=2, y=2), X)
    assert "`x` and `y`; did you mean `y`?" in finding.message


def test_two_senders_to_one_place_race(per_device):
    only("race", per_device(sending(lambda: {"x": 0}), x=4), X)


def ring_sum(without=None):
    """An all-reduce through one inbox, less one of its steps."""

    def kernel(x_ref, o_ref, outbox, inbox, sent, received, free):
        me = lax.axis_index("x")
        o_ref[...] = outbox[...] = x_ref[...]

        @pl.loop(0, 3)
        def _(hop):
            copy = pltpu.make_async_remote_copy(outbox, inbox, sent, received, (me + 1) % 4)
            steps = {
                "signal": lambda: pl.semaphore_signal(free, device_id=(me + 3) % 4),
                "wait": lambda: pl.semaphore_wait(free),
                "start": copy.start,
                "wait_send": copy.wait_send,
                "wait_recv": copy.wait_recv,
            }
            for name, step in steps.items():
                if name != without:
                    step()
            outbox[...] = inbox[...]
            o_ref[...] += inbox[...]

    scratch = [vmem(8, 128), vmem(8, 128), DMA, DMA, REGULAR]
    return pl.pallas_call(kernel, like(8, 128), scratch_shapes=scratch)


@pytest.mark.parametrize("schedule", ["forward", "reverse", 7])
@pytest.mark.parametrize(
    ("without", "kind"),
    [
        (None, None),
        ("signal", "deadlock"),
        ("wait", "race"),
        ("start", "deadlock"),
        ("wait_send", "race"),
        ("wait_recv", "race"),
    ],
)
def test_each_step_of_a_ring_is_needed(without, kind, schedule, per_device):
    result, findings = run(per_device(ring_sum(without), x=4), X, schedule=schedule)
    assert [finding.kind for finding in findings] == ([kind] if kind else [])
    assert kind or (result.reshape(SHARDS.shape) == SHARDS.sum(0)).all()


def test_a_deadlock_tells_who_waits_where(per_device):
    def kernel(x_ref, o_ref, first, second):
        pl.semaphore_signal(first, device_id=0)
        pl.when(lax.axis_index("x") == 0)(lambda: pl.semaphore_wait(first, 5))
        pl.semaphore_wait(second)

    call = pl.pallas_call(kernel, like(8, 128), scratch_shapes=[REGULAR, REGULAR])
    finding = only("deadlock", per_device(call, x=4), X)
    assert finding.message == "nothing can end the wait on `first`: 4 devices wait for ever"
    rest = finding.related[-1]
    assert (source(rest), rest.device) == ("pl.semaphore_wait(second)", [1])


def test_a_leak_is_blamed_on_the_sender(per_device):
    def kernel(x_ref, o_ref, sem):
        o_ref[...] = x_ref[...]
        pl.when(lax.axis_index("x") == 2)(lambda: pl.semaphore_signal(sem, device_id=1))

    call = pl.pallas_call(kernel, like(8, 128), scratch_shapes=[REGULAR])
    finding = only("semaphore-leak", per_device(call, x=4), X)
    assert finding.device == [2] and "`sem` of device (x=1) still holds 1" in finding.message


def test_a_poll_of_a_semaphore_lets_the_others_run(per_device):
    def kernel(x_ref, o_ref, sem):
        o_ref[...] = x_ref[...]
        pl.semaphore_signal(sem, device_id=(lax.axis_index("x") + 1) % 4)
        lax.while_loop(lambda count: count == 0, lambda _: pl.semaphore_read(sem), 0)
        pl.semaphore_wait(sem)

    silent(per_device(pl.pallas_call(kernel, like(8, 128), scratch_shapes=[REGULAR]), x=4), X)


def on_two_cores(has_barrier):
    """Each core fills its half of the first output, and copies the other's to the second."""

    def kernel(x_hbm, halves, swapped, stage, sem):
        me = lax.axis_index("core")
        pltpu.sync_copy(x_hbm.at[me], halves.at[me])
        if has_barrier:
            pl.semaphore_signal(sem, device_id={"core": 1 - me})
            pl.semaphore_wait(sem)
        pltpu.sync_copy(halves.at[1 - me], stage)
        stage[...] += jnp.float32(me)
        pltpu.sync_copy(stage, swapped.at[me])

    def call(x):
        make = getattr(pltpu, "create_tensorcore_mesh", None) or pltpu.TensorCoreMesh
        mesh = make(axis_name="core", num_cores=2)
        shapes = [like(2, 8, 128)] * 2
        return pl.kernel(kernel, shapes, mesh=mesh, scratch_types=[vmem(8, 128), REGULAR])(x)

    return jax.jit(call)


def test_cores_share_hbm_and_need_a_barrier():
    x = ramp(2, 8, 128)
    np.testing.assert_array_equal(silent(on_two_cores(True), x, target="v5p")[1], [x[1], x[0] + 1])
    finding = only("race", on_two_cores(False), x, target="v5p")
    assert (finding.argument, finding.core) == ("halves", 1)
