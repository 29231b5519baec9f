"""What the probes of one kernel stand for. The library knows each only by a slot and a tag."""

import ast
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from tilesan._debug.values import Slot
    from tilesan._kernel import Kernel

# Makes a value for the user, from as many slots as it has parts in the kernel.
Show = Callable[[Iterator["Slot"]], Any]


@dataclass(frozen=True)
class Function:
    path: str
    name: str
    line: int
    # Tells apart those calls of it that may be under way together.
    instance: Hashable
    module_globals: dict[str, Any] = field(compare=False)


@dataclass(frozen=True)
class Call:
    function: Function
    is_over: bool = False


@dataclass(frozen=True)
class Statement:
    """It is about to run. With `returns`, it has, and was its function's last."""

    function: Function
    lines: range
    returns: bool = False


@dataclass(frozen=True, eq=False)
class Variable:
    function: Function
    name: str
    show: Show


@dataclass(frozen=True)
class Part:
    """A variable has at least one, even if it is a constant."""

    variable: Variable
    index: int


Probe = Call | Statement | Part


class Outline:
    def __init__(self) -> None:
        self.probes: list[Probe] = []  # by their tags
        self.slots: dict[Hashable, int] = {}
        self._tags: dict[Probe, int] = {}

    def number(self, probe: Probe) -> tuple[int, int]:
        """Its slot and its tag."""
        if probe not in self._tags:
            self._tags[probe] = len(self.probes)
            self.probes.append(probe)
        return self.slots.setdefault(self.key(probe), len(self.slots)), self._tags[probe]

    @staticmethod
    def key(probe: Probe) -> Hashable:
        """Each probe takes the place of the last with its key."""
        if isinstance(probe, Part):
            return probe.variable.function, probe.variable.name, probe.index
        return probe.function, isinstance(probe, Call)

    def statements(self) -> Iterator[tuple[int, Statement]]:
        for tag, probe in enumerate(self.probes):
            if isinstance(probe, Statement) and not probe.returns:
                yield tag, probe


class Probed(NamedTuple):
    kernel: "Kernel"
    outline: Outline


def lines_of(statement: ast.stmt, offset: int = 0) -> range:
    """Of a compound statement, only those of its head."""
    first, last = statement.lineno, statement.end_lineno or statement.lineno
    if hasattr(statement, "body"):
        head = [
            node
            for child in ast.iter_child_nodes(statement)
            if not isinstance(child, ast.stmt | ast.excepthandler)
            for node in ast.walk(child)
            if isinstance(node, ast.expr | ast.arg)
        ]
        last = max([first, *(node.end_lineno or 0 for node in head)])
        first = min([first, *(node.lineno for node in head)])
    return range(first + offset, last + offset + 1)
