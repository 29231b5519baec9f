"""The parameters of equations, made plain and the same for every version of JAX."""

import string
from collections.abc import Callable
from typing import Any

import jax
from jax._src import debugging

from tilesan._jax import printer_names
from tilesan._jax.printer_syntax import Verbatim, axis_names, lanes_of, operand

Parameters = dict[str, Any]

_TREES = ("tree", "args_tree", "in_tree")
# Only JAX's transformations read these, and some are large.
_IGNORED = frozenset({"sharding", "out_sharding", "in_shardings", "out_shardings", "ctx_mesh"})


def _operands(equation: Any, count: int) -> list[Any]:
    """Stand-ins for the last `count` operands."""
    return [operand(i) for i in range(len(equation.invars) - count, len(equation.invars))]


def _plain(equation: Any) -> Parameters:
    parameters = {}
    for name, value in equation.params.items():
        if name in _TREES and value.num_leaves <= len(equation.invars):
            parameters["args"] = value.unflatten(_operands(equation, value.num_leaves))
        elif name == "axis_name":
            parameters[name] = axis_names(value)
        elif name not in _IGNORED:
            parameters[name] = value
    return parameters


def _only(*names: str) -> Callable[[Any], Parameters]:
    return lambda equation: {name: equation.params[name] for name in names}


def _scan(equation: Any) -> Parameters:
    parameters = _plain(equation)
    if "ft_in" in parameters:
        constants, carried, _ = parameters.pop("ft_in").unpack()
        del parameters["ft_out"]
        parameters.update(num_consts=len(constants), num_carry=len(carried))
    return parameters


def _run_scoped(equation: Any) -> Parameters:
    names = printer_names.of_scope(equation.params["jaxpr"], len(equation.invars))
    return {**_plain(equation), "names": names}


def _debug_print(equation: Any) -> Parameters:
    """`pieces` are the text and the operands of the line, in order."""
    params = equation.params
    positional, named = debugging.merge_callback_args(
        params["in_tree"], _operands(equation, len(equation.invars)), params["static_args"]
    )
    values = iter(positional)
    pieces = []
    if params["has_placeholders"]:
        for text, field, _, _ in string.Formatter().parse(params["fmt"]):
            pieces.append(text)
            if field is not None:
                pieces.append(named.get(field, f"{{{field}}}") if field else next(values, "{}"))
    else:
        pieces = [params["fmt"], *(piece for value in values for piece in (" ", value))]
    return {"pieces": [piece if isinstance(piece, Verbatim) else str(piece) for piece in pieces]}


def _check(equation: Any) -> Parameters:
    """`failed` are the operands that are true if the check fails."""
    error = equation.params["err_tree"].unflatten(_operands(equation, len(equation.invars)))
    errors = (tree.unflatten([None] * tree.num_leaves) for tree in error._metadata.values())
    messages = (getattr(each, "fmt_string", type(each).__name__) for each in errors)
    return {"failed": jax.tree.leaves(error._pred), "message": "; ".join(messages)}


def _gather(equation: Any) -> Parameters:
    """`fill_value` is the bits of a lane, or None unless indices that are out of range fill."""
    parameters = _plain(equation)
    fill, fills = parameters["fill_value"], parameters["mode"].name == "FILL_OR_DROP"
    bits = lanes_of(fill, equation.outvars[0].aval)[0] if fills and fill is not None else None
    return {**parameters, "fill_value": bits}


_SPECIAL: dict[str, Callable[[Any], Parameters]] = {
    "jit": _only("jaxpr"),
    "scan": _scan,
    "run_scoped": _run_scoped,
    "debug_print": _debug_print,
    "check": _check,
    "gather": _gather,
    "emit_pipeline": _only(),
    "pallas_call": _only(),
    "mpmd_map": _only(),
    "core_map": _only(),
}


def parameters_of(equation: Any) -> Parameters:
    return _SPECIAL.get(equation.primitive.name, _plain)(equation)
