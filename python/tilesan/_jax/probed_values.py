"""Takes apart a value that a kernel's frame holds while JAX traces it."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax._src import core
from jax._src.state.types import AbstractRef, TransformedRef
from jax._src.tree_util import tracing_registry

from tilesan._debug import values
from tilesan._debug.outline import Show
from tilesan._jax.printer_syntax import is_key
from tilesan._jax.probed_jaxprs import RefTree

_DEEPEST = 4
_MOST_ITEMS = 1024


def _dtype(dtype: Any) -> str | None:
    """None for what has no numbers to show, such as a barrier."""
    if isinstance(dtype, np.dtype):
        return dtype.name
    if is_key(dtype):
        return "uint32"
    return "int64" if "sem" in str(dtype) else None


class Description:
    def __init__(self, value: Any, traces: Sequence[Any]) -> None:
        # For each probe that it needs, the operands, and how they make a ref if they do.
        self.parts: list[tuple[Sequence[Any], RefTree | None]] = []
        self._traces = traces
        self._objects: list[Any] = []
        try:
            self.show = self._describe(value, 0)
        except Exception as error:
            # It may be half made. Looking at it must not fail the user's kernel.
            self.parts = []
            self.show = values.constant(values.Unshown(f"not shown: {type(error).__name__}"))

    def is_like(self, other: "Description") -> bool:
        return len(self.parts) == len(other.parts) and (
            list(map(id, self._objects)) == list(map(id, other._objects))
        )

    def _is_usable(self, tracer: Any) -> bool:
        """One from outside the kernel must not become an operand on our account."""
        return any(
            tracer._trace is trace or id(tracer) in trace.frame.constid_to_tracer
            for trace in self._traces
            if hasattr(trace, "frame")
        )

    def _describe(self, value: Any, depth: int) -> Show:
        self._objects.append(value)
        if isinstance(value, core.Tracer | TransformedRef):
            return self._traced(value)
        if isinstance(value, jax.Array) and not is_key(value.dtype):
            return lambda _: np.asarray(value)
        if depth == _DEEPEST:
            return values.constant(value)
        count = len(self.parts)
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            fields = {
                each.name: self._describe(getattr(value, each.name, None), depth + 1)
                for each in dataclasses.fields(value)
            }
            is_plain = len(self.parts) == count
            return (
                values.constant(value) if is_plain else values.record(type(value).__name__, fields)
            )
        if not isinstance(value, tuple | list | dict) or len(value) > _MOST_ITEMS:
            return values.constant(value)
        if isinstance(value, dict):
            keys, items = list(value), [self._describe(each, depth + 1) for each in value.values()]
            return values.sequence(items, lambda shown: dict(zip(keys, shown, strict=True)))
        items = [self._describe(each, depth + 1) for each in value]
        if names := getattr(value, "_fields", None):
            return values.named_tuple(type(value).__name__, names, items)
        return values.sequence(items, list if isinstance(value, list) else tuple)

    def _traced(self, value: Any) -> Show:
        leaves, tree = tracing_registry.flatten(value)
        tracers = [leaf for leaf in leaves if isinstance(leaf, core.Tracer)]
        if not tracers or not all(map(self._is_usable, tracers)):
            return values.constant(
                values.Unshown("not shown: it is not a value of the kernel here")
            )
        is_ref = isinstance(value, TransformedRef) or isinstance(value.aval, AbstractRef)
        if not is_ref and not isinstance(value.aval, core.ShapedArray):
            return values.constant(values.Unshown(str(value.aval)))
        if (dtype := _dtype(value.dtype)) is None:
            return values.constant(values.Unshown(tracers[0].aval.str_short()))
        self.parts.append((tracers, RefTree(tree, leaves) if is_ref else None))
        return values.array(dtype, None if isinstance(value, TransformedRef) else value.shape)
