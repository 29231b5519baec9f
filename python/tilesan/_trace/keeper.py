"""Keeping the traced launches of one session, until they are written or handed over."""

import dataclasses
import enum
import pickle
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from io import BytesIO
from typing import NamedTuple

from tilesan import _paths, _sources
from tilesan._children import PICKLE_PROTOCOL, new_process_name
from tilesan._options import Options
from tilesan._trace import core, programs

# What the writer adds to a launch's fields.
_ADDED_BYTES = 64


class Rank(enum.IntEnum):
    """Under the cap, the lowest are kept first."""

    EVIDENCE = 0  # of a launch that met a new fault, only the events that show it
    FAULTY = 1  # all of that launch
    FIRST = 2  # a kernel's first launch
    LATER = 3


class Piece(NamedTuple):
    process: str
    number: int
    rank: Rank
    is_trial: bool
    part: core.Part

    @property
    def size(self) -> int:
        return _ADDED_BYTES + len(self.part.fields) + len(self.part.events) + len(self.part.lanes)


@dataclasses.dataclass
class Batch:
    pieces: list[Piece] = dataclasses.field(default_factory=list)
    sources: dict[str, str] = dataclasses.field(default_factory=dict)
    launches: int = 0  # with those that were dropped


def source_of(name: str) -> str:
    """Of a file as reports name it; empty if it cannot be read."""
    return _sources.text(_paths.full_path(name))


class Keeper:
    """Each rank may fill the cap, as the writer's choice among them depends on all that comes."""

    def __init__(self, options: Options) -> None:
        self.programs, self.limit = str(options.programs), int(options.trace_limit * 2**20)
        self.batch = Batch()
        self._choice = programs.parse(self.programs)
        self._process = new_process_name()
        self._launches = 0
        self._quoted: set[bytes] = set()
        self.start_afresh()

    def start_afresh(self) -> None:
        """Forget which kernels and faults have been seen, and the room that they took."""
        self._spent = [0] * len(Rank)
        self._kernels: set[Hashable] = set()
        self._shown: set[int] = set()
        self._make_sample()

    def _make_sample(self) -> None:
        # The rest is for the tables, and for the events that show findings.
        room, named_room = self.limit // 2, self.limit // 4
        self._sample = core.sample(self._choice, room, named_room, self._shown)

    def begin(self, launch: int) -> None:
        """Have it traced. It has not yet run."""
        core.launch_trace(launch, self._sample)

    def add(self, launch: int, kernel: str, files: list[bytes], is_trial: bool) -> None:
        """Take in a launch that was traced, and will run no more."""
        number, self._launches = self._launches, self._launches + 1
        self.batch.launches += 1
        if (part := core.take(launch, is_lean=False)) is None:
            return
        rank = Rank.LATER if (key := (kernel, *files)) in self._kernels else Rank.FIRST
        self._kernels.add(key)
        if not self._quoted.issuperset(files):
            self._quoted.update(files)
            self.batch.sources.update({name: source_of(name) for name in map(bytes.decode, files)})
        if not self._shown.issuperset(part.faults):
            self._shown.update(part.faults)
            self._make_sample()
            rank = Rank.FAULTY
            if lean := core.take(launch, is_lean=True):
                self._admit(Piece(self._process, number, Rank.EVIDENCE, is_trial, lean))
        self._admit(Piece(self._process, number, rank, is_trial, part))

    def _admit(self, piece: Piece) -> None:
        if (spent := self._spent[piece.rank] + piece.size) <= self.limit:
            self._spent[piece.rank] = spent
            self.batch.pieces.append(piece)

    def take(self) -> bytes:
        """Hand over what has come since the last time. The taker need not keep it."""
        self._quoted.clear()
        return self._take()

    def _take(self) -> bytes:
        batch, self.batch = self.batch, Batch()
        return pickle.dumps(batch, PICKLE_PROTOCOL) if batch.launches else b""

    def post(self, append: Callable[[bytes], bool]) -> bool:
        """Hand over through a function that may fail. Launches that it loses count as dropped."""
        batch = self.batch
        if append(self._take()):
            return True
        self.batch = dataclasses.replace(batch, pieces=[])
        return False

    def adopt(self, handed_over: Iterable[bytes]) -> None:
        for data in handed_over:
            stream = BytesIO(data)
            # A process that was killed may have left half of its last.
            with suppress(EOFError, pickle.UnpicklingError):
                while True:
                    self._merge(pickle.load(stream))

    def _merge(self, batch: Batch) -> None:
        self.batch.launches += batch.launches
        self.batch.sources.update(batch.sources)
        for piece in batch.pieces:
            self._admit(piece)
