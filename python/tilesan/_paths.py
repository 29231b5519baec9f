"""How reports name the user's files and lines."""

import functools
import os
import re
import sys
from types import CodeType
from typing import NamedTuple

from tilesan import _generated
from tilesan._core import encode

# How a name shows a byte of the path that the locale could not decode.
_ESCAPED_BYTE = re.compile(r"\\u(dc[89a-f][0-9a-f])")


def _starting_directory() -> str | None:
    try:
        return os.path.join(os.getcwd(), "")
    except OSError:
        return None


_start = _starting_directory()


def start() -> str | None:
    return _start


def start_at(folder: str | None) -> None:
    """Name files as the parent process does, so that one fault is one finding."""
    global _start
    _start = folder
    report_name.cache_clear()


@functools.cache
def report_name(path: str) -> bytes:
    """Relative to the starting directory if beneath it. Names such as `<cell 3>` stay as is."""
    if os.path.isabs(path):
        path = os.path.normpath(path)
        if _start is not None:
            path = path.removeprefix(_start)
    return encode(path)


def full_path(name: str) -> str:
    """Of a file as reports name it."""
    if name.startswith("<") and not name.endswith(".py"):
        return name
    return os.path.join(_start or "", _ESCAPED_BYTE.sub(lambda byte: chr(int(byte[1], 16)), name))


class Site(NamedTuple):
    file: bytes | None
    line: int


@functools.cache
def is_framework(module: str | None, path: str) -> bool:
    if path in _generated.origins or _generated.is_compilers(path):
        return True
    if module is None:
        # Code that torch.compile generates is in no module.
        return path.startswith("<eval_with_key>") or f"{os.sep}torch{os.sep}_" in path
    return module.partition(".")[0] in ("tilesan", "torch", "triton", "jax", "jaxlib", "contextlib")


# Functions that only pass a launch on, so their caller is named. By id: code is slow to hash.
relays: dict[int, CodeType] = {}


def user_site(own_frames: int = 1) -> Site:
    """The innermost line of the stack that is the user's. The first frames are surely not."""
    frame = sys._getframe(own_frames)
    while (
        is_framework(frame.f_globals.get("__name__"), frame.f_code.co_filename)
        or id(frame.f_code) in relays
    ):
        if frame.f_back is None:
            return Site(None, 0)
        frame = frame.f_back
    return Site(report_name(frame.f_code.co_filename), frame.f_lineno or 0)
