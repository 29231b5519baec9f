"""Pointers, block pointers and descriptors, as the prompt has them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from tilesan._debug import core
from tilesan._debug.outline import Show
from tilesan._debug.values import Array, Slot, Task, bytes_at, decoded, leaf, spelt, with_undefined

# The registers of a pointer or a descriptor, as in src/import/importer.h.
_ORIGIN, _OFFSET, _AXES = 0, 1, 3
# The offset of an undefined lane. Unlike a mask, it follows the lane into every view.
_UNDEFINED = -(2**63)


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
        is_inside &= ~np.ma.getmaskarray(offsets)
        bits: Array = np.zeros(places.shape, f"u{size}")
        if is_inside.any():
            at_each_byte = (buffer.bytes - size + 1,)
            memory = bytes_at(buffer.memory, buffer.bytes).data
            lanes: Array = np.ndarray(at_each_byte, bits.dtype, memory, strides=(1,))
            bits[is_inside] = lanes[places[is_inside]]
        return with_undefined(decoded(bits, self.dtype), np.asarray(~is_inside))

    def strided(self, first: int, shape: Sequence[int], strides: Sequence[int]) -> Array:
        buffer, size = self._buffer(), self.element_bytes
        # NumPy refuses a view that leaves the storage.
        with suppress(ValueError, TypeError):
            memory = bytes_at(buffer.memory, buffer.bytes).data
            view: Array = np.ndarray(shape, f"u{size}", memory, buffer.start + first, strides)
            return decoded(view.copy(), self.dtype)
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

    # Above a masked array's, so that a sum with one is a pointer.
    __array_priority__ = 20
    _target: _Target | None = None
    # A cast pointer may lie between the elements of its new type.
    _odd_bytes = 0

    def __array_finalize__(self, source: Any) -> None:
        self._target = getattr(source, "_target", None)
        self._odd_bytes = getattr(source, "_odd_bytes", 0)

    def __array_wrap__(self, result: Any, context: Any = None, *_: Any) -> Any:
        """Only a pointer plus or minus an integer is still a pointer."""
        function, inputs = (context[0], context[1]) if context else (None, [])
        pointers = [each for each in inputs if isinstance(each, Pointer)]
        is_undefined = np.zeros(result.shape, bool)
        for each in inputs if getattr(function, "signature", True) is None else ():
            is_undefined |= np.ma.getmask(each.offsets if isinstance(each, Pointer) else each)
        lanes = with_undefined(np.asarray(result), is_undefined)
        is_moved = function is np.add or (function is np.subtract and inputs[0] is self)
        is_pointer = is_moved and len(pointers) == 1 and result.dtype.kind == "i"
        return self._at(lanes) if is_pointer else lanes[()]

    def __getitem__(self, index: Any) -> Any:
        return self._at(np.asarray(self)[index])

    def _at(self, offsets: Any) -> "Pointer":
        pointer = _as_pointer(offsets)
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
        return with_undefined(lanes := np.asarray(self), np.asarray(lanes == _UNDEFINED))

    @property
    def tensor(self) -> Array:
        """All of the argument, as it is now."""
        return self._known.whole()

    def load(self) -> Array:
        """What each lane points to now."""
        return self._known.gather(self.offsets * self._known.element_bytes + self._odd_bytes)

    def __repr__(self) -> str:
        odd = f"{self._odd_bytes} bytes + " if self._odd_bytes else ""
        return spelt(self.offsets, f"{self.argument} + {odd}")

    __str__ = __repr__


def _as_pointer(offsets: Any) -> Pointer:
    return cast(Pointer, np.asarray(np.ma.filled(offsets, _UNDEFINED)).view(Pointer))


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
    is_undefined = np.ma.getmaskarray(in_bytes)
    odd_bytes = np.unique(np.asarray(odd)[~is_undefined])
    if len(targets) == 1 and odd_bytes.size <= 1:
        pointer = _as_pointer(with_undefined(np.asarray(offsets), is_undefined))
        pointer._target, pointer._odd_bytes = targets[0], int(odd_bytes.sum())
        return pointer
    names = np.array([target.name for target in targets])[which].reshape(origins.shape)
    lanes = np.empty(origins.shape, [("argument", names.dtype), ("offset", np.int64)])
    lanes["argument"], lanes["offset"] = names, offsets
    return with_undefined(lanes, is_undefined)


def tile(dtype: str, element_bytes: int) -> Show:
    return leaf(lambda slot: _pointers_in(slot, dtype, element_bytes))


def descriptor(dtype: str, element_bytes: int, block_shape: tuple[int, ...]) -> Show:
    def read(slot: Slot) -> Descriptor:
        rank = len(block_shape)
        numbers = [int(np.asarray(slot.read("int64", _AXES + i))) for i in range(3 * rank)]
        shape, strides, offsets = (tuple(numbers[i * rank : (i + 1) * rank]) for i in range(3))
        base = _pointers_in(slot, dtype, element_bytes)
        return Descriptor(base, shape, strides, offsets, block_shape)

    return leaf(read)
