"""A script is told of the chip that it is checked for. Kernels for other chips are unchecked."""

import jax
import jax.extend
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

import tilesan

X = np.ones((8, 128), np.float32)


def copy(x_ref, o_ref):
    o_ref[...] = x_ref[...]


def launch(x, kernel=copy, **options):
    return pl.pallas_call(kernel, out_shape=jax.ShapeDtypeStruct(x.shape, x.dtype), **options)(x)


def test_the_devices_are_tpus():
    assert jax.devices("tpu") == jax.local_devices(backend="tpu") == jax.devices()
    assert jax.default_backend() == jax.extend.backend.get_backend().platform == "tpu"
    assert {(each.platform, each.device_kind) for each in jax.devices()} == {("tpu", "TPU v5 lite")}
    assert jax.make_mesh((2, 4), ("x", "y")).devices.shape == (2, 4)
    assert pltpu.is_tpu_device()


@pytest.mark.parametrize(
    ("target", "generation", "cores", "vmem_mib"),
    [("v5e", 5, 1, 128), ("TPU v4", 4, 2, 16), ("tpu-v5p", 5, 2, 64), ("6e", 6, 1, 128)],
)
def test_the_target_names_the_chip(target, generation, cores, vmem_mib, per_device):
    def facts():
        info = pltpu.get_tpu_info()
        return info.generation, info.num_cores, info.vmem_capacity_bytes >> 20

    inside = []
    with tilesan.checking(target=target):
        per_device(lambda x: inside.append(facts()) or x, x=2)(X)
        assert [facts()] == inside == [(generation, cores, vmem_mib)]
    assert facts() == (5, 1, 128)


def test_the_target_sets_the_capacity():
    def hoard(x):
        scratch = [pltpu.VMEM((24 << 11, 128), jnp.float32)]
        params = pltpu.CompilerParams(vmem_limit_bytes=100 << 20)
        return launch(x, lambda x, o, _: copy(x, o), scratch_shapes=scratch, compiler_params=params)

    jitted = jax.jit(hoard)
    with tilesan.checking(target="v6e"):
        np.testing.assert_array_equal(jitted(X), X)
    with tilesan.checking(target="v4"), pytest.raises(tilesan.KernelFault) as caught:
        jitted(X)
    assert caught.value.finding.kind == "capacity"


def test_options_for_the_tpus_compiler_are_accepted(clean):
    jitted = jax.jit(launch, compiler_options={"xla_tpu_scoped_vmem_limit_kib": "65536"})
    np.testing.assert_array_equal(jitted(X), X)


@pytest.mark.parametrize(
    ("target", "offered", "taken"),
    [
        ("v5e", ("cpu", "tpu", "cuda", "default"), "tpu"),
        ("v5e", ("cpu", "cuda", "default"), "default"),
        ("v5e", ("cpu", "cuda"), "cuda"),
        ("h100", ("cpu", "tpu", "cuda", "default"), "cuda"),
    ],
)
def test_platform_dependent_takes_the_accelerators_branch(target, offered, taken):
    branches = {name: lambda index=index: index for index, name in enumerate(offered)}
    with tilesan.checking(target=target):
        assert offered[jax.jit(lambda: lax.platform_dependent(**branches))()] == taken


def test_jax_itself_still_computes_for_a_cpu():
    matrix = np.float32([[4, 2], [2, 10]])
    np.testing.assert_allclose(jnp.linalg.cholesky(matrix), [[2, 0], [1, 3]])
    np.testing.assert_allclose(jnp.diagonal(matrix), [4, 10])


def on_sparse_core(x):
    from jax.experimental.pallas import tpu_sc

    mesh = tpu_sc.ScalarSubcoreMesh(axis_name="core", num_cores=1)
    return pl.kernel(pltpu.sync_copy, jax.ShapeDtypeStruct(x.shape, x.dtype), mesh=mesh)(x)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    ("target", "call", "reason"),
    [
        ("v6e", on_sparse_core, "SparseCore"),
    ],
)
def test_a_kernel_for_other_hardware_is_unchecked(target, call, reason):
    with tilesan.checking(target=target) as report, pytest.raises(tilesan.UncheckedKernel):
        call(X)
    (unchecked,) = report.unchecked
    assert reason in unchecked.reason
    assert (unchecked.file.endswith("test_targets.py"), report.exit_status) == (True, 87)


def test_more_devices_cannot_be_had_once_jax_has_started():
    count = jax.device_count()
    with tilesan.checking(devices=count):
        assert jax.device_count() == count
    with pytest.raises(ValueError, match="too late"), tilesan.checking(devices=count + 1):
        pytest.fail("the block ran")
