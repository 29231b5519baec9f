"""Keeping torch.compile from tracing a launch, and with it all of Triton's Python and ours."""

import sys
from contextlib import ExitStack

import torch

from tilesan._patching import once_imported, replace


def install(undo: ExitStack) -> None:
    def hide_launches() -> None:
        triton = sys.modules["triton"]
        for owner in (triton.JITFunction, triton.runtime.Autotuner):
            replace(undo, owner, "run", torch.compiler.disable(owner.run))

    once_imported(undo, "triton", hide_launches)
