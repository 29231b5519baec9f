"""Making one call of the user's function, and judging how it went."""

import dataclasses
import enum
import statistics
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

from tilesan import _core, _launch, _session
from tilesan._children import ChildReport, worst
from tilesan._console import Console
from tilesan._ledger import Addition, parse
from tilesan._options import Options
from tilesan._session import Session
from tilesan._sweep import weightless
from tilesan._sweep.knowledge import Knowledge, most_elements
from tilesan._sweep.space import Point, Space

# A call with a larger array is made without memory.
MOST_ELEMENTS = 1 << 26
CHEAP_ELEMENTS = 1 << 20
# By these a function says that it does not take such sizes.
_REFUSALS = (AssertionError, ValueError, NotImplementedError)
_XLA_FLAG = "jax_disable_most_optimizations"


class Outcome(enum.IntEnum):
    """From RAISED on, they are failures, and the graver is the greater."""

    CLEAN = 0
    ADDRESSES_ONLY = 1
    NO_LAUNCH = 2
    REFUSED = 3
    UNCHECKED = 4
    RAISED = 5
    FOUND = 6


class Call(NamedTuple):
    point: Point
    outcome: Outcome
    reason: str = ""
    parts: tuple[ChildReport, ...] = ()
    has_launched: bool = False
    is_weightless: bool = False


class OutOfTime(Exception):
    pass


class Watcher(Session):
    """Also notes how each launch divides its data."""

    def __init__(self, options: Options, console: Console) -> None:
        super().__init__(options.without_outputs(), console)
        self.is_quiet = True
        self.shapes: list[str] = []

    def add(self, launch: Addition) -> range:
        if isinstance(launch, int):
            self.shapes.append(_core.take_text(_core.launch_shapes(launch)))
        return super().add(launch)

    def take(self) -> list[ChildReport]:
        """Any call may be the one that is kept, so each is traced as if it were the first."""
        parts = super().take()
        if self.keeper is not None:
            self.keeper.start_afresh()
        return parts

    @contextmanager
    def under(self, **changes: Any) -> Iterator[None]:
        options = self.options
        self.options = dataclasses.replace(options, **changes)
        try:
            yield
        finally:
            self.options = options


class Caller:
    def __init__(
        self,
        function: Callable[..., object],
        space: Space,
        watcher: Watcher,
        announce: Callable[[Point], None],
    ) -> None:
        self.space, self.knowledge = space, Knowledge(space)
        self.calls: dict[Point, Call] = {}
        self._function, self._watcher, self._announce = function, watcher, announce
        self._seconds: list[float] = []
        self._is_late = threading.Event()

    @contextmanager
    def within(self, seconds: float) -> Iterator[None]:
        # An enclosing session would count a launch that we stop as unchecked.
        stops_launches = _session.opened == (self._watcher,)

        def expire() -> None:
            self._is_late.set()
            if stops_launches:
                _launch.interrupted.set()

        timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), expire)
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()
            if stops_launches:
                _launch.interrupted.clear()

    def usual_seconds(self) -> float:
        return statistics.median(self._seconds or [0])

    def call(self, point: Point) -> Call:
        """Raises OutOfTime."""
        if point not in self.calls:
            if self.calls and self._is_late.is_set():
                raise OutOfTime
            self._announce(point)
            self.calls[point] = self._by_size(point)
        return self.calls[point]

    def repeat(self, call: Call) -> Call:
        """Make it once more, whatever the time."""
        self._is_late.clear()
        return self._make(call.point, call.is_weightless)[0]

    def _by_size(self, point: Point) -> Call:
        knowledge = self.knowledge
        if knowledge.elements(point) <= MOST_ELEMENTS:
            return self._make(point, False)[0]
        may_be_pallas = knowledge.has_pallas if knowledge.has_launched else "jax" in sys.modules
        if may_be_pallas or "torch" not in sys.modules:
            reason = f"an array would have over {MOST_ELEMENTS:,} elements, and Pallas needs memory"
            return Call(point, Outcome.UNCHECKED, reason)
        call, elements = self._make(point, True)
        return self._make(point, False)[0] if 0 < elements <= MOST_ELEMENTS else call

    def _make(self, point: Point, is_weightless: bool) -> tuple[Call, int]:
        """Also gives the elements of its largest array."""
        start, raised = time.monotonic(), None
        self._watcher.shapes.clear()
        try:
            with ExitStack() as stack:
                if is_weightless:
                    stack.enter_context(self._watcher.under(addresses_only=True))
                    stack.enter_context(weightless.tensors())
                elif self.knowledge.elements(point) <= CHEAP_ELEMENTS:
                    _hurry_xla(stack)
                self._function(**self.space.arguments(point))
        except (Exception, SystemExit) as error:
            raised = error.with_traceback(None)
        except KeyboardInterrupt:
            raise OutOfTime if self._is_late.is_set() else KeyboardInterrupt from None
        finally:
            parts = tuple(self._watcher.take())
        self._seconds.append(time.monotonic() - start)
        launches = list(map(parse, dict.fromkeys(self._watcher.shapes)))
        self.knowledge.learn(point, launches)
        is_partial = is_weightless or self._watcher.options.addresses_only
        lacks_results = is_partial and not all(launch.is_pallas for launch in launches)
        outcome, reason = _judge(parts, raised, is_weightless, lacks_results)
        call = Call(point, outcome, reason, parts, bool(parts), is_weightless)
        return call, most_elements(launches)


def _hurry_xla(undo: ExitStack) -> None:
    """Each new shape is compiled, down to its `jax.random.normal`, and then runs only once."""
    config = getattr(sys.modules.get("jax"), "config", None)
    if config is not None and _XLA_FLAG in config.values:
        undo.callback(config.update, _XLA_FLAG, config.values[_XLA_FLAG])
        config.update(_XLA_FLAG, True)


def _judge(
    parts: tuple[ChildReport, ...],
    raised: BaseException | None,
    is_weightless: bool,
    lacks_results: bool,
) -> tuple[Outcome, str]:
    status = worst([part.exit_status for part in parts])
    reason = "" if raised is None else f"{type(raised).__name__}: {raised}".strip(": \n")
    if status == _core.FOUND_ERROR:
        return Outcome.FOUND, ""
    if status == _core.LEFT_UNCHECKED:
        reasons = [entry.reason for part in parts for entry in parse(part.json).unchecked]
        return Outcome.UNCHECKED, reasons[0]
    if isinstance(raised, MemoryError) or "can't allocate memory" in reason:
        return Outcome.UNCHECKED, "it needs too much memory"
    if lacks_results:
        # Its own checks of the results cannot work, as there are none.
        return Outcome.ADDRESSES_ONLY, ""
    if is_weightless and raised is not None and not isinstance(raised, _REFUSALS):
        return Outcome.UNCHECKED, f"it does not run on fake tensors: {reason}"
    if raised is not None:
        return Outcome.RAISED if parts else Outcome.REFUSED, reason
    return Outcome.CLEAN if parts else Outcome.NO_LAUNCH, ""
