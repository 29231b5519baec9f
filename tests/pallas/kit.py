"""What the tests of refs, blocks and semaphores share."""

import linecache

import jax
import numpy as np
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

import tilesan

HBM = pl.BlockSpec(memory_space=pl.ANY)
SMEM = pl.BlockSpec(memory_space=pltpu.SMEM)
DMA, REGULAR = pltpu.SemaphoreType.DMA, pltpu.SemaphoreType.REGULAR


def ramp(*shape, dtype=np.float32):
    return np.arange(np.prod(shape)).reshape(shape).astype(dtype)


def like(*shape, dtype=np.float32):
    return jax.ShapeDtypeStruct(shape, dtype)


def vmem(*shape, dtype=np.float32):
    return pltpu.VMEM(shape, dtype)


def ints(*numbers):
    return np.array(numbers, np.int32)


def semantics(*kinds):
    return pltpu.CompilerParams(dimension_semantics=kinds)


def rows(index_map=lambda i, *_: (i, 0)):
    return pl.BlockSpec((8, 128), index_map)


def run(function, *arguments, **options):
    """Gives the result, or None after a fault, and the findings."""
    with tilesan.checking(**options) as report:
        try:
            result = jax.tree.map(np.asarray, function(*arguments))
        except Exception:
            if not report.findings:
                raise
            result = None
    assert report.launches and not report.unchecked, str(report)
    return result, report.findings


def silent(function, *arguments, **options):
    result, findings = run(function, *arguments, **options)
    assert not findings, [finding.message for finding in findings]
    return result


def only(kind, function, *arguments, severity="error", **options):
    """The one finding, which is of that kind."""
    _, findings = run(function, *arguments, **options)
    assert [(finding.kind, finding.severity) for finding in findings] == [(kind, severity)], (
        findings
    )
    return findings[0]


def source(place):
    return linecache.getline(place.file, place.line).strip()
