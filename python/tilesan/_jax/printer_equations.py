"""Prints jaxprs as regions of generic MLIR, an operation for each equation."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

from jax._src import core

from tilesan._errors import Unsupported
from tilesan._jax import frames
from tilesan._jax.printer_expansions import EXPANSIONS, expand
from tilesan._jax.printer_parameters import Parameters, parameters_of
from tilesan._jax.printer_syntax import (
    Verbatim,
    attribute,
    dictionary,
    lanes_of,
    type_of,
)
from tilesan._mlir import string

# These take their bodies' constants as operands, even where the jaxpr still holds the values.
_OPEN = frozenset({"run_scoped", "run_state", "pipeline_body", "core_map", "mpmd_map"})
_JAXPRS = (core.Jaxpr, getattr(core, "ClosedJaxpr", core.Jaxpr))


class _Value(NamedTuple):
    name: str
    type: str


class _Place(NamedTuple):
    frames: str  # a list without its brackets
    is_pipelined: bool


_NOWHERE = _Place("", False)


def is_jaxpr(value: Any) -> bool:
    return isinstance(value, _JAXPRS)


class RegionPrinter:
    def __init__(self, describe: Callable[[Any], Parameters] = parameters_of) -> None:
        self._describe = describe
        self._numbers = itertools.count()
        self._types: dict[Any, str] = {}
        self._places: dict[Any, tuple[str, bool | None]] = {}

    def region(self, jaxpr: Any, zeros: int = 0) -> str:
        """It returns that many zeros after the jaxpr's own results."""
        lines: list[str] = []
        self._region(lines, jaxpr, _NOWHERE, is_open=True, zeros=zeros)
        return "\n".join(lines)

    def _new_value(self, aval: Any) -> _Value:
        return _Value(f"%{next(self._numbers)}", self._type(aval))

    def _type(self, aval: Any) -> str:
        if aval not in self._types:
            self._types[aval] = type_of(aval)
        return self._types[aval]

    def _constant(
        self, lines: list[str], scope: dict[Any, _Value], value: Any, aval: Any
    ) -> _Value:
        if isinstance(value, core.Tracer) or not isinstance(aval, core.ShapedArray):
            raise Unsupported(f"a function in the kernel captures a {aval} from outside it")
        key = (self._type(aval), lanes_of(value, aval))
        if key not in scope:
            name, type_ = scope[key] = self._new_value(aval)
            lines.append(f'{name} = "constant"() {{lanes = {attribute(key[1])}}} : () -> {type_}')
        return scope[key]

    def _uses(self, lines: list[str], scope: dict[Any, _Value], atoms: Any) -> list[_Value]:
        return [
            self._constant(lines, scope, atom.val, atom.aval)
            if isinstance(atom, core.Literal)
            else scope[atom]
            for atom in atoms
        ]

    def _region(
        self, lines: list[str], closed: Any, place: _Place, is_open: bool, zeros: int = 0
    ) -> None:
        jaxpr = getattr(closed, "jaxpr", closed)
        constants = [] if is_open else getattr(closed, "consts", [])
        variables = [*jaxpr.constvars, *jaxpr.invars]
        scope: dict[Any, _Value] = {v: self._new_value(v.aval) for v in variables[len(constants) :]}
        lines.append(
            f"{{ ^body({', '.join(f'{name}: {type_}' for name, type_ in scope.values())}):"
        )
        for variable, value in zip(variables, constants, strict=False):
            scope[variable] = self._constant(lines, scope, value, variable.aval)
        for equation in jaxpr.eqns:
            self._equation(lines, scope, equation, place)
        results = self._uses(lines, scope, jaxpr.outvars)
        results += [self._constant(lines, scope, 0, core.typeof(0)) for _ in range(zeros)]
        lines.append(f'"return"({_names(results)}) : ({_types(results)}) -> () }}')

    def _place(self, traceback: Any, outer: _Place) -> _Place:
        """A traceback ends where its jaxpr begins, so the enclosing equation's goes on from it.

        That also gives the equations of JAX's own cached functions the line that calls them.
        """
        known = self._places.get(traceback)
        if known is None:
            own = ", ".join(map(attribute, frames.user_frames(traceback)))
            known = self._places[traceback] = (own, frames.is_pipelined(traceback))
        own, is_pipelined = known
        joined = f"{own}, {outer.frames}" if own and outer.frames else own or outer.frames
        return _Place(joined, outer.is_pipelined if is_pipelined is None else is_pipelined)

    def _equation(
        self, lines: list[str], scope: dict[Any, _Value], equation: Any, outer: _Place
    ) -> None:
        name = equation.primitive.name
        operands = self._uses(lines, scope, equation.invars)
        results = [self._new_value(variable.aval) for variable in equation.outvars]
        scope.update(zip(equation.outvars, results, strict=True))
        place = self._place(equation.source_info.traceback, outer)
        parameters = {"jaxpr": expand(equation)} if name in EXPANSIONS else self._describe(equation)
        bodies = _take_bodies(parameters)
        if place.frames != outer.frames:
            parameters["at"] = Verbatim(f"[{place.frames}]")
        if place.is_pipelined:
            parameters["pipelined"] = True
        head = f"{_names(results)}{' = ' if results else ''}{string(name)}({_names(operands)})"
        tail = f"{dictionary(parameters)} : ({_types(operands)}) -> ({_types(results)})"
        if not bodies:
            lines.append(f"{head} {tail}")
            return
        for i, body in enumerate(bodies):
            lines.append("," if i else f"{head} (")
            self._region(lines, body, place, name in _OPEN)
        lines.append(f") {tail}")


def _take_bodies(parameters: dict[str, Any]) -> list[Any]:
    """Leaves the number of its region in the place of each jaxpr."""
    bodies: list[Any] = []
    for name, value in parameters.items():
        if is_jaxpr(value):
            parameters[name] = len(bodies)
            bodies.append(value)
        elif isinstance(value, tuple) and value and is_jaxpr(value[0]):
            parameters[name] = list(range(len(bodies), len(bodies) + len(value)))
            bodies += value
    return bodies


def _names(values: list[_Value]) -> str:
    return ", ".join([value.name for value in values])


def _types(values: list[_Value]) -> str:
    return ", ".join([value.type for value in values])
