"""One run of a launch's twin, which stops where the user wants."""

import ctypes
from collections.abc import Sequence
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

from tilesan import _core, _launch, _session
from tilesan._console import printable
from tilesan._debug import core, frames, places
from tilesan._debug.breakpoints import Breakpoint, Breakpoints, Lines
from tilesan._debug.outline import Probed, Statement
from tilesan._debug.prompt import Prompt, Step
from tilesan._debug.stack import Position, Stack
from tilesan._debug.values import Task
from tilesan._errors import Unsupported
from tilesan._ledger import Ledger, parse

_Watcher = tuple[Breakpoint, list[core.Watch]]


class Subject(NamedTuple):
    """The launch that is debugged, and what stops in it."""

    launch: int
    title: str
    probed: Probed
    lines: Lines
    breakpoints: Breakpoints
    prompt: Prompt


class Stop:
    """Variables are read only once something needs them."""

    def __init__(self, handle: int, subject: Subject) -> None:
        self.task = Task(handle)
        self.position = Position.of(self.task)
        self.stack = Stack(self.task, subject.probed.outline)
        self._frames: list[FrameType] | None = None

    def frames(self, line: int | None = None) -> list[FrameType]:
        """`line` is one of the innermost statement's, to be shown in place of its first."""
        if self._frames is None:
            found = self.stack.frames()
            if line is not None and line in self.stack.calls[-1][1].lines:
                found[-1] = found[-1]._replace(line=line)
            extras = {"np": np, **self.position._asdict()}
            self._frames = [frames.stand_in(each, extras) for each in found]
        return self._frames

    def close(self) -> None:
        """The frames hold those of the script, and so its tensors."""
        self.task.release()
        self._frames = None


def is_at(position: Position, finding: Any) -> bool:
    """Whether that is the program that the finding names."""
    named = {**finding, "device": tuple(finding.get("device", ()))}
    return all(a == b for a, b in zip(position.program, finding.program, strict=False)) and all(
        at in (None, ()) or named.get(name, at) == at
        for name, at in zip(position._fields[1:], position[1:], strict=True)
    )


