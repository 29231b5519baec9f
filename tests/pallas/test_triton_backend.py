"""Pallas's Triton back end: blocks as views, masks, arrays of indices and atomics."""

import contextlib

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax._src import config
from jax.experimental import pallas as pl

from kit import ints, like, only, ramp, run, silent, source
from tilesan._jax import triton

plt = pytest.importorskip("jax.experimental.pallas.triton", reason="JAX has dropped it")
EIGHTS = pl.BlockSpec((8,), lambda i: (i,))


def call(kernel, out_shape, **options):
    return pl.pallas_call(kernel, out_shape, compiler_params=plt.CompilerParams(), **options)


def in_eights(kernel, size, programs=None, **options):
    specs = {"in_specs": [EIGHTS], "out_specs": EIGHTS, **options}
    return call(kernel, like(size), grid=(programs or pl.cdiv(size, 8),), **specs)


def in_place(kernel, out, programs=1, **options):
    """The first argument gives the output its start."""
    return call(kernel, out, grid=(programs,), input_output_aliases={0: 0}, **options)


def double(x_ref, o_ref):
    x = x_ref[...]
    o_ref[...] = 2 * x


def below(size):
    return pl.program_id(0) * 8 + jnp.arange(8) < size


def test_blocks_are_views_and_may_be_squeezed_and_vmapped():
    def kernel(x_ref, o_ref):
        o_ref[...] = x_ref[1, ::2] + 100 * pl.program_id(0) + 1000 * pl.num_programs(1)

    launch = call(
        kernel,
        like(3, 8),
        grid=(3, 2),
        in_specs=[pl.BlockSpec((None, 2, 8), lambda i, j: (i, 0, j))],
        out_specs=pl.BlockSpec((None, 4), lambda i, j: (i, j)),
    )
    x = ramp(2, 3, 2, 16)
    expected = x[:, :, 1, ::2] + 100 * ramp(3, 1) + 2000
    np.testing.assert_array_equal(silent(jax.vmap(launch), x), expected)


def test_a_bare_call_is_for_this_back_end_if_its_operations_are():
    def kernel(x_ref, o_ref):
        plt.store(o_ref, plt.load(x_ref, mask=jnp.arange(4) < 3, other=-1.0))

    assert silent(pl.pallas_call(kernel, like(4)), ramp(4)).tolist() == [0, 1, 2, -1]


def test_a_bare_call_under_a_gpu_target_is_for_it_where_jax_says_so():
    launch = pl.pallas_call(double, like(16), grid=(2,), in_specs=[EIGHTS], out_specs=EIGHTS)
    choice = getattr(config, "jax_pallas_use_mosaic_gpu", contextlib.nullcontext)
    with choice(False):
        np.testing.assert_array_equal(silent(launch, ramp(16), target="h100"), 2 * ramp(16))


def test_each_device_has_its_own_programs(per_device):
    def kernel(x_ref, o_ref):
        o_ref[...] = x_ref[...] + 100

    result = silent(per_device(in_eights(kernel, 16), x=2), ramp(32))
    np.testing.assert_array_equal(result, ramp(32) + 100)


def test_a_partial_block_is_silent_under_a_mask():
    def kernel(x_ref, o_ref):
        plt.store(o_ref, 2 * plt.load(x_ref, mask=below(20)), mask=below(20))

    np.testing.assert_array_equal(silent(in_eights(kernel, 20), ramp(20)), 2 * ramp(20))


def test_a_partial_block_needs_a_mask_unless_jax_adds_one():
    if triton._masks_overhang():
        np.testing.assert_array_equal(silent(in_eights(double, 20), ramp(20)), 2 * ramp(20))
        return
    finding = only("out-of-bounds", in_eights(double, 20), ramp(20))
    assert source(finding) == "x = x_ref[...]"
    assert "`x_ref[16:24]` is out of bounds for shape (20,)" in finding.message
    assert finding.program == [2, 0, 0]


def test_the_report_names_the_axis_that_the_mask_lets_through():
    def kernel(x_ref, o_ref):
        mask = (jnp.arange(4) < 3)[:, None] & (jnp.arange(8) <= 6)
        at = pl.program_id(0)
        o_ref[...] = plt.load(x_ref.at[pl.ds(at, 4), pl.ds(at, 8)], mask=mask, other=0.0)

    finding = only("out-of-bounds", call(kernel, like(4, 8), grid=(1,)), ramp(3, 6))
    assert "`x_ref[0:3, 0:7]` is out of bounds for shape (3, 6); pad dimension 1" in finding.message


