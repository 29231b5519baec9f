"""`--break` in Pallas kernels, for each back end."""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu
from jax.experimental.pallas import tpu as pltpu

import case_scripts
import hopper_kernels
import tilesan
from kit import DMA, HBM, like, ramp, rows, vmem
from typist import LOOK, at_each, debugging, line_of


@jax.jit
def tripled(tile):
    twice = tile + tile
    return twice + tile


def accumulate(x_ref, out_ref, sums_ref):
    step = pl.program_id(0)

    @pl.when(step == 0)
    def _():
        sums_ref[...] = jnp.zeros_like(sums_ref)

    def add_row(row, total):
        view = x_ref.at[pl.ds(row, 1)]
        return total + tripled(view[...])

    total = jax.lax.fori_loop(0, 2, add_row, jnp.zeros((1, 128)))
    dead = {"low": total.astype(jnp.bfloat16), "odd": [step > 0, "text"]}  # noqa: F841
    sums_ref[...] += total
    out_ref[...] = sums_ref[...]


def accumulated(x, index_map=lambda i: (i, 0)):
    specs = {"in_specs": [rows(index_map)], "out_specs": rows(), "scratch_shapes": [vmem(8, 128)]}
    return pl.pallas_call(accumulate, like(16, 128), grid=(2,), **specs)(x)


X = ramp(16, 128) // 128
RefUnion = getattr(pl, "RefUnion", None) or plgpu.RefUnion


def test_names_refs_and_dead_values_in_a_kernel_that_jax_has_compiled_before():
    run = jax.jit(accumulated)
    expected = run(X)
    with debugging(line_of(accumulate, "sums_ref[...] +="), *at_each(2)) as session:
        assert np.array_equal(run(X), expected)
    first, second = session.stops
    assert (first.step, second.step, second.program) == (0, 1, (1,))
    assert (second.total.shape, second.total[0, 0], second.sums_ref[0, 0]) == ((1, 128), 51, 3)
    assert np.array_equal(second.x_ref, X[8:]) and first.out_ref.mask.all()
    assert (second.dead["low"].dtype, second.dead["low"][0, 5]) == (np.float32, 51)
    assert (first.dead["odd"], second.dead["odd"]) == ([False, "text"], [True, "text"])
    assert (session.report.launches, session.report.findings, session.err) == (1, [], "")
    assert "tilesan_probe" not in str(run.trace(X).jaxpr)


def test_bodies_and_jitted_functions_have_frames_and_can_be_stepped():
    tripled(np.ones((1, 128), np.float32))
    typed = "c", LOOK, "up", LOOK, "up", LOOK, "n", LOOK, "q"
    with debugging(line_of(tripled, "return") + "@1", *typed) as session:
        accumulated(X)
    inner, body, kernel, after = session.stops
    assert (inner.twice[0, 0], body.row, body.total[0, 0], body.view.tolist()) == (
        18,
        1,
        24,
        [[9] * 128],
    )
    assert "fori_loop" in kernel.source and not hasattr(kernel, "total")
    assert (after.source[:4], after.total[0, 0]) == ("dead", 51)


def test_a_branch_stops_only_where_it_is_taken():
    with debugging(
        [line_of(accumulate, "zeros_like"), line_of(accumulate, "def _")], *at_each(4)
    ) as session:
        accumulated(X)
    assert [(s.program[0], s.source[:8]) for s in session.stops] == [
        (0, "@pl.when"),
        (0, "sums_ref"),
        (1, "@pl.when"),
    ]


def copy_rows(x_hbm, out_ref, done, *, waits=True):
    start = 8 * jax.lax.axis_index("x")
    copy = pltpu.make_async_copy(x_hbm.at[pl.ds(start, 8)], out_ref, done)
    copy.start()
    if waits:
        copy.wait()


def test_an_error_on_one_device_of_a_mesh(per_device):
    call = pl.pallas_call(copy_rows, like(8, 128), in_specs=[HBM], scratch_shapes=[DMA])
    with debugging("error", *at_each(2)) as session, pytest.raises(IndexError):
        per_device(call, x=2)(X)
    (at,) = session.stops
    assert (at.source, at.device, at.start, at.done) == ("copy.start()", (1,), 8, 0)
    assert np.array_equal(at.x_hbm, X[8:]) and at.copy.src_ref.mask.all()
    assert session.out.index("error[out-of-bounds]: ") < session.out.index("device (1,)")


def test_errors_that_are_found_outside_the_body(per_device):
    def leak(x_hbm, out_ref, done):
        copy_rows(x_hbm, out_ref, done, waits=False)

    call = pl.pallas_call(leak, like(8, 128), in_specs=[HBM], scratch_shapes=[DMA])
    with debugging("error", LOOK, "c", LOOK, "up", LOOK, "c") as session:
        with pytest.raises(tilesan.KernelFault, match="in flight"):
            per_device(call, x=1)(X)
        with pytest.raises(IndexError):
            accumulated(X, lambda i: (i + 1, 0))
    leaked, block, script = session.stops
    assert (leaked.source, leaked.start) == ("copy.start()", 0)
    assert (block.program[0], script.x is X) == (1, True)


