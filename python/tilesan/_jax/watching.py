"""Follows one execution of a module: takes its launches into the reports as they end."""

import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from tilesan import _core, _launch, _session
from tilesan._console import Console
from tilesan._core import Status, take_text
from tilesan._errors import KernelFault, UncheckedKernel
from tilesan._jax import workers, xla
from tilesan._jax.modules import Module
from tilesan._ledger import Refusal
from tilesan._paths import Site, user_site

T = TypeVar("T")

# How long the process must lie idle before a call runs without the devices that have not come to
# it. Only a kernel that communicates can be the worse for that, and a callback may be asleep.
_IDLE_SECONDS, _IDLE_SECONDS_IF_IT_COMMUNICATES, _IDLE_SECONDS_WITH_CALLBACKS = 0.2, 2.0, 30.0
_IDLE_LOAD = 0.05
# Another thread of the script may keep the process busy for ever.
_BUSY_FACTOR = 100

_threads = threading.local()


class _Stillness:
    """For how long no device has come to a call, and no launch has ended."""

    def __init__(self, moves: int) -> None:
        self.moves = moves
        self._since = self._idle_since = time.monotonic()
        self._work = time.process_time()

    def has_lasted(self, seconds: float) -> bool:
        now, work = time.monotonic(), time.process_time()
        if work - self._work > _IDLE_LOAD * seconds:
            self._idle_since, self._work = now, work
        return now - self._idle_since > seconds or now - self._since > _BUSY_FACTOR * seconds


class Watch:
    """Raises, as its block ends, for the first launch in it that did not finish."""

    def __init__(self) -> None:
        sessions = _session.opened
        self._console = sessions[0].console if sessions else Console()
        self._site = user_site()
        self._failure: Exception | None = None
        self._stillness: _Stillness | None = None
        self._running_since: tuple[int, float] | None = None
        self._is_in_launch = False

    @staticmethod
    def current() -> "Watch":
        return _threads.watch  # type: ignore[no-any-return]

    def __enter__(self) -> None:
        _threads.watch = self

    def __exit__(self, kind: Any, error: BaseException | None, trace: Any) -> None:
        _threads.watch = None
        failure, self._failure = self._failure, None
        if failure is not None and (error is None or isinstance(error, Exception)):
            raise failure from None

    def follow(
        self, module: Module, execute: Callable[[], T], patience: int, has_callbacks: bool
    ) -> T:
        outcome: Future[T] = Future()
        run = self._describe(module, patience)

        def job() -> None:
            try:
                outcome.set_result(execute())
            except BaseException as error:
                outcome.set_exception(error)

        def end() -> None:
            xla.end(module.handle)
            module.executing.release()

        with module.watched:
            module.executing.acquire()
            _launch.unfinished[id(self)] = self._name_and_site(module, 0)
            xla.begin(module.handle, run)
            try:
                workers.start(job, end)
            except (MemoryError, RuntimeError):
                end()
                name, site = _launch.unfinished.pop(id(self))
                _launch.refuse(name, "out of memory or threads", site)
            try:
                self._until_the_end(module, has_callbacks)
            except BaseException as error:
                is_short = isinstance(error, MemoryError)
                self._abandon(module, "out of memory" if is_short else "it was interrupted")
                raise
            finally:
                _launch.unfinished.pop(id(self), None)
                self._console.clear_progress()
        return outcome.result()

    def _describe(self, module: Module, patience: int) -> xla.Run:
        options = _session.options()
        settings = options.pallas_settings
        lends = any(session.options.follows_launches for session in _session.opened)
        if os.environ.get("TILESAN_DENSE") == "1":
            settings += ((_core.DENSE, 1),)
        calls = module.table(options.waivers)
        return xla.Run(calls, len(calls), *self._site, patience, lends, len(settings), settings)

    def _name_and_site(self, module: Module, index: int) -> tuple[str, Site]:
        call = module.calls[index]
        return call.kernel.name, call.site if call.site.file else self._site

    def _until_the_end(self, module: Module, has_callbacks: bool) -> None:
        event, activity = xla.Event(), xla.Activity()
        while True:
            news = xla.wait(module.handle, _launch.SLICE_MILLISECONDS, event, activity)
            if news == xla.News.EVENT and event.loan:
                self._run(module, event)
            elif news == xla.News.EVENT:
                self._take(event)
            elif news == xla.News.ENDED:
                return
            elif news == xla.News.OUT_OF_MEMORY:
                raise MemoryError("tilesan ran out of memory")
            elif activity.running >= 0:
                self._show_progress(module, activity)
            elif activity.waiting >= 0:
                self._mind_the_absent(module, activity, has_callbacks)
            if _launch.interrupted.is_set():
                raise KeyboardInterrupt

    def _run(self, module: Module, event: xla.Event) -> None:
        """Run a launch that XLA's thread has lent, unless an earlier one has failed."""
        status, kernel = Status.RUNNING, module.calls[event.call].kernel
        _launch.unfinished[id(self)] = self._name_and_site(module, event.call)
        if self._failure is None:
            self._is_in_launch = True
            try:
                _launch.finish(event.launch, kernel, None, self._console, prints=True)
                status = Status.FINISHED
            except (KernelFault, UncheckedKernel) as failure:
                self._failure, status = failure, Status.FAULT
            self._is_in_launch = False
        xla.give_back(module.handle, event.loan, status)

    def _take(self, event: xla.Event) -> None:
        if event.output:
            self._console.clear_progress()
            print(take_text(event.output), end="")
        if not event.launch:
            return
        try:
            if event.status == Status.FINISHED:
                _session.record(event.launch)
            # One that is still running was cut short by another's fault.
            elif event.status != Status.RUNNING:
                failure = _launch.failure(event.launch, event.status)
                self._failure = self._failure or failure
        finally:
            _core.launch_destroy(event.launch)

    def _show_progress(self, module: Module, activity: xla.Activity) -> None:
        name, _ = _launch.unfinished[id(self)] = self._name_and_site(module, activity.running)
        if self._running_since is None or self._running_since[0] != activity.moves:
            self._running_since = activity.moves, time.monotonic()
        seconds = time.monotonic() - self._running_since[1]
        if seconds > _launch.QUIET_SECONDS:
            done = f"{activity.steps:,} grid steps"
            self._console.show_progress(f"tilesan: `{name}`: {done}, {seconds:.0f} s")

    def _mind_the_absent(self, module: Module, activity: xla.Activity, has_callbacks: bool) -> None:
        """Under a `cond` or a `while_loop`, some devices may never come to a call."""
        if self._stillness is None or self._stillness.moves != activity.moves:
            self._stillness = _Stillness(activity.moves)
        seconds = _IDLE_SECONDS
        if module.calls[activity.waiting].communicates:
            seconds = (
                _IDLE_SECONDS_WITH_CALLBACKS if has_callbacks else _IDLE_SECONDS_IF_IT_COMMUNICATES
            )
        if self._stillness.has_lasted(seconds):
            self._stillness = None
            call = activity.waiting
            workers.start(lambda: xla.release(module.handle, call))

    def _abandon(self, module: Module, reason: str) -> None:
        name, site = _launch.unfinished.pop(id(self), self._name_and_site(module, 0))
        xla.stop(module.handle, True)
        if not self._is_in_launch:  # which has told the reports already
            _session.record(Refusal(name, site, reason))
        # XLA's threads must not meet the end of the interpreter.
        with module.executing:
            pass
