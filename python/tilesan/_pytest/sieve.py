"""Taking what a session has met, less what the marker in force excuses."""

import dataclasses
import json
from typing import Any

from tilesan import _core, _session
from tilesan._children import ChildReport
from tilesan._ledger import parse
from tilesan._options import Options
from tilesan._pytest.marker import Marker
from tilesan._session import Session


class Sieve:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._marker = Marker()
        self._unmarked = session.options
        self._parts: list[ChildReport] = []
        self._expected: list[Any] = []

    def use(self, marker: Marker) -> Marker:
        """Put it in force from now on, and return the one that was."""
        earlier = self._marker
        if marker != earlier:
            self._sift()
            if earlier == Marker():
                self._unmarked = self._session.options
            self._marker = marker
            self._session.options = _under(marker, self._unmarked)
            _session.announce_options()
        return earlier

    def take(self) -> tuple[list[ChildReport], list[Any]]:
        """What belongs in the report, and the findings that were expected."""
        self._sift()
        taken = self._parts, self._expected
        self._parts, self._expected = [], []
        return taken

    def _sift(self) -> None:
        parts = self._session.take()
        if self._marker == Marker():
            self._parts += parts
        elif self._marker.check:
            self._parts += map(self._without_expected, parts)

    def _without_expected(self, part: ChildReport) -> ChildReport:
        document, entries = parse(part.json), list(part.entries)
        for finding, text in part.described("findings"):
            if self._marker.expects(finding):
                self._expected.append(finding)
                document.findings.remove(finding)
                entries.remove(text)
        strict = self._session.options.strict
        if any(strict or finding.severity == "error" for finding in document.findings):
            status = _core.FOUND_ERROR
        else:
            status = _core.LEFT_UNCHECKED if document.unchecked else 0
        return part._replace(exit_status=status, entries=entries, json=json.dumps(document))


def _under(marker: Marker, options: Options) -> Options:
    if marker != Marker():
        options = dataclasses.replace(options, capture=None)
    if not marker.check:
        return dataclasses.replace(options, checks="no-all", keep_going=True)
    if marker != Marker() and options.waivers is not None:
        # A fault that is expected does not belong in the baseline.
        return dataclasses.replace(options, waivers=options.waivers.without_baseline())
    return options
