"""Where to stop, as the user writes it."""

import functools
import os
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from tilesan import _paths
from tilesan._trace.programs import MOST_AXES

ERROR = "error"
_HIGHEST_ID = 2**31 - 1
# A place that is copied from a report has a column too.
_PLACE = re.compile(r"(?P<file>.+?):(?P<line>[0-9]{1,9})(?::[0-9]+)?(?:@(?P<programs>[^@:]*))?")
_IDS = re.compile(r"([0-9]{1,10})(?:-([0-9]{1,10}))?")
_FORMS = "FILE:LINE, FILE:LINE@PROGRAM, FILE:LINE@error or error"

# The lowest and the highest id on each of the first axes.
Programs = tuple[tuple[int, int], ...]


class Place(NamedTuple):
    file: str
    line: int
    programs: Programs = ()
    # Only in the program that has made an error.
    after_error: bool = False

    def is_in(self, path: str) -> bool:
        """Whether `file` is that path, or its last parts."""
        return _names(self.file, path, _paths.start())


@functools.lru_cache(4096)
def _names(file: str, path: str, start: str | None) -> bool:
    return (
        path == file
        or os.path.normpath(path).endswith(os.sep + os.path.normpath(file))
        or os.path.realpath(path) == os.path.realpath(os.path.join(start or "", file))
    )


def _ids(word: str, text: str) -> tuple[int, int]:
    if word == "*":
        return 0, _HIGHEST_ID
    if (ids := _IDS.fullmatch(word)) and int(ids[1]) <= int(ids[2] or ids[1]) <= _HIGHEST_ID:
        return int(ids[1]), int(ids[2] or ids[1])
    raise ValueError(f"break: a program is written like 3, 3,0,1 or 2-5,*, not as in {text!r}")


def parse(text: str) -> Place:
    found = _PLACE.fullmatch(text.strip())
    if not found or not int(found["line"]) or "\0" in text:
        raise ValueError(f"break must be {_FORMS}, not {text!r}")
    place = Place(os.path.expanduser(found["file"]), int(found["line"]))
    if found["programs"] in (None, ERROR):
        return place._replace(after_error=found["programs"] == ERROR)
    words = found["programs"].strip("()[] ").removesuffix(",").split(",")
    if len(words) > MOST_AXES:
        raise ValueError(f"break: a grid has at most {MOST_AXES} axes, unlike {text!r}")
    return place._replace(programs=tuple(_ids(word.strip(), text) for word in words))


def bounds(programs: Programs) -> tuple[tuple[int, ...], ...]:
    """The lowest ids, on every axis, and the highest."""
    others = [(0, _HIGHEST_ID)] * (MOST_AXES - len(programs))
    return tuple(zip(*programs, *others, strict=True))


def checked(given: Any) -> tuple[str, ...]:
    """The option's value, as a tuple that can be sent to a child."""
    texts = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
    for text in texts:
        if not isinstance(text, str):
            raise TypeError(f"break must be {_FORMS}, or a list of those, not {given!r}")
        if text != ERROR:
            parse(text)
    return texts
