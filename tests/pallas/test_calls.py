"""Each way that JAX has to reach a kernel: it runs once, checked, and its fault is raised."""

import functools
import threading

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu
from numpy.testing import assert_array_equal

import tilesan

X = np.arange(8 * 128, dtype=np.float32).reshape(8, 128)
SMEM = pl.BlockSpec(memory_space=pltpu.SMEM)
VMEM = pl.BlockSpec(memory_space=pltpu.VMEM)


def like(x):
    return jax.ShapeDtypeStruct(x.shape, x.dtype)


def double_kernel(x_ref, o_ref):
    o_ref[...] = 2 * x_ref[...]


def double(x, **options):
    return pl.pallas_call(double_kernel, out_shape=like(x), **options)(x)


def row_kernel(i_ref, x_ref, o_ref):
    o_ref[...] = x_ref[pl.ds(i_ref[0], 1), :]


def row(x, i, **options):
    call = pl.pallas_call(row_kernel, out_shape=like(x[:1]), in_specs=[SMEM, VMEM], **options)
    return call(jnp.full((1,), i, jnp.int32), x)


ROW_READ = row_kernel.__code__.co_firstlineno + 1


def cores():
    if hasattr(pltpu, "TensorCoreMesh"):
        return pltpu.TensorCoreMesh(axis_name="core")
    return pltpu.create_tensorcore_mesh("core")


def double_in_hbm(x_hbm, o_hbm):
    def through(buffer):
        pltpu.sync_copy(x_hbm, buffer)
        buffer[...] *= 2
        pltpu.sync_copy(buffer, o_hbm)

    pl.run_scoped(through, pltpu.VMEM(X.shape, X.dtype))


def by_kernel(x):
    return pl.kernel(double_in_hbm, like(x), mesh=cores())(x)


def by_core_map(x):
    def on_refs(refs):
        pl.core_map(cores())(lambda: double_in_hbm(*refs))

    return pl.run_state(on_refs)((x, jnp.zeros_like(x)))[1]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit], ids=["eager", "jit"])
@pytest.mark.parametrize("call", [double, by_kernel, by_core_map])
def test_each_entry_point_is_one_launch(call, wrap, clean):
    assert_array_equal(wrap(call)(X), 2 * X)
    assert clean.launches == 1


def test_vmap_is_one_launch(clean):
    batch = np.stack([X, -X, X + 1])
    assert_array_equal(jax.vmap(double)(batch), 2 * batch)
    assert clean.launches == 1


def test_a_custom_vjp_runs_both_kernels(clean):
    f = jax.custom_vjp(lambda x: double(x))
    f.defvjp(lambda x: (double(x), None), lambda _, g: (double(double(g)),))
    value, gradient = jax.jit(jax.value_and_grad(lambda x: f(x).sum()))(X)
    assert (value, clean.launches) == (2 * X.sum(), 3)
    assert_array_equal(gradient, np.full_like(X, 4))


def test_each_turn_of_a_scan_is_a_launch(clean):
    last, _ = lax.scan(lambda x, _: (double(x), None), X, length=40)
    assert_array_equal(last, X * np.float32(2**40))
    assert clean.launches == 40


def test_a_branch_that_is_not_taken_launches_nothing(clean):
    choose = jax.jit(lambda p: lax.cond(p, lambda: row(X, 3), lambda: row(X, 99)))
    assert_array_equal(choose(True), X[3:4])
    assert clean.launches == 1


@pytest.mark.parametrize("interpret", [True, pltpu.InterpretParams()], ids=["hlo", "tpu"])
def test_a_call_that_asks_for_an_interpreter_is_checked(interpret, report):
    assert_array_equal(row(X, 7, interpret=interpret), X[7:])
    with pytest.raises(tilesan.KernelFault):
        row(X, 8, interpret=interpret)
    assert report.launches == 2


def test_an_aliased_input_keeps_its_value(clean):
    x = jnp.asarray(X)
    assert_array_equal(double(x, input_output_aliases={0: 0}), 2 * X)
    assert_array_equal(x, X)


