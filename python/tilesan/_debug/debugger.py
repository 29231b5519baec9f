"""Decides which twins of a launch to run: one before it for breakpoints, more after an error."""

import os
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from tilesan import _core, _kinds, _paths, _session
from tilesan._console import printable
from tilesan._debug import frames, places
from tilesan._debug.breakpoints import Breakpoint, Breakpoints, Lines
from tilesan._debug.outline import Function, Probed
from tilesan._debug.prompt import Prompt
from tilesan._debug.stack import Frame
from tilesan._debug.twin import Subject, Twin
from tilesan._errors import Unsupported
from tilesan._kernel import Kernel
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
        with self._turn(kernel) as may_stop:
            self._stepped = None
            if may_stop and self._breakpoints.may_be_in(kernel.files):
                # Only a launch that has begun can be copied.
                _core.launch_run(launch, 0)
                if subject := self._subject(launch, kernel):
                    (twin := Twin(subject)).run()
                    self._stepped = launch if twin.is_stepping else None

    def after(self, launch: int, kernel: Kernel, is_raised: bool) -> None:
        """The launch is in the reports."""
        with self._turn(kernel) as may_stop:
            meets_errors = self._breakpoints.on_errors or self._stepped == launch
            if not may_stop or not (meets_errors or self._breakpoints.enabled(after_error=True)):
                return
            (alone := Ledger()).add(launch)
            if not (errors := self._new_errors(alone, is_raised)):
                return
            entries = () if _is_shown(is_raised) else alone.entries()
            self._prompt.preface = "".join(each for each in entries if each.startswith("error"))
            if subject := self._subject(launch, kernel):
                with self._excusing(kernel):
                    (twin := Twin(subject, errors, meets_errors)).run()
                    errors = twin.unmet
            for error in errors if meets_errors else ():
                if not (subject and _stops_before(subject, error)) and not self._prompt.has_quit:
                    self._stop_outside(error)

    def conclude(self, has_children: bool) -> None:
        for miss in () if self._prompt.has_quit else self._breakpoints.misses():
            self._say(miss + (", in this process" if has_children else ""))

    @contextmanager
    def _turn(self, kernel: Kernel) -> Iterator[bool]:
        """Whether to stop at all: not in a kernel that is launched from the prompt."""
        with _talking, self._excusing(kernel):
            was_busy, self._is_busy = self._is_busy, True
            self._console.clear_progress()
            try:
                yield not was_busy and not self._prompt.has_quit
            finally:
                self._is_busy, self._prompt.preface = was_busy, ""

    @contextmanager
    def _excusing(self, kernel: Kernel) -> Iterator[None]:
        """Whatever keeps a twin from running must not keep its launch from being checked."""
        try:
            yield
        except Exception as obstacle:
            reason = str(obstacle) if isinstance(obstacle, Unsupported) else repr(obstacle)
            self._say(f"cannot stop in kernel `{kernel.name}`: {reason}")

    def _say(self, text: str) -> None:
        self._console.write(f"tilesan: {printable(text)}\n")

    def _subject(self, launch: int, kernel: Kernel) -> Subject | None:
        wanted = [each.place for each in self._breakpoints.all]
        if kernel not in self._probed or self._probed[kernel][0] != wanted:
            self._probed[kernel] = wanted, None
            with self._excusing(kernel):
                self._probed[kernel] = wanted, self._probe(kernel, wanted)
        if (found := self._probed[kernel][1]) is None:
            return None
        config = parse(_core.take_text(_core.launch_shapes(launch))).get("config")
        title = f"kernel `{kernel.name}`" + (f" ({config})" if config else "")
        return Subject(launch, title, *found, self._breakpoints, self._prompt)

    def _probe(self, kernel: Kernel, wanted: list[places.Place]) -> tuple[Probed, Lines]:
        if kernel.probe is None:
            raise Unsupported("JAX traced none of its code while there were breakpoints")
        probed = kernel.probe(wanted)
        if (text := str(probed.kernel)).startswith("not imported: "):
            raise Unsupported(text.removeprefix("not imported: ").strip())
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

    def _stop_outside(self, error: Any) -> None:
        place = _place_of(error)
        function = Function(place.file, str(error.kernel), place.line, None, {})
        extras = {"np": np, "program": tuple(error.program)}
        heading = (
            f"tilesan: stopped by error[{error.kind}], outside the statements of kernel "
            f"`{error.kernel}`; `up` has the script's variables"
        )
        frame = Frame(function, place.line, {})
        self._prompt.converse(printable(heading), [frames.stand_in(frame, extras)])


def _place_of(error: Any) -> places.Place:
    path = _paths.full_path(error.file or "<kernel>")
    return places.Place(path, error.line or 1, after_error=True)


def _stops_before(subject: Subject, error: Any) -> bool:
    """Of an error that no statement meets as it runs: the twin stops as it comes to that line."""
    reason = f"stopped by error[{error.kind}], before its line first runs"
    first_time = Breakpoint(0, reason, _place_of(error))
    # One that is plain from the text would keep the twin from starting.
    others = _kinds.bits(_session.options().kinds - {error.kind})
    twin = Twin(subject, [error], extra=first_time)
    with suppress(Unsupported):
        twin.run([(_core.CHECKS, others)])
    return first_time.hits > 0


def _is_shown(is_raised: bool) -> bool:
    """Whether recording a launch has printed its errors."""
    sessions = _session.opened
    return not all(each.is_quiet for each in sessions) and (
        not is_raised or any(each.shows_raised for each in sessions)
    )


def for_session(session: Session) -> Debugger:
    """One that is about to open, and has taken over another's breakpoints, shares its debugger."""
    alike = (each for each in _session.opened if each.options.breaks == session.options.breaks)
    return next((each.debugger for each in alike if each.debugger), None) or Debugger(session)
