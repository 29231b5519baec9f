"""What only Pallas brings to the visual report. test_cases.py opens a page for each case."""

from contextlib import suppress

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

import tilesan


def page_of(function, x, path):
    with tilesan.checking(html=path / "page.html"), suppress(tilesan.KernelFault):
        jax.block_until_ready(function(x))
    return path / "page.html"


def test_columns_past_the_end_stay_in_their_rows(tab, tmp_path):
    def kernel(x_ref, out_ref):
        out_ref[...] = x_ref[:, pl.ds(128 * (pl.program_id(0) + 1), 128)]

    out = jax.ShapeDtypeStruct((8, 128), np.float32)
    tab.open(page_of(pl.pallas_call(kernel, out, grid=1), np.ones((8, 200), np.float32), tmp_path))
    assert tab.pictures()[0].startswith("x_ref[0:8, 128:256] float32[8, 200]")
    assert "448 stray; 576 inside" in tab.pictures()[0]
    tab.picture("x_ref[").focus()
    tab.press("ArrowDown", "ArrowDown")
    assert tab.text(".readout") == "[1, 200], outside the shape: stray"


def test_the_overhang_of_a_partial_block_is_padding_and_not_a_fault(tab, tmp_path):
    def kernel(x_ref, out_ref):
        out_ref[...] = x_ref[...]

    x, block = np.ones((12, 128), np.float32), pl.BlockSpec((8, 128), lambda i: (i, 0))
    call = pl.pallas_call(kernel, x, grid=2, in_specs=[block], out_specs=block)
    tab.open(page_of(call, x, tmp_path)).press("]", "]", "n")
    assert tab.text('[data-key="Program"] :checked') == "grid step (1,)"
    assert any("512 inside; 512 padding" in each for each in tab.pictures())
    assert not any("stray" in each for each in tab.pictures())


def test_a_mesh_has_a_row_for_each_device_and_its_endless_waits(tab, tmp_path, per_device):
    def kernel(x_ref, out_ref, ready):
        pl.semaphore_signal(ready, 1, device_id={"x": 0})
        pl.semaphore_wait(ready, 1)
        out_ref[...] = x_ref[...]

    def function(x):
        scratch = [pltpu.SemaphoreType.REGULAR]
        return pl.pallas_call(
            kernel, jax.ShapeDtypeStruct(x.shape, x.dtype), scratch_shapes=scratch
        )(x)

    tab.open(page_of(per_device(function, x=4), jnp.ones((32, 128)), tmp_path))
    assert tab.pictures()[0].startswith("Timeline of 4 rows")
    assert "endless wait × 3" in tab.pictures()[0]  # noqa: RUF001
    tab.picture("Timeline").focus()
    tab.press("ArrowDown", "ArrowLeft")
    assert tab.text(".timeline .readout").startswith("device (x=2) · line")
    assert "signal of 1 to ready on device (x=0)" in tab.text(".summary")
