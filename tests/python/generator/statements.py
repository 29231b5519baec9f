"""Statements, each with its Triton text and its effect on a program's variables and on memory."""

from dataclasses import dataclass, field

import numpy as np

from . import lanes
from .expressions import Expression, literal
from .lanes import BOOL, exact

EVERY_LANE = literal(BOOL, 1)

ATOMICS = {
    "add": lanes.add,
    "min": lanes.minimum,
    "max": lanes.maximum,
    "and": lanes.ARITHMETIC["&"],
    "or": lanes.ARITHMETIC["|"],
    "xor": lanes.ARITHMETIC["^"],
    "xchg": lambda dtype, old, new: new,
}


class Returned(Exception):
    """The program is over."""


def write_block(block, lines, indent):
    for statement in block:
        statement.write(lines, indent + "    ")


def run_block(block, variables, memory):
    for statement in block:
        statement.run(variables, memory)


@dataclass
class Assign:
    values: dict  # by name; all are evaluated before any is assigned

    def write(self, lines, indent):
        texts = ", ".join(map(str, self.values.values()))
        lines.append(f"{indent}{', '.join(self.values)} = {texts}")

    def run(self, variables, memory):
        variables.update({name: value.evaluate(variables) for name, value in self.values.items()})


@dataclass
class Access:
    """Has a line to itself, so that a finding's line tells which access it is about."""

    text: str
    operation: str  # "load", "store", "cas" or one of ATOMICS
    pointer: Expression
    mask: Expression | None = None
    value: Expression | None = None  # for a load, `other`
    expected: Expression | None = None
    result: str | None = None
    line: int = 0

    def write(self, lines, indent):
        lines.append(indent + (f"{self.result} = " if self.result else "") + self.text)
        self.line = len(lines)

    def run(self, variables, memory):
        dtype, shape = self.pointer.element.target, self.pointer.shape
        zero = literal(dtype, 0)
        values = (self.value or zero).evaluate(variables, shape)
        expected = (self.expected or zero).evaluate(variables, shape)

        def update(index, old):
            if self.operation == "cas":
                return values[index] if old.value == expected[index].value else old
            return ATOMICS.get(self.operation, ATOMICS["xchg"])(dtype, old, values[index])

        loads = self.operation == "load"
        how = self.operation if loads or self.operation == "store" else "atomic"
        olds = memory.access(
            self.line,
            "dead load" if loads and not self.result else how,
            dtype,
            self.pointer.evaluate(variables),
            (self.mask or EVERY_LANE).evaluate(variables, shape),
            None if loads else update,
        )
        if self.result:
            tile = np.array(values if loads else zero.evaluate(variables, shape))
            for index, old in olds.items():
                tile[index] = old
            variables[self.result] = tile


def _call(function, *arguments, **options):
    named = [f"{name}={value}" for name, value in options.items() if value]
    return f"tl.{function}({', '.join([*map(str, arguments), *named])})"


def load(pointer, mask=None, other=None):
    return Access(_call("load", pointer, mask=mask, other=other), "load", pointer, mask, other)


def store(pointer, value, mask=None):
    return Access(_call("store", pointer, value, mask=mask), "store", pointer, mask, value)


def atomic(operation, pointer, value, mask):
    text = _call(f"atomic_{operation}", pointer, value, mask=mask)
    return Access(text, operation, pointer, mask, value)


def compare_and_swap(pointer, expected, value):
    text = _call("atomic_cas", pointer, expected, value)
    return Access(text, "cas", pointer, None, value, expected)


@dataclass
class Return:
    def write(self, lines, indent):
        lines.append(f"{indent}return")

    def run(self, variables, memory):
        raise Returned


@dataclass
class If:
    condition: Expression
    then: list
    otherwise: list = field(default_factory=list)

    def write(self, lines, indent):
        lines.append(f"{indent}if {self.condition}:")
        write_block(self.then, lines, indent)
        if self.otherwise:
            lines.append(f"{indent}else:")
            write_block(self.otherwise, lines, indent)

    def run(self, variables, memory):
        holds = self.condition.evaluate(variables).item().value
        run_block(self.then if holds else self.otherwise, variables, memory)


@dataclass
class For:
    counter: str
    bounds: tuple  # start, stop, step
    body: list

    def write(self, lines, indent):
        lines.append(f"{indent}for {self.counter} in range({', '.join(map(str, self.bounds))}):")
        write_block(self.body, lines, indent)

    def run(self, variables, memory):
        for i in range(*(bound.evaluate(variables).item().value for bound in self.bounds)):
            variables[self.counter] = exact(i)
            run_block(self.body, variables, memory)


@dataclass
class While:
    condition: Expression
    body: list

    def write(self, lines, indent):
        lines.append(f"{indent}while {self.condition}:")
        write_block(self.body, lines, indent)

    def run(self, variables, memory):
        while self.condition.evaluate(variables).item().value:
            run_block(self.body, variables, memory)
