"""Keeping launches away from Triton's interpreter, whatever TRITON_INTERPRET says."""

import gc
import sys
from contextlib import ExitStack
from typing import Any, NoReturn

from tilesan import _launch
from tilesan._patching import once_imported, replace

_INTERPRETER = "triton.runtime.interpreter"


def _refuse(function: Any, *args: Any, **kwargs: Any) -> NoReturn:
    _launch.refuse(function.fn.__name__, "it was made for Triton's interpreter; use `triton.jit`")


def install(undo: ExitStack) -> None:
    """Runs early in the import of Triton, before it defines functions such as `tl.sum`."""
    # The variable itself stays: scripts read it to choose a device, and children inherit it.
    runtime = type(sys.modules["triton.knobs"].runtime)
    replace(undo, runtime, "interpret", property(lambda _: False, lambda *_: None, lambda _: None))

    def refuse_interpreted() -> None:
        replace(undo, sys.modules[_INTERPRETER].InterpretedFunction, "run", _refuse)

    once_imported(undo, _INTERPRETER, refuse_interpreted)
    # At once: importing Triton's code generator asserts that its library is compiled.
    if _INTERPRETER in sys.modules:
        _compile_instead(undo)


def _compile_instead(undo: ExitStack) -> None:
    """Turn the functions that were defined for the interpreter before now into compiled ones."""
    import triton

    interpreted = sys.modules[_INTERPRETER].InterpretedFunction
    # An object can only change to a class whose first base is laid out like its own.
    layout = type("Layout", (triton.KernelInterface,), {})
    compiled = type("JITFunction", (layout, triton.JITFunction), {})
    for function in gc.get_referrers(interpreted):
        if type(function) is not interpreted:
            continue
        state = vars(function)
        if "_tilesan_twin" not in state:
            try:
                state["_tilesan_twin"] = triton.JITFunction(function.fn, **function.kwargs)
            except ValueError:
                continue  # it has no source, and is refused if it is launched
        undo.callback(_become, function, interpreted, state)
        _become(function, compiled, vars(state["_tilesan_twin"]))
        # Methods such as x.sum() forward to an interpreted function, but are a compiled one.
        method = vars(triton.language.tensor).get(function.__name__)
        cells = getattr(method, "__closure__", None) or ()
        if any(cell.cell_contents is function for cell in cells):
            replace(undo, triton.language.tensor, function.__name__, function)


def _become(function: Any, kind: type, state: dict[str, Any]) -> None:
    function.__class__, function.__dict__ = kind, state