@pytest.mark.parametrize("start", [-1, 5])
def test_a_lane_may_not_leave_its_block_for_the_next(start):
    def kernel(x_ref, o_ref):
        o_ref[...] = x_ref[pl.ds(start + pl.program_id(0), 4)]

    launch = call(kernel, like(4), grid=(1,), in_specs=[pl.BlockSpec((8,), lambda i: (1,))])
    finding = only("out-of-bounds", launch, ramp(24))
    assert f"`x_ref[{start}:{start + 4}]` is out of bounds for shape (8,)" in finding.message


@pytest.mark.parametrize("keep_going", [False, True])
def test_a_block_wholly_outside_is_one_finding_at_its_index_map(keep_going):
    ahead = pl.BlockSpec((8,), lambda i: (i + 1,))
    launch = in_eights(double, 16, in_specs=[ahead])
    finding = only("out-of-bounds", launch, ramp(16), keep_going=keep_going)
    assert source(finding).startswith("ahead =")
    assert "block index (2,) is out of bounds for input `x_ref`" in finding.message
    assert "program (1,)" in finding.message


@pytest.mark.parametrize("drops", [True, False])
def test_reads_outside_may_be_allowed_and_are_then_undefined(drops):
    def kernel(x_ref, o_ref):
        x = x_ref[pl.ds(4 + pl.program_id(0), 8)]
        o_ref[...] = jnp.sum(jnp.where(jnp.arange(8) < 4, x, 0) if drops else x)

    launch, options = call(kernel, like(), grid=(1,)), {"out_of_bounds_reads": "uninitialized"}
    if drops:
        assert silent(launch, ramp(8), **options) == 22
    else:
        assert source(only("uninitialized", launch, ramp(8), **options)).startswith("x = x_ref")


def test_a_masked_load_with_no_other_gives_zeros_and_a_warning():
    def kernel(x_ref, o_ref):
        x = plt.load(x_ref, mask=below(4))
        o_ref[...] = jnp.sum(x)

    result, (finding,) = run(call(kernel, like(), grid=(1,)), ramp(8))
    assert (result, finding.kind, finding.severity) == (6, "uninitialized", "warning")
    assert source(finding).startswith("x = plt.load")


@pytest.mark.parametrize(
    "index",
    [
        lambda i: (i,),
        lambda i: (i, slice(None), i),
        lambda i: (i[:, None], i[None, :], slice(1, 3)),
        lambda i: (1, slice(None), i),
    ],
)
def test_arrays_of_indices_are_numpys(index):
    def kernel(x_ref, i_ref, o_ref):
        o_ref[...] = x_ref[index(i_ref[...])]

    x, i = ramp(4, 4, 4), ints(3, 1)
    expected = x[index(i)]
    np.testing.assert_array_equal(silent(call(kernel, like(*expected.shape)), x, i), expected)


def test_a_scatter_outside_is_found_unless_it_is_masked():
    def kernel(_, i_ref, o_ref):
        plt.store(o_ref.at[i_ref[...]], jnp.ones(4), mask=i_ref[...] != -1)

    launch = in_place(kernel, like(4))
    assert silent(launch, ramp(4), ints(3, -1, 0, -1)).tolist() == [1, 1, 2, 1]
    finding = only("out-of-bounds", launch, ramp(4), ints(3, -1, 6, 0))
    assert "write of `o_ref[6:7]`" in finding.message


def test_an_index_may_be_undefined_where_it_is_masked_off():
    def kernel(x_ref, i_ref, o_ref):
        never = pl.program_id(0) > 0
        many, one = plt.load(i_ref, mask=below(2)), plt.load(i_ref.at[0], mask=never)
        x = plt.load(x_ref.at[many], mask=below(2), other=0.0)
        o_ref[...] = x + plt.load(x_ref.at[pl.ds(one, 8)], mask=below(0), other=1.0)

    result = silent(call(kernel, like(8), grid=(1,)), ramp(8), ints(*range(7, -1, -1)))
    assert result.tolist() == [8, 7, 1, 1, 1, 1, 1, 1]


def test_a_grid_that_rounds_down_is_told_of_cdiv():
    launch = in_eights(double, 20, programs=2)
    assert "`pl.cdiv`" in only("uninitialized", launch, ramp(20), severity="warning").message


