"""The breakpoints of a session, and what is said of those that never stopped."""

import bisect
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tilesan import _generated, _paths, _sources
from tilesan._debug import places
from tilesan._debug.outline import Outline, Statement
from tilesan._trace import programs
from tilesan._trace.core import sample


@dataclass(eq=False)
class Breakpoint:
    number: int
    text: str
    place: places.Place
    condition: str | None = None
    to_ignore: int = 0
    is_enabled: bool = True
    is_temporary: bool = False
    hits: int = 0

    def __str__(self) -> str:
        notes = [
            f"if {self.condition}" if self.condition else "",
            f"ignore {self.to_ignore}" if self.to_ignore else "",
            "" if self.is_enabled else "disabled",
            f"hits: {self.hits}",
        ]
        return f"Breakpoint {self.number} at {self.text}, " + ", ".join(filter(None, notes))


class Lines:
    """The statements of a kernel, by the lines that name them."""

    def __init__(self, outline: Outline) -> None:
        self.tags: dict[str, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
        for tag, statement in outline.statements():
            for path, line in set(self._names(statement)):
                self.tags[path][line].append(tag)

    @staticmethod
    def _names(statement: Statement) -> Iterator[tuple[str, int]]:
        """A generated line also goes by the user's line that it came from."""
        for line in statement.lines:
            yield statement.function.path, line
            yield _generated.trace_back(statement.function.path, line, 0)[:2]

    def at(self, place: places.Place) -> list[int]:
        found = (
            lines.get(place.line, ()) for path, lines in self.tags.items() if place.is_in(path)
        )
        return list(itertools.chain.from_iterable(found))


class Breakpoints:
    def __init__(self, texts: tuple[str, ...], chosen: str | None = None) -> None:
        # For those that name no program.
        self.sample = None if chosen is None else sample(programs.parse(chosen), 0, 0, ())
        self.on_errors = places.ERROR in texts
        self.all: list[Breakpoint] = []
        self._numbers = itertools.count(1)
        self._given = [self.add(text) for text in dict.fromkeys(texts) if text != places.ERROR]
        # Of every kernel so far, and of those that have had a twin.
        self._files: set[str] = set()
        self._lines: dict[str, set[int]] = defaultdict(set)

    def add(self, text: str) -> Breakpoint:
        place = places.parse(text)
        self.all.append(Breakpoint(next(self._numbers), text, place))
        return self.all[-1]

    def enabled(self, after_error: bool) -> list[Breakpoint]:
        return [e for e in self.all if e.is_enabled and e.place.after_error == after_error]

    def may_be_in(self, names: Sequence[bytes]) -> bool:
        """Whether a kernel in those files, as reports name them, is worth a twin."""
        paths = [_paths.full_path(name.decode(errors="replace")) for name in names]
        self._files.update(paths)
        wanted = self.enabled(after_error=False)
        return any(each.place.is_in(path) for each in wanted for path in paths)

    def note(self, lines: Lines) -> None:
        for path, tags in lines.tags.items():
            self._lines[path].update(tags)

    def obstacle(self, place: places.Place) -> str | None:
        """Why no kernel so far could stop there."""
        paths = [path for path in self._lines if place.is_in(path)]
        if not paths and any(map(place.is_in, self._files)):
            return "no kernel in that file has been stopped in"
        if not paths:
            names = sorted(_paths.report_name(path).decode() for path in self._files)
            known = f"; they are in {', '.join(names[:5])}" if names else ""
            return f"no kernel that was launched has code in that file{known}"
        lines = sorted(set().union(*(self._lines[path] for path in paths)))
        at = bisect.bisect_left(lines, place.line)
        if place.line in lines[at : at + 1]:
            return None
        if 0 < (count := len(_sources.lines(paths[0]))) < place.line:
            return f"the file has only {count} lines"
        nearest = " and ".join(f"line {line}" for line in lines[max(at - 1, 0) : at + 1])
        return f"no kernel that was launched has code on that line; the nearest is on {nearest}"

    def misses(self) -> Iterator[str]:
        """What to say of those from the option that never stopped, unless the user removed them."""
        for each in self._given:
            place = each.place
            if each.hits or each not in self.all or not each.is_enabled:
                continue
            if place.after_error and not self._lines:
                continue
            who = (
                "faulty" if place.after_error else "chosen" if place.programs or self.sample else ""
            )
            reason = self.obstacle(place) or f"no {who} program came to it".replace("  ", " ")
            yield f"never stopped at {each.text}: {reason}"
