"""Telling code that `torch.compile` traces of the GPU, lest it take its path for the CPU.

Places are not known there, so every tensor says that it is on the device.
"""

import sys
from contextlib import ExitStack
from typing import Any

import torch
from torch._dynamo import variables
from torch._dynamo.output_graph import SubgraphTracer
from torch._dynamo.symbolic_convert import InstructionTranslatorBase
from torch._dynamo.variables.ctx_manager import NullContextVariable
from torch._library.simple_registry import GenericTorchDispatchRuleHolder
from torch._library.utils import Kernel
from torch._subclasses import FakeTensor

from tilesan._cuda import mode
from tilesan._cuda.callers import calling_module, sees_gpu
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


def _on_cpu(value: Any) -> Any:
    return CPU if isinstance(value, torch.device) and value.type == "cuda" else value


def _keep_the_gpu_out_of_graphs(undo: ExitStack) -> None:
    """The mode does this too, but is off in the functions that an operator takes as arguments."""
    real = SubgraphTracer.create_proxy

    def create_proxy(
        tracer: Any, kind: str, target: Any, args: Any, kwargs: Any, *more: Any, **options: Any
    ) -> Any:
        if isinstance(kwargs.get("device"), str):
            kwargs = {**kwargs, "device": torch.device(kwargs["device"])}
        kwargs = {name: _on_cpu(value) for name, value in kwargs.items()}
        return real(tracer, kind, target, tuple(map(_on_cpu, args)), kwargs, *more, **options)

    replace(undo, SubgraphTracer, "create_proxy", create_proxy)


def _enter_operators(undo: ExitStack) -> None:
    """The script's own operators are run on fake tensors, with the mode off."""
    real_find = GenericTorchDispatchRuleHolder.find

    def find(holder: Any, owner: type) -> Any:
        rule = real_find(holder, owner)
        return rule and mode.entered()(rule)

    replace(undo, GenericTorchDispatchRuleHolder, "find", find)
    replace(undo, Kernel, "__call__", mode.entered()(Kernel.__call__))


def _answer_for_fakes(undo: ExitStack) -> None:
    """This attribute is written in Python, and so passes no mode."""
    real = vars(FakeTensor)["device"]

    def device(fake: Any) -> Any:
        answer = real.fget(fake)
        is_told = sees_gpu(calling_module(sys._getframe(1))) and mode.is_on()
        if is_told and answer == CPU and not getattr(fake.fake_mode, "_tilesan_on_host", False):
            return CUDA
        return answer

    replace(undo, FakeTensor, "device", real.getter(device))


def install(undo: ExitStack) -> None:
    _answer_attribute(undo, "method_attr_is_cuda", True)
    _answer_attribute(undo, "method_attr_device", CUDA)
    _answer_calls(undo)
    _keep_the_gpu_out_of_graphs(undo)
    _enter_operators(undo)
    _answer_for_fakes(undo)
    forget_answers(undo, "torch.utils._triton")
