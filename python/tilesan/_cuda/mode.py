"""The torch function mode through which every PyTorch call passes."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch.compiler import is_dynamo_compiling
from torch.utils._device import DeviceContext, _device_constructors

from tilesan._cuda import custom_ops, operations, overrides
from tilesan._cuda.callers import calling_module, pretence
from tilesan._cuda.tensors import RULES
from tilesan._patching import replace
from tilesan._torch import reads
from tilesan._torch.hiding import hide_from_dynamo

_depth = torch._C._len_torch_function_stack
_OPERATOR_TYPES = (torch._ops.OpOverload, torch._ops.OpOverloadPacket)
# Most calls are these, whose answers are the same on any device.
_QUESTIONS = frozenset(
    [getattr(torch.Tensor, name).__get__ for name in ("dtype", "ndim", "requires_grad", "shape")]
    + [
        getattr(torch._C.TensorBase, name)
        for name in ("data_ptr", "dim", "element_size", "is_contiguous", "numel", "size", "stride")
    ]
)


class CudaMode(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    @hide_from_dynamo
    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = dict(kwargs) if kwargs else {}
        if not pretence.active:
            return func(*args, **kwargs)
        if is_dynamo_compiling():
            return operations.trace(func, args, kwargs)
        if func in _QUESTIONS:
            return func(*args, **kwargs)
        if _depth():
            _apply_default_device(func, kwargs)
        rule = RULES.get(func)
        if rule is not None:
            return rule(calling_module(sys._getframe(1)), func, *args, **kwargs)
        if type(func) in _OPERATOR_TYPES and not types and custom_ops.is_custom(func):
            op = custom_ops.overload_of(func, args, kwargs)
            if custom_ops.has_kernels(op):
                with entered():
                    return custom_ops.call(op, args, kwargs)
        if overrides.exist():
            with overrides.applying(overrides.is_on_device(args, kwargs)):
                return operations.run(func, args, kwargs)
        return reads.watch(operations.run, func, args, kwargs)


_MODE = CudaMode()


def _apply_default_device(func: Any, kwargs: dict[str, Any]) -> None:
    """set_default_device keeps its mode below all others, where it would act too late."""
    lowest = torch._C._get_function_stack_at(0)
    unset = kwargs.get("device") is None
    if unset and isinstance(lowest, DeviceContext) and func in _device_constructors():
        kwargs["device"] = lowest.device


def _take_stack() -> list[Any]:
    return [torch._C._pop_torch_function_stack() for _ in range(_depth())][::-1]


def enter() -> bool:
    """Turn the mode on in this thread, and say whether it was off.

    It goes below the script's own modes, so that they can be left in any order relative to it.
    """
    stack = _take_stack()
    absent = _MODE not in stack
    if absent:
        # The mode of set_default_device, unlike that of `with torch.device`, must stay lowest.
        stack.insert(int(bool(stack) and hasattr(stack[0], "old_device")), _MODE)
    for mode in stack:
        torch._C._push_on_torch_function_stack(mode)
    return absent


def is_on() -> bool:
    return any(torch._C._get_function_stack_at(index) is _MODE for index in range(_depth()))


def leave() -> None:
    for mode in _take_stack():
        if mode is not _MODE:
            torch._C._push_on_torch_function_stack(mode)


@contextmanager
def entered() -> Iterator[None]:
    """PyTorch turns a mode off while it handles a call; the script's code within needs it on."""
    was_off = enter()
    try:
        yield
    finally:
        if was_off:
            leave()


def install(undo: ExitStack) -> None:
    real_backward = torch.autograd._engine_run_backward

    def run_backward(*args: Any, **kwargs: Any) -> Any:
        with entered():
            return real_backward(*args, **kwargs)

    replace(undo, torch.autograd, "_engine_run_backward", run_backward)
    overrides.install(undo, entered)
    enter()
    undo.callback(leave)
