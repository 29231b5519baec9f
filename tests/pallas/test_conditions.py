"""Launches in odd conditions: empty, from oddly saved files, or at once."""

from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pytest
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

import leaks
import odd_sources
import tilesan
from tilesan._jax import workers

ROWS = np.arange(16 * 128, dtype=np.float32).reshape(16, 128)
NONE = ROWS[:0]
BLOCK = pl.BlockSpec((8, 128), lambda i: (i, 0))


@jax.jit
def eight_from(start):
    def kernel(start_ref, x_ref, out_ref):
        out_ref[...] = x_ref[pl.ds(start_ref[0], 8), :]

    specs = [pl.BlockSpec(memory_space=pltpu.SMEM), pl.BlockSpec()]
    return pl.pallas_call(kernel, out_shape=ROWS[:8], in_specs=specs)(start[None], ROWS)


def test_empty_grids_and_arrays(report):
    def add(x_ref, _, out_ref):
        out_ref[...] = x_ref[...] + 1

    def over(steps):
        specs = {"in_specs": [BLOCK, BLOCK], "out_specs": BLOCK, "input_output_aliases": {1: 0}}
        return pl.pallas_call(add, out_shape=ROWS, grid=(steps,), **specs)(NONE, ROWS)

    np.testing.assert_array_equal(over(0), ROWS)
    np.testing.assert_array_equal(jax.jit(over)(0), ROWS)
    assert pl.pallas_call(add, out_shape=NONE)(NONE, NONE).shape == (0, 128)
    assert (report.launches, report.findings, report.unchecked) == (2, [], [])
    with pytest.raises(IndexError, match=r"\[0:8, 0:128\] of shape \(0, 128\)"):
        over(1)


TEMPLATE = """\
import numpy as np
from jax.experimental import pallas as pl
# room
def café(x_ref, out_ref):
    note = "TEXT"; out_ref[...] = x_ref[pl.ds(pl.program_id(0) + 1, 8), :]
    out_ref[...] = x_ref[pl.ds(pl.program_id(0) + 2, 8), :]  # tilesan: ignore[out-of-bounds]
x = np.ones((8, 128), np.float32)
pl.pallas_call(café, out_shape=x, grid=1)(x)
"""


# Triton refuses such a file, but Python imports it.
@odd_sources.each_case(stray={"save": lambda source: b"\n\n# caf\xe9\n" + source.encode()})
def test_an_odd_file_is_reported_like_any(case, tmp_path):
    odd_sources.assert_all_is_said(TEMPLATE, "x_ref[", tmp_path, **case)


def test_each_thread_gets_its_own_results_and_faults(report):
    def work(start):
        for _ in range(25):
            if start > 8:
                with pytest.raises(IndexError, match=rf"x_ref\[{start}:"):
                    eight_from(start)
            else:
                np.testing.assert_array_equal(eight_from(start), ROWS[start : start + 8])

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(6, 12)))
    assert report.launches == 150
    assert [(each.kind, each.count) for each in report.findings] == [("out-of-bounds", 75)]


def test_a_call_that_gets_no_thread_is_unchecked_and_the_next_one_runs(report, monkeypatch):
    def refuse(*_):
        raise RuntimeError("can't start new thread")

    with monkeypatch.context() as patch, pytest.raises(tilesan.UncheckedKernel, match="threads"):
        patch.setattr(workers, "start", refuse)
        eight_from(0)
    np.testing.assert_array_equal(eight_from(0), ROWS[:8])
    assert (report.launches, report.exit_status) == (1, 87)


@pytest.mark.parametrize("beyond", [0, 1], ids=["clean", "faulty"])
def test_launches_leak_nothing(beyond):
    leaks.assert_nothing_is_left(lambda: eight_from(8 + beyond), findings=beyond)
