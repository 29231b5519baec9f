"""The open sessions: each gathers the report of every launch made while it is open."""

import json
import os
import threading
import weakref
from collections.abc import Callable
from typing import Any

from tilesan import _core
from tilesan._children import ChildReport, Mailbox, merge
from tilesan._console import Console
from tilesan._ledger import Addition, Ledger, is_stream, write_atomically, write_to_stream
from tilesan._options import Options

# Guards the ledgers. It is reentrant because signal handlers take it.
lock = threading.RLock()

# Outermost first. The tuple is replaced, never changed, so a launch reads it without the lock.
opened: tuple["Session", ...] = ()

# Called when a session has begun or ended.
option_watchers: list[Callable[[], None]] = []

_DEFAULT_OPTIONS = Options()


class Session:
    def __init__(self, options: Options, console: Console, shows_raised: bool = False) -> None:
        self.options = options
        self.console = console
        # Whether an entry is printed even though an exception carries it.
        self.shows_raised = shows_raised
        self.ledger = Ledger()
        self.mailbox: Mailbox | None = None
        self.in_child = False
        # For each autotuner, the calls whose configs are all in this report.
        self.tuned: weakref.WeakKeyDictionary[Any, dict[Any, Any]] = weakref.WeakKeyDictionary()
        self._entries = 0
        self._children: list[ChildReport] = []
        self._json = None if options.json is None else os.path.abspath(options.json)

    def open(self) -> None:
        """Raises OSError if the JSON report cannot be written."""
        global opened
        with lock:
            self._replace_json()
            opened = (*opened, self)

    def close(self) -> None:
        global opened
        with lock:
            opened = tuple(session for session in opened if session is not self)
            if not self.in_child:
                self.publish()

    def publish(self) -> None:
        """Take in the children's reports, and write the JSON for the last time."""
        if self.mailbox is not None:
            self._children = self.mailbox.collect()
            self.mailbox.remove()
            self.mailbox = None
        if self._json is not None and is_stream(self._json):
            write_to_stream(self._json, self.json())
        self._replace_json()

    def add(self, launch: Addition) -> range:
        """Take in a launch, and return the indices of the entries that are new."""
        self.ledger.add(launch)
        new = range(self._entries, self.ledger.count(_core.ENTRIES))
        self._entries = new.stop
        try:
            if self.in_child and self.mailbox is not None:
                # After every launch, because children are often ended without notice.
                self.mailbox.post(self.ledger, self.options.strict)
            elif new:
                self._replace_json()
        except OSError as error:
            self.console.write(f"tilesan: cannot write the report: {error}\n")
        return new

    def children(self) -> list[ChildReport]:
        if self.mailbox is None or self.in_child:
            return self._children
        return self.mailbox.collect()

    def json(self) -> str:
        own, children = self.ledger.json(), self.children()
        return json.dumps(merge(own, children), indent=1) + "\n" if children else own

    def summary(self, colour: bool = False) -> str:
        lines = [f"process {child.pid}: {child.summary}" for child in self.children()]
        if not lines or self._entries or self.ledger.count(_core.LAUNCHES):
            lines.append(self.ledger.summary(colour))
        return "".join(lines)

    def exit_status(self) -> int:
        statuses = [child.exit_status for child in self.children()]
        statuses.append(self.ledger.exit_status(self.options.strict))
        return _core.FOUND_ERROR if _core.FOUND_ERROR in statuses else max(statuses)

    def share(self) -> Mailbox:
        """Get ready to have children."""
        if self.mailbox is None:
            self.mailbox = Mailbox()
        return self.mailbox

    def continue_in_child(self, mailbox: Mailbox | None) -> None:
        self.ledger, self._entries = Ledger(), 0
        self.mailbox, self.in_child, self._json = mailbox, True, None
        if mailbox is not None:
            mailbox.adopt()

    def _replace_json(self) -> None:
        if self._json is not None and not is_stream(self._json):
            write_atomically(self._json, self.json())


def options() -> Options:
    """Those in force. A computation that was compiled in a session may run after the last."""
    sessions = opened
    return sessions[-1].options if sessions else _DEFAULT_OPTIONS


def announce_options() -> None:
    for watcher in option_watchers:
        watcher()


def record(launch: Addition, is_raised: Callable[[str], bool] | None = None) -> None:
    """Add a launch to every open report. The outermost prints, so each entry is seen once."""
    with lock:
        for depth, session in enumerate(opened):
            new = session.add(launch)
            for index in new if depth == 0 else ():
                if session.shows_raised or not (
                    is_raised and is_raised(session.ledger.entry(index))
                ):
                    session.console.write(session.ledger.entry(index, session.console.colour))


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
