"""Mosaic GPU's memories, copies, barriers, threads and clusters, used rightly and wrongly."""

import functools
import inspect

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu

import tilesan
from kit import ints, like, only, ramp, run, silent, source

X = ramp(8, 128)
A = (ramp(256, 64) % 7).astype(np.float16)
LANE = plgpu.CompilerParams(lowering_semantics=plgpu.LoweringSemantics.Lane)
WARPGROUP = plgpu.CompilerParams(lowering_semantics=plgpu.LoweringSemantics.Warpgroup)
PAIR = {"cluster": (2,), "cluster_names": ("pair",)}
TWO_THREADS = {"num_threads": 2, "thread_name": "thread"}
SWIZZLED = (plgpu.TilingTransform((8, 64)), plgpu.SwizzleTransform(128))
NO_INDEX = [()] if "idx" in inspect.signature(plgpu.load).parameters else []

HAS_PALLAS_CALL = jax.__version_info__ < (0, 11, 2)


def smem(*shape, dtype=np.float32):
    return plgpu.SMEM(shape, dtype)


def tiled(*shape):
    return plgpu.SMEM(shape, np.float16, transforms=SWIZZLED)


def kernel(out, *scratch, **mesh):
    mesh.setdefault("compiler_params", LANE)
    return functools.partial(plgpu.kernel, out_type=out, scratch_types=scratch, **mesh)


def grid(size):
    return {"grid": (size,), "grid_names": ("i",)}


def load(source, target, barrier, **options):
    plgpu.copy_gmem_to_smem(source, target, barrier, **options)
    plgpu.barrier_wait(barrier)


def store(source, target, **options):
    plgpu.commit_smem()
    plgpu.copy_smem_to_gmem(source, target, **options)
    plgpu.wait_smem_to_gmem(0)


def rows_from(start, **options):
    @kernel(like(8, 128), smem(8, 128), plgpu.Barrier())
    def window(start_ref, x_ref, o_ref, buffer, loaded):
        load(x_ref.at[:12].at[pl.ds(start_ref[0], 8)], buffer, loaded, **options)
        o_ref[...] = buffer[...]

    return window(ints(start), ramp(14, 128))


def test_a_copy_knows_only_its_arrays_bounds():
    expected = np.pad(ramp(14, 128)[8:], [(0, 2), (0, 0)])
    np.testing.assert_array_equal(silent(rows_from, 8), expected)


def test_a_copy_wholly_outside_is_an_error_unless_reads_are_allowed_there():
    finding = only("out-of-bounds", rows_from, 16)
    assert finding.argument == "x_ref"
    _, findings = run(rows_from, 16, out_of_bounds_reads="uninitialized")
    assert not [each for each in findings if each.severity == "error"]


def test_an_overhang_that_is_not_filled_is_undefined():
    @kernel(like(128), smem(8, 128), plgpu.Barrier())
    def total(start, x_ref, o_ref, buffer, loaded):
        rows = x_ref.at[pl.ds(start[0], 8)]
        load(rows, buffer, loaded, oob_mode=plgpu.OOBFillMode.UNDEFINED)
        o_ref[...] = buffer[0] + buffer[7]

    np.testing.assert_array_equal(silent(total, ints(0), X), X[0] + X[7])
    only("uninitialized", total, ints(1), X, severity="warning")


def test_a_false_promise_of_bounds():
    promised = functools.partial(rows_from, oob_mode=plgpu.OOBFillMode.PROMISE_IN_BOUNDS)
    only("out-of-bounds", promised, 8)


