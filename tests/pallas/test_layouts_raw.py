"""Code that slices a FragmentedArray itself."""

import inspect

import jax
import numpy as np
import pytest
from jax._src.interpreters import mlir
from jax._src.lib.mlir import ir
from jax.experimental.mosaic import gpu as mgpu

import tilesan

at = np.s_


def build(index, layout=mgpu.WGMMA_LAYOUT, make=mgpu.as_gpu_kernel):
    def rows(context, out, scratch):
        value = mgpu.FragmentedArray.splat(mgpu.c(1, ir.F32Type.get()), (128, 64), layout)
        value[index() if callable(index) else index].store_untiled(out, optimized=False)

    result = jax.ShapeDtypeStruct((64, 64), "float32")
    with mlir.make_ir_context(), ir.Location.unknown():
        return make(rows, (1, 1, 1), (128, 1, 1), (), result, ())


SLICING_LINE = inspect.getsourcelines(build)[1] + 3


@pytest.mark.parametrize(
    ("index", "layout", "words"),
    [
        (at[32:96], mgpu.WGMMA_LAYOUT, "the start 32 along dimension 0 is not a multiple of 64"),
        (at[:64], mgpu.TCGEN05_LAYOUT, "legal in the layout WGMMA, whose tile is (64, 8)"),
        (at[5], mgpu.WGMMA_LAYOUT, "cannot take the integer index 5"),
        (at[:64], mgpu.WGStridedFragLayout((128, 64), 2), "a strided layout has no tiles"),
        (lambda: mgpu.ds(mgpu.c(0, ir.IndexType.get()), 64), mgpu.WGMMA_LAYOUT, "not static"),
    ],
)
def test_a_bad_slice_is_found_as_it_is_built(report, index, layout, words):
    with pytest.raises(tilesan.KernelFault) as caught:
        build(index, layout)
    assert isinstance(caught.value, ValueError)
    (finding,) = report.findings
    assert (finding.kind, finding.kernel, finding.line) == ("tile-alignment", "rows", SLICING_LINE)
    assert words in finding.message


@pytest.mark.parametrize(
    ("index", "error"), [(at[:256], IndexError), (at[::2], NotImplementedError)]
)
def test_other_mistakes_stay_jaxs(report, index, error):
    with pytest.raises(error) as caught:
        build(index)
    assert not isinstance(caught.value, tilesan.KernelFault) and not report.findings


@pytest.mark.parametrize("make", [mgpu.as_gpu_kernel, mgpu.as_torch_gpu_kernel])
def test_running_it_is_unchecked(report, make):
    kernel = build(at[64:], make=make)
    assert not report.unchecked
    with pytest.raises(tilesan.UncheckedKernel, match="plain Mosaic GPU"):
        kernel()
    line = inspect.currentframe().f_lineno - 1
    assert [(each.kernel, each.line) for each in report.unchecked] == [("rows", line)]
    assert not report.findings and not report.launches
