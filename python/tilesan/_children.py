"""How a child process hands its report to the process that opened the session."""

import fcntl
import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, NamedTuple

from tilesan import _core, _coverage
from tilesan._files import write_whole
from tilesan._ledger import Ledger, parse


class ChildReport(NamedTuple):
    pid: int
    exit_status: int
    entries: list[str]
    summary: str
    json: str
    # Whether the child has printed its entries where its parent would.
    is_shown: bool = False

    @classmethod
    def of(cls, ledger: Ledger, strict: bool) -> "ChildReport":
        status = ledger.exit_status(strict)
        return cls(os.getpid(), status, ledger.entries(), ledger.summary(), ledger.json())

    def described(self, section: str) -> list[tuple[Any, str]]:
        """The items of "findings" or of "unchecked", each with its text."""
        texts = [
            entry
            for entry in self.entries
            if entry.startswith(("error", "warning")) == (section == "findings")
        ]
        return list(zip(parse(self.json)[section], texts, strict=True)) if texts else []


class Mailbox:
    """A private folder in which each child keeps the latest state of its report."""

    def __init__(self, parents_console: tuple[int, int] | None) -> None:
        self.parents_console = parents_console
        self.folder = tempfile.mkdtemp(prefix="tilesan-")
        self.adopt()

    def adopt(self) -> None:
        # The random part is there because process ids are reused.
        self._own = os.path.join(self.folder, f"{os.getpid():010}-{os.urandom(4).hex()}.json")

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keeps the parent from taking a report that its child is adding to."""
        with ExitStack() as stack:
            with suppress(OSError):
                lock = stack.enter_context(open(os.path.join(self.folder, "lock"), "w"))
                fcntl.lockf(lock, fcntl.LOCK_EX)
            yield

    def awaits_report(self) -> bool:
        """Whether the parent has taken all that this child has posted."""
        return not os.path.exists(self._own) and os.path.exists(self.folder)

    def leave(self, data: bytes) -> str | None:
        """The path of a file that holds it, unless the session has closed."""
        path = os.path.join(self.folder, hashlib.sha256(data).hexdigest())
        try:
            if not os.path.exists(path):
                with tempfile.NamedTemporaryFile(dir=self.folder, delete=False) as draft:
                    draft.write(data)
                os.replace(draft.name, path)
        except FileNotFoundError:
            return None
        return path

    def post(self, report: ChildReport) -> None:
        # The folder is gone once the session has closed; the entries were printed all the same.
        with suppress(FileNotFoundError):
            write_whole(self._own, json.dumps(report))

    def withdraw(self) -> None:
        with suppress(FileNotFoundError):
            os.unlink(self._own)

    def collect(self, take: bool = False) -> list[ChildReport]:
        reports = []
        with suppress(FileNotFoundError):
            for name in sorted(os.listdir(self.folder)):
                if name.endswith(".json"):
                    with open(os.path.join(self.folder, name), encoding="utf-8") as file:
                        reports.append(ChildReport(*json.load(file)))
                    if take:
                        os.unlink(file.name)
        return reports

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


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


def worst(statuses: list[int]) -> int:
    return _core.FOUND_ERROR if _core.FOUND_ERROR in statuses else max(statuses, default=0)
