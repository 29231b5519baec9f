"""A sweep from its first call to its last."""

import time
from collections.abc import Callable

from tilesan._sweep.calls import Call, Caller, Outcome, OutOfTime, Watcher
from tilesan._sweep.plan import Plan
from tilesan._sweep.shrinking import shrink
from tilesan._sweep.space import Point, Space

# Between lines of progress in a log, where the last cannot be written over.
_LOG_SECONDS = 5


class Search:
    def __init__(self, function: Callable[..., object], space: Space, watcher: Watcher) -> None:
        self.caller = Caller(function, space, watcher, self._announce)
        self.failure: Call | None = None
        self.first_failure: Call | None = None
        # Why it ended early, if it did.
        self.cut_short_by: str | None = None
        self.seconds = 0.0
        self._console = watcher.console
        self._start = self._logged = time.monotonic()

    def run(self, budget: float) -> None:
        try:
            with self.caller.within(budget):
                self._search()
        except OutOfTime:
            self.cut_short_by = f"the budget of {budget:g} s"
        except KeyboardInterrupt:
            self.cut_short_by = "an interrupt"
            raise
        finally:
            self.seconds = time.monotonic() - self._start
            self._console.clear_progress()

    def _search(self) -> None:
        calls = map(self.caller.call, Plan(self.caller))
        first = next((call for call in calls if call.outcome >= Outcome.RAISED), None)
        self.failure = self.first_failure = first
        for smaller in shrink(self.caller, first) if first else ():
            self.failure = smaller

    def _announce(self, point: Point) -> None:
        now, caller = time.monotonic(), self.caller
        doing = "shrinking" if self.failure else "searching"
        text = (
            f"tilesan: {doing}, {now - self._start:.0f} s, "
            f"call {len(caller.calls) + 1}: {caller.space.spelt(point)}"
        )
        if self._console.is_terminal:
            self._console.show_progress(text)
        elif not caller.calls or now - self._logged >= _LOG_SECONDS:
            self._logged = now
            self._console.write(text + "\n")
