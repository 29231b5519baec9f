"""Slices of register values in Pallas kernels, against JAX's own lowering."""

import inspect
import random
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu

import tilesan

at = np.s_
Layout = plgpu.Layout
LANE, WARPGROUP = plgpu.LoweringSemantics.Lane, plgpu.LoweringSemantics.Warpgroup
SHAPE = (128, 64)
SWIZZLED = (plgpu.TilingTransform((8, 64)), plgpu.SwizzleTransform(128))
OF_A_SLICE = re.compile(
    "tiling of|tiled layouts can be sliced|infer a possible set|inference failed"
)

either_semantics = pytest.mark.parametrize("semantics", [LANE, WARPGROUP], ids=["lane", "group"])


def load(ref, layout):
    index = [()] if "idx" in inspect.signature(plgpu.load).parameters else []
    return plgpu.load(ref, *index, layout=layout, optimized=False)


def product(smem):
    def multiply(accumulator):
        plgpu.wgmma(accumulator, smem, smem.at[:64])
        return accumulator[...]

    return pl.run_scoped(multiply, plgpu.ACC(SHAPE, jnp.float32))


def accumulated(x, smem):
    multiply = pl.run_state(lambda accumulator: plgpu.wgmma(accumulator, smem, smem.at[:64]))
    return multiply(plgpu.ACC.init(load(x, Layout.WGMMA)))


def chosen(x, smem):
    value = load(x, Layout.TCGEN05)
    return lax.cond(x[0, 0] > 0, lambda: value + 1, lambda: jnp.where(value > 0, value, 0))


def rebroadcast(x, smem):
    rows = load(x, Layout.WGMMA).sum(axis=1)
    return lax.broadcast_in_dim(rows, SHAPE, (0,))


def from_tensor_memory(x, smem):
    def through(tmem):
        plgpu.async_store_tmem(tmem, load(x, Layout.TCGEN05))
        plgpu.commit_tmem()
        value = plgpu.async_load_tmem(tmem)
        plgpu.wait_load_tmem()
        return value

    return pl.run_scoped(through, plgpu.TMEM(SHAPE, jnp.float32))


def carried(turns):
    return lambda x, smem: lax.fori_loop(0, turns(x), lambda _, a: a * 2, load(x, Layout.WGMMA))


VALUES = {
    "plain": lambda x, smem: load(x, None),
    "swizzled": lambda x, smem: smem[...],
    "splat": lambda x, smem: jnp.full(SHAPE, x[0, 0]) + 1,
    "product": lambda x, smem: jnp.exp(product(smem) * 0).astype(jnp.float16),
    "accumulated": accumulated,
    "wide": lambda x, smem: load(x, Layout.WGMMA_UPCAST_4X),
    "native": lambda x, smem: 2 * load(x, Layout.TCGEN05_TMEM_NATIVE(4)),
    "collective": lambda x, smem: load(x, Layout.TCGEN05_M64_COLLECTIVE(32)),
    "iota": lambda x, smem: plgpu.broadcasted_iota(jnp.int32, SHAPE, 1, layout=Layout.WGMMA),
    "cast splat": lambda x, smem: plgpu.layout_cast(jnp.zeros(SHAPE), Layout.TCGEN05),
    "called": lambda x, smem: jax.jit(lambda a, b: a + b)(1.0, load(x, Layout.WGMMA)),
    "chosen": chosen,
    "scanned": carried(lambda x: 2),
    "looped": carried(lambda x: x[0, 0].astype(jnp.int32)),
    "reshaped": lambda x, smem: load(x, Layout.WGMMA).reshape(2, 64, 64),
    "rows": lambda x, smem: load(x, Layout.WGMMA).max(axis=1),
    "rebroadcast": rebroadcast,
    "tensor memory": from_tensor_memory,
}


def launcher(semantics, make, take):
    def kernel(x, out, smem):
        smem[...] = load(x, Layout.WGMMA).astype(jnp.float16)
        plgpu.commit_smem()
        part = take(make(x, smem), x).astype(jnp.float32)
        out[(0,) * (3 - part.ndim) + tuple(map(slice, part.shape))] = part

    return jax.jit(
        plgpu.kernel(
            kernel,
            out_type=jax.ShapeDtypeStruct((2, 128, 128), jnp.float32),
            scratch_types=[plgpu.SMEM(SHAPE, jnp.float16, transforms=SWIZZLED)],
            compiler_params=plgpu.CompilerParams(lowering_semantics=semantics),
        )
    )


def errors_of(launch):
    with tilesan.checking(checks=["tile-alignment", "lowering"]) as report:
        try:
            launch(np.ones(SHAPE, np.float32)).block_until_ready()
        except Exception:
            if not report.findings:
                raise
    return report.findings


