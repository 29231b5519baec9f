"""The pages of the docs and their fenced blocks. docs/development.md says how each is marked."""

import re
import shlex
from pathlib import Path
from textwrap import dedent
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = [str(page.relative_to(ROOT)) for page in sorted(ROOT.glob("docs/**/*.md"))] + ["README.md"]

_FENCE = re.compile(r"^ *(```+|~~~+)(.*)\n((?:.*\n)*?) *\1$", re.MULTILINE)
_MARKS = {"by", "file", "fix", "from", "in", "of", "skip", "with"}
# What depends on the lines around an example, or on the names that a compiler makes up.
_INCIDENTAL = {
    r"[\w/.-]+\.py(:\d+)?": "FILE",
    r"(?m)^ *\d* \| ": "| ",
    r"\btmp\d+": "tmp",
}


class Block(NamedTuple):
    place: str
    language: str
    marks: dict[str, str]
    text: str


def blocks(page):
    source = (ROOT / page).read_text(encoding="utf-8")
    for fence in _FENCE.finditer(source):
        place = f"{page}:{len(source[: fence.start()].splitlines()) + 1}"
        words = shlex.split(fence[2])
        language = words.pop(0) if words and "=" not in words[0] else ""
        marks = dict(word.partition("=")[::2] for word in words)
        assert marks.keys() <= _MARKS and all(marks.values()), f"{place}: a mark is wrong"
        yield Block(place, language, marks, dedent(fence[3]))


def prose(page):
    return _FENCE.sub("", (ROOT / page).read_text(encoding="utf-8"))


def assert_is_in(quoted, output, place, is_exact=True):
    """It is whole lines of the output, but for each `...`, which stands for any text."""
    expected, actual = quoted.strip("\n"), output
    for pattern, stand_in in () if is_exact else _INCIDENTAL.items():
        expected, actual = (re.sub(pattern, stand_in, text) for text in (expected, actual))
    pattern = re.escape(expected).replace("\\\n" + r"\.\.\." + "\\\n", r"\n(?:.*\n)?")
    found = re.search("^" + pattern.replace(r"\.\.\.", ".*") + "$", actual, re.MULTILINE | re.S)
    assert found, f"{place} quotes:\n{quoted}\nbut the output is:\n{output}"
