"""The report that `tilesan.checking()` gives."""

from typing import Any

from tilesan import _coverage, _session


class Report:
    """The launches checked so far. It grows while its block is open, and stays readable after."""

    __module__ = "tilesan"

    def __init__(self, session: _session.Session) -> None:
        self._session = session

    def _document(self) -> Any:
        with _session.lock:
            return self._session.document()

    @property
    def launches(self) -> int:
        """How many launches were checked."""
        return int(self._document().launches)

    @property
    def findings(self) -> list[Any]:
        """The errors and warnings, as in the JSON report. Keys are also attributes."""
        return list(self._document().findings)

    @property
    def unchecked(self) -> list[Any]:
        """Why launches could not be checked, as in the JSON report. Keys are also attributes."""
        return list(self._document().unchecked)

    @property
    def omitted(self) -> list[Any]:
        """The checks that `addresses_only` could not make, as in the JSON report."""
        return list(self._document().omitted)

    @property
    def silenced(self) -> int:
        """How many findings were left out, by an ignore comment, a suppression or `checks`."""
        return int(self._document().silenced)

    @property
    def baselined(self) -> list[Any]:
        """The findings that are in the baseline, and so not in `findings`."""
        return list(self._document().baselined)

    @property
    def coverage(self) -> Any:
        """The accesses that never ran or never had a lane masked off, as in the JSON report."""
        return _coverage.of(self._document())

    @property
    def exit_status(self) -> int:
        """86 for an error (or, if `strict`, a warning), else 87 if a launch was unchecked, or 0."""
        with _session.lock:
            return self._session.exit_status()

    def __str__(self) -> str:
        with _session.lock:
            entries = self._session.ledger.entries()
            for child in self._session.children():
                entries += [entry for entry in child.entries if entry not in entries]
            return ("".join(entries) + self._session.summary()).rstrip("\n")

    def __repr__(self) -> str:
        document = self._document()
        return (
            f"<tilesan.Report: launches={document.launches}, findings={len(document.findings)}, "
            f"unchecked={len(document.unchecked)}>"
        )
