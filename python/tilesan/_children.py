"""How a child process hands its report to the process that opened the session."""

import json
import os
import shutil
import tempfile
from contextlib import suppress
from typing import Any, NamedTuple

from tilesan._ledger import Ledger, parse, write_atomically


class ChildReport(NamedTuple):
    pid: int
    exit_status: int
    entries: list[str]
    summary: str
    json: str


class Mailbox:
    """A private folder in which each child keeps the latest state of its report."""

    def __init__(self) -> None:
        self._folder = tempfile.mkdtemp(prefix="tilesan-")
        self.adopt()

    def adopt(self) -> None:
        # The random part is there because process ids are reused.
        self._own = os.path.join(self._folder, f"{os.getpid():010}-{os.urandom(4).hex()}.json")

    def post(self, ledger: Ledger, strict: bool) -> None:
        status = ledger.exit_status(strict)
        report = ChildReport(os.getpid(), status, ledger.entries(), ledger.summary(), ledger.json())
        # The folder is gone once the session has closed; the entries were printed all the same.
        with suppress(FileNotFoundError):
            write_atomically(self._own, json.dumps(report))

    def collect(self) -> list[ChildReport]:
        reports = []
        with suppress(FileNotFoundError):
            for name in sorted(os.listdir(self._folder)):
                if name.endswith(".json"):
                    with open(os.path.join(self._folder, name), encoding="utf-8") as file:
                        reports.append(ChildReport(*json.load(file)))
        return reports

    def remove(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)


_IDENTITY = {
    "findings": ("kind", "severity", "kernel", "file", "line", "column", "argument"),
    "unchecked": ("kernel", "file", "line", "reason"),
}


def merge(own: str, children: list[ChildReport]) -> Any:
    """One JSON document for all processes, in which a fault that several met is listed once."""
    merged = parse(own)
    for child in children:
        document = parse(child.json)
        merged["launches"] += document["launches"]
        merged["silenced"] += document["silenced"]
        for section, keys in _IDENTITY.items():
            known = {tuple(map(item.get, keys)): item for item in merged[section]}
            for item in document[section]:
                first = known.get(tuple(map(item.get, keys)))
                if first is None:
                    merged[section].append(item)
                elif "count" in first:
                    first["count"] += item["count"]
    return merged
