"""The model's memory: it judges each lane of an access, and keeps the findings."""

from dataclasses import dataclass, field
from functools import cached_property

import ml_dtypes  # noqa: F401 (teaches NumPy the name bfloat16)
import numpy as np

from .lanes import TRUNCATED, UNCLEAR, WRAPPED, DType, Undecided, exact

WORST_FIRST = ("overflow", "out-of-bounds", "out-of-view")


class Refused(Exception):
    """An error ends the launch."""


@dataclass(eq=False)
class Storage:
    """Bytes `start` to `end` of a canvas, the rest of which serves as sentinels."""

    canvas: np.ndarray = field(repr=False)
    dtype: DType = field(repr=False)
    start: int
    end: int

    def elements(self, position, size):
        """The numbers of the elements that hold those bytes."""
        return range(position // self.dtype.size, (position + size - 1) // self.dtype.size + 1)


@dataclass(eq=False)
class Tensor:
    name: str
    storage: Storage
    position: int  # of its first element, in bytes from the start of the canvas
    shape: tuple
    strides: tuple

    @cached_property
    def _elements(self):
        offsets = np.zeros(1, int)
        for size, stride in zip(self.shape, self.strides, strict=True):
            offsets = np.add.outer(offsets, np.arange(size) * stride).ravel()
        return set(offsets.tolist())

    def stores(self, offset, size):
        return self.storage.start <= self.position + offset <= self.storage.end - size

    def views(self, offset, size):
        elements = self.storage.elements(offset, size)
        if self.strides == (1,):
            return elements[0] >= 0 and elements[-1] < self.shape[0]
        return self._elements.issuperset(elements)


@dataclass
class Finding:
    kind: str
    severity: str
    line: int
    argument: str
    program: list
    lane: list
    lanes: int
    bytes: list
    count: int = 1


@dataclass
class Access:
    program: tuple
    line: int
    how: str
    size: int
    pointers: np.ndarray
    verdicts: dict  # of the active lanes, by their indices


def _judge(pointer, size):
    tensor = pointer.tensor
    if pointer.causes & UNCLEAR:
        raise Undecided("an address may or may not count as wrapped")
    if pointer.causes == WRAPPED or (pointer.causes and tensor.stores(pointer.ideal, size)):
        return "overflow"
    if pointer.causes == WRAPPED | TRUNCATED:
        raise Undecided("an address is both wrapped and truncated")
    if not tensor.stores(pointer.value, size):
        return "out-of-bounds"
    return None if tensor.views(pointer.value, size) else "out-of-view"


class Memory:
    """The state of one launch. It works on copies of the canvases."""

    def __init__(self, storages, keep_going):
        self.canvases = {storage: storage.canvas.copy() for storage in storages}
        self.keep_going = keep_going
        self.program = None
        self.findings = {}
        self.accesses = []
        self.touches = set()  # (tensor, position, size, program, how)

    def access(self, line, how, dtype, pointers, mask, update=None):
        """Returns the old value of each lane that is accessed, by its index.

        `how` is "load", "dead load", "store" or "atomic"; `update(index, old)` gives a new value.
        """
        active = [index for index in np.ndindex(pointers.shape) if mask[index].value]
        verdicts = {index: _judge(pointers[index], dtype.size) for index in active}
        self.accesses.append(Access(tuple(self.program), line, how, dtype.size, pointers, verdicts))
        self._report(line, how, dtype.size, pointers, verdicts)
        olds = {}
        for index, verdict in verdicts.items():
            if verdict in (None, "out-of-view"):
                tensor = pointers[index].tensor
                position = tensor.position + pointers[index].value
                self.touches.add((tensor, position, dtype.size, self.program, how))
                cell = self.canvases[tensor.storage][position : position + dtype.size]
                cell = cell.view(dtype.array_name)
                olds[index] = exact(int(cell[0]))
                if update:
                    value = update(index, olds[index]).value
                    cell[0] = float(value) if dtype.precision else value
        return olds

    def _report(self, line, how, size, pointers, verdicts):
        kind = next((kind for kind in WORST_FIRST if kind in verdicts.values()), None)
        if kind is None:
            return
        bad = [index for index, verdict in verdicts.items() if verdict == kind]
        first = pointers[bad[0]]
        offsets = [
            pointer.value
            for pointer in map(pointers.__getitem__, bad)
            if pointer.tensor is first.tensor and (pointer.value < 0) == (first.value < 0)
        ]
        severity = "warning" if kind == "out-of-view" or how == "dead load" else "error"
        key = (kind, line, first.tensor.name)
        if key in self.findings:
            self.findings[key].count += 1
        else:
            self.findings[key] = Finding(
                kind,
                severity,
                line,
                first.tensor.name,
                program=list(self.program),
                lane=list(bad[0]),
                lanes=len(offsets),
                bytes=[min(offsets), max(offsets) + size - 1],
            )
        if severity == "error" and not self.keep_going:
            raise Refused

    def has_race(self):
        """Whether two programs share an element that they neither just read nor just update."""
        users = {}
        for tensor, position, size, program, how in self.touches:
            for element in tensor.storage.elements(position, size):
                programs, hows = users.setdefault((tensor.storage, element), (set(), set()))
                programs.add(program)
                hows.add(how.removeprefix("dead "))
        return any(
            len(programs) > 1 and hows not in ({"load"}, {"atomic"})
            for programs, hows in users.values()
        )
