"""Setting glibc's allocator so that a kernel's results land in memory that has been used before.

XLA allocates them on whichever thread runs the call. With a heap for each thread, nearly every
result is on fresh pages, and their faults take longer than a checked kernel does.
"""

import ctypes
import os

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
# The second is the most that glibc would rise to by itself, which setting the first turns off.
_SETTINGS = {_M_TRIM_THRESHOLD: 256 << 20, _M_MMAP_THRESHOLD: 32 << 20, _M_ARENA_MAX: 1}


def share_among_threads() -> None:
    """It cannot be undone, so it is only for a process that is ours."""
    library = ctypes.CDLL(None)
    is_tuned = "glibc.malloc" in os.environ.get("GLIBC_TUNABLES", "") or any(
        name.startswith("MALLOC_") for name in os.environ
    )
    if hasattr(library, "gnu_get_libc_version") and not is_tuned:
        for option, value in _SETTINGS.items():
            library.mallopt(option, value)
