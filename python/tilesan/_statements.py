"""Naming a statement by what it says, so that it is found again after its file has changed."""

import functools
import re
import tokenize
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from tilesan import _sources

_LAYOUT = (tokenize.COMMENT, tokenize.NL, tokenize.ENDMARKER)
# What a formatter may change.
_STYLE = re.compile(r"\s+|,(?=\s*[)\]}])")


class Anchor(NamedTuple):
    function: str
    code: str
    # How many statements of the function come earlier and say the same.
    occurrence: int

    def bare(self) -> "Anchor":
        return self._replace(code=_bare(self.code))


def _bare(code: str) -> str:
    return _STYLE.sub("", code).replace("'", '"')


def anchor_at(path: str, line: int) -> Anchor:
    """A line whose source cannot be read has only its number to go by."""
    for anchor, lines in _statements(tuple(_sources.lines(path))):
        if line in lines:
            return anchor
    return Anchor("", f"#{line}", 0)


def lines_of(path: str, anchor: Anchor) -> range | None:
    if anchor.code.startswith("#") and anchor.code[1:].isdecimal():
        return range(int(anchor.code[1:]), int(anchor.code[1:]) + 1)
    return _index(tuple(_sources.lines(path))).get(anchor.bare())


@functools.lru_cache(256)
def _index(source: Sequence[str]) -> dict[Anchor, range]:
    return {anchor.bare(): lines for anchor, lines in _statements(source)}


@functools.lru_cache(256)
def _statements(source: Sequence[str]) -> list[tuple[Anchor, range]]:
    found = []
    earlier: Counter[tuple[str, str]] = Counter()
    scopes: list[tuple[int, str]] = []
    for depth, tokens in _logical_lines(source):
        scopes = [scope for scope in scopes if scope[0] < depth]
        if tokens[0].string in ("def", "class") and len(tokens) > 1:
            scopes.append((depth, tokens[1].string))
        function, code = ".".join(name for _, name in scopes), _joined(tokens)
        key = function, _bare(code)
        lines = range(tokens[0].start[0], tokens[-1].end[0] + 1)
        found.append((Anchor(function, code, earlier[key]), lines))
        earlier[key] += 1
    return found


def _logical_lines(source: Sequence[str]) -> Iterator[tuple[int, list[tokenize.TokenInfo]]]:
    depth, lines = 0, iter(source)
    tokens: list[tokenize.TokenInfo] = []
    with suppress(tokenize.TokenError, SyntaxError):
        for token in tokenize.generate_tokens(lambda: next(lines, "")):
            if token.type in (tokenize.INDENT, tokenize.DEDENT):
                depth += 1 if token.type == tokenize.INDENT else -1
            elif token.type == tokenize.NEWLINE and tokens:
                yield depth, tokens
                tokens = []
            elif token.type not in _LAYOUT:
                tokens.append(token)


def _joined(tokens: list[tokenize.TokenInfo]) -> str:
    ends = [tokens[0].start, *(token.end for token in tokens[:-1])]
    return "".join(
        " " * (token.start != end) + token.string for token, end in zip(tokens, ends, strict=True)
    )
