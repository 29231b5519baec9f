"""The findings that a project excuses, and their translation for the library."""

import ctypes
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from ctypes import c_bool, c_char_p, c_uint32
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from tilesan import _kinds, _statements
from tilesan._baseline import Known, Place
from tilesan._core import encode
from tilesan._paths import full_path, report_name
from tilesan._project import Project

_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


class _PlaceFields(ctypes.Structure):
    _fields_ = (("file", c_char_p), ("first_line", c_uint32), ("last_line", c_uint32))


class _WaiverFields(ctypes.Structure):
    _fields_ = (
        ("errors", c_uint32),
        ("warnings", c_uint32),
        ("place", _PlaceFields),
        ("rival", _PlaceFields),
        ("argument", c_char_p),
        ("is_known", c_bool),
    )


_EVERY_KIND = _kinds.bits(frozenset(_kinds.KINDS))
_EVERY_LINE = range(2**32)


def _fields(file: bytes, lines: range) -> _PlaceFields:
    return _PlaceFields(file, lines[0], lines[-1])


def path_pattern(glob: str) -> re.Pattern[str]:
    """As in .gitignore: a folder stands for all in it, and a bare name is found at any depth."""
    glob = glob.replace("\\", "/").rstrip("/")
    parts = re.split(r"(\*\*/|\*\*|\*|\?)", glob.removeprefix("./"))
    body = "".join(_WILDCARDS.get(part) or re.escape(part) for part in parts)
    if body.startswith("/"):
        # The top of the project, or of the file system for a file outside it.
        body = "/?" + body[1:]
    return re.compile(("" if "/" in glob else _WILDCARDS["**/"]) + body + "(?:/.*)?", re.DOTALL)


class Suppression(NamedTuple):
    """With no kernels, it is for any; and so with paths."""

    kinds: frozenset[str]
    kernels: Sequence[str]
    paths: Sequence[re.Pattern[str]]

    def has_kernel(self, name: str) -> bool:
        return not self.kernels or any(fnmatchcase(name, glob) for glob in self.kernels)

    def has_file(self, name: str) -> bool:
        return not self.paths or any(pattern.fullmatch(name) for pattern in self.paths)


class Waivers:
    """Never changed once made. A `baseline` of None is being written, so every finding is known."""

    def __init__(
        self,
        project: Project,
        suppressions: Sequence[Suppression],
        baseline: Iterable[Known] | None,
    ) -> None:
        self._project, self._suppressions = project, suppressions
        self._knows_all = baseline is None
        self._known: dict[str, list[Known]] = defaultdict(list)
        for known in baseline or ():
            self._known[known.kernel].append(known)

    def without_baseline(self) -> "Waivers":
        return Waivers(self._project, self._suppressions, ())

    def for_kernel(self, kernel: str, files: Iterable[bytes]) -> Any:
        """An array of `tilesan_waiver`. The files are named as in reports."""
        named = self._named(files)
        rows = [*self._suppressed(kernel, named), *self._baselined(kernel, named)]
        if self._knows_all:
            rows.append(_WaiverFields(_EVERY_KIND, _EVERY_KIND, is_known=True))
        return (_WaiverFields * len(rows))(*rows)

    def excuses(self, kind: str, kernel: str | None, path: str, line: int, argument: str) -> bool:
        """Of an error that is met while a kernel is traced, when there is no launch to tell."""
        named = self._named([report_name(path)])
        kernel, bit = kernel or "", _kinds.bits(frozenset([kind]))
        return any(
            row.errors & bit
            and (not row.place.file or row.place.first_line <= line <= row.place.last_line)
            and row.argument in (None, encode(argument))
            for row in (*self._suppressed(kernel, named), *self._baselined(kernel, named))
        )

    def _named(self, files: Iterable[bytes]) -> dict[str, bytes]:
        return {self._project.name(full_path(file.decode())): file for file in files}

    def _suppressed(self, kernel: str, files: dict[str, bytes]) -> Iterator[_WaiverFields]:
        for rule in self._suppressions:
            kinds = _kinds.bits(rule.kinds)
            if rule.has_kernel(kernel) and not rule.paths:
                yield _WaiverFields(kinds, kinds)
            elif rule.has_kernel(kernel):
                for name in filter(rule.has_file, files):
                    yield _WaiverFields(kinds, kinds, _fields(files[name], _EVERY_LINE))

    def _baselined(self, kernel: str, files: dict[str, bytes]) -> Iterator[_WaiverFields]:
        for known in self._known.get(kernel, ()):
            places = [_locate(place, files) for place in known.places]
            if None not in places:
                kind = _kinds.bits(frozenset([known.kind]))
                errors, warnings = (kind, 0) if known.severity == "error" else (0, kind)
                argument = encode(known.argument) or None
                yield _WaiverFields(errors, warnings, *places, argument=argument, is_known=True)


def _locate(place: Place, files: dict[str, bytes]) -> _PlaceFields | None:
    file = files.get(place.file)
    lines = None if file is None else _statements.lines_of(full_path(file.decode()), place.anchor)
    return _fields(file, lines) if file and lines else None
