"""The calls that a stopped program is in, worked out from what its probes have kept."""

import ctypes
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

from tilesan._debug import core
from tilesan._debug.outline import Call, Function, Outline, Part, Probe, Statement, Variable
from tilesan._debug.values import Slot, Task, Unreadable


class Position(NamedTuple):
    """Reports give the same. The last three are left out where there is no choice."""

    program: tuple[int, ...]
    device: tuple[int, ...]
    core: int | None
    thread: int | None

    @classmethod
    def of(cls, task: Task) -> "Position":
        core.position(task.handle, at := core.Position())
        own, thread = (None if number < 0 else number for number in (at.core, at.thread))
        return cls(tuple(at.ids[: at.rank]), tuple(at.device[: at.mesh_rank]), own, thread)

    def __str__(self) -> str:
        known = [(name, at) for name, at in self._asdict().items() if at not in (None, ())]
        return "".join(f", {name} {at}" for name, at in known)


class Frame(NamedTuple):
    function: Function
    line: int
    variables: dict[str, Any]


class _Kept(NamedTuple):
    time: int
    probe: Probe


class Stack:
    def __init__(self, task: Task, outline: Outline) -> None:
        self._task, self._outline = task, outline
        count = len(outline.slots)
        tags, times = (ctypes.c_int64 * count)(), (ctypes.c_int64 * count)()
        core.slots(task.handle, count, tags, times)
        self._kept = {
            slot: _Kept(time, outline.probes[tag])
            for slot, (tag, time) in enumerate(zip(tags, times, strict=True))
            if time
        }
        # Outermost first: when each began, and the statement that it has come to.
        self.calls: list[tuple[int, Statement]] = []
        for since, probe in sorted(self._kept.values()):
            if isinstance(probe, Call) and not probe.is_over:
                last = self._at(Statement(probe.function, range(0)))
                if last and last.time > since and isinstance(last.probe, Statement):
                    self.calls.append((since, last.probe))

    def _at(self, like: Probe) -> _Kept | None:
        return self._kept.get(self._outline.slots.get(Outline.key(like), -1))

    def frames(self) -> list[Frame]:
        return [
            Frame(at.function, at.lines.start, dict(self._variables(at.function, since)))
            for since, at in self.calls
        ]

    def _variables(self, function: Function, since: int) -> Iterator[tuple[str, Any]]:
        for time, probe in self._kept.values():
            is_first = isinstance(probe, Part) and probe.index == 0 and time > since
            if isinstance(probe, Part) and is_first and probe.variable.function == function:
                yield probe.variable.name, probe.variable.show(_Slots(self, probe.variable))

    def slot_of(self, part: Part) -> Slot:
        if (kept := self._at(part)) is None or kept.probe != part:
            raise Unreadable("JAX has transformed it")
        return Slot(self._task, self._outline.slots[Outline.key(part)])


class _Slots(Iterator[Slot]):
    """Unlike a generator, it goes on after one that has raised."""

    def __init__(self, stack: Stack, variable: Variable) -> None:
        self._stack, self._variable, self._indices = stack, variable, itertools.count()

    def __next__(self) -> Slot:
        return self._stack.slot_of(Part(self._variable, next(self._indices)))