@pytest.mark.parametrize("dtype", [jnp.int4, jnp.uint4, jnp.bool_, jnp.bfloat16])
def test_narrow_lanes_go_in_and_come_out(dtype, clean):
    def copy(x_ref, o_ref):
        o_ref[...] = x_ref[...]

    x = (np.arange(64 * 128).reshape(64, 128) % 15 - 7).astype(dtype)
    assert_array_equal(pl.pallas_call(copy, out_shape=like(x))(x), x)


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit], ids=["eager", "jit"])
def test_a_fault_is_raised_by_the_call_and_later_calls_work(wrap, report):
    fetch = wrap(functools.partial(row, X))
    assert_array_equal(fetch(2), X[2:3])
    with pytest.raises(IndexError, match="x_ref") as caught:
        fetch(8)
    assert isinstance(caught.value, tilesan.KernelFault)
    assert (caught.value.finding.kind, caught.value.finding.line) == ("out-of-bounds", ROW_READ)
    assert_array_equal(fetch(5), X[5:6])
    assert report.exit_status == 86


def test_a_fault_ends_a_loop_that_waits_for_the_kernels_result(report):
    def search(x):
        return lax.while_loop(lambda r: r[0, 0] != 1, lambda _: row(x, 8), jnp.zeros((1, 128)))

    with pytest.raises(tilesan.KernelFault):
        jax.jit(search)(X)
    assert report.launches == 1


def test_a_ref_outlives_a_fault(report):
    total = jax.new_ref(jnp.zeros((1, 128)))
    add_row = jax.jit(lambda i: jax.ref.addupdate(total, ..., row(X, i)))
    with pytest.raises(IndexError):
        add_row(8)
    total[...] = jnp.ones((1, 128))
    add_row(2)
    assert_array_equal(total[...], X[2:3] + 1)


def test_keep_going_reports_and_does_not_raise():
    with tilesan.checking(keep_going=True) as report:
        assert row(X, 8).shape == (1, 128)
    assert [finding.kind for finding in report.findings] == ["out-of-bounds"]


@pytest.mark.parametrize(("memory", "fill"), [("nan", np.nan), ("zero", 0)])
def test_a_read_outside_may_give_undefined_lanes(memory, fill):
    def straddle(i_ref, x_ref, o_ref):
        o_ref[...] = x_ref[pl.ds(i_ref[0], 8), :]

    call = pl.pallas_call(straddle, out_shape=like(X), in_specs=[SMEM, VMEM])
    expected = np.concatenate([X[3:], np.full((3, 128), fill)])
    asked = {"out_of_bounds_reads": "uninitialized", "uninitialized_memory": memory}
    with tilesan.checking(**asked) as report:
        assert_array_equal(call(np.int32([3]), X), expected)
    assert report.exit_status == 0
    with tilesan.checking(), pltpu.force_tpu_interpret_mode(pltpu.InterpretParams(**asked)):
        call = pl.pallas_call(straddle, out_shape=like(X), in_specs=[SMEM, VMEM])
        assert_array_equal(call(np.int32([3]), X), expected)


def test_options_apply_to_what_is_already_compiled():
    fetch = jax.jit(functools.partial(row, X))
    with tilesan.checking(out_of_bounds_reads="uninitialized"):
        assert np.isnan(fetch(8)).all()
    with tilesan.checking(), pytest.raises(IndexError):
        fetch(8)


def test_each_thread_hears_of_its_own_fault(report):
    fetch, outcomes = jax.jit(functools.partial(row, X)), {}

    def work(i):
        try:
            outcomes[i] = fetch(i)[0, 0]
        except IndexError:
            outcomes[i] = "fault"

    threads = [threading.Thread(target=work, args=(i,)) for i in (1, 8, 2, 9)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert outcomes == {1: 128, 2: 256, 8: "fault", 9: "fault"}


def test_a_kernel_prints_to_stdout(clean, capsys):
    def tell(i_ref, o_ref):
        pl.debug_print("got {}", i_ref[0])
        o_ref[...] = jnp.zeros_like(o_ref)

    pl.pallas_call(tell, out_shape=like(X), in_specs=[SMEM])(np.int32([42]))
    assert capsys.readouterr().out == "got 42\n"
