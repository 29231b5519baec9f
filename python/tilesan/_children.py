"""The report that a child process hands over, and merging it with others."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from tilesan import _core, _coverage
from tilesan._ledger import Ledger, parse

# The newest that every supported Python reads.
PICKLE_PROTOCOL = 5


def new_process_name() -> str:
    """Names sort by process id. The random part is there because ids are reused."""
    return f"{os.getpid():010}-{os.urandom(4).hex()}"


def pid_in(process_name: str) -> int:
    return int(process_name.partition("-")[0])


class ChildReport(NamedTuple):
    pid: int
    exit_status: int
    entries: list[str]
    summary: str
    json: str
    # Whether the child has printed its entries where its parent would.
    is_shown: bool = False
    # What a keeper of traces has handed over. A mailbox carries that apart.
    trace: bytes | None = None
    remarks: Sequence[str] = ()

    @classmethod
    def of(cls, ledger: Ledger, strict: bool) -> "ChildReport":
        status = ledger.exit_status(strict)
        texts = ledger.entries(), ledger.summary(), ledger.json()
        return cls(os.getpid(), status, *texts, remarks=tuple(ledger.remarks))

    def described(self, section: str) -> list[tuple[Any, str]]:
        """The items of "findings" or of "unchecked", each with its text."""
        texts = [
            entry
            for entry in self.entries
            if entry.startswith(("error", "warning")) == (section == "findings")
        ]
        return list(zip(parse(self.json)[section], texts, strict=True)) if texts else []


_OF_FINDINGS = ("kind", "severity", "kernel", "file", "line", "column", "argument")
_IDENTITY = {
    "findings": _OF_FINDINGS,
    "baselined": _OF_FINDINGS,
    "kernels": ("kernel",),
    "unchecked": ("kernel", "file", "line", "reason"),
    "omitted": ("kind", "kernel", "file", "line", "reason"),
}


def identity(section: str, item: Any) -> tuple[Any, ...]:
    """Equal for the entries that tell of one fault."""
    key = tuple(map(item.get, _IDENTITY[section]))
    # A baseline must hold every pair of accesses that race.
    return (*key, *item.get("rival", {}).values()) if section == "baselined" else key


def merge(merged: Any, document: Any) -> None:
    """Add one JSON document to another, in which a fault that both tell of is listed once."""
    merged["launches"] += document["launches"]
    merged["silenced"] += document["silenced"]
    merged["addresses_only"] += document["addresses_only"]
    _coverage.merge(merged["accesses"], document["accesses"])
    for section in filter(document.get, _IDENTITY):
        known = {identity(section, item): item for item in merged[section]}
        tally = "launches" if section == "kernels" else "count"
        for item in document[section]:
            first = known.get(identity(section, item))
            if first is None:
                merged[section].append(item)
            else:
                first[tally] += item[tally]


def gravity(status: int) -> tuple[bool, int]:
    return status == _core.FOUND_ERROR, status


def worst(statuses: list[int]) -> int:
    return max(statuses, key=gravity, default=0)
