"""`tilesan.Layout`, against the slicing of JAX's own FragmentedArray."""

import copy
import pickle
import random
import subprocess
import sys

import numpy as np
import pytest
from jax._src.interpreters import mlir
from jax._src.lib.mlir import ir
from jax.experimental import pallas as pl
from jax.experimental.mosaic import gpu as mgpu
from jax.experimental.pallas import mosaic_gpu as plgpu

import tilesan
from tilesan import Layout
from tilesan._layout import NAMES

at = np.s_
PARAMETERS = {
    "TCGEN05_M64_COLLECTIVE": [(16,), (64,)],
    "TCGEN05_M64_COLLECTIVE_NATIVE": [(32,)],
    "TCGEN05_TMEM_NATIVE": [(), (1,), (4,)],
    "WG_STRIDED": [((256, 64), 2)],
    "WG_SPLAT": [((256, 64),)],
}
SPELLINGS = [(name, given) for name in NAMES for given in PARAMETERS.get(name, [()])]


@pytest.fixture
def builder():
    with mlir.make_ir_context(), ir.Location.unknown():
        module = ir.Module.create()
        with ir.InsertionPoint(module.body):
            yield


def jax_slices(layout, shape, index):
    """The shape that JAX gives, or None if it refuses."""
    zero = mgpu.c(0, ir.F32Type.get())
    value = mgpu.FragmentedArray.splat(zero, shape, layout.to_mgpu())
    try:
        return mgpu.FragmentedArray.__getitem__.__wrapped__(value, index).shape
    except (ValueError, NotImplementedError):
        return None


def in_pallas(layout):
    return eval(f"plgpu.Layout.{layout.name}")


def random_cut(rng, size):
    grain = rng.choice([1, 2, 4, 8, 16, 32, 64, 64, 128])
    start, stop = sorted(rng.sample(range(0, size + 1, min(grain, size)), 2))
    return rng.choice([slice(start, stop)] * 6 + [slice(None)] * 3 + [start])


@pytest.mark.parametrize(("name", "given"), SPELLINGS)
def test_verdicts_and_ways_out_agree_with_jax(builder, name, given):
    ours, theirs = getattr(Layout, name)(*given), getattr(plgpu.Layout, name)(*given)
    assert Layout(theirs) == Layout(theirs.to_mgpu()) == ours
    rng, shape = random.Random(name), (256, 64)
    for _ in range(60):
        index = tuple(random_cut(rng, size) for size in shape)
        if ours.base_tile and len(ours.base_tile) == 1 and isinstance(index[0], int):
            continue  # JAX 0.10.2 takes no integer even on a leading dimension.
        expected = jax_slices(theirs, shape, index)
        assert ours.allows(shape, index) == (expected is not None), index
        if expected is not None:
            assert ours.check(shape, index) == expected
            continue
        for nearest in ours.nearest(shape, index):
            assert jax_slices(theirs, shape, nearest), (index, nearest)
        other = ours.alternative(shape, index)
        assert other.allows(shape, index)
        if other.base_tile and not isinstance(index[0], int):
            assert jax_slices(in_pallas(other), shape, index), (index, other)


@pytest.mark.parametrize("name", ["WGMMA", "TCGEN05", "TCGEN05_TMEM_NATIVE"])
@pytest.mark.parametrize("axis", [0, 1])
def test_a_reduction_drops_an_axis_of_the_tile(name, axis):
    theirs = getattr(plgpu.Layout, name).reduce(axis)
    assert Layout(name).reduce(axis).base_tile == theirs.to_mgpu().base_tile_shape
    assert in_pallas(Layout(theirs)).to_mgpu() == theirs.to_mgpu()


@pytest.mark.parametrize(
    ("index", "nearest", "other"),
    [
        (at[32:96], [at[0:64, 0:64], at[64:128, 0:64]], "WGMMA.reduce(0)"),
        (at[:, :20], [at[0:128, 0:16], at[0:128, 0:24]], "TCGEN05_TMEM_NATIVE(4)"),
        (at[:, 3:21], [at[0:128, 8:16], at[0:128, 0:24]], "TCGEN05_TMEM_NATIVE(1)"),
        (at[:64, -4:], [at[0:64, 56:64]], "TMA_INDICES_4"),
        (at[..., 9], [at[0:128, 8:16]], "WG_SPLAT"),
    ],
)
def test_the_ways_out(index, nearest, other):
    assert Layout.WGMMA.nearest((128, 64), index) == nearest
    assert Layout.WGMMA.alternative((128, 64), index).name == other


