"""What the user calls a kernel and its refs."""

from collections.abc import Sequence
from types import CodeType
from typing import Any

from tilesan._jax import frames

# JAX retraces some kernels in wrappers, whose arguments are just `*args`.
_WRAPPERS = ("mpmd_map_discharge", "mpmd_map_closed_over")


def _function(jaxpr: Any) -> CodeType | None:
    codes = (frames.traced_function(equation.source_info.traceback) for equation in jaxpr.eqns)
    return next(filter(None, codes), None)


def _is_wrapper(jaxpr: Any) -> bool:
    info = jaxpr.debug_info
    path = info.func_filename or ""
    return info.traced_for in _WRAPPERS or path.startswith(frames.JAX_INTERNALS)


def of_kernel(name: str | None, jaxpr: Any) -> str:
    if name is not None:
        return name
    function = _function(jaxpr) if _is_wrapper(jaxpr) else None
    return function.co_name if function else str(jaxpr.debug_info.func_name)


def of_arguments(jaxpr: Any, fallbacks: Sequence[str]) -> list[str]:
    names = None if _is_wrapper(jaxpr) else jaxpr.debug_info.arg_names
    if names is None or len(names) != len(fallbacks):
        return list(fallbacks)
    return [name or fallback for name, fallback in zip(names, fallbacks, strict=True)]


def of_leading_arguments(jaxpr: Any, fallbacks: Sequence[str]) -> list[str]:
    """Of a kernel that `plgpu.kernel` has wrapped in a scope for its scratch."""
    if len(jaxpr.eqns) != 1 or jaxpr.eqns[0].primitive.name != "run_scoped":
        return of_arguments(jaxpr, fallbacks)
    scope = jaxpr.eqns[0]
    body = scope.params["jaxpr"]
    scratch = len(body.constvars) + len(body.invars) - len(scope.invars)
    function = _function(body)
    if function is None or function.co_argcount != len(fallbacks) + scratch:
        return of_arguments(jaxpr, fallbacks)
    return list(function.co_varnames[: len(fallbacks)])


def numbered(**counts: int) -> list[str]:
    return [f"{kind} {i}" for kind, count in counts.items() for i in range(count)]


def of_scope(jaxpr: Any, captured: int) -> list[str]:
    """For each argument of a `run_scoped` body; those that it captures have an empty name."""
    count = len(jaxpr.constvars) + len(jaxpr.invars) - captured
    names = list(jaxpr.debug_info.arg_names or ())
    names = names[len(names) - count :] if len(names) >= count else [""] * count
    return [""] * captured + [name or f"scoped {i}" for i, name in enumerate(names)]