def test_an_empty_grid_writes_nothing():
    finding = only("uninitialized", call(double, like(8), grid=(0,)), ramp(8), severity="warning")
    assert "8 elements of output `o_ref` are left unwritten" in finding.message


def test_programs_race_on_a_block_that_a_tpu_would_accumulate_in():
    def kernel(_, x_ref, o_ref):
        o_ref[...] += x_ref[...]

    launch = in_place(kernel, like(8), 2, in_specs=[pl.BlockSpec(), EIGHTS])
    assert source(only("race", launch, ramp(8), ramp(16))) == "o_ref[...] += x_ref[...]"


def test_programs_may_write_the_same_value():
    np.testing.assert_array_equal(silent(call(double, like(8), grid=(3,)), ramp(8)), 2 * ramp(8))


def test_programs_race_through_an_alias():
    launch = in_eights(
        double, 16, in_specs=[pl.BlockSpec((8,), lambda i: (1 - i,))], input_output_aliases={0: 0}
    )
    assert only("race", launch, ramp(16)).program == [1, 0, 0]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("add", np.add),
        ("max", np.maximum),
        ("min", np.minimum),
        ("and", np.bitwise_and),
        ("or", np.bitwise_or),
        ("xor", np.bitwise_xor),
    ],
)
def test_atomics_do_not_race_and_count_each_lane(name, expected):
    def kernel(_, i_ref, x_ref, o_ref):
        getattr(plt, f"atomic_{name}")(o_ref, (i_ref[...],), x_ref[...], mask=below(13))

    dtype = np.float32 if name in ("add", "max", "min") else np.int32
    start, i, x = np.array([7, -3, 12, 5], dtype), ints(*range(16)) % 3, ramp(16, dtype=dtype) - 4
    launch = in_place(kernel, like(4, dtype=dtype), 2, in_specs=[pl.BlockSpec(), EIGHTS, EIGHTS])
    result = silent(launch, start, i, x)
    expected.at(start, i[:13], x[:13])
    np.testing.assert_array_equal(result, start)


def test_lanes_that_add_to_one_counter_get_different_tickets():
    def kernel(_, count_ref, o_ref):
        o_ref[...] = plt.atomic_add(count_ref, (jnp.zeros(8, int),), jnp.ones(8))

    launch = in_place(kernel, [like(1), like(16)], 2, out_specs=[pl.BlockSpec(), EIGHTS])
    count, tickets = silent(launch, ramp(1))
    assert (count.tolist(), tickets.tolist()) == ([16], list(range(16)))


@pytest.mark.parametrize("atomic", [plt.atomic_add, plt.atomic_max])
def test_an_atomic_needs_an_output_that_starts_with_a_value(atomic):
    def kernel(x_ref, o_ref):
        atomic(o_ref, (slice(None),), x_ref[...])

    finding = only("uninitialized", call(kernel, like(8), grid=(2,), in_specs=[EIGHTS]), ramp(16))
    assert source(finding).startswith("atomic(")


def test_an_atomic_races_with_a_plain_write_and_may_be_out_of_bounds():
    def kernel(_, i_ref, o_ref):
        @pl.when(pl.program_id(0) == 0)
        def _():
            o_ref[0] = 0.0

        plt.atomic_add(o_ref, (i_ref[0],), 1.0)

    launch = in_place(kernel, like(2), 2)
    assert silent(launch, ramp(2), ints(1)).tolist() == [0, 3]
    assert source(only("race", launch, ramp(2), ints(0))).startswith("plt.atomic_add")
    assert "write of `o_ref[2]`" in only("out-of-bounds", launch, ramp(2), ints(2)).message


def locking(release):
    def kernel(_, __, lock_ref, o_ref):
        lax.while_loop(lambda held: held == 1, lambda _: plt.atomic_cas(lock_ref, 0, 1), 1)
        if release == "early":
            plt.atomic_xchg(lock_ref, (), 0)
        o_ref[...] += 1
        plt.debug_barrier()
        if release == "late":
            plt.atomic_xchg(lock_ref, (), 0)

    outputs = [like(dtype=np.int32), like(4)]
    launch = call(kernel, outputs, grid=(3,), input_output_aliases={0: 0, 1: 1})
    return launch, np.int32(0), ramp(4)


