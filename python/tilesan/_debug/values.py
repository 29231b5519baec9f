"""What a stopped kernel holds, as NumPy arrays. All of them are copies."""

import ctypes
import math
import sys
from collections import namedtuple
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from tilesan._debug import core
from tilesan._debug.outline import Show

Array = np.ndarray[Any, Any]

# NumPy lacks these. They are shown as float32, which holds each exactly.
_MLIR_NAMES = {"bfloat16": b"bf16", "float8_e4m3fn": b"f8E4M3FN", "float8_e5m2": b"f8E5M2"}
_NATIVE = {"bool", *(f"{kind}int{bits}" for kind in ("", "u") for bits in (8, 16, 32, 64))}
_NATIVE |= {"float16", "float32", "float64"}


class Unreadable(Exception):
    pass


@dataclass(frozen=True)
class Unshown:
    """Stands for a value that has no form as an array."""

    reason: str

    def __repr__(self) -> str:
        return f"<{self.reason}>"


class Task:
    """A program that has stopped. Its memory may go as soon as it goes on."""

    def __init__(self, handle: int) -> None:
        self._handle: int | None = handle

    @property
    def handle(self) -> int:
        if self._handle is None:
            raise ValueError("this pointer is from an earlier stop")
        return self._handle

    def release(self) -> None:
        self._handle = None


def bytes_at(address: int | None, size: int) -> Array:
    if not address or not size:
        return np.zeros(0, np.uint8)
    memory: Array = np.frombuffer((ctypes.c_char * size).from_address(address), np.uint8)
    return memory


def decoded(bits: Array, dtype: str) -> Array:
    """`bits` are unsigned, and the caller's to give. A dtype that nothing here knows stays bits."""
    if dtype in _NATIVE:
        return bits.view(dtype)
    if dtype in _MLIR_NAMES:
        packed = np.ascontiguousarray(bits)
        wide: Array = np.empty(bits.shape, np.float32)
        core.widen(_MLIR_NAMES[dtype], packed.ctypes.data, packed.size, wide.ctypes.data)
        return wide
    # Only JAX has other types, and it brings this package.
    library = sys.modules.get("ml_dtypes")
    if library is None or (narrow := getattr(library, dtype, None)) is None:
        return bits
    is_float = "float" in dtype
    width = (library.finfo if is_float else library.iinfo)(narrow).bits
    lanes = np.asarray(bits & np.uint8(2**width - 1)).view(narrow)
    wide = lanes.astype(np.float32 if is_float else np.uint8 if dtype[0] == "u" else np.int8)
    return wide


def spelt(lanes: Array, prefix: str) -> str:
    """With `--` for those that are undefined. NumPy asks only for the lanes that it shows."""
    data, is_undefined = np.asarray(lanes), np.ma.getmaskarray(lanes)
    return prefix + np.array2string(
        np.arange(data.size).reshape(data.shape),
        separator=", ",
        prefix=prefix,
        formatter={"int": lambda at: "--" if is_undefined.flat[at] else str(data.flat[at])},
    )


class PartlyDefined(np.ma.MaskedArray):
    """NumPy would print its mask and its fill value too."""

    def __repr__(self) -> str:
        return f"{spelt(self, 'array(')}, dtype={self.dtype})"


def with_undefined(lanes: Array, is_undefined: Array | None) -> Array:
    if is_undefined is None or not is_undefined.any():
        return lanes
    return (np.ma.MaskedArray if lanes.dtype.names else PartlyDefined)(lanes, is_undefined)


class Slot(NamedTuple):
    task: Task
    number: int

    def read(self, dtype: str, operand: int = 0) -> Array:
        lanes = core.Lanes()
        if reason := core.read(self.task.handle, self.number, operand, lanes):
            raise Unreadable(reason.decode(errors="replace"))
        shape = lanes.dims[: lanes.rank]
        count = math.prod(shape)
        bits: Array = bytes_at(lanes.data, count * lanes.lane_bytes).view(f"u{lanes.lane_bytes}")
        is_undefined = (
            np.asarray(bytes_at(lanes.is_defined, count).reshape(shape) == 0)
            if lanes.is_defined
            else None
        )
        return with_undefined(decoded(bits.reshape(shape).copy(), dtype), is_undefined)


def leaf(read: Callable[[Slot], Any]) -> Show:
    def show(slots: Iterator[Slot]) -> Any:
        try:
            return read(next(slots))
        except Unreadable as obstacle:
            return Unshown(f"not shown: {obstacle}")

    return show


def constant(value: Any) -> Show:
    return lambda _: value


def array(dtype: str, shape: tuple[int, ...] | None = None) -> Show:
    """A tile, or what a ref holds. Dtypes have NumPy's names."""

    def read(slot: Slot) -> Array:
        lanes = slot.read(dtype)
        if shape is None or shape == lanes.shape or len(shape) != lanes.ndim:
            return lanes
        # Pallas-Triton has only the part of a block that is in its array.
        whole: Array = PartlyDefined(np.zeros(shape, lanes.dtype), True)
        whole[tuple(map(slice, lanes.shape))] = lanes
        return whole

    return leaf(read)


def sequence(items: Sequence[Show], make: Callable[[Iterable[Any]], Any] = tuple) -> Show:
    return lambda slots: make([show(slots) for show in items])


def named_tuple(name: str, fields: Sequence[str], items: Sequence[Show]) -> Show:
    return sequence(items, lambda values: namedtuple(name, fields, rename=True)(*values))


def record(name: str, fields: Mapping[str, Show]) -> Show:
    def make(values: Iterable[Any]) -> Any:
        return type(name, (SimpleNamespace,), {})(**dict(zip(fields, values, strict=True)))

    return sequence(list(fields.values()), make)
