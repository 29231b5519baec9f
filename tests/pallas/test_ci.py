"""Suppressions, baselines and coverage, for Pallas."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import pallas as pl

import tilesan
from kit import SMEM, ints, like, only, ramp, rows, silent, source


def pick(at_ref, x_ref, o_ref):
    o_ref[...] = x_ref[pl.ds(at_ref[0], 8), :]


picked = jax.jit(pl.pallas_call(pick, like(8, 128), in_specs=[SMEM, pl.BlockSpec()]))
PAST_THE_END = (ints(12), ramp(16, 128))


def config(folder, rule):
    (path := folder / "tilesan.toml").write_text(f"[[tool.tilesan.suppress]]\n{rule}")
    return path


def test_one_computation_follows_the_waivers_of_each_session(tmp_path):
    only("out-of-bounds", picked, *PAST_THE_END)
    silent(picked, *PAST_THE_END, config=config(tmp_path, 'kernel = "pick"\npath = "test_ci.py"'))
    silent(picked, *PAST_THE_END, write_baseline=tmp_path / "b.json")
    silent(picked, *PAST_THE_END, baseline=tmp_path / "b.json")
    only("out-of-bounds", picked, *PAST_THE_END, config=config(tmp_path, 'kind = "race"'))


def test_a_flaw_in_the_text_can_be_in_the_baseline(tmp_path):
    def copy(x_ref, o_ref):
        o_ref[...] = x_ref[...]

    spec = pl.BlockSpec((8, 64), lambda i: (0, i))
    call = pl.pallas_call(copy, like(8, 128), grid=(2,), in_specs=[spec], out_specs=spec)
    silent(call, ramp(8, 128), write_baseline=tmp_path / "b.json")
    assert "tile-alignment" in (tmp_path / "b.json").read_text()
    assert np.array_equal(silent(call, ramp(8, 128), baseline=tmp_path / "b.json"), ramp(8, 128))


def test_an_error_while_tracing_can_be_waived(tmp_path):
    def check(**options):
        with tilesan.checking(**options) as report, pytest.raises(NameError):
            jax.jit(lambda: jax.lax.axis_index("absent"))()
        return report.exit_status, report.silenced

    assert check(write_baseline=tmp_path / "b.json") == (86, 0)
    assert check(baseline=tmp_path / "b.json") == (0, 1)
    assert check(config=config(tmp_path, 'kind = "unbound-axis"')) == (0, 1)


def test_accesses_that_never_ran(report):
    def kernel(x_ref, o_ref, doubles=False):
        o_ref[...] = x_ref[...]
        if doubles:
            o_ref[...] *= 2

        @pl.when(pl.program_id(0) == 2)
        def _():
            o_ref[...] = jnp.zeros((8, 128))

    pl.pallas_call(kernel, like(16, 128), grid=(2,), in_specs=[rows()], out_specs=rows())(
        ramp(16, 128)
    )
    never_ran = [source(at) for at in report.coverage.never_ran]
    assert never_ran == ["o_ref[...] *= 2", "o_ref[...] = jnp.zeros((8, 128))"]
    assert (report.coverage.accesses, report.coverage.masks) == (4, 0)


def test_a_mask_that_never_masked(report):
    plt = pytest.importorskip("jax.experimental.pallas.triton")

    def kernel(x_ref, o_ref):
        x = plt.load(x_ref, mask=jnp.arange(8) < 5, other=0.0)
        plt.store(o_ref, x, mask=jnp.arange(8) < 8)

    pl.pallas_call(kernel, like(8), compiler_params=plt.CompilerParams())(ramp(8))
    assert [at.operation for at in report.coverage.never_masked] == ["store"]
    assert (report.coverage.masks, report.coverage.never_ran) == (2, [])
