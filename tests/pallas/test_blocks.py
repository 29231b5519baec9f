"""Grids and BlockSpecs: what a step is given, and what becomes of what it writes."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

from kit import SMEM, ints, like, only, ramp, rows, run, semantics, silent, source, vmem
from tilesan._jax.lint import retiles_few_rows


def copy(x_ref, o_ref):
    o_ref[...] = x_ref[...]


def gather(x, reads, writes, out_rows=32, **options):
    """Step i copies block reads[i] to block writes[i]."""
    spec = pltpu.PrefetchScalarGridSpec(
        2,
        grid=(len(reads),),
        in_specs=[rows(lambda i, reads, writes: (reads[i], 0))],
        out_specs=rows(lambda i, reads, writes: (writes[i], 0)),
    )

    def kernel(reads, writes, x_ref, o_ref):
        o_ref[...] = x_ref[...]

    call = pl.pallas_call(kernel, like(out_rows, 128), grid_spec=spec, **options)
    return call(ints(*reads), ints(*writes), x)


def test_index_maps_read_prefetched_scalars():
    x = ramp(32, 128)
    result = silent(gather, x, [3, 1, 1, 0], [0, 1, 2, 3])
    np.testing.assert_array_equal(result, x.reshape(4, 8, 128)[[3, 1, 1, 0]].reshape(32, 128))


@pytest.mark.parametrize("bad", [4, -1, -2, 2**30])
def test_a_bad_block_names_its_index_its_input_and_its_step(bad):
    finding = only("out-of-bounds", gather, ramp(32, 128), [0, 1, bad, 3], range(4))
    assert finding.message == (
        f"block index ({bad}, 0) is out of bounds for input `x_ref` (args[2]) at grid step (2,): "
        f"it is [{8 * bad}:{8 * bad + 8}, 0:128] of shape (32, 128)"
    )
    assert (finding.block, finding.program) == ([bad, 0], [2, 0, 0])
    assert "reads[i]" in source(finding)


@pytest.mark.parametrize("reads", ["raise", "uninitialized"])
def test_an_output_block_may_never_be_outside(reads):
    finding = only(
        "out-of-bounds", gather, ramp(32, 128), range(4), [0, 1, 2, 4], out_of_bounds_reads=reads
    )
    assert "for output `o_ref`" in finding.message


def test_an_input_block_outside_is_undefined_if_that_is_chosen():
    options = {"out_of_bounds_reads": "uninitialized"}
    result = silent(gather, ramp(32, 128), [0, 1, 2, 4], range(4), **options)
    assert np.isnan(result[24:]).all() and not np.isnan(result[:24]).any()


def test_an_output_block_may_stay_but_not_come_back():
    x = ramp(32, 128)
    np.testing.assert_array_equal(silent(gather, x, range(4), [0, 0, 1, 1], 16)[8:], x[24:])
    finding = only("output-revisit", gather, x, range(4), [0, 1, 0, 1], 16)
    assert (finding.program, finding.start, finding.argument) == ([2, 0, 0], [0, 0], "o_ref")


def test_partial_blocks_are_legal():
    spec = rows(lambda i, j: (i, j))
    call = pl.pallas_call(copy, like(20, 200), grid=(3, 2), in_specs=[spec], out_specs=spec)
    np.testing.assert_array_equal(silent(call, ramp(20, 200)), ramp(20, 200))


def test_element_blocks_overlap_and_are_padded():
    def kernel(x_ref, o_ref):
        row = jax.lax.broadcasted_iota(jnp.int32, (16, 128), 0) + 8 * pl.program_id(0) - 8
        both = jnp.where(row >= 0, x_ref[...], 0)
        o_ref[...] = both[:8] + both[8:]

    spec = pl.BlockSpec((pl.Element(16, (8, 0)), pl.Element(128)), lambda i: (8 * i, 0))
    x = ramp(24, 128)
    call = pl.pallas_call(kernel, like(24, 128), grid=3, in_specs=[spec], out_specs=rows())
    np.testing.assert_array_equal(silent(call, x), x + np.pad(x, ((8, 0), (0, 0)))[:24])


def test_a_dynamic_grid():
    def kernel(o_ref):
        o_ref[0] = jnp.where(pl.program_id(0) == 0, 0, o_ref[0]) + pl.num_programs(0)

    @jax.jit
    def square(n):
        return pl.pallas_call(kernel, like(1, dtype=np.int32), grid=(n,), out_specs=SMEM)()

    assert [silent(square, n)[0] for n in (1, 5)] == [1, 25]
    only("uninitialized", square, 0, severity="warning")


def test_vmap_adds_an_axis_that_the_kernel_does_not_count():
    def kernel(x_ref, o_ref):
        o_ref[...] = x_ref[...] + 10 * pl.program_id(0) + pl.num_programs(0)

    call = pl.pallas_call(kernel, like(16, 128), grid=2, in_specs=[rows()], out_specs=rows())
    result = silent(jax.vmap(call), np.zeros((3, 16, 128), np.float32))
    assert (result[:, ::8, 0] == [2, 12]).all()


def test_a_write_to_an_input_block_lasts_while_its_index_does():
    def kernel(x_ref, o_ref):
        x_ref[...] += 1
        o_ref[...] = x_ref[...]

    call = pl.pallas_call(
        kernel, like(32, 128), grid=4, in_specs=[rows(lambda i: (i // 2, 0))], out_specs=rows()
    )
    assert list(silent(call, np.zeros((16, 128), np.float32))[::8, 0]) == [1, 2, 1, 2]


def test_an_aliased_output_keeps_the_blocks_that_no_step_has():
    def kernel(x_ref, o_ref):
        o_ref[...] = -x_ref[...]

    specs = {"grid": 1, "in_specs": [rows()], "out_specs": rows(), "input_output_aliases": {0: 0}}
    x = ramp(16, 128)
    result = silent(pl.pallas_call(kernel, like(16, 128), **specs), x)
    np.testing.assert_array_equal(result, np.concatenate([-x[:8], x[8:]]))


def test_an_aliased_output_block_is_not_loaded():
    def kernel(x_ref, o_ref):
        o_ref[...] += 1

    specs = {"grid": 2, "in_specs": [rows()], "out_specs": rows(), "input_output_aliases": {0: 0}}
    only("uninitialized", pl.pallas_call(kernel, like(16, 128), **specs), ramp(16, 128))


@pytest.mark.parametrize(("shape", "size"), [((20, 256), 20), ((16, 300), 300), ((20, 300), 20)])
def test_a_grid_that_rounds_down_suggests_cdiv(shape, size):
    spec = rows(lambda i, j: (i, j))
    call = pl.pallas_call(copy, like(*shape), grid=(2, 2), in_specs=[spec], out_specs=spec)
    finding = only("uninitialized", call, ramp(*shape), severity="warning")
    assert "rounds down" in finding.message and "`pl.cdiv`" in finding.message
    assert finding.lanes == np.prod(shape) - 16 * 256 and size in finding.stop


def test_a_grid_that_is_just_too_short_does_not():
    call = pl.pallas_call(copy, like(32, 128), grid=3, in_specs=[rows()], out_specs=rows())
    finding = only("uninitialized", call, ramp(32, 128), severity="warning")
    assert "cdiv" not in finding.message and finding.start == [24, 0]


@pytest.mark.parametrize(
    ("array", "block", "is_legal"),
    [
        ((16, 256), (8, 128), True),
        ((12, 100), (12, 100), True),
        ((16, 256), (4, 128), retiles_few_rows()),
        ((16, 256), (8, 64), False),
        ((16, 256), (None, 256), retiles_few_rows()),
        ((24, 256), (3, 128), False),
        ((2048,), (1024,), True),
        ((2048,), (128,), True),
        ((2048,), (64,), False),
        ((1536,), (384,), False),
    ],
)
def test_the_block_rule_is_jaxs(array, block, is_legal):
    grid = tuple(size // (part or 1) for size, part in zip(array, block, strict=True))
    spec = pl.BlockSpec(block, lambda *indices: indices)
    call = jax.jit(pl.pallas_call(copy, like(*array), grid=grid, in_specs=[spec], out_specs=spec))
    kinds = [finding.kind for finding in run(call, ramp(*array))[1]]
    assert kinds == ([] if is_legal else ["tile-alignment"])
    refusals = run(call, ramp(*array), checks="lowering")[1]
    assert bool(refusals) != is_legal


def summing(kinds, cores_target):
    def kernel(x_ref, o_ref, total):
        @pl.when(pl.program_id(1) == 0)
        def _():
            total[...] = jnp.zeros_like(total)

        total[...] += x_ref[...]
        o_ref[...] = total[...]

    spec = rows(lambda i, j: (i, j))
    call = pl.pallas_call(
        kernel,
        like(24, 256),
        grid=(3, 2),
        in_specs=[spec],
        out_specs=spec,
        scratch_shapes=[vmem(8, 128)],
        compiler_params=semantics(*kinds),
    )
    return run(call, ramp(24, 256), target=cores_target)


@pytest.mark.parametrize("target", ["v5e", "v5p"])
def test_scratch_memory_carries_nothing_along_a_parallel_axis(target):
    result, findings = summing(("parallel", "arbitrary"), target)
    assert not findings
    np.testing.assert_array_equal(result, ramp(24, 2, 128).cumsum(1).reshape(24, 256))
    for kinds in (("parallel", "parallel"), ("arbitrary", "parallel")):
        (finding,) = summing(kinds, target)[1]
        assert (finding.kind, finding.argument) == ("race", "total")


@pytest.mark.parametrize("target", ["v5e", "v5p"])
def test_parallel_steps_may_share_an_output_block_only_to_write_the_same(target):
    def sharing(x):
        return gather(x, [0, 1], [0, 0], 8, compiler_params=semantics("parallel"))

    silent(sharing, np.ones((16, 128), np.float32), target=target)
    only("race", sharing, ramp(16, 128), target=target)


def test_capacity_counts_each_buffer_of_a_block():
    def call(limit, **pipelining):
        spec = pl.BlockSpec((256, 1024), lambda i: (i, 0), **pipelining)
        params = pltpu.CompilerParams(vmem_limit_bytes=limit)
        specs = {"grid": 2, "in_specs": [spec], "out_specs": spec, "compiler_params": params}
        return pl.pallas_call(copy, like(512, 1024), **specs)

    x = np.zeros((512, 1024), np.float32)
    silent(call(4 << 20), x)
    silent(call(2 << 20, pipeline_mode=pl.Buffered(1)), x)
    finding = only("capacity", call(3 << 20), x)
    assert (finding.needed, finding.allowed) == (4 << 20, 3 << 20)


@pytest.mark.parametrize("is_nested", [False, True])
def test_capacity_counts_the_scopes_that_are_open_together(is_nested):
    def kernel(o_ref):
        def scope(inner):
            @functools.partial(pl.run_scoped, big=vmem(80, 2048, 128))
            def _(big):
                big[0, :8] = o_ref[...]
                inner()
                o_ref[...] = big[0, :8]

        o_ref[...] = jnp.zeros_like(o_ref)
        scope(lambda: scope(lambda: None) if is_nested else None)
        scope(lambda: None)

    findings = run(pl.pallas_call(kernel, like(8, 128)))[1]
    assert [finding.needed >> 20 for finding in findings] == ([160] if is_nested else [])


def test_smem_has_a_capacity():
    def kernel(table, o_ref):
        o_ref[0] = table[0]

    call = pl.pallas_call(kernel, like(1), in_specs=[SMEM], out_specs=SMEM)
    assert "2 MiB of SMEM" in only("capacity", call, ramp(1 << 19)).message


def test_a_size_of_the_grid_may_be_an_array_of_one_element():
    def kernel(o_ref):
        o_ref[0] = pl.num_programs(0)

    def count(steps):
        return pl.pallas_call(kernel, like(1, dtype=np.int32), grid=(steps,), out_specs=SMEM)()

    assert silent(jax.jit(count), ints(5)) == 5


def test_a_block_that_never_moves_has_one_buffer():
    def kernel(o_ref):
        o_ref[...] = jnp.zeros_like(o_ref)

    def fill(index_map):
        limit = pltpu.CompilerParams(vmem_limit_bytes=6 << 10)
        return pl.pallas_call(
            kernel, like(16, 128), grid=(2, 1), out_specs=rows(index_map), compiler_params=limit
        )

    only("uninitialized", fill(lambda i, j: (j, 0)), severity="warning")
    assert "at least 8 KiB" in only("capacity", fill(lambda i, j: (i, 0))).message


def test_a_buffer_too_large_to_run_is_still_too_large_for_the_chip():
    def kernel(o_ref, huge):
        o_ref[...] = huge[...][:8, :128]

    call = pl.pallas_call(kernel, like(8, 128), scratch_shapes=[vmem(8192, 8192)])
    assert only("capacity", call).argument == "huge"


def test_a_bad_size_that_blocks_share_is_one_finding():
    def kernel(x_ref, y_ref, o_ref):
        o_ref[...] = x_ref[...] + y_ref[...]

    spec = pl.BlockSpec((4, 64), lambda i, j: (i, j))
    call = pl.pallas_call(kernel, like(8, 128), grid=(2, 2), in_specs=[spec] * 2, out_specs=spec)
    assert only("tile-alignment", call, ramp(8, 128), ramp(8, 128)).argument == "x_ref"


def test_a_second_thread_changes_no_bit_of_a_product():
    def kernel(a_ref, b_ref, o_ref):
        o_ref[...] = jnp.dot(a_ref[...], b_ref[...], precision="highest")

    spec = pl.BlockSpec((72, 128), lambda i: (i, 0))
    specs = {"grid": 64, "in_specs": [spec, pl.BlockSpec()], "out_specs": spec}
    call = jax.jit(pl.pallas_call(kernel, like(64 * 72, 128), **specs))
    rng = np.random.default_rng(0)
    a, b = (rng.standard_normal((size, 128), np.float32) for size in (64 * 72, 128))
    alone = silent(call, a, b, threads=1)
    np.testing.assert_allclose(alone, a @ b, atol=1e-4)
    np.testing.assert_array_equal(silent(call, a, b, threads=2), alone)
