"""What `tilesan.load_trace()` gives."""

import math
import operator
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesan._ledger import Record
from tilesan._trace.lanes import Lanes
from tilesan._trace.layout import COUNTS, Damaged, Stored, take_apart

# The words of a tile with no lanes, for an event that has none: one axis, of size 0.
_NO_LANES = memoryview(np.array([1] + [0] * 10, "<i8").tobytes())


class Event(Lanes):
    """One event, with its lanes. Those of a copy are its target's."""

    def __init__(self, launch: "Launch", index: int) -> None:
        tables, events, words = launch._stored
        record = events[index]
        at, source_at = int(record["lanes_at"]), int(record["source_at"])
        tensor, source, semaphore = (int(record[key]) for key in ("tensor", "source", "semaphore"))
        try:
            super().__init__(_NO_LANES if at < 0 else words, max(at, 0), tensor, launch.tensors)
            self.source = None if source_at < 0 else Lanes(words, source_at, source, launch.tensors)
        except ValueError as error:
            raise Damaged(launch._name, error) from None
        sizes = [math.prod(side.shape) for side in (self, self.source) if side]
        # A copy may be refused because its sides differ.
        if record["lanes"] not in sizes:
            raise Damaged(launch._name, "a tile is not of the size that its event says")
        site = tables["sites"][record["site"]]
        self.index, self._launch = index, launch
        self.kind: str = launch._kinds[record["kind"]]
        self.operation: str = site["operation"]
        self.file: str | None = site["file"]
        self.line: int = site["line"]
        self.task: Record = tables["tasks"][record["task"]]
        self.program: tuple[int, ...] = tuple(self.task["program"])
        self.semaphore = None if semaphore < 0 else launch.tensors[semaphore]

    @property
    def block_copy(self) -> "Event | None":
        """Of an access to a pipeline's slot: the copy that filled that, or else wrote it out."""
        index = self._launch._block_copies.get(self.index)
        return None if index is None else Event(self._launch, index)

    def __repr__(self) -> str:
        name = self.tensor and self.tensor["name"]
        lanes = "" if self.shape == (0,) else f" {list(self.shape)}{f' of {name}' * bool(name)}"
        return f"<{self.operation}{lanes} at {self.file}:{self.line}, program {self.program}>"


class Launch:
    """One launch. Tables are lists of dicts whose keys are also attributes."""

    def __init__(self, stored: Stored, kinds: list[str], name: str) -> None:
        self._stored, self._kinds, self._name = stored, kinds, name
        tables = stored.tables
        self.kernel: str = tables["kernel"]
        self.config: str | None = tables["config"]
        self.grid: tuple[int, ...] = tuple(tables["grid"])
        self.file: str | None = tables["file"]
        self.line: int = tables["line"]
        self.status: str = tables["status"]
        self.process: int = tables["process"]
        self.number: int = tables["number"]
        self.trial: bool = tables["trial"]
        self.dropped: int = tables["dropped"]
        self.tensors: list[Record] = tables["tensors"]
        self.sites: list[Record] = tables["sites"]
        self.mesh: list[Record] = tables.get("mesh", [])
        self.tasks: list[Record] = tables["tasks"]
        self.findings: list[Record] = tables["findings"]

    @property
    def programs(self) -> list[tuple[int, ...]]:
        """Those that have events."""
        return list(dict.fromkeys(tuple(task["program"]) for task in self.tasks))

    @property
    def links(self) -> NDArray[np.int64]:
        """Rows of two events, of which the first had to wait for the second."""
        return np.array(self._stored.tables["links"], np.int64).reshape(-1, 2)

    @cached_property
    def _block_copies(self) -> dict[int, int]:
        return dict(self._stored.tables.get("block_copies", []))

    @cached_property
    def events(self) -> NDArray[Any]:
        """A structured array with a row for each event."""
        stored = self._stored.events
        rank = max((len(task["program"]) for task in self.tasks), default=3)
        programs = [_padded(task["program"], rank) for task in self.tasks]
        names = np.array([tensor["name"] or "" for tensor in self.tensors] + [""])
        columns = {
            "kind": np.array(self._kinds, str)[stored["kind"]],
            "program": np.array(programs, np.int64).reshape(-1, rank)[stored["task"]],
            "line": np.array([site["line"] for site in self.sites], np.int64)[stored["site"]],
            **{key: names[stored[key]] for key in ("tensor", "source", "semaphore")},
            **{key: stored[key] for key in (*COUNTS, "time", "end", "slot", "amount")},
            **{key: stored[key] for key in ("flags", "task", "site")},
        }
        events = np.empty(len(stored), [(k, v.dtype, v.shape[1:]) for k, v in columns.items()])
        for key, column in columns.items():
            events[key] = column
        return events

    def event(self, index: int) -> Event:
        """The event in that row of `events`, with its lanes."""
        count, index = len(self._stored.events), operator.index(index)
        if not -count <= index < count:
            raise IndexError(f"there is no event {index}: the launch has {count}")
        return Event(self, index % count)

    def select(
        self,
        kind: str | None = None,
        *,
        program: int | Sequence[int] | None = None,
        line: int | None = None,
        tensor: str | None = None,
    ) -> list[Event]:
        """The events that match all that is given. Ids that `program` leaves out are 0."""
        if kind is not None and kind not in self._kinds:
            raise ValueError(f"kind must be one of {', '.join(self._kinds)}, not {kind!r}")
        events = self.events
        matches: NDArray[np.bool_] = np.ones(len(events), bool)
        for key, value in (("kind", kind), ("line", line)):
            matches &= value is None or events[key] == value
        if tensor is not None:
            matches &= (events["tensor"] == tensor) | (events["source"] == tensor)
        if program is not None:
            ids, own = np.atleast_1d(program).tolist(), events["program"]
            rank = own.shape[1]
            matches &= (own == _padded(ids, rank)[:rank]).all(axis=1) & (not any(ids[rank:]))
        return [Event(self, index) for index in np.flatnonzero(matches).tolist()]

    def __repr__(self) -> str:
        return (
            f"<launch of {self.kernel}{list(self.grid)}: {self.status}, "
            f"events={len(self._stored.events)}, findings={len(self.findings)}>"
        )


def _padded(ids: list[int], rank: int) -> list[int]:
    return [*ids, *[0] * (rank - len(ids))]


class Trace:
    """The launches of one run, in their order."""

    def __init__(self, data: bytes, name: str) -> None:
        head, launches = take_apart(data, name)
        self._data = data
        self.launches = [Launch(each, head["kinds"], name) for each in launches]
        self.report: Record = head["report"]
        self.sources: dict[str, str] = dict(head["sources"])
        self.limit: int = head["limit"]
        self.dropped: Record = head["dropped"]

    def __repr__(self) -> str:
        return f"<trace: launches={len(self.launches)}, findings={len(self.report['findings'])}>"

    def _repr_html_(self) -> str:
        """A notebook shows the visual report."""
        from tilesan._html import framed

        return framed(self._data)


def read(data: bytes, name: str = "the data") -> Trace:
    """Raises ValueError, which names it, unless it is a whole trace that this version can read."""
    return Trace(data, name)
