"""Addresses for meta and fake tensors, which have no memory, in `addresses_only` launches."""

import threading
from typing import Any

from tilesan import _session

# No process has memory this high, and storages lie far apart, as an overrun is no neighbour's.
_GAP = 1 << 20
_next = 1 << 60
_lock = threading.Lock()


def address_of(owner: Any) -> int | None:
    """None unless the storage has no memory, and the options in force allow that."""
    global _next
    if not _session.options().addresses_only or owner.device.type != "meta":
        return None
    size = owner.nbytes()
    if type(size) is not int:
        return None  # it is symbolic
    with _lock:
        address, room = getattr(owner, "_tilesan_extent", (0, -1))
        if size > room:
            address = _next
            owner._tilesan_extent = address, size
            _next += (size // _GAP + 2) * _GAP
    return address
