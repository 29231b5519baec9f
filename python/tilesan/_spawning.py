"""Carrying the open sessions into the processes that multiprocessing starts afresh."""

import sys
from contextlib import ExitStack
from typing import Any

from tilesan import _checking, _session
from tilesan._children import Mailbox
from tilesan._console import Console
from tilesan._options import Options
from tilesan._patching import replace


class _Invitation:
    """Unpickling it, which the child does before it imports the script, opens the session."""

    def __init__(self, session: _session.Session) -> None:
        with _session.lock:
            self._terms = session.options, session.shows_raised, session.is_quiet, session.share()

    def __reduce__(self) -> tuple[Any, ...]:
        return _join, self._terms


def _join(options: Options, shows_raised: bool, is_quiet: bool, mailbox: Mailbox) -> None:
    session = _session.Session(options, Console(), shows_raised)
    session.is_quiet = is_quiet
    session.continue_in_child(mailbox)
    _checking.begin(session)


def install(undo: ExitStack) -> None:
    spawn = sys.modules["multiprocessing.spawn"]
    real = spawn.get_preparation_data

    def get_preparation_data(name: str) -> dict[str, Any]:
        return {**real(name), "tilesan": [_Invitation(session) for session in _session.opened]}

    replace(undo, spawn, "get_preparation_data", get_preparation_data)
