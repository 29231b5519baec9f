"""One tile of an event, from the words of lanes.bin."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesan._ledger import Record
from tilesan._trace.format import STATES

_MASKED, _STRAY, _UNDEFINED, _OUT_OF_VIEW, _PADDING = range(1, len(STATES))
_HAS_OFFSETS, _HAS_STATES, _HAS_TENSORS, _HAS_OVERRUN, _HAS_PLACEMENT = 1, 2, 4, 8, 16
_MOST_AXES = 24
_NOWHERE = -(2**63)


class _Words:
    def __init__(self, data: memoryview, at: int) -> None:
        self._data, self._at = data, at

    def array(self, dtype: str, shape: tuple[int, ...]) -> NDArray[Any]:
        size = math.prod(shape) * np.dtype(dtype).itemsize
        if min(shape, default=0) < 0 or self._at + size > len(self._data):
            raise ValueError("a tile runs past the end of its launch's lanes")
        start, self._at = self._at, self._at + (size + 7) // 8 * 8
        return np.frombuffer(self._data[start : start + size], dtype).reshape(shape)

    def numbers(self, *shape: int) -> Any:
        return self.array("<i8", shape).tolist()


class Lanes:
    """A tile on a tensor. Every array has the tile's shape."""

    def __init__(self, data: memoryview, at: int, tensor: int, tensors: list[Record]) -> None:
        """Raises ValueError if the words are damaged."""
        words = _Words(data, at)
        rank, parts, self._lane_bytes, self._base, *self._box_states = words.numbers(6)
        if not 0 <= rank <= _MOST_AXES or not all(0 <= each < 256 for each in self._box_states):
            raise ValueError("a tile has an impossible head")
        self._axes = words.numbers(rank, 5)
        self.shape: tuple[int, ...] = tuple(axis[0] for axis in self._axes)
        if not all(0 <= start <= size < 2**31 for size, start, *_ in self._axes):
            raise ValueError("a tile has an impossible axis")
        self._terms = [words.array("<i8", axis[:1]) if axis[4] else None for axis in self._axes]
        self._offsets, self._states, self._numbers = (
            words.array(dtype, self.shape) if parts & part else None
            for part, dtype in ((_HAS_OFFSETS, "<i8"), (_HAS_STATES, "u1"), (_HAS_TENSORS, "<i4"))
        )
        numbers = self._numbers
        if numbers is not None and ((numbers < -1) | (numbers >= len(tensors))).any():
            raise ValueError("a lane names a tensor that is not there")
        self.overrun: list[tuple[int, int, int]] | None = None
        self.placement: tuple[int, ...] | None = None
        if parts & _HAS_OVERRUN:
            self.overrun = list(map(tuple, words.numbers(words.numbers(), 3)))
        if parts & _HAS_PLACEMENT:
            self.placement = tuple(words.numbers(words.numbers()))
        self.tensor = None if tensor < 0 else tensors[tensor]
        self._number, self._tensors = tensor, tensors

    def _along(self, axis: int, items: NDArray[Any]) -> NDArray[Any]:
        return items.reshape(len(items), *[1] * (len(self.shape) - axis - 1))

    @cached_property
    def byte_offsets(self) -> NDArray[np.int64]:
        """From the tensor's first element; -2**63 for a lane that has no place."""
        offsets = self._sums() if self._offsets is None else self._offsets.astype(np.int64)
        if self._states is not None or _PADDING in self._box_states:
            offsets[self._codes == _PADDING] = _NOWHERE
        return offsets

    def _sums(self) -> NDArray[np.int64]:
        offsets: NDArray[np.int64] = np.full(self.shape, self._base, np.int64)
        for axis, (size, _, _, stride, _) in enumerate(self._axes):
            terms = self._terms[axis]
            offsets += self._along(axis, np.arange(size) * stride if terms is None else terms)
        return offsets

    @cached_property
    def tensors(self) -> NDArray[np.int32]:
        """Each lane's index in the launch's `tensors`, or -1. Most tiles have only one."""
        numbers = self._number if self._numbers is None else self._numbers
        return np.broadcast_to(numbers, self.shape).astype(np.int32)

    @cached_property
    def offsets(self) -> NDArray[np.int64]:
        """In elements, as a kernel adds them to the tensor's pointer."""
        sizes = np.array([*(tensor["element_bytes"] for tensor in self._tensors), 1])
        size = sizes[self._number if self._numbers is None else self._numbers]
        return np.where(self.byte_offsets == _NOWHERE, _NOWHERE, self.byte_offsets // size)

    @cached_property
    def _codes(self) -> NDArray[np.uint8]:
        if self._states is not None:
            return self._states
        inside, outside = self._box_states
        codes: NDArray[np.uint8] = np.full(self.shape, outside, np.uint8)
        codes[tuple(slice(start, end) for _, start, end, *_ in self._axes)] = inside
        return codes

    def _is(self, *codes: int, invert: bool = False) -> NDArray[np.bool_]:
        return np.isin(self._codes, codes, invert=invert)

    @property
    def mask(self) -> NDArray[np.bool_]:
        """The lanes that are active, be they sound or not."""
        return self._is(_MASKED, _PADDING, invert=True)

    @property
    def stray(self) -> NDArray[np.bool_]:
        """The active lanes that leave the tensor. Of a failed check, those that are false."""
        return self._is(_STRAY, _OUT_OF_VIEW)

    @property
    def undefined(self) -> NDArray[np.bool_]:
        """The active lanes whose value, or whose address, is undefined."""
        return self._is(_UNDEFINED)

    @property
    def states(self) -> NDArray[np.str_]:
        """For each lane, a word such as "active", "masked" or "stray"."""
        return np.asarray(np.array([*STATES, "unknown"]).take(self._codes, mode="clip"))

    def __repr__(self) -> str:
        name = self.tensor and self.tensor["name"]
        return f"<{list(self.shape)} lanes{f' of {name}' if name else ''}>"
