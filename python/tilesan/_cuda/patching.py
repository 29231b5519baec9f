"""Replacements of PyTorch's exported names and classes."""

import functools
import sys
from contextlib import ExitStack
from types import FunctionType
from typing import Any

import torch

from tilesan._patching import replace


def _renamed(function: FunctionType, name: str) -> FunctionType:
    """A copy of `function`: importing Dynamo fails if one function serves for two names."""
    copy = FunctionType(
        function.__code__, function.__globals__, name, function.__defaults__, function.__closure__
    )
    vars(copy).update(vars(function))  # Dynamo also reads the `__wrapped__` of some.
    return copy


def replace_exports(undo: ExitStack, package: Any, **values: Any) -> None:
    """Replace names in a package and in the submodules that share them.

    A name that this version of torch lacks stays absent.
    """
    prefix = package.__name__ + "."
    modules = [module for name, module in list(sys.modules.items()) if name.startswith(prefix)]
    for name, value in values.items():
        if not hasattr(package, name):
            continue
        original = getattr(package, name)
        if isinstance(value, FunctionType):
            value = _renamed(value, name)
        for module in modules:
            if name in vars(module) and vars(module)[name] is original:
                replace(undo, module, name, value)
        replace(undo, package, name, value)


def divert_class(undo: ExitStack, name: str, construct: Any) -> None:
    """Make calls of the C class `torch.<name>` go to `construct`; isinstance works as before."""
    real = getattr(torch, name)

    class Diverted(type(real)):  # type: ignore[misc]
        def __call__(cls, *args: Any, **kwargs: Any) -> Any:
            return (construct if cls is front else super().__call__)(*args, **kwargs)

        def __instancecheck__(cls, value: object) -> bool:
            return cls.__subclasscheck__(type(value))

        def __subclasscheck__(cls, other: type) -> bool:
            return (real if cls is front else cls) in other.__mro__

    front = Diverted(name, (real,), {"__module__": "torch"})
    replace(undo, torch, name, front)


def do_nothing(*args: Any, **kwargs: Any) -> None:
    """Stands in for calls that only manage, or wait for, real hardware."""


def forget_answers(undo: ExitStack, *modules: str) -> None:
    """Empty the caches of what those modules know of the GPU, now and at the end."""

    def forget() -> None:
        for name in filter(sys.modules.__contains__, modules):
            for value in list(vars(sys.modules[name]).values()):
                if isinstance(value, functools._lru_cache_wrapper) and value.__module__ == name:
                    value.cache_clear()

    forget()
    undo.callback(forget)
