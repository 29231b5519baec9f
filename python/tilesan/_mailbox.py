"""Where children leave their reports for the process that opened the session."""

import fcntl
import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from tilesan import _core
from tilesan._children import ChildReport, new_process_name, pid_in
from tilesan._files import write_whole
from tilesan._ledger import Ledger, Refusal
from tilesan._paths import Site

# The temporary folder, and then memory, for when that one's disk is full.
_PLACES = (None, "/dev/shm")
_TRACE = "trace-"
_OUTCOMES = {
    0: "found no error",
    _core.FOUND_ERROR: "found an error",
    _core.LEFT_UNCHECKED: "left a launch unchecked",
}


class Mailbox:
    """Private folders, in one of which each child keeps the latest state of its report.

    A child that has no room in any leaves its exit status as the name of an empty file.
    """

    def __init__(self, parents_console: tuple[int, int] | None) -> None:
        self.parents_console = parents_console
        self.folders: list[str] = []
        for place in _PLACES:
            with suppress(OSError):
                self.folders.append(tempfile.mkdtemp(prefix="tilesan-", dir=place))
        self.adopt()

    def adopt(self) -> None:
        self._own = new_process_name()
        self._posted: str | None = None

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keeps the parent from taking a report that its child is adding to."""
        with ExitStack() as stack:
            for folder in self.folders:
                with suppress(OSError):
                    lock = stack.enter_context(open(os.path.join(folder, "lock"), "w"))
                    fcntl.lockf(lock, fcntl.LOCK_EX)
                    break
            yield

    def awaits_report(self) -> bool:
        """Whether the parent has taken all that this child has posted."""
        path = self._posted
        return bool(path and not os.path.exists(path) and os.path.exists(os.path.dirname(path)))

    def leave(self, data: bytes) -> str | None:
        """The path of a file that holds it, if there is room for one."""
        name = hashlib.sha256(data).hexdigest()
        return next(filter(os.path.exists, self._paths(name)), None) or self._write(name, data)

    def post(self, report: ChildReport) -> bool:
        """Whether all of it will reach the parent. Nothing does once the session has closed."""
        whole = self._write(f"{self._own}.json", json.dumps(report).encode())
        path = whole or self._write(f"{self._own}.{report.exit_status}", b"")
        if path is not None and path != self._posted:
            self.withdraw()
            self._posted = path
        return whole is not None

    def append_trace(self, data: bytes) -> bool:
        """Whether there was room. Once the session has closed, it is not wanted."""
        for path in self._paths(_TRACE + self._own):
            with suppress(OSError), open(path, "ab", buffering=0) as file:
                start = file.tell()
                if file.write(data) == len(data):
                    return True
                file.truncate(start)
        return not any(map(os.path.exists, self.folders))

    def take_traces(self) -> Iterator[bytes]:
        """What each child has appended. Hold the mailbox meanwhile."""
        for folder in self.folders:
            for name in sorted(_names_in(folder)):
                if name.startswith(_TRACE):
                    with open(os.path.join(folder, name), "rb") as file:
                        os.unlink(file.name)
                        yield file.read()

    def withdraw(self) -> None:
        if self._posted is not None:
            with suppress(FileNotFoundError):
                os.unlink(self._posted)
        self._posted = None

    def collect(self, take: bool = False) -> list[ChildReport]:
        reports: dict[str, ChildReport] = {}
        for folder in self.folders:
            for name in _names_in(folder):
                child, _, ending = name.partition(".")
                if not (child and ending):
                    continue
                # A child that is still running may have just withdrawn it.
                with suppress(FileNotFoundError), open(os.path.join(folder, name), "rb") as file:
                    if ending == "json":
                        reports[child] = ChildReport(*json.load(file))
                    else:
                        reports[child] = _stand_in(pid_in(child), int(ending))
                    if take:
                        os.unlink(file.name)
        return [reports[child] for child in sorted(reports)]

    def remove(self) -> None:
        for folder in self.folders:
            shutil.rmtree(folder, ignore_errors=True)

    def _paths(self, name: str) -> list[str]:
        return [os.path.join(folder, name) for folder in self.folders]

    def _write(self, name: str, data: bytes) -> str | None:
        for path in self._paths(name):
            with suppress(OSError):
                write_whole(path, data)
                return path
        return None


def _names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except FileNotFoundError:
        return []


def _stand_in(pid: int, status: int) -> ChildReport:
    """For a report that was lost."""
    ledger, news = Ledger(), f"{_OUTCOMES[status]}, but had no room on disk for its report"
    if status:
        ledger.add(Refusal("?", Site(None, 0), f"a child process {news}"))
    return ChildReport(pid, status, ledger.entries(), f"tilesan: {news}\n", ledger.json())
