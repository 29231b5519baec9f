"""The text of the user's files."""

import functools
import linecache
import os
from contextlib import suppress


def lines(path: str) -> list[str]:
    """Empty if it cannot be read."""
    # Python imports a file with a stray byte in a comment, but linecache will not read it.
    with suppress(SyntaxError, UnicodeError):
        if found := linecache.getlines(path):
            return found
    try:
        return _with_stray_bytes(path, os.stat(path).st_mtime_ns) if os.path.isfile(path) else []
    except OSError:
        return []


def text(path: str) -> str:
    return "".join(lines(path))


@functools.lru_cache(16)
def _with_stray_bytes(path: str, modified: int) -> list[str]:
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        return file.readlines()