def test_a_copy_must_start_where_a_tma_can():
    """An H100 runs the first, and faults on the others."""

    @kernel(like(16, 16), smem(16, 16), plgpu.Barrier())
    def moved(starts, x_ref, o_ref, buffer, loaded):
        buffer[...] = jnp.zeros((16, 16))
        load(x_ref.at[:, pl.ds(starts[0], 16)], buffer.at[pl.ds(starts[1], 8)], loaded)
        o_ref[...] = buffer[...]

    np.testing.assert_array_equal(silent(moved, ints(4, 2), X)[2:10], X[:, 4:20])
    assert "4 bytes into a row of `x_ref`" in only("misaligned", moved, ints(1, 2), X).message
    assert "64 bytes into `buffer`" in only("misaligned", moved, ints(4, 1), X).message


def test_a_variable_slice_of_a_tiled_buffer_must_start_on_a_tile():
    @kernel(like(8, 64, dtype=np.float16), tiled(64, 64), plgpu.Barrier())
    def rows(start, a_ref, o_ref, buffer, loaded):
        load(a_ref.at[:64], buffer, loaded)
        store(buffer.at[pl.ds(start[0], 8)], o_ref)

    np.testing.assert_array_equal(silent(rows, ints(8), A), A[8:16])
    assert "starts at 4" in only("tile-alignment", rows, ints(4), A).message


def scaled(steps, params=LANE):
    @kernel(like(20, 128), compiler_params=params)
    def double(x_ref, o_ref):
        def step(_, x_smem, o_smem):
            o_smem[...] = 2 * x_smem[...]

        spec = plgpu.BlockSpec((8, 128), lambda i: (i, 0))
        plgpu.emit_pipeline(
            step, grid=(steps,), in_specs=[spec], out_specs=[spec], max_concurrent_steps=2
        )(x_ref, o_ref)

    return double(ramp(20, 128))


@pytest.mark.parametrize("params", [LANE, WARPGROUP], ids=["lane", "warpgroup"])
def test_a_pipeline_with_a_partial_block(params):
    np.testing.assert_array_equal(silent(scaled, 3, params), 2 * ramp(20, 128))


def test_a_pipelines_block_outside_its_array():
    finding = only("out-of-bounds", scaled, 4)
    assert (finding.argument, finding.block) == ("x_ref", [3, 0])


def test_a_pipelines_block_that_is_left_unwritten():
    @kernel(like(8, 128))
    def copy(x_ref, o_ref):
        def step(indices, x_smem, o_smem):
            @pl.when(indices[0] > 0)
            def _():
                o_smem[...] = x_smem[...]

        specs = [plgpu.BlockSpec((2, 128), lambda i: (i, 0))]
        plgpu.emit_pipeline(step, grid=(4,), in_specs=specs, out_specs=specs)(x_ref, o_ref)

    finding = only("uninitialized", copy, X, severity="warning")
    assert (finding.start, finding.stop) == ([0, 0], [2, 128])


@pytest.mark.skipif(HAS_PALLAS_CALL, reason="this JAX has a pallas_call for Mosaic GPU")
def test_pallas_call_is_refused_where_jax_has_none():
    def copy(x_ref, o_ref):
        o_ref[...] = x_ref[...]

    call = pl.pallas_call(copy, like(8, 128), compiler_params=LANE)
    assert "plgpu.kernel" in only("lowering", call, X).message


def test_pallas_call_blames_the_index_map():
    def copy(x_ref, o_ref):
        o_ref[...] = x_ref[...]

    shifted = pl.BlockSpec((2, 128), lambda i: (i + 1, 0))
    specs = {"in_specs": [shifted], "out_specs": pl.BlockSpec((2, 128), lambda i: (i, 0))}
    call = pl.pallas_call(copy, like(8, 128), grid=(4,), compiler_params=LANE, **specs)
    finding = only("out-of-bounds", call, X)
    assert (finding.block, finding.program, finding.argument) == ([4, 0], [3, 0, 0], "x_ref")
    assert "i + 1" in source(finding)


