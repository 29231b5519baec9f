"""What a stopped kernel holds, as NumPy arrays. All of them are copies."""

import ctypes
import math
import sys
from collections import namedtuple
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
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
# The registers of a block pointer or a descriptor, as in src/import/importer.h.
_ORIGIN, _OFFSET, _AXES = 0, 1, 3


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


def _view(address: int | None, size: int) -> Array:
    if not address or not size:
        return np.zeros(0, np.uint8)
    return np.frombuffer((ctypes.c_char * size).from_address(address), np.uint8)


def _decoded(bits: Array, dtype: str) -> Array:
    """`bits` are unsigned, and the caller's to give. A dtype that nothing here knows stays bits."""
    if dtype in _NATIVE:
        return bits.view(dtype)
    if dtype in _MLIR_NAMES:
        packed, wide = np.ascontiguousarray(bits), np.empty(bits.shape, np.float32)
        core.widen(_MLIR_NAMES[dtype], packed.ctypes.data, packed.size, wide.ctypes.data)
        return wide
    # Only JAX has other types, and it brings this package.
    library = sys.modules.get("ml_dtypes")
    if library is None or (narrow := getattr(library, dtype, None)) is None:
        return bits
    is_float = "float" in dtype
    width = (library.finfo if is_float else library.iinfo)(narrow).bits
    lanes = np.asarray(bits & np.uint8(2**width - 1)).view(narrow)
    return lanes.astype(np.float32 if is_float else np.uint8 if dtype[0] == "u" else np.int8)


def _with_undefined(lanes: Array, is_undefined: Array | None) -> Array:
    if is_undefined is None or not is_undefined.any():
        return lanes
    return np.ma.masked_array(lanes, is_undefined)


class Slot(NamedTuple):
    task: Task
    number: int

    def read(self, dtype: str, operand: int = 0) -> Array:
        lanes = core.Lanes()
        if reason := core.read(self.task.handle, self.number, operand, lanes):
            raise Unreadable(reason.decode(errors="replace"))
        shape = lanes.dims[: lanes.rank]
        count = math.prod(shape)
        bits = _view(lanes.data, count * lanes.lane_bytes).view(f"u{lanes.lane_bytes}")
        is_undefined = (
            np.asarray(_view(lanes.is_defined, count).reshape(shape) == 0)
            if lanes.is_defined
            else None
        )
        return _with_undefined(_decoded(bits.reshape(shape).copy(), dtype), is_undefined)


