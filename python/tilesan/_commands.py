"""The commands whose Python would not heed PYTHONPATH, as `python -I` and `env -i python`."""

import os
import re
import sys
from collections.abc import Sequence

_NAME = r"python(?:3[\d.]*t?)?"
_ENV_WORD = re.compile(r"-i?|--ignore-environment|\w+=.*", re.DOTALL)
_LOSES_PATH = re.compile(r"-i?|--ignore-environment|PYTHONPATH=.*", re.DOTALL)
# Switches, and then perhaps an option, whose value is the rest of the word or else the next word.
_OPTION = re.compile(r"-([bBdEIOPqRsSuv]*)(?:([cmWX])(.*))?", re.DOTALL)
_IN_A_LINE = re.compile(
    rf"""(?<!include/)\b{_NAME}['"]?\s+(?:-[WX]\s*\S+\s+|-[a-zA-Z]+\s+)*?-[bBdOPqRsuv]*[EIS]
    | (?:\benv\s+(?:-i?|--ignore-environment)\s | \bPYTHONPATH=(?!\S*\$\{{?PYTHONPATH))
      .*\b(?:{_NAME}|pytest|torchrun)\b""",
    re.VERBOSE | re.DOTALL,
)


def escapes(line: str) -> bool:
    """Whether a line for a shell seems to start such a Python."""
    return _IN_A_LINE.search(line) is not None


def split(words: Sequence[str]) -> tuple[list[str], list[str]] | None:
    """If it is such a command: Python with its options, and what that is to run."""
    at, is_deaf = 0, False
    if words and os.path.basename(words[0]) == "env":
        at = 1
        while at < len(words) and _ENV_WORD.fullmatch(words[at]):
            is_deaf |= _LOSES_PATH.fullmatch(words[at]) is not None
            at += 1
    if at == len(words) or not _is_python(words[at]):
        return None
    python, rest = list(words[: at + 1]), list(words[at + 1 :])
    while rest and rest[0] != "-" and (option := _OPTION.fullmatch(rest[0])):
        switches, letter, value = option.groups()
        is_deaf |= not set(switches).isdisjoint("EIS")
        if letter in ("c", "m"):
            python += ["-" + switches] * bool(switches)
            rest[:1] = ["-" + letter] + [value] * bool(value)
            return (python, rest) if is_deaf and len(rest) > 1 else None
        taken = 2 if letter and not value else 1
        python, rest = python + rest[:taken], rest[taken:]
    return (python, rest) if is_deaf and rest and not rest[0].startswith("-") else None


def _is_python(word: str) -> bool:
    return word == sys.executable or re.fullmatch(_NAME, os.path.basename(word)) is not None
