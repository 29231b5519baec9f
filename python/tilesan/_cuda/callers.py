"""Who is told that there is a GPU.

The script and its libraries are. Most of PyTorch is not: it would go on to call C++ that needs a
real device, or compile for one.
"""

import functools
import sys
from collections.abc import Callable
from contextlib import ExitStack
from types import FrameType, SimpleNamespace
from typing import Any

import torch

from tilesan._patching import replace

_TOLD_THE_TRUTH = ("torch.", "helion.runtime.pallas.", "tilesan.")

# These parts of PyTorch compare a tensor's device with one that the script named, or switch a
# feature off when there is no GPU.
_TOLD_OF_A_GPU = (
    "torch._dynamo.device_interface.",
    "torch._inductor.runtime.compile_tasks.",  # where Helion's host code is loaded
    "torch._library.custom_ops.",
    "torch.accelerator.",
    "torch.amp.",
    "torch.cuda.",
    "torch.nn.attention.flex_attention.",
    "torch.optim.",
    "torch.random.",
    "torch.utils._triton.",
    "torch.utils.checkpoint.",
    "torch.utils.data.",
)

# Modules imported in the meantime may keep a stand-in after it has been taken away.
pretence = SimpleNamespace(active=False)


def calling_module(frame: FrameType) -> str:
    """The module of `frame`, looking past the torch function modes that only relay a call."""
    while frame.f_code.co_name == "__torch_function__" and frame.f_back is not None:
        frame = frame.f_back
    # Checkpointing compares what this saw in both passes, and only one of them has the mode on.
    if frame.f_code.co_name == "_default_meta_extractor":
        return __name__
    return str(frame.f_globals.get("__name__"))


@functools.cache
def sees_gpu(module: str) -> bool:
    dotted = module + "."
    return (
        module == "torch"
        or dotted.startswith(_TOLD_OF_A_GPU)
        or not dotted.startswith(_TOLD_THE_TRUTH)
    )


def by_caller(with_gpu: Any, without_gpu: Any) -> Callable[..., Any]:
    """A function that gives each caller the answer that is meant for it."""

    def answer(*args: Any, **kwargs: Any) -> Any:
        if torch.compiler.is_dynamo_compiling():
            return without_gpu
        told = pretence.active and sees_gpu(calling_module(sys._getframe(1)))
        return with_gpu if told else without_gpu

    return answer


def install(undo: ExitStack) -> None:
    replace(undo, pretence, "active", True)
