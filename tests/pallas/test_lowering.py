"""JAX's own lowering for the TPU, as a lint."""

import inspect

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import pallas as pl
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

import tilesan

X = np.arange(16 * 128, dtype=np.float32).reshape(16, 128)


def scalar_store(x_ref, o_ref):
    o_ref[...] = x_ref[...]
    o_ref[0, 0] = 1.0  # refused


def sort(x_ref, o_ref):
    o_ref[...] = jnp.sort(x_ref[...])  # refused


def in_a_loop(x_ref, o_ref):
    o_ref[...] = x_ref[...]

    @pl.loop(0, 2)
    def _(i):
        o_ref[i, 0] = 1.0  # refused


def copy(x_ref, o_ref):
    o_ref[...] = x_ref[...]


def refused_line(function):
    lines, first = inspect.getsourcelines(function)
    return first + next(i for i, line in enumerate(lines) if line.endswith("# refused\n"))


def fault_of(call, *arguments):
    with tilesan.checking() as report, pytest.raises(tilesan.KernelFault):
        call(*arguments)
    assert len({finding.kind for finding in report.findings}) == 1 and not report.unchecked
    return report.findings[0]


@pytest.mark.parametrize(
    ("kernel", "words"),
    [(scalar_store, "scalars to VMEM"), (in_a_loop, "scalars to VMEM"), (sort, "sort")],
)
def test_a_refusal_is_a_finding_at_the_users_line(kernel, words):
    finding = fault_of(pl.pallas_call(kernel, out_shape=X), X)
    assert (finding.kind, finding.line) == ("lowering", refused_line(kernel))
    assert words in finding.message


def test_a_load_from_hbm_is_refused():
    call = pl.pallas_call(copy, out_shape=X, in_specs=[pl.BlockSpec(memory_space=pl.ANY)])
    finding = fault_of(call, X)
    assert (finding.kind, finding.line) == ("lowering", copy.__code__.co_firstlineno + 1)


def test_a_kernel_over_sharded_arrays_needs_a_shard_map():
    sharded = jax.device_put(X, NamedSharding(Mesh(jax.devices()[:2], "x"), P("x")))
    finding = fault_of(jax.jit(lambda x: pl.pallas_call(copy, out_shape=X)(x)), sharded)
    assert (finding.kind, "shard_map" in finding.message) == ("lowering", True)


def test_our_own_finding_comes_first():
    block = pl.BlockSpec((6, 128), lambda i: (i, 0))
    call = pl.pallas_call(copy, out_shape=X, grid=3, in_specs=[block], out_specs=block)
    assert fault_of(call, X).kind == "tile-alignment"


def test_unchosen_the_kernel_runs():
    with tilesan.checking(checks="no-lowering") as report:
        result = pl.pallas_call(scalar_store, out_shape=X)(X)
    assert (result[0, 0], result[0, 2], report.exit_status) == (1, 2, 0)
