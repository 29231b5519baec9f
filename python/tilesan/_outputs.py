"""The files that a session's whole report is written to."""

import errno
import json
import os
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Any

from tilesan import _coverage
from tilesan._console import Console, printable
from tilesan._files import check_writable, is_stream, write_whole
from tilesan._options import Options

if TYPE_CHECKING:
    from tilesan._trace.keeper import Keeper
    from tilesan._trace.writing import Written

# A large trace is not written again at every one of many findings.
_MOST_REWRITTEN_BYTES = 1 << 29
# Nor is its page, which is slower to make.
_MOST_REPAGED_BYTES = 1 << 25

# Gives the JSON report, which takes time.
Source = Callable[[], Any]


class Outputs:
    """Each method raises OSError if one cannot be written."""

    def __init__(self, options: Options, keeper: "Keeper | None" = None) -> None:
        self._keeper = keeper
        self._rewritten = self._repaged = 0
        self._project = options.project
        # Absolute, as the script may change its folder.
        paths = options.json, options.sarif, options.trace, options.html, options.write_baseline
        self._json, self._sarif, self._trace, self._html, self._baseline = (
            None if path is None else os.path.abspath(path) for path in paths
        )

    def start(self, report: Source) -> None:
        if self._baseline:
            check_writable(self._baseline)
        self.update(report)

    def update(self, report: Source) -> None:
        """Files are kept up to date, so that findings survive a kill."""
        for path, render in self._reports():
            if not is_stream(path):
                write_whole(path, render(report()))
        if self._trace and not is_stream(self._trace) and self._rewritten < _MOST_REWRITTEN_BYTES:
            trace = self.trace(report)
            self._rewritten += trace.size
            trace.save(self._trace)
        if self._html and not is_stream(self._html) and self._repaged < _MOST_REPAGED_BYTES:
            trace = self.trace(report)
            self._repaged += trace.size
            write_whole(self._html, _as_page(trace))

    def trace(self, report: Source) -> "Written":
        """The file of the launches so far. The options must be ones that trace."""
        from tilesan._trace.writing import write

        assert self._keeper is not None
        return write(self._keeper, report())

    def finish(self, report: Source, console: Console) -> None:
        # One that fails does not cost the others.
        with ExitStack() as writes:
            if self._html:
                writes.callback(self._write_page, self._html, report, console)
            if self._trace:
                writes.callback(self._write_trace, self._trace, report, console)
            if self._baseline:
                writes.callback(self._write_baseline, self._baseline, report(), console)
            for path, render in reversed(self._reports()):
                writes.callback(_write_last, path, render(report()))

    def _reports(self) -> list[tuple[str, Callable[[Any], str]]]:
        formats = ((self._json, _as_json), (self._sarif, self._as_sarif))
        return [(path, render) for path, render in formats if path]

    def _write_trace(self, path: str, report: Source, console: Console) -> None:
        trace = self.trace(report)
        _save_last(path, trace.save)
        console.write(f"tilesan: wrote {trace.contents()} to {printable(path)}\n{trace.losses()}")

    def _write_page(self, path: str, report: Source, console: Console) -> None:
        trace = self.trace(report)
        _write_last(path, _as_page(trace))
        losses = "" if self._trace else trace.losses()
        console.write(f"tilesan: wrote the page to {printable(path)}\n{losses}")

    def _write_baseline(self, path: str, report: Any, console: Console) -> None:
        from tilesan import _baseline

        try:
            count = _baseline.write(path, report, self._project)
        except ValueError as error:
            raise OSError(errno.EINVAL, str(error), path) from None
        console.write(f"tilesan: wrote {count} finding{'s' * (count != 1)} to {printable(path)}\n")

    def _as_sarif(self, report: Any) -> str:
        from tilesan import _sarif

        return _sarif.text(report, self._project)


def _write_last(path: str, text: str) -> None:
    _save_last(path, lambda path: write_whole(path, text))


def _save_last(path: str, save: Callable[[str], None]) -> None:
    """An earlier state of the report would pass for all of it, so that goes, which makes room."""
    try:
        save(path)
    except OSError:
        if is_stream(path):
            raise
        with suppress(OSError):
            os.unlink(os.path.realpath(path))
        save(path)


def _as_page(trace: "Written") -> str:
    from tilesan._html import page

    return page(trace.data)


def _as_json(report: Any) -> str:
    return _object({**report, "coverage": _coverage.of(report)}, " ") + "\n"


def _object(fields: dict[str, Any], indent: str) -> str:
    """A line for each field, and for each item of a list."""
    lines = []
    for key, value in fields.items():
        if isinstance(value, dict):
            text = _object(value, indent + " ")
        elif isinstance(value, list):
            text = "[" + ",".join(f"\n{indent} {json.dumps(item)}" for item in value) + "]"
        else:
            text = json.dumps(value)
        lines.append(f"{json.dumps(key)}: {text}")
    return "{" + f",\n{indent}".join(lines) + "}"