@pytest.mark.skipif(not HAS_PALLAS_CALL, reason="this JAX has no pallas_call for Mosaic GPU")
def test_pallas_call_with_tiled_blocks_and_a_sequential_axis():
    def add_ids(x_ref, o_ref):
        x = plgpu.layout_cast(x_ref[...], plgpu.Layout.WGMMA)
        o_ref[...] = x + (10 * pl.program_id(0) + pl.program_id(1)).astype(np.float16)

    spec = plgpu.BlockSpec((64, 128), lambda i, j: (i, j), transforms=SWIZZLED)
    x = (ramp(128, 384) % 101).astype(np.float16)
    params = plgpu.CompilerParams(
        dimension_semantics=("parallel", "sequential"), max_concurrent_steps=2
    )
    call = pl.pallas_call(
        add_ids, x, grid=(2, 3), in_specs=[spec], out_specs=spec, compiler_params=params
    )
    ids = np.kron([[0, 1, 2], [10, 11, 12]], np.ones((64, 128)))
    np.testing.assert_array_equal(silent(call, x), x + ids)


def delayed_product(delay):
    @kernel(like(64, 64))
    def multiply(a_ref, b_ref, o_ref):
        def accumulate(acc):
            spec = functools.partial(plgpu.BlockSpec, transforms=SWIZZLED, delay_release=delay)
            plgpu.emit_pipeline(
                lambda _, a, b: plgpu.wgmma(acc, a, b),
                grid=(4,),
                in_specs=[spec((64, 64), lambda k: (0, k)), spec((64, 64), lambda k: (k, 0))],
                max_concurrent_steps=2,
            )(a_ref, b_ref)
            return acc[...]

        o_ref[...] = pl.run_scoped(accumulate, plgpu.ACC((64, 64)))

    return multiply(A.T, A)


def test_a_pipeline_must_delay_the_release_of_what_a_wgmma_reads():
    np.testing.assert_array_equal(silent(delayed_product, 1), np.float32(A.T) @ A)
    assert only("race", delayed_product, 0).argument == "block of a_ref"


def summed(**options):
    def call(x):
        x_ref, total_ref = jax.new_ref(x), jax.new_ref(jnp.zeros((8, 128)))

        def add(buffer):
            buffer[...] = x_ref[lax.axis_index("i")]
            store(buffer, total_ref, **options)

        mesh = plgpu.Mesh(**grid(3))
        pl.core_map(mesh, compiler_params=LANE)(lambda: pl.run_scoped(add, smem(8, 128)))
        return jax.freeze(total_ref)

    return jax.jit(call)(ramp(3, 8, 128))


def test_copies_that_add_do_not_race():
    result = silent(functools.partial(summed, reduction_op="add"))
    np.testing.assert_array_equal(result, ramp(3, 8, 128).sum(0))
    only("race", summed)


def handed_over(waits):
    @kernel(like(8, 128), smem(8, 128), plgpu.Barrier(), **TWO_THREADS)
    def hand_over(x_ref, o_ref, buffer, written):
        @pl.when(lax.axis_index("thread") == 0)
        def _():
            buffer[...] = x_ref[...] + 1
            plgpu.barrier_arrive(written)

        @pl.when(lax.axis_index("thread") == 1)
        def _():
            if waits:
                plgpu.barrier_wait(written)
            o_ref[...] = buffer[...]

    return hand_over(X)


def test_threads_need_a_barrier():
    np.testing.assert_array_equal(silent(handed_over, True), X + 1)
    assert only("race", handed_over, False).argument == "buffer"


def test_warps_each_copy_their_rows():
    @kernel(like(8, 128), smem(8, 128), plgpu.Barrier(num_arrivals=4))
    def gather(x_ref, o_ref, buffer, loaded):
        @plgpu.warp_map
        def _(warp):
            rows = pl.ds(2 * warp, 2)
            plgpu.copy_gmem_to_smem(x_ref.at[pl.ds(6 - 2 * warp, 2)], buffer.at[rows], loaded)

        plgpu.barrier_wait(loaded)
        o_ref[...] = buffer[...]

    np.testing.assert_array_equal(silent(gather, X), X.reshape(4, 2, 128)[::-1].reshape(8, 128))


