"""Telling code that `torch.compile` traces of the GPU, lest it take its path for the CPU.

Places are not known there, so every tensor says that it is on the device.
"""

from contextlib import ExitStack
from typing import Any

import torch
from torch._dynamo import variables
from torch._dynamo.symbolic_convert import InstructionTranslatorBase
from torch._dynamo.variables.ctx_manager import NullContextVariable
from torch._library.simple_registry import GenericTorchDispatchRuleHolder
from torch._library.utils import Kernel

from tilesan._cuda import mode
from tilesan._cuda.callers import sees_gpu
from tilesan._cuda.devices import DeviceGuard
from tilesan._cuda.patching import forget_answers
from tilesan._cuda.placement import CPU, CUDA
from tilesan._patching import replace


def _is_told(translator: Any) -> bool:
    return sees_gpu(str(translator.f_globals.get("__name__")))


def _answer_attribute(undo: ExitStack, name: str, value: Any) -> None:
    real = getattr(variables.TensorVariable, name)

    def attribute(tensor: Any, translator: Any) -> Any:
        if tensor.device == CPU and _is_told(translator):
            return variables.ConstantVariable.create(value)
        return real(tensor, translator)

    replace(undo, variables.TensorVariable, name, attribute)


def _answer_calls(undo: ExitStack) -> None:
    real = InstructionTranslatorBase.call_function
    answers: dict[int, Any] = {}
    for package in (torch.cuda, torch.accelerator):
        answers |= {id(package.is_available): True, id(package.device_count): 1}

    def call_function(translator: Any, function: Any, *args: Any, **kwargs: Any) -> Any:
        state = vars(function.realize())
        callee = state.get("value", state.get("fn"))
        if callee is DeviceGuard:
            return translator.push(NullContextVariable())
        if id(callee) in answers and _is_told(translator):
            return translator.push(variables.ConstantVariable.create(answers[id(callee)]))
        return real(translator, function, *args, **kwargs)

    replace(undo, InstructionTranslatorBase, "call_function", call_function)


def _enter_operators(undo: ExitStack) -> None:
    """The script's own operators are run on fake tensors, with the mode off."""
    real_find = GenericTorchDispatchRuleHolder.find

    def find(holder: Any, owner: type) -> Any:
        rule = real_find(holder, owner)
        return rule and mode._entered()(rule)

    replace(undo, GenericTorchDispatchRuleHolder, "find", find)
    replace(undo, Kernel, "__call__", mode._entered()(Kernel.__call__))


def install(undo: ExitStack) -> None:
    _answer_attribute(undo, "method_attr_is_cuda", True)
    _answer_attribute(undo, "method_attr_device", CUDA)
    _answer_calls(undo)
    _enter_operators(undo)
    forget_answers(undo, "torch.utils._triton")
