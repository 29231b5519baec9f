"""The kinds of finding, and the lists that choose among them."""

import itertools
from collections.abc import Iterable

from tilesan import _core

# In the library's order.
KINDS = tuple(
    name.decode() for name in itertools.takewhile(bool, map(_core.kind, itertools.count()))
)
DEFAULT = frozenset(KINDS) - {"nan"}

_MEANINGS = {kind: frozenset([kind]) for kind in KINDS} | {
    "all": frozenset(KINDS),
    "default": DEFAULT,
}


def select(checks: str | Iterable[str]) -> frozenset[str]:
    """The kinds that a list such as "race,nan" or "no-race,+nan" stands for."""
    words = _words(checks)
    chosen = DEFAULT if words[0].startswith(("no-", "+")) else frozenset()
    for word in words:
        if word.startswith("no-"):
            chosen -= _meaning(word.removeprefix("no-"))
        else:
            chosen |= _meaning(word.removeprefix("+"))
    return chosen


def named(names: Iterable[str]) -> frozenset[str]:
    return frozenset().union(*map(_meaning, names))


def bits(kinds: frozenset[str]) -> int:
    return sum(1 << KINDS.index(kind) for kind in kinds)


def _words(checks: str | Iterable[str]) -> list[str]:
    lists = [checks] if isinstance(checks, str) or not isinstance(checks, Iterable) else [*checks]
    if not all(isinstance(each, str) for each in lists):
        raise TypeError(f"checks must be a string or an iterable of strings, not {checks!r}")
    words = [word.strip().lower() for each in lists for word in each.split(",") if word.strip()]
    if not words:
        # As from a shell variable that is unset. Checking nothing would pass every script.
        raise ValueError("checks must name at least one kind")
    return words


def _meaning(name: str) -> frozenset[str]:
    if name.lower() in _MEANINGS:
        return _MEANINGS[name.lower()]
    raise ValueError(
        f"there is no check {name!r}; the nearest is {nearest(name, _MEANINGS)!r}. "
        f"The kinds are: {', '.join(KINDS)}"
    )


def nearest(word: str, known: Iterable[str]) -> str:
    import difflib  # slow to import

    # An abbreviation may be less like its own word than like a short one.
    candidates = [each for each in known if word.lower() in each] or list(known)
    return difflib.get_close_matches(word.lower(), candidates, n=1, cutoff=0)[0]
