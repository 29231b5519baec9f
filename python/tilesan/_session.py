"""The open sessions: each gathers the report of every launch made while it is open."""

import copy
import itertools
import os
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from tilesan import _core, _coverage
from tilesan._children import ChildReport, gravity, merge, worst
from tilesan._console import Console
from tilesan._ledger import Addition, Ledger, Refusal, Remark, parse
from tilesan._mailbox import Mailbox
from tilesan._options import Options
from tilesan._outputs import Outputs
from tilesan._paths import Site

if TYPE_CHECKING:
    from tilesan._debug.debugger import Debugger
    from tilesan._trace.keeper import Keeper

# Guards the ledgers. It is reentrant because signal handlers take it.
lock = threading.RLock()

# Outermost first. The tuple is replaced, never changed, so a launch reads it without the lock.
opened: tuple["Session", ...] = ()

# Called when a session has begun or ended.
option_watchers: list[Callable[[], None]] = []

_DEFAULT_OPTIONS = Options()


def _keeper_for(options: Options) -> "Keeper | None":
    if not options.is_traced:
        return None
    from tilesan._trace.keeper import Keeper

    return Keeper(options)


class Session:
    def __init__(self, options: Options, console: Console, shows_raised: bool = False) -> None:
        self.options = options
        self.console = console
        # Whether an entry is printed even though an exception carries it.
        self.shows_raised = shows_raised
        # Whether entries are left for someone else to show.
        self.is_quiet = False
        # Whether the programs that this process starts join the session.
        self.invites = True
        self.ledger = Ledger()
        self.mailbox: Mailbox | None = None
        self.in_child = False
        # For each autotuner, the calls whose configs are all in this report.
        self.tuned: weakref.WeakKeyDictionary[Any, dict[Any, Any]] = weakref.WeakKeyDictionary()
        self._entries = 0
        # It may be that of a session round this one, with the same breakpoints.
        self.debugger: Debugger | None = None
        self._children: list[ChildReport] = []
        self._adopted: Any = None
        self._adopted_status = 0
        self.keeper = _keeper_for(options)
        self._has_lost_trace = False
        self._outputs = Outputs(options, self.keeper)

    def open(self) -> None:
        """Raises OSError if an output cannot be written."""
        global opened
        with lock:
            self.start_outputs()
            opened = (*opened, self)

    def start_outputs(self) -> None:
        """Raises OSError if they cannot be written."""
        self._outputs.start(self.document)

    def close(self) -> None:
        global opened
        with lock:
            opened = tuple(session for session in opened if session is not self)
            if not self.in_child:
                self.publish()

    def publish(self) -> None:
        """Take in the children's reports, and write the outputs for the last time."""
        if self.mailbox is not None:
            self._children = self.mailbox.collect()
            self._take_childrens_traces()
            self.mailbox.remove()
            self.mailbox = None
            self._show_for_children()
        self._outputs.finish(self.document, self.console)
        if self.debugger and all(each is self or each.debugger != self.debugger for each in opened):
            self.debugger.conclude(has_children=bool(self._children))

    def add(self, launch: Addition) -> range:
        """Take in a launch, and return the indices of the entries that are new."""
        if not self.in_child or self.mailbox is None:
            if new := self._enter(launch):
                with self._complaining():
                    self._outputs.update(self.document)
            return new
        with self.mailbox.held():
            if self.mailbox.awaits_report():
                self._start_afresh()
            new = self._enter(launch)
            # After every launch, because children are often ended without notice.
            report = ChildReport.of(self.ledger, self.options.strict)
            if not self.mailbox.post(report._replace(is_shown=not self.is_quiet)):
                self._show_for_parent(report, new)
            self._post_trace(self.mailbox)
        return new

    def take(self) -> list[ChildReport]:
        """Hand over what this process and its children have met, and start afresh."""
        with lock:
            parts = []
            counts = map(self.ledger.count, (_core.LAUNCHES, _core.SILENCED))
            if self._entries or self.ledger.remarks or any(counts):
                parts.append(ChildReport.of(self.ledger, self.options.strict))
                self._start_afresh()
            if self.mailbox is not None and self.in_child:
                self.mailbox.withdraw()
            elif self.mailbox is not None:
                with self.mailbox.held():
                    parts += self.mailbox.collect(take=True)
                self._take_childrens_traces()
            if parts and self.keeper is not None:
                parts[0] = parts[0]._replace(trace=self.keeper.take())
            return parts

    def adopt(self, part: ChildReport) -> None:
        """Take in what another session has handed over."""
        self._adopted_status = worst([self._adopted_status, part.exit_status])
        if self._adopted is None:
            self._adopted = parse(part.json)
        else:
            merge(self._adopted, parse(part.json))
        if part.trace and self.keeper is not None:
            self.keeper.adopt([part.trace])
        if part.entries:
            with self._complaining():
                self._outputs.update(self.document)

    def children(self) -> list[ChildReport]:
        if self.mailbox is None or self.in_child:
            return self._children
        return self.mailbox.collect()

    def document(self) -> Any:
        """The JSON report, less its `coverage`."""
        merged = parse(self.ledger.json())
        for child in self.children():
            merge(merged, parse(child.json))
        if self._adopted is not None:
            merge(merged, copy.deepcopy(self._adopted))
        return merged

    def summary(self, colour: bool = False) -> str:
        parts = [
            (child.exit_status, len(child.entries), f"process {child.pid}: {child.summary}")
            for child in self.children()
        ]
        if not parts or self._entries or self.ledger.count(_core.LAUNCHES):
            own = "main process: " * bool(parts) + self.ledger.summary(colour)
            parts.append((self.ledger.exit_status(self.options.strict), self._entries, own))
        # The last line is the one that is read, so it is that of the process that fared worst.
        parts.sort(key=lambda part: (gravity(part[0]), part[1]))
        lines = [line for *_, line in parts]
        coverage = _coverage.lines(self.document(), self.options.coverage)
        return "".join([line + "\n" for line in coverage] + lines)

    def exit_status(self) -> int:
        statuses = [child.exit_status for child in self.children()]
        own = self.ledger.exit_status(self.options.strict)
        return worst([*statuses, self._adopted_status, own])

    def share(self) -> Mailbox:
        """Get ready to have children."""
        if self.mailbox is None:
            self.mailbox = Mailbox(self.console.identity())
            if not self.mailbox.folders:
                reason = "child processes cannot report: no temporary folder can be made"
                refusal = Refusal("?", Site(None, 0), reason)
                self.console.write("".join(map(self.ledger.entry, self._enter(refusal))))
        return self.mailbox

    def continue_in_child(self, mailbox: Mailbox | None) -> None:
        self._start_afresh()
        self.mailbox, self.in_child, self._outputs = mailbox, True, Outputs(_DEFAULT_OPTIONS)
        self.keeper = _keeper_for(self.options)
        if mailbox is not None:
            mailbox.adopt()

    def _show_for_children(self) -> None:
        outer = itertools.takewhile(lambda session: session is not self, opened)
        if self.is_quiet or not all(session.is_quiet for session in outer):
            return
        unshown = [
            text
            for child in self._children
            if not child.is_shown
            for text in (*child.entries, *child.remarks)
        ]
        self.console.write("".join(dict.fromkeys(unshown)))

    def _show_for_parent(self, report: ChildReport, new: range) -> None:
        if self.is_quiet and self is opened[0] and new:
            self.console.write("".join(report.entries[new.start :]))

    def _post_trace(self, mailbox: Mailbox) -> None:
        if self.keeper is None or self.keeper.post(mailbox.append_trace) or self._has_lost_trace:
            return
        self._has_lost_trace = True
        self.console.write("tilesan: a child process has no room on disk for its trace\n")

    def _take_childrens_traces(self) -> None:
        if self.keeper is not None and self.mailbox is not None:
            with self.mailbox.held():
                self.keeper.adopt(self.mailbox.take_traces())

    def _start_afresh(self) -> None:
        self.ledger, self._entries = Ledger(), 0
        self.tuned.clear()

    def _enter(self, launch: Addition) -> range:
        self.ledger.add(launch)
        new = range(self._entries, self.ledger.count(_core.ENTRIES))
        self._entries = new.stop
        return new

    @contextmanager
    def _complaining(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.console.write(f"tilesan: cannot write the report: {error}\n")
        except MemoryError:
            self.console.write("tilesan: cannot write the report: out of memory\n")


def options() -> Options:
    """Those in force. A computation that was compiled in a session may run after the last."""
    sessions = opened
    return sessions[-1].options if sessions else _DEFAULT_OPTIONS


def debugger() -> "Debugger | None":
    sessions = opened
    return sessions[-1].debugger if sessions and sessions[-1].options.breaks else None


def outer_options() -> Options | None:
    """Those that a session that began now would be inside."""
    return options() if opened else None


def announce_options() -> None:
    for watcher in option_watchers:
        watcher()


def record(launch: Addition, is_raised: Callable[[str], bool] | None = None) -> None:
    """Add a launch to every open report. The outermost prints, so each entry is seen once."""
    with lock:
        shown = False
        for session in opened:
            new = session.add(launch)
            if shown or session.is_quiet:
                continue
            shown = True
            for index in new:
                if any(each.shows_raised for each in opened) or not (
                    is_raised and is_raised(session.ledger.entry(index))
                ):
                    session.console.write(session.ledger.entry(index, session.console.colour))


def remark(text: str) -> None:
    """Say a line wherever the entries are shown."""
    with lock:
        record(Remark(text))
        if loud := [session for session in opened if not session.is_quiet]:
            loud[0].console.write(text)


def held_over_forks(guard: "threading.RLock") -> "threading.RLock":
    """A fork waits for it, so no child finds it taken, or finds half done what it guards.

    Of several, a fork takes the last one first, and all of them before the sessions' own.
    """
    os.register_at_fork(
        before=guard.acquire,
        after_in_parent=guard.release,
        after_in_child=guard._at_fork_reinit,  # type: ignore[attr-defined]
    )
    return guard


def keepers() -> list["Keeper"]:
    """Of the open sessions that trace, outermost first."""
    return [session.keeper for session in opened if session.keeper is not None]


def _before_fork() -> None:
    lock.acquire()
    for session in opened:
        session.share()


def _after_fork_in_child() -> None:
    lock._at_fork_reinit()  # type: ignore[attr-defined]
    for session in opened:
        session.continue_in_child(session.mailbox)


os.register_at_fork(
    before=_before_fork, after_in_parent=lock.release, after_in_child=_after_fork_in_child
)