def test_a_thread_waits_for_the_stores_of_all_its_warps():
    @kernel(like(8, 128), smem(8, 128))
    def scatter(x_ref, o_ref, buffer):
        buffer[...] = x_ref[...]
        plgpu.commit_smem()

        @plgpu.warp_map
        def _(warp):
            rows = pl.ds(2 * warp, 2)
            plgpu.copy_smem_to_gmem(buffer.at[rows], o_ref.at[rows])

        plgpu.wait_smem_to_gmem(0)

    np.testing.assert_array_equal(silent(scatter, X), X)


def exchanged(waits):
    joined = plgpu.ClusterBarrier(collective_axes=("pair",), num_barriers=2)

    @kernel(like(2, 128), smem(128), joined, **PAIR)
    def exchange(x_ref, o_ref, buffer, barriers):
        block = lax.axis_index("pair")
        buffer[...] = x_ref[block]
        plgpu.barrier_arrive(barriers.at[0])
        if waits:
            plgpu.barrier_wait(barriers.at[0])
        o_ref[block] = plgpu.cluster_ref(buffer, {"pair": 1 - block})[...]
        plgpu.barrier_arrive(barriers.at[1])
        plgpu.barrier_wait(barriers.at[1])

    return exchange(X)


def test_blocks_of_a_cluster_read_each_others_memory():
    np.testing.assert_array_equal(silent(exchanged, True), X[[1, 0]])
    only("race", exchanged, False)


def test_a_collective_axis_must_be_the_clusters():
    @kernel(like(8, 128), smem(8, 128), plgpu.Barrier(), **PAIR)
    def copy(x_ref, o_ref, buffer, loaded):
        load(x_ref, buffer, loaded, collective_axes="pairs")
        o_ref[...] = buffer[...]

    assert "did you mean `pair`" in only("unbound-axis", copy, X).message


def reused(waits):
    union = plgpu.RefUnion(smem(8, 128), [smem(4, 128, dtype=np.int32)] * 2)

    @kernel([like(8, 128), like(4, 128, dtype=np.int32)], union)
    def reuse(x_ref, o_ref, ones_ref, members):
        floats, (_, later) = members
        floats[...] = x_ref[...]
        plgpu.commit_smem()
        plgpu.copy_smem_to_gmem(floats, o_ref)
        if waits:
            plgpu.wait_smem_to_gmem(0, wait_read_only=True)
        later[...] = jnp.ones((4, 128), np.int32)
        store(later, ones_ref)

    return reuse(X)


def test_members_of_a_union_share_their_bytes():
    copied, ones = silent(reused, True)
    np.testing.assert_array_equal(copied, X)
    assert (ones == 1).all()
    assert "later[...] =" in source(only("race", reused, False))


def test_a_scope_starts_undefined_each_time():
    @kernel(like(2, 128))
    def accumulate(x_ref, o_ref):
        @pl.loop(0, 2)
        def _(i):
            @functools.partial(pl.run_scoped, total=smem(128))
            def _(total):
                @pl.when(i == 0)
                def _():
                    total[...] = jnp.zeros(128)

                total[...] += x_ref[i]
                o_ref[i] = total[...]

    assert only("uninitialized", accumulate, X).argument == "total"


def in_two_scopes(waits):
    @kernel(like(2, 128))
    def copy(x_ref, o_ref):
        def first(early):
            early[...] = x_ref[0]
            plgpu.commit_smem()
            plgpu.copy_smem_to_gmem(early, o_ref.at[0])

        def second(late):
            if waits:
                plgpu.wait_smem_to_gmem(0, wait_read_only=True)
            late[...] = x_ref[1]
            store(late, o_ref.at[1])

        pl.run_scoped(first, smem(128))
        pl.run_scoped(second, smem(128))

    return copy(X)


