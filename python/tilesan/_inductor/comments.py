"""What we write into Inductor's kernels as they are generated, and read when they are launched.

Inductor shares one kernel among all that have the same text, so the text must tell them apart.
"""

import linecache
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import quote, unquote_to_bytes

from tilesan import _generated

_SOURCE = re.compile(r"\s*# src\[(\S+):(\d+)\]$")
_COPY = re.compile(r"^# copy of user kernel (\d+)$", re.MULTILINE)

_users_kernels: list[Any] = []


def source(line: _generated.Line) -> str:
    """Says that the lines after it came from there. It ends up inside a string literal."""
    return f"# src[{quote(os.fsencode(line[0]))}:{line[1]}]"


def is_source(text: object) -> bool:
    return isinstance(text, str) and _SOURCE.match(text) is not None


def copy_of(kernel: Any) -> str:
    _users_kernels.append(kernel)
    return f"# copy of user kernel {len(_users_kernels) - 1}"


def _source_lines(generated: Sequence[str]) -> Iterator[_generated.Line | None]:
    line = None
    for text in generated:
        if comment := _SOURCE.match(text):
            line = os.fsdecode(unquote_to_bytes(comment[1])), int(comment[2])
        yield line


def function_to_run(generated: Any) -> Any:
    """The user's own kernel, if this is a copy of one. Otherwise its origins are noted."""
    path = generated.fn.__code__.co_filename
    lines = linecache.getlines(path)
    copy = _COPY.search("".join(lines))
    if copy and int(copy[1]) < len(_users_kernels):
        return _users_kernels[int(copy[1])]
    if any(sources := list(_source_lines(lines))):
        _generated.origins[path] = _generated.Origin(None, sources, is_sealed=True)
    return generated
