"""What the code that made a kernel's operations says of it, where its parameters do not."""

import os
import sys
from collections.abc import Iterator
from typing import Any

import jax
from jax._src import core

from tilesan import _generated
from tilesan._jax import frames

_GPU_BACK_ENDS = ("mosaic_gpu", "triton")
_SHIPPED = os.path.join(os.path.dirname(jax.__file__), "experimental", "pallas", "ops", "")


def _equations(jaxpr: Any) -> Iterator[Any]:
    for equation in jaxpr.eqns:
        yield equation
        for inner in core.jaxprs_in_params(equation.params):
            yield from _equations(inner)


def _callers(jaxpr: Any) -> set[str]:
    traces = (equation.source_info.traceback for equation in _equations(jaxpr))
    return {code.co_filename for trace in traces if trace for code in trace.raw_frames()[0]}


def _uses(jaxpr: Any, name: str) -> bool:
    package = f"jax._src.pallas.{name}."
    if package + "primitives" not in sys.modules:
        return False
    spaces = (getattr(variable.aval, "memory_space", None) for variable in jaxpr.invars)
    if any(type(space).__module__.startswith(package) for space in spaces):
        return True
    # Some primitives are common to all back ends, so it is the caller that tells.
    folder = os.path.join(frames.JAX_INTERNALS, "pallas", name, "")
    return any(path.startswith(folder) for path in _callers(jaxpr))


def gpu_back_end(jaxpr: Any) -> str | None:
    """A bare `pallas_call` names none."""
    return next((name for name in _GPU_BACK_ENDS if _uses(jaxpr, name)), None)


def is_shipped(jaxpr: Any) -> bool:
    """None of it is the user's code."""
    paths = _callers(jaxpr)
    return any(path.startswith(_SHIPPED) for path in paths) and not any(map(frames.is_users, paths))


def generated_kernel(jaxpr: Any) -> str | None:
    """The name of the user's function, if another compiler made the kernel from it."""
    paths = _callers(jaxpr) & _generated.origins.keys() if _generated.origins else ()
    return _generated.origins[min(paths)].kernel if paths else None