def test_a_lock_orders_programs():
    assert silent(*locking("late"))[1].tolist() == [3, 4, 5, 6]
    assert source(only("race", *locking("early"))) == "o_ref[...] += 1"
    finding = only("deadlock", *locking("never"))
    assert "atomic_cas" in source(finding)
    assert (finding.argument, finding.program) == ("lock_ref", [1, 0, 0])


@pytest.mark.parametrize(
    "poll", [lambda ref: plt.atomic_add(ref, (), 0), lambda ref: plt.load(ref, volatile=True)]
)
@pytest.mark.parametrize("count", [lambda tries: tries, lambda tries: tries + 1])
def test_a_program_may_wait_for_a_later_one(poll, count):
    def kernel(_, flag_ref, o_ref):
        @pl.when(pl.program_id(0) == 0)
        def _():
            seen, _ = lax.while_loop(
                lambda now: (now[0] == 0) & (now[1] >= 0),
                lambda now: (poll(flag_ref), count(now[1])),
                (0, 0),
            )
            o_ref[0] = o_ref[1] + seen

        @pl.when(pl.program_id(0) == 1)
        def _():
            o_ref[1] = 5.0
            plt.atomic_add(flag_ref, (), 1)

    launch = in_place(kernel, [like(dtype=np.int32), like(2)], 2)
    assert silent(launch, np.int32(0))[1].tolist() == [6, 5]


@pytest.mark.parametrize(
    ("precision", "kept"),
    [
        (None, 10),
        (lax.Precision.HIGH, 10),
        (lax.Precision.HIGHEST, 23),
        (lax.DotAlgorithmPreset.TF32_TF32_F32_X3, 23),
        (lax.DotAlgorithmPreset.BF16_BF16_F32, 7),
    ],
)
def test_a_dot_keeps_the_bits_of_its_precision(precision, kept):
    def kernel(a_ref, b_ref, o_ref):
        o_ref[...] = plt.dot(a_ref[...], b_ref[...], precision=precision)

    bits = [7, 10, 20]
    a = np.full((16, 16), 1 + sum(2.0**-bit for bit in bits), np.float32)
    result = silent(call(kernel, like(16, 16)), a, np.eye(16, dtype=np.float32))
    assert (result == 1 + sum(2.0**-bit for bit in bits if bit <= kept)).all()


def test_inline_assembly_runs():
    def kernel(x_ref, o_ref):
        (result,) = plt.elementwise_inline_asm(
            "fma.rn.f32 $0, $1, $2, $1;",
            args=[x_ref[...], plt.approx_tanh(x_ref[...])],
            constraints="=f,f,f",
            pack=1,
            result_shape_dtypes=[like(8)],
        )
        o_ref[...] = result

    x = ramp(8) / 4
    expected = x + x * np.tanh(x)
    np.testing.assert_allclose(silent(call(kernel, like(8)), x), expected, atol=2e-3)


def test_hints_are_checked():
    def kernel(x_ref, i_ref, o_ref):
        start = pl.multiple_of(i_ref[0], 4)
        i = plt.max_contiguous(pl.multiple_of(i_ref[...], 4), 4)
        o_ref[...] = x_ref[i] + x_ref[start]

    launch = call(kernel, like(4))
    assert silent(launch, ramp(8), ints(4, 5, 6, 7)).tolist() == [8, 9, 10, 11]
    assert source(only("tile-alignment", launch, ramp(8), ints(2, 3, 4, 5))).startswith("start")
    finding = only("misaligned", launch, ramp(8), ints(0, 1, 4, 5), severity="warning")
    assert "max_contiguous" in finding.message


def test_a_size_that_is_no_power_of_two_is_refused_at_its_line():
    finding = only("lowering", call(double, like(6)), ramp(6))
    assert "power of 2" in finding.message
    assert source(finding) == "x = x_ref[...]"


def test_scalar_prefetch_is_refused_as_jax_refuses_it():
    from jax.experimental.pallas import tpu as pltpu

    spec = pltpu.PrefetchScalarGridSpec(1, (1,), [pl.BlockSpec((8,), lambda i, at: (at[0],))])
    launch = call(lambda _, *refs: double(*refs), like(8), grid_spec=spec)
    assert "scalar prefetch" in only("lowering", launch, ints(1), ramp(16)).message
    assert only("out-of-bounds", launch, ints(2), ramp(16)).argument
