"""Views of refs: what they hold, and where they end."""

import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

from kit import DMA, HBM, SMEM, ints, like, only, ramp, run, silent, source, vmem

# A TPU refuses many of these views, but each has a meaning.
ANY_VIEW = {"checks": "no-lowering,no-tile-alignment"}
WORDS = {1: np.uint8, 2: np.uint16, 4: np.uint32}


def repacked(array, dtype):
    """As a TPU casts: along the second-last axis."""
    swapped = np.ascontiguousarray(array.swapaxes(-1, -2))
    return swapped.view(dtype).swapaxes(-1, -2)


def random_index(rng, shape):
    spans = []
    for axis, size in enumerate(shape):
        start, stride = rng.randrange(size), rng.choice([1, 1, 2, 3])
        if axis < len(shape) - 2 and rng.random() < 0.4:
            spans.append((start, None, None))
        elif rng.random() < 0.4:
            spans.append((0, size, 1))
        else:
            spans.append((start, rng.randint(1, (size - start - 1) // stride + 1), stride))
    return (
        lambda ref, zero: ref.at[
            tuple(a + zero if n is None else pl.ds(a + zero, n, step) for a, n, step in spans)
        ],
        lambda array: array[
            tuple(a if n is None else slice(a, a + n * step, step) for a, n, step in spans)
        ],
    )


def random_transform(rng, array):
    choice = rng.random()
    if choice < 0.5:
        return random_index(rng, array.shape)
    if choice < 0.7:
        rows = rng.choice([n for n in range(1, array.size + 1) if array.size % n == 0])
        shape = (rows, array.size // rows)
        return lambda ref, _: ref.reshape(shape), lambda array: array.reshape(shape)
    sizes = [size for size in WORDS if array.shape[-2] * array.itemsize % size == 0]
    dtype = WORDS[rng.choice(sizes)]
    return lambda ref, _: ref.bitcast(dtype), lambda array: repacked(array, dtype)


def random_view(seed, array):
    rng, steps = random.Random(seed), []
    for _ in range(rng.randint(1, 4)):
        steps.append(random_transform(rng, array))
        array = steps[-1][1](array)

    def of_ref(ref, zero):
        for step, _ in steps:
            ref = step(ref, zero)
        return ref

    def of_array(array):
        for _, step in steps:
            array = step(array)
        return array

    return of_ref, of_array


@pytest.mark.parametrize("batch", range(4))
def test_random_views_read_and_write_what_numpy_does(batch):
    x = np.random.default_rng(batch).integers(0, 1 << 16, (3, 8, 6), np.uint16)
    views = [random_view(30 * batch + i, x) for i in range(30)]
    seen = [of_array(x) for _, of_array in views]

    def kernel(zero, x_ref, *outputs):
        for (view, _), read, written in zip(views, outputs[::2], outputs[1::2], strict=True):
            read[...] = view(x_ref, zero[0])[...]
            written[...] = x_ref[...]
            view(written, zero[0])[...] = ~read[...]

    shapes = [like(*each.shape, dtype=each.dtype) for part in seen for each in (part, x)]
    call = pl.pallas_call(kernel, shapes, in_specs=[SMEM, pl.BlockSpec()])
    results = silent(call, ints(0), x, **ANY_VIEW)
    for (_, view), part, read, written in zip(
        views, seen, results[::2], results[1::2], strict=True
    ):
        np.testing.assert_array_equal(read, part)
        np.testing.assert_array_equal(view(written), ~part)
        assert (written.view(np.uint8) != x.view(np.uint8)).sum() == part.nbytes


def with_index(body, scratch=()):
    """body(i, x_ref, o_ref, ...) on arrays of (16, 128), with `i` known only at run time."""

    def kernel(index, x_ref, o_ref, *rest):
        o_ref[...] = x_ref[...]
        body(index[0], x_ref, o_ref, *rest)

    specs = {"in_specs": [SMEM, pl.BlockSpec()], "scratch_shapes": scratch}
    call = jax.jit(pl.pallas_call(kernel, like(16, 128), **specs))
    return lambda i: call(ints(i), ramp(16, 128))


@with_index
def read_rows(i, x_ref, o_ref):
    o_ref[:8] = x_ref[pl.ds(i, 8)]


@with_index
def write_row(i, x_ref, o_ref):
    o_ref[i] = x_ref[0]


@with_index
def read_in_view(i, x_ref, o_ref):
    o_ref[:4] = x_ref.at[:8][pl.ds(i, 4)]


@with_index
def read_strided(i, x_ref, o_ref):
    o_ref[:4] = x_ref[pl.ds(i, 4, 3)]


def test_every_start_is_allowed_just_if_it_fits():
    for start in range(-18, 19):
        result, findings = run(read_rows, start)
        assert bool(findings) == (not 0 <= start <= 8)
        assert findings or (result[:8] == ramp(16, 128)[start : start + 8]).all()


@pytest.mark.parametrize(
    ("call", "good", "bad", "message"),
    [
        (read_rows, 8, -12, "read of `x_ref[-12:-4, 0:128]` is out of bounds for shape (16, 128)"),
        (write_row, 15, 16, "write of `o_ref[16, 0:128]` is out of bounds for shape (16, 128)"),
        (write_row, 0, -1, "write of `o_ref[-1, 0:128]` is out of bounds for shape (16, 128)"),
        (read_strided, 6, 7, "read of `x_ref[7:17:3, 0:128]` is out of bounds for shape (16, 128)"),
        (read_rows, 8, 16, "read of `x_ref[16:24, 0:128]` is out of bounds for shape (16, 128)"),
        (
            read_in_view,
            4,
            5,
            "read of [5:9, 0:128] is out of bounds for a view of `x_ref` with shape (8, 128)",
        ),
    ],
)
def test_a_bad_index_names_the_buffer_the_range_and_the_shape(call, good, bad, message):
    silent(call, good)
    assert only("out-of-bounds", call, bad).message == message


def test_an_overshooting_tile_is_told_its_padding():
    finding = only("out-of-bounds", read_rows, 11)
    assert finding.message.endswith("; pad dimension 0 by 3")
    assert (finding.start, finding.stop, finding.shape) == ([11, 0], [19, 128], [16, 128])
    assert (finding.padding, finding.argument, finding.lanes) == ([3, 0], "x_ref", 3 * 128)
    assert source(finding) == "o_ref[:8] = x_ref[pl.ds(i, 8)]"


def test_the_padded_dimension_is_the_arrays():
    def kernel(x_ref, o_ref):
        o_ref[...] = x_ref[pl.ds(pl.program_id(0) + 5, 8)]

    specs = [pl.BlockSpec((None, 12, 128), lambda i: (i, 0, 0))]
    call = pl.pallas_call(kernel, like(8, 128), grid=1, in_specs=specs)
    assert only("out-of-bounds", call, ramp(2, 12, 128)).padding == [0, 1, 0]


def test_scratch_memory_has_bounds():
    def body(i, x_ref, o_ref, slots):
        slots[i] = x_ref[...]

    assert only("out-of-bounds", with_index(body, [vmem(2, 16, 128)]), 2).argument == "rest[0]"


def test_keep_going_drops_only_the_lanes_outside():
    @with_index
    def call(i, x_ref, o_ref):
        o_ref[pl.ds(i, 8)] = -x_ref[:8]

    result, findings = run(call, 12, keep_going=True)
    x = ramp(16, 128)
    assert len(findings) == 1
    np.testing.assert_array_equal(result, np.concatenate([x[:12], -x[:4]]))


def test_a_write_may_not_leave_even_if_reads_may():
    only("out-of-bounds", write_row, 16, out_of_bounds_reads="uninitialized")


def test_a_masked_store_touches_only_its_active_lanes():
    @with_index
    def call(i, x_ref, o_ref):
        row = jax.lax.broadcasted_iota(jnp.int32, (8, 128), 0)
        pltpu.store(o_ref.at[pl.ds(i, 8)], -x_ref[:8], mask=row < 4)

    x = ramp(16, 128)
    np.testing.assert_array_equal(silent(call, 12), np.concatenate([x[:12], -x[:4]]))
    assert only("out-of-bounds", call, 13).lanes == 128


def test_a_swap_gives_the_old_value():
    @with_index
    def call(i, x_ref, o_ref):
        o_ref[8:] = jax.ref.swap(o_ref, pl.ds(0, 8), -x_ref[:8])

    x = ramp(16, 128)
    np.testing.assert_array_equal(silent(call, 0), np.concatenate([-x[:8], x[:8]]))


def test_an_input_that_the_kernel_writes_keeps_its_value():
    def kernel(x_hbm, o_hbm, stage, sem):
        stage[...] = jnp.zeros_like(stage)
        pltpu.async_copy(stage, x_hbm, sem).wait()
        pltpu.async_copy(x_hbm, o_hbm, sem).wait()

    x = jnp.ones((8, 128))
    specs = {"in_specs": [HBM], "out_specs": HBM, "scratch_shapes": [vmem(8, 128), DMA]}
    assert not silent(pl.pallas_call(kernel, like(8, 128), **specs), x).any()
    assert np.asarray(x).all()


def test_an_aliased_array_is_named_as_the_line_names_it():
    def kernel(at, x_hbm, o_hbm, sem):
        pltpu.async_copy(x_hbm.at[at[0]], o_hbm.at[at[1]], sem).wait()

    specs = {"in_specs": [SMEM, HBM], "out_specs": HBM, "scratch_shapes": [DMA]}
    call = jax.jit(pl.pallas_call(kernel, like(2, 8, 128), input_output_aliases={1: 0}, **specs))
    x = ramp(2, 8, 128)
    np.testing.assert_array_equal(silent(call, ints(0, 1), x), x[[0, 0]])
    assert only("out-of-bounds", call, ints(2, 0), x).argument == "x_hbm"
    assert only("out-of-bounds", call, ints(0, 2), x).argument == "o_hbm"


def test_a_copy_may_have_a_dynamic_size():
    def kernel(count, x_hbm, o_ref, sem):
        o_ref[...] = jnp.zeros_like(o_ref)
        some = pl.ds(0, count[0])
        pltpu.async_copy(x_hbm.at[some], o_ref.at[some], sem).wait()

    call = jax.jit(
        pl.pallas_call(kernel, like(4, 8, 128), in_specs=[SMEM, HBM], scratch_shapes=[DMA])
    )
    x = ramp(3, 8, 128) + 1
    for count in range(4):
        assert silent(call, ints(count), x).any(axis=(1, 2)).sum() == count
    for count in (4, -1):
        assert only("out-of-bounds", call, ints(count), x).argument == "x_hbm"


def test_a_false_multiple_is_an_error():
    @with_index
    def call(i, x_ref, o_ref):
        o_ref[:8] = x_ref[pl.ds(pl.multiple_of(i, 8), 8)]

    silent(call, 8)
    assert "multiple of 8, but the value is 4" in only("tile-alignment", call, 4).message


def test_a_kernel_may_close_over_a_traced_scalar():
    make = getattr(pltpu, "create_tensorcore_mesh", None) or pltpu.TensorCoreMesh

    @jax.jit
    def pick(x, index):
        @pl.kernel(out_type=like(8, 128), mesh=make(axis_name="core", num_cores=1))
        def kernel(x_ref, o_ref):
            pltpu.sync_copy(x_ref.at[index], o_ref)

        return kernel(x)

    x = ramp(3, 8, 128)
    np.testing.assert_array_equal(silent(pick, x, 2), x[2])
    only("out-of-bounds", pick, x, 3)


def test_the_padding_of_a_padded_ref_is_undefined():
    pallas = pytest.importorskip("jax.pallas")

    def total(kept):
        def kernel(x_ref, o_ref):
            x = pallas.pad_ref(x_ref, (8, 256))[:, 128:]
            is_kept = jax.lax.broadcasted_iota(np.int32, x.shape, 1) < kept
            o_ref[...] = jnp.where(is_kept, x, 0).sum(1, keepdims=True)

        return pl.pallas_call(kernel, like(8, 1))

    x = ramp(8, 200)
    np.testing.assert_array_equal(silent(total(72), x)[:, 0], x[:, 128:].sum(1))
    only("uninitialized", total(73), x)


def test_a_ref_in_any_memory_is_in_hbm():
    tpu = pytest.importorskip("jax.pallas.tpu")

    def kernel(x_ref, o_ref):
        for i, space in enumerate([pltpu.HBM, pltpu.VMEM]):
            o_ref[i] = tpu.has_memory_space(x_ref, space).astype(np.int32)

    call = pl.pallas_call(kernel, like(2, dtype=np.int32), in_specs=[HBM], out_specs=SMEM)
    assert silent(call, ramp(8, 128)).tolist() == [1, 0]


def test_a_stride_of_zero_repeats_a_row():
    def kernel(row, x_ref, o_ref):
        o_ref[...] = x_ref[pl.ds(row[0], 8, 0), :]

    call = pl.pallas_call(kernel, like(8, 128), in_specs=[SMEM, pl.BlockSpec()])
    x = ramp(8, 128)
    np.testing.assert_array_equal(silent(call, ints(7), x), x[[7] * 8])
    only("out-of-bounds", call, ints(8), x)


def test_a_ref_of_nibbles_may_be_cast_to_other_nibbles():
    def kernel(x_ref, o_ref):
        o_ref[...] = x_ref.bitcast(jnp.uint4)[...].astype(np.int32)

    x = ramp(64, 128, dtype=np.int32) % 16 - 8
    call = pl.pallas_call(kernel, like(64, 128, dtype=np.int32))
    np.testing.assert_array_equal(silent(call, x.astype(jnp.int4)), x % 16)


def test_lanes_that_a_ref_was_lent_show_through_every_window():
    def kernel(x_ref, o_ref, slots, done):
        pltpu.async_copy(x_ref.at[pl.ds(0, 16)], slots.at[0], done).wait()
        pltpu.async_copy(x_ref.at[pl.ds(16, 16)], slots.at[1], done).wait()
        first = slots[0]
        slots[0] = first + slots[1]
        doubled = slots[0] * 2
        slots[0, 8:] = first[:8]
        slots[1, :, :64] = doubled[:, :64]
        o_ref[:16] = slots[0] + first
        pltpu.async_copy(slots.at[1], slots.at[0], done).wait()
        o_ref[16:] = slots[0]

    x = ramp(32, 128)
    scratch = [vmem(2, 16, 128), pltpu.SemaphoreType.DMA]
    call = pl.pallas_call(kernel, like(32, 128), in_specs=[HBM], scratch_shapes=scratch)
    upper, lower = x[:16] + x[16:], x[16:].copy()
    lower[:, :64] = upper[:, :64] * 2
    upper[8:] = x[:8]
    np.testing.assert_array_equal(silent(call, x), np.concatenate([upper + x[:16], lower]))
