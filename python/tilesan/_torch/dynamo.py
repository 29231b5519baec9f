"""Keeping torch.compile from tracing a launch, and with it all of Triton's Python."""

import functools
import sys
from contextlib import ExitStack
from typing import Any

import torch

from tilesan._cuda.callers import pretence
from tilesan._patching import once_imported, replace


def _keep_methods_known(undo: ExitStack) -> None:
    """Dynamo lists Tensor's built-in methods once, and would miss those that our hooks cover."""
    rules = sys.modules["torch._dynamo.trace_rules"]
    list_afresh = rules.get_tensor_method.__wrapped__

    @functools.cache
    def get_tensor_method() -> Any:
        return list_afresh() | {
            method
            for name, method in vars(torch._C.TensorBase).items()
            if getattr(vars(torch.Tensor).get(name), "__wrapped__", False) is method
        }

    replace(undo, rules, "get_tensor_method", get_tensor_method)


def install(undo: ExitStack) -> None:
    def hide_launches() -> None:
        triton = sys.modules["triton"]
        for owner in (triton.JITFunction, triton.runtime.Autotuner):
            replace(undo, owner, "run", torch.compiler.disable(owner.run))

    once_imported(undo, "triton", hide_launches)
    _keep_methods_known(undo)
    if pretence.active:
        from tilesan._cuda import tracing

        tracing.install(undo)