def test_a_scope_takes_over_the_bytes_of_an_earlier_one():
    np.testing.assert_array_equal(silent(in_two_scopes, True), X[:2])
    assert "late[...] =" in source(only("race", in_two_scopes, False))


def relayed(waits):
    @kernel([like(128), like(128)], **grid(2))
    def relay(x_ref, middle_ref, o_ref):
        written = pl.get_global(plgpu.SemaphoreType.REGULAR)

        @pl.when(lax.axis_index("i") == 1)
        def _():
            middle_ref[...] = x_ref[0] + 1
            pl.semaphore_signal(written)

        @pl.when(lax.axis_index("i") == 0)
        def _():
            if waits:
                pl.semaphore_wait(written, decrement=False)
            o_ref[...] = middle_ref[...]

    return relay(X)[1]


def test_a_global_semaphore_orders_blocks():
    np.testing.assert_array_equal(silent(relayed, True), X[0] + 1)
    only("race", relayed, False)


def test_atomics_of_threads():
    @kernel(like(8, 128), smem(8, 128), plgpu.Barrier(num_arrivals=2), **TWO_THREADS)
    def add(x_ref, o_ref, total, met):
        def meet():
            plgpu.barrier_arrive(met)
            plgpu.barrier_wait(met)

        total[...] = jnp.zeros((8, 128))
        meet()
        plgpu.atomic_add(total, x_ref[...])
        meet()
        o_ref[...] = total[...]

    np.testing.assert_array_equal(silent(add, X), 2 * X)


def through_tensor_memory(without=None):
    done = plgpu.Barrier(orders_tensor_core=True)
    union = plgpu.RefUnion(
        [plgpu.TMEM((128, 64), np.float16, packed=True), plgpu.TMEM((128, 64), np.float32)]
    )

    @kernel(like(128, 64), tiled(64, 64), plgpu.Barrier(), done, union)
    def multiply(a_ref, b_ref, o_ref, b_smem, loaded, done, members):
        ((a_tmem, acc),) = members
        load(b_ref, b_smem, loaded)
        a = plgpu.load(a_ref, *NO_INDEX, layout=plgpu.Layout.TCGEN05, optimized=False)
        plgpu.async_store_tmem(a_tmem, a)
        if without != "commit":
            plgpu.commit_tmem()
        plgpu.tcgen05_mma(acc, a_tmem, b_smem, done, accumulate=without == "zeros")
        if without != "wait":
            plgpu.barrier_wait(done)
        o_ref[...] = plgpu.async_load_tmem(acc)

    return multiply(A[:128], A[:64])


def test_a_product_in_tensor_memory():
    np.testing.assert_array_equal(silent(through_tensor_memory), np.float32(A[:128]) @ A[:64])


@pytest.mark.parametrize(
    ("without", "kind"), [("commit", "race"), ("wait", "race"), ("zeros", "uninitialized")]
)
def test_faults_in_tensor_memory(without, kind):
    only(kind, through_tensor_memory, without)


def test_a_scaled_product():
    scales = plgpu.TMEM((128, 4), jnp.float8_e8m0fnu, layout=plgpu.TMEMLayout.SCALES_LAYOUT)
    transforms = (plgpu.TilingTransform((8, 128)), plgpu.SwizzleTransform(128))
    factor = plgpu.SMEM((128, 128), jnp.float8_e5m2, transforms=transforms)
    staged = smem(1, 1, 32, 16, dtype=jnp.float8_e8m0fnu)
    barriers = [plgpu.Barrier(), plgpu.Barrier(orders_tensor_core=True)]

    @kernel(like(128, 128), factor, staged, *barriers, scales, plgpu.TMEM((128, 128), np.float32))
    def square(a_ref, scales_ref, o_ref, a, staged, loaded, done, scales, acc):
        load(a_ref, a, loaded)
        load(scales_ref, staged, loaded)
        plgpu.async_copy_scales_to_tmem(staged, scales)
        by = {"a_scale": scales, "b_scale": scales}
        plgpu.tcgen05_mma(acc, a, a.transpose((1, 0)), done, accumulate=False, **by)
        plgpu.barrier_wait(done)
        o_ref[...] = plgpu.async_load_tmem(acc)

    a, powers = ramp(128, 128) % 5, 2 ** (ramp(128, 4) % 7 % 3)
    tiles = powers.reshape(4, 32, 4).swapaxes(0, 1).reshape(1, 1, 32, 16)
    result = silent(square, a.astype(jnp.float8_e5m2), tiles.astype(jnp.float8_e8m0fnu))
    whole = a * powers.repeat(32, axis=1)
    np.testing.assert_array_equal(result, whole @ whole.T)