class _Target:
    """The buffer that a pointer was derived from."""

    def __init__(self, task: Task, origin: int, dtype: str, element_bytes: int) -> None:
        self._task, self._origin = task, origin
        self.dtype, self.element_bytes = dtype, element_bytes
        buffer = self._buffer()
        self.name = buffer.name.decode(errors="replace") if buffer.name else hex(buffer.address)

    def _buffer(self) -> core.Buffer:
        core.buffer(self._task.handle, self._origin, buffer := core.Buffer())
        return buffer

    def gather(self, offsets: Array) -> Array:
        """Offsets count bytes. What lies outside the storage is undefined."""
        buffer, size = self._buffer(), self.element_bytes
        places = np.asarray(np.asarray(offsets) + buffer.start)
        is_inside = np.asarray((places >= 0) & (places <= buffer.bytes - size))
        bits = np.zeros(places.shape, f"u{size}")
        if is_inside.any():
            at_each_byte = (buffer.bytes - size + 1,)
            memory = _view(buffer.memory, buffer.bytes).data
            lanes: Array = np.ndarray(at_each_byte, bits.dtype, memory, strides=(1,))
            bits[is_inside] = lanes[places[is_inside]]
        return _with_undefined(_decoded(bits, self.dtype), np.asarray(~is_inside))

    def strided(self, first: int, shape: Sequence[int], strides: Sequence[int]) -> Array:
        buffer, size = self._buffer(), self.element_bytes
        # NumPy refuses a view that leaves the storage.
        with suppress(ValueError, TypeError):
            memory = _view(buffer.memory, buffer.bytes).data
            view: Array = np.ndarray(shape, f"u{size}", memory, buffer.start + first, strides)
            return _decoded(view.copy(), self.dtype)
        axes = np.indices(shape, np.int64, sparse=True)
        offsets = sum((ids * stride for ids, stride in zip(axes, strides, strict=True)), first)
        return self.gather(np.asarray(offsets))

    def whole(self) -> Array:
        buffer, size = self._buffer(), self.element_bytes
        if not buffer.tensor or (tensor := buffer.tensor.contents).element_bytes != size:
            return self.strided(0, [max(buffer.bytes - buffer.start, 0) // size], [size])
        strides = [stride * size for stride in tensor.strides[: tensor.rank]]
        return self.strided(0, tensor.shape[: tensor.rank], strides)


class Pointer(np.ndarray[Any, Any]):
    """Offsets in elements, from the start of the argument that it was derived from."""

    _target: _Target | None = None
    # A cast pointer may lie between the elements of its new type.
    _odd_bytes = 0

    def __array_finalize__(self, source: Any) -> None:
        self._target = getattr(source, "_target", None)
        self._odd_bytes = getattr(source, "_odd_bytes", 0)

    def __array_wrap__(self, result: Any, context: Any = None, *_: Any) -> Any:  # type: ignore[override]
        """Only a pointer plus or minus an integer is still a pointer."""
        function, inputs = context[:2] if context else (None, ())
        is_moved = function is np.add or (function is np.subtract and inputs[0] is self)
        pointers = sum(isinstance(each, Pointer) for each in inputs)
        if not is_moved or pointers != 1 or result.dtype.kind != "i":
            return np.asarray(result)[()]
        return self._at(result)

    def __getitem__(self, index: Any) -> Any:
        return self._at(self.offsets[index])

    def _at(self, offsets: Any) -> "Pointer":
        pointer = np.asarray(offsets).view(Pointer)
        pointer.__array_finalize__(self)
        return pointer

    @property
    def _known(self) -> _Target:
        assert self._target is not None
        return self._target

    @property
    def argument(self) -> str:
        return self._known.name

    @property
    def offsets(self) -> Array:
        return np.asarray(self)

    @property
    def tensor(self) -> Array:
        """All of the argument, as it is now."""
        return self._known.whole()

    def load(self) -> Array:
        """What each lane points to now."""
        return self._known.gather(self.offsets * self._known.element_bytes + self._odd_bytes)

    def __repr__(self) -> str:
        odd = f"{self._odd_bytes} bytes + " if self._odd_bytes else ""
        prefix = f"{self.argument} + {odd}"
        return prefix + np.array2string(self.offsets, separator=", ", prefix=prefix)

    __str__ = __repr__


@dataclass(frozen=True)
class Descriptor:
    """A block pointer, or a tensor descriptor, whose `offsets` are 0."""

    base: Pointer
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offsets: tuple[int, ...]
    block_shape: tuple[int, ...]

    @property
    def tensor(self) -> Array:
        """All that it describes, as it is now."""
        target = self.base._known
        strides = [stride * target.element_bytes for stride in self.strides]
        return target.strided(int(self.base) * target.element_bytes, self.shape, strides)


def _pointers_in(slot: Slot, dtype: str, element_bytes: int) -> Any:
    origins = np.asarray(slot.read("int32", _ORIGIN))
    in_bytes = slot.read("int64", _OFFSET)
    offsets, odd = np.divmod(np.asarray(in_bytes), element_bytes)
    distinct, which = np.unique(origins, return_inverse=True)
    targets = [_Target(slot.task, int(origin), dtype, element_bytes) for origin in distinct]
    if len(targets) == 1 and not np.ma.is_masked(in_bytes) and np.ptp(odd) == 0:
        pointer = np.asarray(offsets).view(Pointer)
        pointer._target, pointer._odd_bytes = targets[0], int(np.max(odd))
        return pointer
    names = np.array([target.name for target in targets])[which].reshape(origins.shape)
    lanes = np.empty(origins.shape, [("argument", names.dtype), ("offset", np.int64)])
    lanes["argument"], lanes["offset"] = names, offsets
    return _with_undefined(lanes, np.ma.getmaskarray(in_bytes))


def _leaf(read: Callable[[Slot], Any]) -> Show:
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
        whole: Array = np.ma.masked_array(np.zeros(shape, lanes.dtype), True)
        whole[tuple(map(slice, lanes.shape))] = lanes
        return whole

    return _leaf(read)


def pointers(dtype: str, element_bytes: int) -> Show:
    return _leaf(lambda slot: _pointers_in(slot, dtype, element_bytes))


def descriptor(dtype: str, element_bytes: int, block_shape: tuple[int, ...]) -> Show:
    def read(slot: Slot) -> Descriptor:
        rank = len(block_shape)
        numbers = [int(np.asarray(slot.read("int64", _AXES + i))) for i in range(3 * rank)]
        shape, strides, offsets = (tuple(numbers[i * rank : (i + 1) * rank]) for i in range(3))
        base = _pointers_in(slot, dtype, element_bytes)
        return Descriptor(base, shape, strides, offsets, block_shape)

    return _leaf(read)


def sequence(items: Sequence[Show], make: Callable[[Iterable[Any]], Any] = tuple) -> Show:
    return lambda slots: make([show(slots) for show in items])


def named_tuple(name: str, fields: Sequence[str], items: Sequence[Show]) -> Show:
    return sequence(items, lambda values: namedtuple(name, fields, rename=True)(*values))


def record(name: str, fields: Mapping[str, Show]) -> Show:
    def make(values: Iterable[Any]) -> Any:
        return type(name, (SimpleNamespace,), {})(**dict(zip(fields, values, strict=True)))

    return sequence(list(fields.values()), make)
