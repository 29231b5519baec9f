"""The one report of a run of pytest, gathered from the reports of its tests and its workers."""

from collections.abc import Iterable
from typing import Any

import pytest

from tilesan._children import ChildReport, identity
from tilesan._console import Console
from tilesan._ledger import Refusal
from tilesan._options import Options
from tilesan._paths import Site
from tilesan._pytest import summary
from tilesan._session import Session


class Tally:
    def __init__(self, options: Options) -> None:
        # Never opened, so it has only what it is given.
        self._session = Session(options, Console())
        self._notes = summary.Notes()
        self._is_shown = False
        self._down: set[str] = set()
        try:
            self._session.start_outputs()
        except OSError as error:
            raise pytest.UsageError(f"tilesan: cannot write the report: {error}") from None

    def add(self, parts: Iterable[Iterable[Any]], test: str | None = None) -> None:
        for part in map(ChildReport._make, parts):
            self._session.adopt(part)
            self._notes.remarks.update(dict.fromkeys(part.remarks))
            for section in ("findings", "unchecked"):
                for item, text in part.described(section):
                    sighting = self._notes.sightings.setdefault(
                        identity(section, item), summary.Sighting(text)
                    )
                    sighting.tests[test] = None
                    sighting.is_shown |= test is not None and part.exit_status != 0
                    self._is_shown = False

    def finish(self) -> int:
        """Write the report, and return 86, 87 or 0."""
        session = self._session
        try:
            session.publish()
        except OSError as error:
            session.console.write(f"tilesan: cannot write the report: {error}\n")
        if self._notes.sightings and not self._is_shown:
            session.console.write("".join(line + "\n" for line, _ in self._lines(0)))
        return session.exit_status()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # Taken off, as pytest keeps every report.
        if (told := vars(report).pop("tilesan", None)) is not None:
            self.add(told.get("strays", ()))
            self.add(told["parts"], report.nodeid)
            self._notes.expected += told["expected"]
            self._notes.opted_out += told["opted_out"]

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any, error: object) -> None:
        # xdist tells twice of a worker that was interrupted.
        if node.gateway.id in self._down:
            return
        self._down.add(node.gateway.id)
        parts = getattr(node, "workeroutput", {}).get("tilesan")
        if parts is None:
            lost = Session(self._session.options.without_outputs(), Console())
            reason = f"worker {node.gateway.id} crashed, so what it met last is lost"
            lost.add(Refusal("?", Site(None, 0), reason))
            parts = lost.take()
        self.add(parts)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.section("tilesan")
        for line, markup in self._lines(terminalreporter.config.option.verbose):
            terminalreporter.line(line, **markup)
        self._is_shown = True

    def _lines(self, verbosity: int) -> list[summary.Line]:
        session = self._session
        return summary.lines(session.document(), self._notes, verbosity, session.options.coverage)
