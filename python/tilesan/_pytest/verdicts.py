"""Deciding each test's outcome by what its launches met. It runs where the test does."""

import dataclasses
from collections.abc import Generator
from contextlib import suppress
from typing import Any

import pytest

from tilesan import _paths
from tilesan._children import ChildReport
from tilesan._errors import KernelFault, UncheckedKernel
from tilesan._pytest import marker
from tilesan._pytest.marker import Marker
from tilesan._pytest.sieve import Sieve
from tilesan._session import Session


@dataclasses.dataclass
class _Test:
    marker: Marker = dataclasses.field(default_factory=Marker)
    complaint: str | None = None
    # The expected findings that came.
    met: list[Any] = dataclasses.field(default_factory=list)
    # A subtest is reported before that.
    has_returned: bool = False


class Judge:
    """Adds to each of pytest's reports an attribute, `tilesan`, which xdist carries with it."""

    def __init__(self, session: Session) -> None:
        self._sieve = Sieve(session)
        self._test = _Test()
        self._strays: list[ChildReport] = []

    def take_strays(self) -> list[ChildReport]:
        """What no test's report has told of."""
        strays, self._strays = self._strays + self._sieve.take()[0], []
        return strays

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, None]:
        self._strays = self.take_strays()
        try:
            self._test = _Test(marker.read(item))
        except ValueError as error:
            self._test = _Test(complaint=f"@pytest.mark.tilesan: {error}")
        self._sieve.use(self._test.marker)
        yield
        self._test = _Test()
        self._sieve.use(Marker())

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, request: pytest.FixtureRequest) -> Generator[None, Any, None]:
        """A fixture that tests share is under the marker of its own scope, not of one of them."""
        own = Marker()
        with suppress(ValueError):
            own = marker.read(request.node)
        outer = self._sieve.use(own)
        yield
        self._sieve.use(outer)
        # Runs just before its teardown.
        request.addfinalizer(lambda: self._sieve.use(own))

    def pytest_fixture_post_finalizer(self) -> None:
        self._sieve.use(self._test.marker)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self) -> None:
        self._test.met, self._test.has_returned = [], False
        if self._test.complaint is not None:
            pytest.fail(self._test.complaint, pytrace=False)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self) -> Generator[None, Any, None]:
        yield
        self._test.has_returned = True

    # Not part of the wrapper below, before which a unittest case has not yet given its exception.
    @pytest.hookimpl(specname="pytest_runtest_makereport")
    def pytest_shorten_traceback(self, call: pytest.CallInfo[None]) -> None:
        if call.excinfo is not None and isinstance(call.excinfo.value, _OURS):
            _end_at_the_launch(call.excinfo)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        test, (parts, expected) = self._test, self._sieve.take()
        report = (yield).get_result()
        raised = None if call.excinfo is None else call.excinfo.value
        test.met += expected
        if not test.marker.check:
            if report.failed and isinstance(raised, UncheckedKernel):
                _skip(report, f"tilesan cannot run it: {str(raised).splitlines()[0]}")
        elif test.marker != Marker():
            self._meet_expectation(report, raised)
        entries = [entry for part in parts if part.exit_status for entry in part.entries]
        if entries:
            # "error", "unchecked", "warning": pytest's short summary shows only the first line.
            _fail(report, sorted(dict.fromkeys(entries), key=lambda entry: entry[0]), raised)
        report.tilesan = {
            "parts": list(map(tuple, parts)),
            "expected": len(expected),
            "opted_out": report.when == "call" and not test.marker.check,
        }

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if self._strays and hasattr(report, "tilesan"):
            report.tilesan["strays"], self._strays = list(map(tuple, self._strays)), []

    def _meet_expectation(self, report: pytest.TestReport, raised: BaseException | None) -> None:
        test = self._test
        if report.failed and any(_carries(raised, finding) for finding in test.met):
            if report.when == "setup":
                _skip(report, "a fixture made the expected fault")
            else:
                report.outcome, report.longrepr = "passed", None
        missing = test.marker.missing(test.met)
        if missing and report.when == "call" and test.has_returned and not _is_skip(report):
            _fail(report, [f"tilesan: expected {' and '.join(missing)}, and found none\n"], raised)


_OURS = (KernelFault, UncheckedKernel)


def _carries(raised: BaseException | None, finding: Any) -> bool:
    """Whether the exception tells of it. XLA, and a pool of processes, may change the type."""
    seen = set()
    while raised is not None and id(raised) not in seen:
        seen.add(id(raised))
        if f"error[{finding.kind}]" in str(raised):
            return True
        raised = raised.__cause__
    return False


def _end_at_the_launch(excinfo: pytest.ExceptionInfo[BaseException]) -> None:
    """Drop the frames beneath the user's last."""
    trace, depth, last = excinfo.tb, 1, (excinfo.tb, 1)
    while trace.tb_next is not None:
        trace, depth = trace.tb_next, depth + 1
        frame = trace.tb_frame
        if not _paths.is_framework(frame.f_globals.get("__name__"), frame.f_code.co_filename):
            last = trace, depth
    last[0].tb_next = None
    excinfo.traceback = excinfo.traceback[: last[1]]


def _is_skip(report: pytest.TestReport) -> bool:
    return report.skipped and not hasattr(report, "wasxfail")


def _skip(report: pytest.TestReport, reason: str) -> None:
    file, line, _ = report.location
    report.outcome, report.longrepr = "skipped", (file, (line or 0) + 1, reason)


def _fail(report: pytest.TestReport, entries: list[str], raised: BaseException | None) -> None:
    earlier: Any = report.longrepr if report.failed else None
    report.outcome = "failed"
    vars(report).pop("wasxfail", None)
    if earlier is not None and hasattr(earlier, "addsection"):
        # The exception has the text of the launch that raised it, less any count.
        told = str(raised)
        entries = [entry for entry in entries if "\n".join(entry.split("\n")[:2]) not in told]
        if entries:
            earlier.addsection("tilesan", "".join(entries).rstrip("\n"))
    else:
        report.longrepr = ("".join(entries) + str(earlier or "")).rstrip("\n")
