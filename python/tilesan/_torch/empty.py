"""Hooks on `torch.empty` and on every other call that hands out unwritten memory."""

import functools
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import torch
from torch.compiler import is_dynamo_compiling

from tilesan._patching import replace
from tilesan._torch import poison
from tilesan._torch.hiding import hide_from_dynamo
from tilesan._torch.tensors import storage_of

Function = Callable[..., Any]
# Called as hook(the real function, its arguments, its keywords).
Hook = Callable[[Function, tuple[Any, ...], dict[str, Any]], Any]


def _allocate(real: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if kwargs.get("out") is not None:
        return _grow(kwargs["out"], real, args, kwargs)
    return poison.fill_new(real(*args, **kwargs))


def _construct(real: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    tensor = real(*args, **kwargs)
    return poison.fill_new(tensor) if are_sizes(args[1:]) or "size" in kwargs else tensor


def _resize(real: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return _grow(args[0] if args else None, real, args, kwargs)


def _grow(holder: Any, real: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    before = storage_of(holder) if poison.is_wanted() else None
    result = real(*args, **kwargs)
    if before is not None and (after := storage_of(holder)) is not None:
        poison.fill_from(after, before.size)
    return result


def are_sizes(args: tuple[Any, ...]) -> bool:
    """The legacy constructors take either sizes or data."""
    return bool(args) and all(type(each) in (int, torch.Size) for each in args)


class _Builtin:
    """Equal to the function that it wraps, since PyTorch and scripts keep sets of those."""

    def __init__(self, real: Function) -> None:
        functools.update_wrapper(self, real)
        self._real = real

    @hide_from_dynamo
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if is_dynamo_compiling():
            return self._real(*args, **kwargs)
        return _allocate(self._real, args, kwargs)

    def __eq__(self, other: object) -> bool:
        return other is self or other is self._real

    def __hash__(self) -> int:
        return hash(self._real)

    def __reduce__(self) -> Any:
        return self._real.__reduce__()

    def __repr__(self) -> str:
        return repr(self._real)


def _method(owner: type, name: str, hook: Hook) -> Function:
    real = getattr(owner, name)

    @hide_from_dynamo
    def method(*args: Any, **kwargs: Any) -> Any:
        if is_dynamo_compiling():
            # Dynamo knows the method by its name, and perhaps no longer by its identity.
            return getattr(args[0], name)(*args[1:], **kwargs)
        return hook(real, args, kwargs)

    functools.update_wrapper(method, real)
    # This is how pickle finds it.
    method.__module__, method.__qualname__ = "torch", f"{owner.__name__}.{name}"
    return method


@hide_from_dynamo
def _initialise(tensor: Any, /, *args: Any, **kwargs: Any) -> None:
    """For `torch.Tensor(n)`. A hook on `__new__` would stay in Dynamo's tables for good."""
    if is_dynamo_compiling():
        return
    if type(tensor) is torch.Tensor and are_sizes(args):
        poison.fill_new(tensor)
    following = super(torch.Tensor, type(tensor)).__init__  # type: ignore[misc, unused-ignore]
    if following is not object.__init__:
        following(tensor, *args, **kwargs)


@functools.cache
def _factory(name: str) -> _Builtin:
    """Never freed, as TorchScript knows it by its id."""
    factory = _Builtin(getattr(torch._C._VariableFunctions, name))
    torch.jit._builtins._register_builtin(factory, "aten::" + name)
    return factory


_FACTORIES = ("empty", "empty_like", "empty_strided", "empty_permuted")
_FOR_INDUCTOR = ("_empty_strided_cpu", "_empty_strided_cpu_pinned", "_empty_strided_cuda")
_METHODS: dict[tuple[type, str], Hook] = {
    (torch.Tensor, "new_empty"): _allocate,
    (torch.Tensor, "new_empty_strided"): _allocate,
    (torch.Tensor, "new"): _construct,
    (torch.Tensor, "resize_"): _resize,
    (torch.Tensor, "resize_as_"): _resize,
    (torch.UntypedStorage, "resize_"): _resize,
}


def install(undo: ExitStack) -> None:
    # What the script has put there itself may well return memory that is written.
    for name in _FACTORIES:
        if _factory(name) == getattr(torch, name):
            replace(undo, torch, name, _factory(name))
    for (owner, name), hook in _METHODS.items():
        if name not in vars(owner):
            replace(undo, owner, name, _method(owner, name, hook))
    replace(undo, torch.Tensor, "__init__", _initialise)
    guards = torch._C._dynamo.guards
    for name in _FOR_INDUCTOR:
        if hasattr(guards, name):
            replace(undo, guards, name, _Builtin(getattr(guards, name)))
