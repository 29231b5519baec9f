"""The choice that `--programs` gives."""

import operator
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

MOST_AXES = 12
_MOST_CHOICES = 4096
_GREATEST = 2**63 - 1
_LAST = -1
_FORMS = (
    "a count such as 10, 'all', or a list of numbers, ranges and ids such as "
    "'0,5-7,last' or '(3,0,0),(0-1,*)'"
)
_ITEM = re.compile(r"\s*(?:[(\[]([^()\[\]]*)[)\]]|([^,()\[\]]+))\s*(?:,\s*|\Z)")
_RANGE = re.compile(r"([0-9]+|last)(?:\s*(?:-|\.\.)\s*([0-9]+|last))?")


class Choice(NamedTuple):
    """The first and the last id along each axis, or else of the programs' numbers."""

    has_axes: bool
    ranges: list[tuple[int, int]]


class Programs(NamedTuple):
    spread: int
    choices: list[Choice]


def as_text(programs: Any) -> str:
    """The command line's spelling of what Python or the settings give. Raises if it is invalid."""
    if isinstance(programs, (list, tuple)) and all(isinstance(each, str) for each in programs):
        # The flag was repeated, or given once.
        text = programs[0] if len(programs) == 1 else ",".join(p.rstrip(", ") for p in programs)
    elif isinstance(programs, (range, tuple)):
        text = _spelt(programs) + ","
    elif isinstance(programs, str):
        text = programs
    elif _is_several(programs):
        text = "".join(_spelt(each) + "," for each in programs)
    else:
        text = _number(programs)
    parse(text)
    return text


def _is_several(value: Any) -> bool:
    """An array with no axes is one number."""
    return isinstance(value, Iterable) and getattr(value, "ndim", None) != 0


def _number(value: Any) -> str:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"programs must be {_FORMS}, not {value!r}")
    return str(operator.index(value))


def _spelt(item: Any) -> str:
    if isinstance(item, str):
        return item
    if isinstance(item, range) and item.step == 1 and item:
        return f"{item.start}-{item[-1]}"
    if isinstance(item, range):
        return ",".join(map(str, item[: _MOST_CHOICES + 1]))
    if not _is_several(item):
        return _number(item)
    ids = list(map(_spelt, item))
    if any("," in each for each in ids):
        raise ValueError(f"programs: the ids along an axis must be adjacent, not {item!r}")
    return f"({','.join(ids)})"


def parse(text: str) -> Programs:
    """Raises ValueError."""
    words = text.strip().lower()
    if words == "all":
        return Programs(_GREATEST, [])
    if words.isascii() and words.isdigit():
        return Programs(min(int(words[:20]), _GREATEST), [])
    choices: list[Choice] = []
    at = 0
    while at < len(words) or not choices:
        if (item := _ITEM.match(words, at)) is None:
            raise ValueError(f"programs must be {_FORMS}, not {text!r}")
        ids, number = item.groups()
        parts = [number] if ids is None else ids.strip().removesuffix(",").split(",")
        if len(parts) > MOST_AXES:
            raise ValueError(f"programs: a grid has at most {MOST_AXES} axes, not {len(parts)}")
        choices.append(Choice(ids is not None, [_range(part.strip(), text) for part in parts]))
        if len(choices) > _MOST_CHOICES:
            raise ValueError(f"programs lists more than {_MOST_CHOICES} items: use ranges")
        at = item.end()
    return Programs(0, choices)


def _range(word: str, text: str) -> tuple[int, int]:
    if word in ("*", "all"):
        return 0, _LAST
    if (match := _RANGE.fullmatch(word)) is None:
        raise ValueError(f"programs must be {_FORMS}, not {text!r}")
    first, last = (
        _LAST if end == "last" else min(int(end[:20]), _GREATEST)
        for end in (match[1], match[2] or match[1])
    )
    if last != _LAST and not 0 <= first <= last:
        raise ValueError(f"programs: the range {word} runs backwards")
    return first, last
