"""Mosaic GPU's unions of refs. From JAX 0.12 on, one has no shape until it is lowered."""

from typing import Any, NamedTuple

import numpy as np
from jax._src import core

from tilesan._errors import Unsupported

_TENSOR_ROWS = 128


class Layout(NamedTuple):
    memory: Any  # an array of bytes, or of the words of tensor memory
    offsets: tuple[int, ...]  # along its last axis, of each member


def layout_of(aval: Any) -> Layout | None:
    """None unless it is such a union."""
    if type(aval).__name__ != "AbstractRefUnion" or isinstance(aval.inner_aval, core.ShapedArray):
        return None
    if not type(aval.memory_space).__module__.startswith("jax._src.pallas.mosaic_gpu."):
        raise Unsupported("a `RefUnion` is supported only in Mosaic GPU")
    from jax._src.pallas.mosaic_gpu import lowering

    rules: Any = lowering
    if aval.memory_space.name == "TMEM":
        columns, _, offsets = rules._tmem_ref_union_layout(aval)
        return Layout(core.ShapedArray((_TENSOR_ROWS, columns), np.dtype(np.int32)), offsets)
    size, offsets = rules._smem_ref_union_layout(aval)
    return Layout(core.ShapedArray((size,), np.dtype(np.int8)), offsets)
