"""What `addresses_only` has left uncomputed. The mark is an attribute of the storage's owner."""

import weakref
from typing import Any

from tilesan import _session
from tilesan._ledger import Ledger
from tilesan._paths import Site, user_site

_MARK = "_tilesan_skipped"

# Where the script first read such an integer. Under pytest, each test has a ledger of its own.
_escapes: weakref.WeakKeyDictionary[Ledger, Site] = weakref.WeakKeyDictionary()


def is_marked(owner: Any) -> bool:
    return getattr(owner, _MARK, False)


def mark(owner: Any, is_skipped: bool = True) -> None:
    setattr(owner, _MARK, is_skipped)


def note_escape() -> None:
    """The script holds a number that is not the true one, and any later size may come of it."""
    if sessions := _session.opened:
        _escapes.setdefault(sessions[-1].ledger, user_site())


def obstacle() -> str | None:
    """Why no launch can be checked, if none can."""
    for session in _session.opened:
        if (site := _escapes.get(session.ledger)) is not None:
            where = f" at {site.file.decode(errors='replace')}:{site.line}" if site.file else ""
            return (
                f"its sizes may depend on an integer that the script read{where} from results "
                "that an addresses-only launch did not compute"
            )
    return None
