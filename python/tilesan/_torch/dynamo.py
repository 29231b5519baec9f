"""Keeping torch.compile from tracing a launch, and with it all of Triton's Python and ours."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, TypeVar

import torch

from tilesan._patching import once_imported, replace

_Function = TypeVar("_Function", bound=Callable[..., Any])


def hide_from_dynamo(function: _Function) -> _Function:
    """After a graph break, Dynamo would compile it, and all it calls, as the script's own code."""
    frames = torch._C._dynamo.eval_frame
    skip = frames._FrameExecStrategy(frames._FrameAction.SKIP, frames._FrameAction.SKIP)
    frames.set_code_exec_strategy(function.__code__, skip)
    return function


def install(undo: ExitStack) -> None:
    def hide_launches() -> None:
        triton = sys.modules["triton"]
        for owner in (triton.JITFunction, triton.runtime.Autotuner):
            replace(undo, owner, "run", torch.compiler.disable(owner.run))

    once_imported(undo, "triton", hide_launches)
    # A list that Dynamo makes meanwhile lacks the methods that we have replaced.
    undo.callback(sys.modules["torch._dynamo.trace_rules"].get_tensor_method.cache_clear)
