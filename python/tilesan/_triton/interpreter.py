"""Keeping launches away from Triton's interpreter. This runs while Triton is being imported."""

import sys
from contextlib import ExitStack
from typing import Any, NoReturn

from tilesan import _launch
from tilesan._patching import once_imported, replace


def _refuse(function: Any, *args: Any, **kwargs: Any) -> NoReturn:
    _launch.refuse(function.fn.__name__, "it was made for Triton's interpreter; use `triton.jit`")


def install(undo: ExitStack) -> None:
    # The variable itself stays: scripts read it to choose a device, and children inherit it.
    runtime = type(sys.modules["triton.knobs"].runtime)
    replace(undo, runtime, "interpret", property(lambda _: False, lambda *_: None, lambda _: None))

    def refuse_interpreted() -> None:
        replace(undo, sys.modules["triton.runtime.interpreter"].InterpretedFunction, "run", _refuse)

    once_imported(undo, "triton.runtime.interpreter", refuse_interpreted)
