"""JAX's types and parameters, spelled as MLIR's types and attributes."""

import dataclasses
import enum
import math
import re
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
from jax._src import core
from jax._src.state.types import AbstractRef

from tilesan._jax import unions
from tilesan._mlir import string

_SEMAPHORES = {"dma_sem": "dma", "semaphore": "regular", "barrier_semaphore": "barrier"}
_SPACES = {
    "none": "hbm",
    "any": "hbm",
    "host": "hbm",
    "device": "hbm",
    "default": "vmem",
    "index": "smem",
    "key": "smem",
    "error": "smem",
    "accmemoryspace": "acc",
}


class Verbatim:
    """An attribute that is already spelled."""

    def __init__(self, text: str) -> None:
        self.text = text


def operand(index: int) -> Verbatim:
    return Verbatim(f"{{operand = {index}}}")


def dictionary(entries: Mapping[str, Any]) -> str:
    pairs = (f"{_key(name)} = {attribute(value)}" for name, value in entries.items())
    return f"{{{', '.join(pairs)}}}"


def _key(name: str) -> str:
    return name if name.isascii() and name.isidentifier() else string(name)


def axis_names(names: Any) -> str | list[str]:
    """Any hashable value can name an axis."""
    return [str(name) for name in names] if isinstance(names, tuple | list) else str(names)


def attribute(value: Any) -> str:
    if value is None:
        return "unit"
    if isinstance(value, Verbatim):
        return value.text
    if isinstance(value, enum.Enum):
        return string(value.value if isinstance(value.value, str) else value.name)
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, int | np.integer):
        return str(int(value))
    if isinstance(value, tuple | list):
        return f"[{', '.join(map(attribute, value))}]"
    if isinstance(value, str):
        return string(value)
    if isinstance(value, float | np.floating):
        return repr(float(value)) if math.isfinite(value) else string(str(value))
    return _object(value)


def _object(value: Any) -> str:
    if isinstance(value, np.dtype):
        return string(value.name)
    if isinstance(value, type) and (issubclass(value, np.generic) or hasattr(value, "dtype")):
        return string(np.dtype(value).name)
    if isinstance(value, dict):
        items = [[axis_names(key), item] for key, item in value.items()]
        return dictionary({"type": "dict", "items": items})
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return dictionary({**fields, "type": type(value).__name__})
    return "opaque"


def is_key(dtype: Any) -> bool:
    return bool(jax.dtypes.issubdtype(dtype, jax.dtypes.prng_key))


def physical(aval: Any) -> tuple[tuple[int, ...], str]:
    """The shape and the name of the dtype, with a PRNG key as the words that it is made of."""
    if is_key(aval.dtype):
        return (*aval.shape, *aval.dtype._impl.key_shape), "uint32"
    return tuple(aval.shape), re.sub(r"\W", "_", aval.dtype.name)


def _space(space: Any) -> str:
    space = getattr(space, "memory_space", space)  # `pltpu.VMEM @ mesh`
    name = str(space) if space is None else getattr(space, "name", type(space).__name__)
    return _SPACES.get(name.lower(), name.lower())


def type_of(aval: Any) -> str:
    is_ref = isinstance(aval, AbstractRef)
    array = aval.inner_aval if is_ref else aval
    if union := unions.layout_of(aval):
        array = union.memory
    if not isinstance(array, core.ShapedArray):
        return f"!{type(array).__name__}"
    shape, element = physical(array)
    name = _space(aval.memory_space) if is_ref else "array"
    if is_ref and element in _SEMAPHORES:
        name, element = "semaphore", _SEMAPHORES[element]
    return f"!{name}<{''.join(f'{size}x' for size in shape)}{element}>"


def lanes_of(value: Any, aval: Any) -> tuple[int, ...]:
    """The bits of each lane of a constant, or of just one if they are all the same."""
    if is_key(aval.dtype):
        array = np.asarray(jax.random.key_data(value))
    else:
        array = np.asarray(value).astype(aval.dtype)
    bits = np.ascontiguousarray(array).reshape(-1).view(f"u{array.dtype.itemsize}")
    is_uniform = bits.size > 1 and (bits == bits[0]).all()
    return tuple((bits[:1] if is_uniform else bits).tolist())
