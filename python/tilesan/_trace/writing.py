"""Choosing the launches that fit under the cap, and making the file of them."""

import json
import os
import zipfile
from collections.abc import Iterator
from io import BytesIO
from typing import Any, BinaryIO, NamedTuple

from tilesan._children import identity, pid_in
from tilesan._files import whole
from tilesan._trace import format
from tilesan._trace.keeper import Keeper, Piece, Rank, source_of

_MIB = 1 << 20


class Written(NamedTuple):
    members: dict[str, list[bytes]]  # each in pieces, as joining them would take long
    launches: int
    dropped: dict[str, int]
    limit: int

    @property
    def size(self) -> int:
        return sum(sum(map(len, pieces)) for pieces in self.members.values())

    @property
    def data(self) -> bytes:
        self._zip(file := BytesIO())
        return file.getvalue()

    def save(self, path: str) -> None:
        """Raises OSError."""
        with whole(path) as draft, open(draft, "wb", buffering=_MIB // 16) as file:
            self._zip(file)

    def _zip(self, file: BinaryIO) -> None:
        with zipfile.ZipFile(file, "w") as archive:
            for name, pieces in self.members.items():
                # With no date, equal runs give equal files.
                info = zipfile.ZipInfo(name)
                info.external_attr = 0o644 << 16
                with archive.open(info, "w") as member:
                    member.writelines(pieces)

    def contents(self) -> str:
        events = sum(map(len, self.members[format.EVENTS])) // format.EVENT_BYTES
        return f"{_counted(events, 'event')} of {_counted(self.launches, 'launch', 'es')}"

    def losses(self) -> str:
        """A line for the terminal, or nothing."""
        launches, events = self.dropped["launches"], self.dropped["events"]
        if not launches and not events:
            return ""
        lost = [
            launches and _counted(launches, "launch", "es"),
            events and _counted(events, "event"),
        ]
        return (
            f"tilesan: the trace dropped {' and '.join(each for each in lost if each)} to stay "
            f"under {self.limit / _MIB:.4g} MiB; raise --trace-limit, or trace fewer --programs\n"
        )


def _counted(count: int, noun: str, ending: str = "s") -> str:
    return f"{count:,} {noun}{ending * (count != 1)}"


def _is_other(process: str) -> bool:
    return pid_in(process) != os.getpid()


def _choose(pieces: list[Piece], limit: int) -> list[Piece]:
    """In the order of their launches. All of a faulty launch takes the place of its evidence."""
    chosen: dict[tuple[str, int], Piece] = {}
    shown: set[int] = set()
    for piece in sorted(pieces, key=lambda piece: (piece.rank, piece.process, piece.number)):
        if piece.rank == Rank.EVIDENCE and shown.issuperset(piece.part.faults):
            continue  # another process has met them too
        earlier = chosen.get((piece.process, piece.number))
        if (cost := piece.size - (earlier.size if earlier else 0)) <= limit:
            limit -= cost
            chosen[piece.process, piece.number] = piece
            shown.update(piece.part.faults)
    return [chosen[key] for key in sorted(chosen, key=lambda at: (_is_other(at[0]), at))]


def _identities(finding: Any) -> Iterator[Any]:
    """The closest first. A race is one finding whichever of its places came first."""
    yield identity("baselined", finding)
    places = frozenset((at["file"], at["line"]) for at in (finding, finding.get("rival", finding)))
    yield places, *map(finding.get, ("kind", "severity", "kernel", "argument"))
    yield identity("findings", finding)


def _launches(pieces: list[Piece], report: Any) -> Iterator[bytes]:
    indices: dict[Any, int] = {}
    for index, finding in enumerate(report["findings"]):
        for key in _identities(finding):
            indices.setdefault(key, index)
    others = dict.fromkeys(each.process for each in pieces if _is_other(each.process))
    numbers = {process: number for number, process in enumerate(others, 1)}
    for process, number, _, is_trial, part in pieces:
        head = numbers.get(process, 0), number, b"true" if is_trial else b"false"
        text = b'{"process": %d, "number": %d, "trial": %s, %s}' % (*head, part.fields)
        if part.faults:
            launch = json.loads(text)
            for finding in launch["findings"]:
                known = (indices[key] for key in _identities(finding) if key in indices)
                finding["report"] = next(known, None)
            text = json.dumps(launch).encode()
        yield text


def _sources(known: dict[str, str], report: Any) -> dict[str, str]:
    entries = [*report["findings"], *report["unchecked"]]
    named = {at["file"] for entry in entries for at in (entry, *entry["related"])} - {None}
    texts = {name: known.get(name) or source_of(name) for name in sorted(named | known.keys())}
    return {name: text for name, text in texts.items() if text}


def write(keeper: Keeper, report: Any) -> Written:
    pieces = _choose(keeper.batch.pieces, keeper.limit)
    dropped = {
        "launches": keeper.batch.launches - len(pieces),
        "events": sum(piece.part.dropped for piece in pieces),
    }
    head = {
        "format": format.NAME,
        "version": format.VERSION,
        "kinds": format.KINDS,
        "states": format.STATES,
        "programs": keeper.programs,
        "limit": keeper.limit,
        "dropped": dropped,
        "report": report,
        "sources": _sources(keeper.batch.sources, report),
    }
    launches = b",\n".join(_launches(pieces, report))
    members = {
        format.HEAD: [json.dumps(head)[:-1].encode(), b', "launches": [\n', launches, b"]}\n"],
        format.EVENTS: [piece.part.events for piece in pieces],
        format.LANES: [piece.part.lanes for piece in pieces],
    }
    return Written(members, len(pieces), dropped, keeper.limit)
