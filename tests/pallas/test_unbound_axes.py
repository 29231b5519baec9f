"""An axis name that JAX meets as it traces, and does not know."""

import jax
import numpy as np
import pytest
from jax import lax
from jax.experimental import pallas as pl
from jax.sharding import PartitionSpec as P

import tilesan

X = np.ones((32, 128), np.float32)

COLLECTIVES = {
    "psum": lambda x: lax.psum(x, "modle"),
    "pmean": lambda x: lax.pmean(x, ("data", "modle")),
    "pmax": lambda x: lax.pmax(x, "modle"),
    "all_gather": lambda x: lax.all_gather(x, "modle"),
    "all_to_all": lambda x: lax.all_to_all(x, "modle", 0, 0, tiled=True),
    "ppermute": lambda x: lax.ppermute(x, "modle", [(0, 1), (1, 0)]),
    "psum_scatter": lambda x: lax.psum_scatter(x, "modle", tiled=True),
    "pcast": lambda x: lax.pcast(x, "modle", to="varying"),
    "axis_size": lambda x: x * lax.axis_size("modle"),
    "axis_index": lambda x: x * lax.axis_index("modle"),
}


def mapped(function, check_vma=False):
    mesh = jax.sharding.Mesh(np.reshape(jax.devices()[:4], (2, 2)), ("data", "model"))
    split = P(("data", "model"))
    return jax.shard_map(function, mesh=mesh, in_specs=split, out_specs=split, check_vma=check_vma)


def finding_of(function, report):
    with pytest.raises(NameError) as caught:
        function(X)
    assert isinstance(caught.value, tilesan.KernelFault)
    (finding,) = report.findings
    assert (finding.kind, finding.file.endswith("test_unbound_axes.py")) == ("unbound-axis", True)
    return finding


@pytest.mark.parametrize("check_vma", [False, True])
@pytest.mark.parametrize("name", COLLECTIVES)
def test_in_a_collective(name, check_vma, report):
    finding = finding_of(jax.jit(mapped(COLLECTIVES[name], check_vma)), report)
    assert finding.line == COLLECTIVES[name].__code__.co_firstlineno
    assert "`data` and `model`; did you mean `model`?" in finding.message


def test_in_an_eager_shard_map(report):
    assert "did you mean `model`" in finding_of(mapped(COLLECTIVES["psum"]), report).message


def test_with_no_mesh(report):
    assert "no mesh" in finding_of(jax.jit(COLLECTIVES["psum"]), report).message


def test_in_a_kernel(report):
    def number(x_ref, o_ref):
        o_ref[...] = x_ref[...] + lax.axis_index("date")

    finding = finding_of(mapped(lambda x: pl.pallas_call(number, out_shape=X[:8])(x)), report)
    assert (finding.kernel, finding.line) == ("number", number.__code__.co_firstlineno + 1)
    assert "did you mean `data`" in finding.message


def test_in_an_index_map(report):
    def own_block(_):
        return lax.axis_index("date"), 0

    specs = [pl.BlockSpec((8, 128), own_block)]
    call = pl.pallas_call(lambda x, o: None, out_shape=X[:8], grid=1, in_specs=specs)
    assert finding_of(mapped(call), report).line == own_block.__code__.co_firstlineno + 1


def test_the_name_of_a_vmap_is_bound(report):
    total = jax.vmap(lambda x: lax.psum(x, "batch"), axis_name="batch")
    assert (mapped(total)(X)[0, 0], report.findings) == (8, [])


def test_asking_whether_a_name_is_bound_is_no_fault(report):
    def size_or_one(name):
        try:
            return lax.axis_size(name)
        except NameError:
            return 1

    scaled = jax.jit(mapped(lambda x: x * size_or_one("data") * size_or_one("expert")))
    assert (scaled(X)[0, 0], size_or_one("data"), report.findings) == (2, 1, [])


def test_a_fault_that_the_script_catches_still_counts(report):
    try:
        jax.jit(mapped(COLLECTIVES["psum"]))(X)
    except NameError:
        assert report.exit_status == 86
    else:
        pytest.fail("nothing was raised")


def test_unchosen_it_is_jaxs_own_error():
    with tilesan.checking(checks="no-unbound-axis") as report, pytest.raises(NameError) as caught:
        jax.jit(mapped(COLLECTIVES["psum"]))(X)
    assert not isinstance(caught.value, tilesan.KernelFault)
    assert (report.findings, report.silenced) == ([], 1)
