"""Decides which twins of a launch to run: one before it for breakpoints, more after an error."""

import os
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from tilesan import _core, _paths, _session
from tilesan._console import printable
from tilesan._debug import frames, places
from tilesan._debug.breakpoints import Breakpoint, Breakpoints, Lines
from tilesan._debug.outline import Function, Probed
from tilesan._debug.prompt import Prompt
from tilesan._debug.stack import Frame
from tilesan._debug.twin import Subject, Twin
from tilesan._launch import Kernel, Unsupported
from tilesan._ledger import Ledger, parse
from tilesan._session import Session

# One thread has the terminal at a time.
_talking = threading.RLock()
os.register_at_fork(after_in_child=_talking._at_fork_reinit)  # type: ignore[attr-defined]


class Debugger:
    def __init__(self, session: Session) -> None:
        self._console = session.console
        self._breakpoints = Breakpoints(session.options.breaks, session.options.chosen_programs)
        self._prompt = Prompt(self._breakpoints)
        self._is_busy = False
        # The launch that the user stepped in until it ended.
        self._stepped: int | None = None
        self._excused: set[tuple[Any, ...]] = set()
        self._probed = weakref.WeakKeyDictionary[Kernel, tuple[Any, tuple[Probed, Lines] | None]]()

    def before(self, launch: int, kernel: Kernel) -> None:
        with self._turn() as may_stop:
            self._stepped = None
            if may_stop and self._breakpoints.enabled(after_error=False):
                # Only a launch that has begun can be copied.
                _core.launch_run(launch, 0)
                if subject := self._subject(launch, kernel):
                    self._run(twin := Twin(subject), kernel)
                    self._stepped = launch if twin.is_stepping else None

    def after(self, launch: int, kernel: Kernel, is_raised: bool) -> None:
        """The launch is in the reports."""
        with self._turn() as may_stop:
            meets_errors = self._breakpoints.on_errors or self._stepped == launch
            if not may_stop or not (meets_errors or self._breakpoints.enabled(after_error=True)):
                return
            alone = Ledger()
            alone.add(launch)
            errors = self._new_errors(alone, is_raised)
            if not errors or not (subject := self._subject(launch, kernel)):
                return
            twin = Twin(subject, errors, meets_errors)
            if not _is_shown(is_raised):
                twin.preface = "".join(e for e in alone.entries() if e.startswith("error"))
            self._run(twin, kernel)
            for error in twin.unmet:
                self._revisit(subject, error, twin.preface)
                twin.preface = ""

    def conclude(self, has_children: bool) -> None:
        for miss in () if self._prompt.has_quit else self._breakpoints.misses():
            self._say(miss + (", in this process" if has_children else ""))

    @contextmanager
    def _turn(self) -> Iterator[bool]:
        """Whether to stop at all: not in a kernel that is launched from the prompt."""
        with _talking:
            was_busy, self._is_busy = self._is_busy, True
            try:
                yield not was_busy and not self._prompt.has_quit
            finally:
                self._is_busy = was_busy

    def _say(self, text: str) -> None:
        self._console.write(f"tilesan: {printable(text)}\n")

    def _run(self, twin: Twin, kernel: Kernel) -> None:
        self._console.clear_progress()
        if obstacle := twin.run():
            self._say(f"cannot stop in kernel `{kernel.name}`: {obstacle}")

    def _subject(self, launch: int, kernel: Kernel) -> Subject | None:
        wanted = [each.place for each in self._breakpoints.all]
        if kernel not in self._probed or self._probed[kernel][0] != wanted:
            self._probed[kernel] = wanted, self._probe(kernel, wanted)
        found = self._probed[kernel][1]
        return Subject(launch, *found, self._breakpoints, self._prompt) if found else None

    def _probe(self, kernel: Kernel, wanted: list[places.Place]) -> tuple[Probed, Lines] | None:
        try:
            if kernel.probe is None:
                raise Unsupported("it was compiled before there were breakpoints")
            probed = kernel.probe(wanted)
            if (text := str(probed.kernel)).startswith("not imported: "):
                raise Unsupported(text.removeprefix("not imported: ").strip())
        except Unsupported as obstacle:
            self._say(f"cannot stop in kernel `{kernel.name}`: {obstacle}")
            return None
        self._breakpoints.note(lines := Lines(probed.outline))
        return probed, lines

    def _new_errors(self, alone: Ledger, is_raised: bool) -> list[Any]:
        """One that lets the script go on stops it only once."""
        if not alone.count(_core.ERRORS):
            return []
        errors = {
            (each.kind, each.kernel, each.file, each.line, each.get("column")): each
            for each in parse(alone.json()).findings
            if each.severity == "error"
        }
        new = [error for key, error in errors.items() if key not in self._excused]
        self._excused.update(() if is_raised else errors)
        return new

    def _revisit(self, subject: Subject, error: Any, preface: str) -> None:
        """Of an error that is found outside the kernel's body: stop before its line runs."""
        path, reason = _paths.full_path(error.file or "<kernel>"), f"stopped by error[{error.kind}]"
        place = places.Place(path, error.line or 1, after_error=True)
        first_time = Breakpoint(0, f"{reason}, which is found later, as its line first runs", place)
        twin = Twin(subject._replace(breakpoints=Breakpoints(())), [error], extra=first_time)
        twin.preface = preface
        self._run(twin, subject.probed.kernel)
        if first_time.hits or self._prompt.has_quit:
            return
        function = Function(path, str(error.kernel), place.line, None, {})
        extras = {"np": np, "program": tuple(error.program)}
        frame = frames.stand_in(Frame(function, place.line, {}), extras)
        heading = f"tilesan: {reason}, outside the statements of kernel `{error.kernel}`"
        heading = f"{preface}{printable(heading)}; `up` has the script's variables\n"
        self._prompt.converse(heading, frames.of_script(), [frame])


def _is_shown(is_raised: bool) -> bool:
    """Whether recording a launch has printed its errors."""
    sessions = _session.opened
    return not all(each.is_quiet for each in sessions) and (
        not is_raised or any(each.shows_raised for each in sessions)
    )


_debuggers = weakref.WeakKeyDictionary[Session, Debugger]()


def of_session(session: Session) -> Debugger:
    with _talking:
        if session not in _debuggers:
            _debuggers[session] = Debugger(session)
        return _debuggers[session]


def current() -> Debugger:
    """An inner session that has taken over the breakpoints shares their debugger."""
    sessions = _session.opened
    breaks = sessions[-1].options.breaks
    return of_session(next(each for each in sessions if each.options.breaks == breaks))