class Twin:
    """With no `errors`, it stops at the plain breakpoints.

    With them, it stops at `extra`, or else at the breakpoints for faulty programs; and as it meets
    each error, if `meets_errors` or the user is stepping.
    """

    def __init__(
        self,
        subject: Subject,
        errors: Sequence[Any] = (),
        meets_errors: bool = False,
        extra: Breakpoint | None = None,
    ) -> None:
        self._subject, self._errors, self._extra = subject, errors, extra
        self._meets_errors = meets_errors
        self.unmet = list(errors)
        # Those that the user adds meanwhile are not.
        self._left_out = [
            each
            for each in subject.breakpoints.all
            if extra is not None or each.place.after_error != bool(errors)
        ]
        self._step: Step | None = None
        self._stepping_at: Position | None = None
        self._watched: dict[int, list[_Watcher]] = {}
        self._raised: BaseException | None = None
        self._debugger = core.Debugger()

    @property
    def is_stepping(self) -> bool:
        return self._step is not None

    def run(self, settings: Sequence[_core.Setting] = ()) -> None:
        """Raises Unsupported if it cannot be run to its end."""
        self._watch()
        if not self._may_stop():
            return
        twin = _core.launch_again(self._subject.launch, self._subject.probed.kernel.handle)
        if not twin:
            raise Unsupported("there is no memory for a copy of the launch")
        try:
            for option, value in settings:
                _core.launch_set(twin, option, value)
            self._debugger.stop = core.Stop(self._stop)
            core.attach(twin, self._debugger)
            status = _core.Status.RUNNING
            while status == _core.Status.RUNNING and self._may_stop():
                status = _core.launch_run(twin, _launch.SLICE_MILLISECONDS)
                _core.free(_core.launch_take_output(twin))
                if self._raised is not None:
                    raise self._raised
                if _launch.interrupted.is_set():
                    raise KeyboardInterrupt
            if status == _core.Status.UNCHECKED:
                (alone := Ledger()).add(twin)
                raise Unsupported(parse(alone.json()).unchecked[0].reason)
        finally:
            _core.launch_destroy(twin)
            self._debugger.stop = core.Stop()

    def _may_stop(self) -> bool:
        debugger = self._debugger
        return bool(debugger.watch_count or debugger.followed or debugger.stops_at_errors)

    def _choices(self, place: places.Place) -> list[tuple[Any, ...]]:
        """The programs that it stops in, as the fields of a watch."""
        if place.after_error:
            named = (tuple((at, at) for at in error.program) for error in self._errors)
            return [places.bounds(programs) for programs in named]
        sample = None if place.programs else self._subject.breakpoints.sample
        return [(*places.bounds(place.programs), sample and ctypes.pointer(sample))]

    def _watch(self) -> None:
        subject, watches = self._subject, []
        is_over = subject.prompt.has_quit or self._raised is not None
        wanted = [e for e in subject.breakpoints.all if e.is_enabled and e not in self._left_out]
        wanted += [self._extra] if self._extra and not self._extra.hits else []
        self._watched = {}
        for each in () if is_over else wanted:
            for tag in subject.lines.at(each.place):
                own = [core.Watch(tag, *choice) for choice in self._choices(each.place)]
                self._watched.setdefault(tag, []).append((each, own))
                watches += own
        self._debugger.watches = (core.Watch * len(watches))(*watches)
        self._debugger.watch_count = len(watches)
        self._debugger.stops_at_errors = bool(
            self.unmet and (self._meets_errors or self._step) and not is_over
        )
        if is_over or self._step is None:
            self._debugger.followed = None

    def _stop(self, handle: int, tag: int, kind: bytes | None) -> None:
        """The library calls this, so it must not raise."""
        try:
            probe = None if kind else self._subject.probed.outline.probes[tag]
            if probe is None or isinstance(probe, Statement):
                stop = Stop(handle, self._subject)
                try:
                    if probe is None:
                        self._at_error(stop, (kind or b"").decode())
                    elif stop.stack.calls:
                        self._at_statement(stop, probe, self._watched.get(tag, ()))
                finally:
                    stop.close()
        except BaseException as error:
            self._raised = error
            self._watch()

    def _at_error(self, stop: Stop, kind: str) -> None:
        # An error that is found once its function is over has no variables to show.
        if not stop.stack.calls or stop.stack.calls[-1][1].returns:
            return
        errors = [e for e in self.unmet if e.kind == kind and is_at(stop.position, e)]
        here = [each for each in errors if each.line in stop.stack.calls[-1][1].lines]
        # Some name the line of their cause. Only the one that ends a launch is surely this one.
        error = next(iter(here or ([] if _session.options().keep_going else errors)), None)
        if error is not None:
            self.unmet.remove(error)
            stop.frames(error.line)
            self._converse(stop, f"stopped by error[{kind}]")

    def _at_statement(self, stop: Stop, at: Statement, watchers: Sequence[_Watcher]) -> None:
        reasons = [
            reason
            for each, watches in watchers
            if any(core.is_watched(stop.task.handle, watch) for watch in watches)
            and (reason := self._reason(stop, each))
        ]
        if reasons:
            self._converse(stop, reasons[0])
        elif self._ends_step(stop, at):
            self._converse(stop, None)
        if at.returns and len(stop.stack.calls) == 1 and self._stepping_at == stop.position:
            self._step = None
            self._watch()

    def _reason(self, stop: Stop, breakpoint_: Breakpoint) -> str | None:
        if self._errors and not any(is_at(stop.position, each) for each in self._errors):
            return None
        breakpoint_.hits += 1
        reason = f"breakpoint {breakpoint_.number}" if breakpoint_.number else breakpoint_.text
        if breakpoint_.condition:
            frame = stop.frames()[-1]
            try:
                if not np.any(eval(breakpoint_.condition, frame.f_globals, frame.f_locals)):
                    return None
            except Exception as error:
                return f"{reason}, whose condition raised {error!r},"
        if breakpoint_.to_ignore:
            breakpoint_.to_ignore -= 1
            return None
        if breakpoint_.is_temporary:
            self._subject.breakpoints.all.remove(breakpoint_)
        return reason

    def _ends_step(self, stop: Stop, at: Statement) -> bool:
        step, depth = self._step, len(stop.stack.calls)
        if step is None or self._debugger.followed != stop.task.handle:
            return False
        # A thread's number changes as it forks and joins.
        if self._stepping_at is not None and stop.position[:3] != self._stepping_at[:3]:
            self._step = None
            self._watch()
            return False
        is_far_enough = at.returns or at.lines.start >= step.line
        return depth < step.depth or (depth == step.depth and is_far_enough)

    def _converse(self, stop: Stop, reason: str | None) -> None:
        subject = self._subject
        heading = "--Return--" if stop.stack.calls[-1][1].returns else ""
        if reason is not None:
            heading = printable(f"tilesan: {reason} in {subject.title}{stop.position}")
        self._step = subject.prompt.converse(heading, stop.frames())
        self._stepping_at, self._debugger.followed = stop.position, stop.task.handle
        self._watch()