def refusal_of(launch):
    try:
        launch.trace(np.ones(SHAPE, np.float32)).lower(lowering_platforms=("cuda",))
    except Exception as error:
        return str(error)
    return None


def random_slicer(seed):
    def take(value, x):
        rng, index = random.Random(seed), []
        for size in value.shape:
            grain = min(rng.choice([4, 8, 32, 64, 64, 128]), size)
            index.append(slice(*sorted(rng.sample(range(0, size + 1, grain), 2))))
        return value[tuple(index)]

    return take


def compare_with_jax(semantics, name, take):
    launch = launcher(semantics, VALUES[name], take)
    refusal, found = refusal_of(launch), errors_of(launch)
    kinds = ["tile-alignment" if OF_A_SLICE.search(refusal) else "lowering"] if refusal else []
    assert [each.kind for each in found] == kinds, (refusal, found)
    return kinds


# JAX may search for a minute before it gives up inferring a layout, so these are few.
INFERRED = ("plain", "swizzled", "accumulated", "wide", "chosen", "scanned", "rows")


@pytest.mark.parametrize(
    ("semantics", "name"),
    [*((LANE, name) for name in VALUES), *((WARPGROUP, name) for name in INFERRED)],
    ids=lambda given: getattr(given, "name", given),
)
def test_verdicts_agree_with_jax(semantics, name):
    compare_with_jax(semantics, name, random_slicer(f"{name} {semantics}"))


@either_semantics
@pytest.mark.parametrize(
    ("take", "words"),
    [
        (lambda value, x: value[32:96], "the nearest legal slices are [0:64, 0:64] and [64:128,"),
        (lambda value, x: value[:, 5], "dimension 1 is tiled, so it cannot take the integer"),
        (lambda value, x: value[x[0, 0].astype(jnp.int32), :8], "cannot take [?, 0:8] of"),
        (lambda value, x: jnp.split(value, [20], axis=1)[0], "the length 20 along dimension 1"),
    ],
    ids=["start", "integer", "dynamic", "split"],
)
def test_each_way_to_break_the_rule(semantics, take, words):
    (finding,) = errors_of(launcher(semantics, VALUES["product"], take))
    assert (finding.kind, finding.line) == ("tile-alignment", take.__code__.co_firstlineno)
    assert words in finding.message and finding.tile == [64, 8]
    assert finding.related[-1].line == product.__code__.co_firstlineno + 3


@pytest.mark.parametrize(
    ("name", "take"),
    [
        ("product", lambda value, x: value[32:][32:]),
        ("product", lambda value, x: (value[32:], value)[1]),
        ("plain", lambda value, x: plgpu.layout_cast(value[64:], Layout.WGMMA)),
    ],
    ids=["merged", "dropped", "inferred"],
)
def test_what_warpgroup_semantics_allows(name, take):
    assert not compare_with_jax(WARPGROUP, name, take)


def test_a_leading_dimension_takes_an_integer():
    assert not compare_with_jax(LANE, "reshaped", lambda value, x: value[1, :, 32:])


def test_a_layout_is_inferred_from_a_later_use():
    def take(value, x):
        return value[64:] + load(x, Layout.WGMMA)[:64] + value[8:72]

    (finding,) = errors_of(launcher(WARPGROUP, VALUES["plain"], take))
    assert finding.message.startswith(
        "cannot take [8:72, 0:64] of a register value in the layout WGMMA,"
    )


@either_semantics
def test_the_body_of_inline_mgpu(report, semantics):
    def launch(start):
        rows = plgpu.ShapeDtypeStruct((64, 64), jnp.float16, Layout.WGMMA)

        @plgpu.inline_mgpu(arg_types=(Layout.WGMMA,), return_type=rows)
        def some_rows(context, value):
            return value[start : start + 64]

        launcher(semantics, VALUES["product"], lambda value, x: some_rows(value))(np.ones(SHAPE))

    with pytest.raises(Exception, match="inline_mgpu"):
        launch(64)
    assert len(report.unchecked) == 1 and not report.findings
    with pytest.raises(tilesan.KernelFault, match="the start 32 along dimension 0"):
        launch(32)
    (finding,) = report.findings
    assert (finding.kernel, finding.line) == ("some_rows", launch.__code__.co_firstlineno + 5)


def test_the_result_of_inline_mgpu():
    whole = plgpu.ShapeDtypeStruct(SHAPE, jnp.float16, Layout.WGMMA)
    same = plgpu.inline_mgpu(arg_types=(Layout.WGMMA,), return_type=whole)(lambda _, value: value)
    (finding,) = errors_of(launcher(LANE, VALUES["product"], lambda value, x: same(value)[:, :4]))
    assert finding.kind == "tile-alignment" and finding.tile == [64, 8]
