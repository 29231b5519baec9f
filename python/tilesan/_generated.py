"""Files that a kernel compiler generated, and the user's lines that they came from."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from tilesan._mlir import string

Line = tuple[str, int]


class Origin(NamedTuple):
    # The user's name for the kernel, if it has one.
    kernel: str | None
    # For each generated line, from the first.
    lines: Sequence[Line | None]
    # The user wrote whole-tensor operations, and has no say in hints, masks or barriers.
    is_sealed: bool = False
    # The compiler's choices, which reports give in place of the kernel's own constants.
    config: dict[str, str] | None = None


origins: dict[str, Origin] = {}

# The folders of those compilers, whose own lines are never the user's.
compilers: set[str] = set()


def add_compiler(folder: str) -> None:
    compilers.add(os.path.join(folder, ""))


def is_compilers(path: str) -> bool:
    return path.startswith(tuple(compilers))


def find_origin(path: str, kernel: str) -> None:
    """Replaced by a compiler whose kernels may turn up in a file that it did not write."""


def _source_of(path: str, line: int) -> Line | None:
    lines = origins[path].lines if path in origins else ()
    return lines[line - 1] if 0 < line <= len(lines) else None


def trace_back(path: str, line: int, column: int) -> tuple[str, int, int]:
    source = _source_of(path, line)
    return (*source, 0) if source else (path, line, column)


def config_of(path: str) -> dict[str, str] | None:
    return origins[path].config if path in origins else None


def relocate(path: str, name: str, text: str) -> tuple[str, str]:
    """The user's name for a Triton kernel in that file, and its IR with the user's lines added."""
    if path not in origins:
        find_origin(path, name)
    if path not in origins:
        return name, text

    seal = "sealed" if origins[path].is_sealed else ""

    def add_source(place: re.Match[str]) -> str:
        if source := _source_of(path, int(place[1])):
            return f"generated({seal}({place[0]}) from {string(source[0])}:{source[1]})"
        return place[0]

    kernel = origins[path].kernel or name
    text = text.replace(f"sym_name = {string(name)}", f"sym_name = {string(kernel)}")
    return kernel, re.sub(re.escape(string(path)) + r":(\d+):\d+", add_source, text)
