"""Files that a kernel compiler generated, and the user's lines that they came from."""

import os
from collections.abc import Sequence
from typing import NamedTuple


class Origin(NamedTuple):
    kernel: str
    path: str
    # For each generated line, from the first.
    lines: Sequence[int]


origins: dict[str, Origin] = {}

# The folders of those compilers, whose own lines are never the user's.
compilers: set[str] = set()


def is_compilers(path: str) -> bool:
    return any(path.startswith(os.path.join(folder, "")) for folder in compilers)


def trace_back(path: str, line: int, column: int) -> tuple[str, int, int]:
    origin = origins.get(path)
    if origin is None or not 0 < line <= len(origin.lines):
        return path, line, column
    return origin.path, origin.lines[line - 1], 0