def test_leading_dimensions_are_untiled():
    assert Layout.WGMMA.check((5, 3, 128, 64), at[-1, 1:3, 64:]) == (2, 64, 64)
    assert Layout.WGMMA.nearest((5, 64, 16), at[2, :, :7]) == [at[2, 0:64, 0:8]]


def test_a_check_raises_a_finding_that_no_session_hears_of(report):
    with pytest.raises(tilesan.KernelFault) as caught:
        Layout("WGMMA").check((128, 64), at[32:96, 4:])  # tilesan: ignore
    assert isinstance(caught.value, ValueError)
    finding = caught.value.finding
    assert finding.message == (
        "cannot take [32:96, 4:64] of a register value in the layout WGMMA, whose tile is (64, 8): "
        "the start 32 along dimension 0 is not a multiple of 64, and the start 4 and the length 60 "
        "along dimension 1 are not multiples of 8; the nearest legal slices are [0:64, 8:64] and "
        "[64:128, 0:64]; this one would be legal in the layout TMA_INDICES_4, whose tile is (4,)"
    )
    assert finding.kind == "tile-alignment" and finding.tile == [64, 8]
    assert (finding.start, finding.stop, finding.shape) == ([32, 4], [96, 64], [128, 64])
    assert not report.findings


def test_only_a_splat_takes_a_dynamic_index(builder):
    window = mgpu.ds(mgpu.c(0, ir.IndexType.get()), 64)
    assert Layout.WG_SPLAT.check((128, 8), window) == (64, 8)
    assert Layout.WGMMA.allows((128, 8), pl.ds(64, 64))
    with pytest.raises(ValueError, match=r"\[\?:\?\+64, 0:8\].*dimension 0 is not static"):
        Layout.WGMMA.check((128, 8), window)


@pytest.mark.parametrize(
    ("mistake", "error", "words"),
    [
        (lambda: Layout("wgmma"), ValueError, "the names are WGMMA, "),
        (lambda: Layout.WGMA, AttributeError, "no layout `WGMA`"),
        (lambda: Layout("WGMMA", 8), ValueError, "cannot have 8 columns"),
        (lambda: Layout("TCGEN05_M64_COLLECTIVE"), ValueError, "needs its number of columns"),
        (lambda: Layout.TCGEN05_M64_COLLECTIVE(24), ValueError, "cannot have 24"),
        (lambda: Layout.TCGEN05_TMEM_NATIVE(0), ValueError, "cannot have 0"),
        (lambda: Layout((8, 0)), ValueError, "each of 1 or more"),
        (lambda: Layout(3), TypeError, "not 3"),
        (lambda: Layout.WGMMA.reduce(2**32), ValueError, "no tiled axis"),
        (lambda: Layout.WGMMA.check((32, 8), at[:]), ValueError, "not made of WGMMA's tiles"),
        (lambda: Layout.WGMMA.check((64,), at[:]), ValueError, "not made of WGMMA's tiles"),
        (lambda: Layout.WGMMA.check((1,) * 13, 0), ValueError, "at most 12 sizes"),
        (lambda: Layout.WGMMA.check((64, 8), at[::2]), ValueError, "with a step"),
        (lambda: Layout.WGMMA.check((64, 8), at[:, :, :]), IndexError, "too many"),
        (lambda: Layout.WGMMA.check((64, 8), 64), IndexError, "outside"),
        (lambda: Layout.WGMMA.check((64, 8), 0.5), TypeError, "must be an integer"),
    ],
)
def test_mistakes_are_named(mistake, error, words):
    with pytest.raises(error, match=words) as caught:
        mistake()
    assert not isinstance(caught.value, tilesan.KernelFault)


def test_it_is_a_value():
    layouts = {Layout.WGMMA, Layout("WGMMA"), Layout((64, 8)), Layout(plgpu.Layout.WG_STRIDED)}
    assert len(layouts) == 3
    assert pickle.loads(pickle.dumps(layouts)) == copy.deepcopy(layouts) == layouts


def test_it_needs_no_jax():
    code = "import sys, tilesan; print(tilesan.Layout.WGMMA.base_tile, 'jax' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "(64, 8) False\n"