def test_transformed_kernels_give_what_they_did():
    def kernel(x_ref, out_ref):
        def cube(x):
            return tripled(x) * x * x

        slopes = jax.vmap(jax.grad(lambda row: cube(row).sum()))(x_ref[...])
        out_ref[...] = slopes

    call = jax.vmap(pl.pallas_call(kernel, like(8, 128)))
    with debugging(line_of(kernel, "out_ref[...] ="), *at_each(2), checks="no-lowering") as session:
        assert np.array_equal(call(X.reshape(2, 8, 128)).reshape(X.shape), 9 * X * X)
    assert [stop.slopes[1, 0] for stop in session.stops] == [9, 729]


def test_mosaic_gpu_shows_tiled_memory_as_the_kernel_sees_it():
    a, b = hopper_kernels.factors()
    where = line_of(hopper_kernels.specialized, "out_smem[thread] =")
    with debugging(where, "c", LOOK, "up", LOOK, "q") as session:
        out = hopper_kernels.specialized(a, b)
    at, kernel = session.stops
    assert np.array_equal(
        at.product.astype(np.float16),
        out[64 * kernel.row.start // 64 :][:64, 64 * at.thread :][:, :64],
    )
    assert np.array_equal(kernel.a_smem[1], a[kernel.row.start :][:64, 192:])
    assert not session.report.findings


def test_pallas_triton_shows_a_block_with_its_overhang():
    plt = pytest.importorskip("jax.experimental.pallas.triton", reason="JAX has dropped it")

    def kernel(x_ref, out_ref):
        inside = pl.program_id(0) * 8 + jnp.arange(8) < 12
        plt.store(out_ref, plt.load(x_ref, mask=inside), mask=inside)

    eights = pl.BlockSpec((8,), lambda i: (i,))
    specs = {"in_specs": [eights], "out_specs": eights, "compiler_params": plt.CompilerParams()}
    with debugging(line_of(kernel, "plt.store"), *at_each(2), programs="last") as session:
        assert np.array_equal(
            pl.pallas_call(kernel, like(12), grid=(2,), **specs)(ramp(12)), ramp(12)
        )
    (at,) = session.stops
    assert at.x_ref.tolist() == [8, 9, 10, 11, *[None] * 4] and at.inside.sum() == 4


def test_a_fault_that_is_plain_from_the_text_stops_before_its_line():
    case = Path(__file__).parents[1] / "cases" / "mosaic_slice_base_mid_tile.py"
    with debugging("error", LOOK, "c") as session, pytest.raises(ValueError, match="cannot take"):
        case_scripts.run(case, "bug")
    (at,) = session.stops
    assert "# fault: tile-alignment" in at.source and "before its line first runs" in session.out


def test_members_of_a_union_are_views_of_its_bytes():
    def kernel(out_ref, union):
        floats, integers = union
        floats[...] = jnp.ones(128)
        out_ref[...] = integers[...]

    union = RefUnion(plgpu.SMEM((128,), np.float32), plgpu.SMEM((128,), np.int32))
    with debugging(line_of(kernel, "out_ref[...] ="), LOOK, "c") as session:
        plgpu.kernel(kernel, out_type=like(128, dtype=np.int32), scratch_types=[union])()
    (at,) = session.stops
    assert (at.floats.tolist(), at.integers.tolist()) == ([1] * 128, [0x3F800000] * 128)


def test_narrow_types_and_dead_code_that_jax_would_have_dropped():
    def kernel(x_ref, out_ref):
        nibbles = (x_ref[...] - 2).astype(jnp.int4)  # noqa: F841
        quarters = (x_ref[...] / 2).astype(jnp.float4_e2m1fn)  # noqa: F841
        beyond = x_ref[pl.ds(4 + pl.program_id(0), 8)]  # noqa: F841
        out_ref[...] = x_ref[...]

    call = pl.pallas_call(kernel, like(8, 128), grid=(1,))
    with tilesan.checking(checks="no-lowering") as plain:
        call(X[:8])
    with debugging(line_of(kernel, "out_ref[...] ="), LOOK, "c", checks="no-lowering") as session:
        call(X[:8])
    (at,) = session.stops
    assert (at.nibbles[:4, 0].tolist(), at.quarters[:4, 0].tolist()) == (
        [-2, -1, 0, 1],
        [0, 0.5, 1, 1.5],
    )
    assert at.beyond[:4, 0].tolist() == [4, 5, 6, 7] and session.report.findings == plain.findings
