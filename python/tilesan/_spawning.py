"""Carrying the open sessions into the processes that multiprocessing starts afresh."""

import sys
from contextlib import ExitStack
from typing import Any

from tilesan import _checking, _paths, _session
from tilesan._console import Console
from tilesan._mailbox import Mailbox
from tilesan._options import Options
from tilesan._patching import replace


class Invitation:
    """Unpickling it, which the child does before it imports the script, opens the session."""

    def __init__(self, session: _session.Session) -> None:
        with _session.lock:
            self.mailbox = session.share()
        manner = session.shows_raised, session.is_quiet
        self._terms = session.options, *manner, self.mailbox, _paths.start()

    def __reduce__(self) -> tuple[Any, ...]:
        return _join, self._terms


def invitations() -> list[Invitation]:
    return [Invitation(session) for session in _session.opened if session.invites]


def _join(
    options: Options, shows_raised: bool, is_quiet: bool, mailbox: Mailbox, start: str | None
) -> None:
    if any(each.mailbox and each.mailbox.folders == mailbox.folders for each in _session.opened):
        return  # it was invited in both ways
    if not _session.opened:
        _paths.start_at(start)
    console = Console.original_stderr() if shows_raised else Console()
    session = _session.Session(options, console, shows_raised)
    # If its output goes elsewhere, the parent shows what it finds.
    session.is_quiet = is_quiet or console.identity() != mailbox.parents_console
    session.continue_in_child(mailbox)
    _checking.begin(session)


def install(undo: ExitStack) -> None:
    spawn = sys.modules["multiprocessing.spawn"]
    real = spawn.get_preparation_data

    def get_preparation_data(name: str) -> dict[str, Any]:
        return {**real(name), "tilesan": invitations()}

    replace(undo, spawn, "get_preparation_data", get_preparation_data)
