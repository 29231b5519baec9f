"""The arguments that a sweep may give its function."""

import ast
import bisect
import inspect
import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from tilesan import _kinds

# For each axis, the place of its value.
Point = tuple[int, ...]

_LARGEST = 2**62
_NUMBER = re.compile(r"(-?\d[\d_]*)(?:(\^|\*\*|e)(\d{1,3}))?([+-]\d[\d_]*)?")
_MISSPELT_RANGE = re.compile(r"\d+[-:]\d[\d^*:+-]*")


class Axis(NamedTuple):
    name: str
    # A range rises, and its values are sizes.
    values: Sequence[Any]

    def around(self, size: int) -> list[int]:
        """The places of the sizes nearest to it: one if it is among them, none if it is outside."""
        if not self.values[0] <= size <= self.values[-1]:
            return []
        above = bisect.bisect_left(self.values, size)
        return [above] if self.values[above] == size else [above, above - 1]

    def __str__(self) -> str:
        if not isinstance(self.values, range):
            return f"{self.name}={','.join(map(literal, self.values))}"
        step = f":{self.values.step}" * (self.values.step > 1)
        return f"{self.name}={self.values[0]}..{self.values[-1]}{step}"


class Space:
    """Raises ValueError unless the function can be called so."""

    def __init__(self, function: Callable[..., object], given: Mapping[str, Any]) -> None:
        self.axes = [Axis(name, _values(name, value)) for name, value in given.items()]
        self.varying = [at for at, axis in enumerate(self.axes) if len(axis.values) > 1]
        self.sized = [at for at in self.varying if isinstance(self.axes[at].values, range)]
        self.first: Point = (0,) * len(self.axes)
        self.last: Point = tuple(len(axis.values) - 1 for axis in self.axes)
        self.count = math.prod(len(axis.values) for axis in self.axes)
        if not self.axes:
            raise ValueError("give at least one parameter to sweep, as in n=1..5000")
        _check_call(function, given)

    def arguments(self, point: Point) -> dict[str, Any]:
        return {axis.name: axis.values[at] for axis, at in zip(self.axes, point, strict=True)}

    def sizes(self, point: Point) -> list[int]:
        """What is no positive integer counts as 1."""
        values = self.arguments(point).values()
        return [max(value, 1) if type(value) is int else 1 for value in values]

    def spelt(self, point: Point) -> str:
        return ", ".join(f"{name}={literal(each)}" for name, each in self.arguments(point).items())


def moved(point: Point, axis: int, place: int) -> Point:
    return (*point[:axis], place, *point[axis + 1 :])


def literal(value: Any) -> str:
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    if type(value).__name__ == "_ScalarMeta":
        return f"jax.numpy.{value.__name__}"
    return f"{value.__module__}.{value.__qualname__}" if isinstance(value, type) else repr(value)


def parameters(function: Callable[..., object]) -> list[str]:
    try:
        return list(inspect.signature(function).parameters)
    except ValueError:
        return []


def _check_call(function: Callable[..., object], given: Mapping[str, Any]) -> None:
    if hasattr(function, "arg_names") and hasattr(function, "warmup"):
        raise ValueError("that is a kernel: sweep the function that makes tensors and launches it")
    try:
        signature = inspect.signature(function)
    except ValueError:
        return
    known = signature.parameters
    if known and all(each.kind != each.VAR_KEYWORD for each in known.values()):
        for name in given.keys() - known.keys():
            nearest = _kinds.nearest(name, known)
            raise ValueError(f"the function has no parameter {name!r}; the nearest is {nearest!r}")
    try:
        signature.bind(**given)
    except TypeError as error:
        raise ValueError(f"the function cannot be called with these: {error}") from None


def _values(name: str, given: Any) -> Sequence[Any]:
    if isinstance(given, str) and ".." in given and _NUMBER.match(given):
        given = _range(name, given)
    elif isinstance(given, tuple) and list(map(type, given)) == [int, int]:
        given = range(given[0], given[1] + 1)
    if not isinstance(given, (range, list)):
        return [given]
    if not given:
        raise ValueError(f"`{name}` has no values: a range must rise, and a list cannot be empty")
    if isinstance(given, list):
        return given
    if max(abs(given[0]), abs(given[-1])) >= _LARGEST:
        raise ValueError(f"`{name}` must stay below 2^62")
    return given if given.step > 0 else given[::-1]


def _integer(text: str) -> int | None:
    if (match := _NUMBER.fullmatch(text.strip())) is None:
        return None
    number, operator, power, more = match.groups()
    first = int(number.replace("_", ""))
    if operator:
        first = first * 10 ** int(power) if operator == "e" else first ** int(power)
    return first + int((more or "0").replace("_", ""))


def _range(name: str, text: str) -> range:
    low, _, rest = text.partition("..")
    high, has_step, stride = rest.partition(":")
    first, last, step = map(_integer, (low, high, stride if has_step else "1"))
    if first is None or last is None or step is None or step < 1:
        raise ValueError(
            f"{name}={text} is no range; write LOW..HIGH or LOW..HIGH:STEP, as in 1..2^31+1"
        )
    return range(first, last + 1, step)


def _value(text: str) -> Any:
    if (number := _integer(text)) is not None:
        return number
    try:
        return ast.literal_eval(text.strip())
    except (ValueError, SyntaxError):
        return text


def parse(words: Sequence[str]) -> dict[str, Any]:
    """From the command line's `n=1..5000`, `causal=True,False` and `mode=sum`."""
    given: dict[str, Any] = {}
    for word in words:
        name, _, text = word.partition("=")
        if not name.isidentifier() or not text:
            raise ValueError(f"{word!r} is not of the form NAME=LOW..HIGH, NAME=A,B or NAME=VALUE")
        if name in given:
            raise ValueError(f"`{name}` is given twice")
        # Taken as one value, `1-5000` would pass after a single call.
        if (".." in text and "/" not in text) or _MISSPELT_RANGE.fullmatch(text):
            given[name] = _range(name, text)
        else:
            given[name] = list(map(_value, [text] if text[0] in "([" else text.split(",")))
    return given