def test_a_gather_of_rows():
    @kernel(like(16, 128), smem(16, 128), plgpu.Barrier())
    def gather(x_ref, rows_ref, o_ref, buffer, loaded):
        rows = plgpu.load(rows_ref, *NO_INDEX, layout=plgpu.Layout.TMA_INDICES, optimized=False)
        load(x_ref.at[rows], buffer, loaded)
        o_ref[...] = buffer[...]

    rows = np.uint32(np.arange(16) * 3 % 9)
    expected = np.pad(X, [(0, 1), (0, 0)])[rows]
    np.testing.assert_array_equal(silent(gather, X, rows, target="b200"), expected)


@pytest.mark.parametrize(
    ("scratch", "needed"),
    [(smem(512, 128), 256 << 10), (plgpu.TMEM((128, 640), np.float32), 320 << 10)],
    ids=["shared", "tensor"],
)
def test_capacity(scratch, needed):
    @kernel(like(8, 128), scratch)
    def copy(x_ref, o_ref, unused):
        o_ref[...] = x_ref[...]

    assert only("capacity", copy, X).needed == needed


def test_barriers_count_towards_the_capacity():
    @kernel(like(8, 128), smem(454, 128), plgpu.Barrier())
    def copy(x_ref, o_ref, unused, barrier):
        o_ref[...] = x_ref[...]

    finding = only("capacity", copy, X)
    assert 0 < finding.needed - finding.allowed <= 1024


def test_what_jax_refuses():
    @kernel(like(8, 128))
    def running_sum(x_ref, o_ref):
        o_ref[...] = jnp.cumsum(x_ref[...], axis=0)

    assert "jnp.cumsum" in source(only("lowering", running_sum, X))


def test_inline_code_is_unchecked():
    @kernel(like(8, 128))
    def copy(x_ref, o_ref):
        plgpu.inline_mgpu()(lambda _: None)()
        o_ref[...] = x_ref[...]

    with tilesan.checking() as report, pytest.raises(tilesan.UncheckedKernel):
        copy(X)
    assert "`inline_mgpu`" in report.unchecked[0].reason


@pytest.mark.parametrize(
    ("options", "expected"),
    [({}, ("gpu", "9.0", 132)), ({"target": "b200"}, ("gpu", "10.0", 148))],
)
def test_code_that_imports_plgpu_sees_a_gpu(options, expected):
    with tilesan.checking(**options):
        device = jax.devices()[0]
        assert (jax.default_backend(), device.compute_capability, device.core_count) == expected


def test_each_block_that_waits_on_one_signal_follows_it():
    @kernel([like(128), like(3, 128)], **grid(3))
    def spread(x_ref, middle_ref, o_ref):
        written, block = pl.get_global(plgpu.SemaphoreType.REGULAR), lax.axis_index("i")

        @pl.when(block == 0)
        def _():
            middle_ref[...] = x_ref[0]
            pl.semaphore_signal(written)

        pl.semaphore_wait(written, decrement=False)
        o_ref[block] = middle_ref[...]

    np.testing.assert_array_equal(silent(spread, X)[1], [X[0]] * 3)
