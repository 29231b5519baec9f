"""The calls that ask where a tensor is, or move it."""

from collections.abc import Callable
from typing import Any

import torch

from tilesan._cuda import overrides, placement
from tilesan._cuda.callers import sees_gpu
from tilesan._cuda.devices import select
from tilesan._cuda.legacy import TensorType
from tilesan._cuda.placement import (
    CPU,
    CUDA,
    CUDA_AS_CPU,
    DEVICE,
    HOST,
    Place,
    place_among,
    place_named,
    place_of,
    settle,
    storage_of,
)
from tilesan._torch import poison

Tensor = torch.Tensor

# Called as rule(calling module, function, *arguments, **keywords).
Rule = Callable[..., Any]


def _on_device(tensor: Any) -> bool:
    return place_of(tensor) is not HOST and tensor.is_cpu


def _device(caller: str, func: Any, tensor: Any) -> Any:
    if not _on_device(tensor):
        return func(tensor)
    return CUDA if sees_gpu(caller) else CUDA_AS_CPU


def _answer(on_device: Any) -> Rule:
    def rule(caller: str, func: Any, tensor: Any) -> Any:
        return on_device if sees_gpu(caller) and _on_device(tensor) else func(tensor)

    return rule


def _move(caller: str, tensor: Any, place: Place, *args: Any, **kwargs: Any) -> Any:
    """`tensor.to(CPU, ...)`, with a copy where a GPU would make one."""
    source = place_of(tensor)
    if source is not place and caller.partition(".")[0] != "tilesan":
        args, kwargs = args[:2], {**kwargs, "copy": True}
    with overrides.applying(HOST not in (source, place)):
        moved = tensor.to(CPU, *args, **kwargs)
    if moved is tensor:
        return moved
    poison.carry(storage_of(tensor), storage_of(moved))
    return settle(moved, place)


def _convert(func: Any, tensor: Any, *args: Any, **kwargs: Any) -> Any:
    """A conversion that leaves the tensor where it is."""
    place = place_of(tensor)
    with overrides.applying(place is not HOST):
        return settle(func(tensor, *args, **kwargs), place)


def _to(caller: str, func: Any, tensor: Any, *args: Any, **kwargs: Any) -> Any:
    if "other" in kwargs or "tensor" in kwargs:
        args = (kwargs.pop("other" if "other" in kwargs else "tensor"), *args)
    if args and isinstance(args[0], Tensor) and args[0].is_cpu:
        place = place_of(args[0])
        if place is placement.UNKNOWN:
            place = place_of(tensor)
        return _move(caller, tensor, place, args[0].dtype, *args[1:], **kwargs)
    positional = bool(args) and isinstance(args[0], (str, int, torch.device))
    device = args[0] if positional else kwargs.get("device")
    named = None if device is None else place_named(device)
    if named is None:
        return _convert(func, tensor, *args, **kwargs)
    if device is CUDA_AS_CPU and place_of(tensor) is not HOST:
        named = place_of(tensor)
    kwargs.pop("device", None)
    return _move(caller, tensor, named, *args[positional:], **kwargs)


def _cuda(
    caller: str, func: Any, tensor: Any, device: Any = None, non_blocking: bool = False, **kw: Any
) -> Any:
    select(device)
    return _move(caller, tensor, DEVICE, **kw)


def _cpu(caller: str, func: Any, tensor: Any, **kwargs: Any) -> Any:
    return _move(caller, tensor, HOST, **kwargs)


def _type_as(caller: str, func: Any, tensor: Any, other: Any) -> Any:
    return _to(caller, Tensor.to, tensor, other)


def _type(caller: str, func: Any, tensor: Any, dtype: Any = None, *args: Any, **kw: Any) -> Any:
    if dtype is None:
        name = func(tensor)
        told = sees_gpu(caller) and _on_device(tensor)
        return name.replace("torch.", "torch.cuda.") if told else name
    if isinstance(dtype, str) and dtype.startswith("torch.cuda."):
        dtype = getattr(torch.cuda, dtype.removeprefix("torch.cuda."))
    if isinstance(dtype, TensorType):
        return _move(caller, tensor, DEVICE, dtype.dtype)
    if isinstance(dtype, torch.dtype) or not sees_gpu(caller):
        return _convert(func, tensor, dtype, *args, **kw)
    return _move(caller, func(tensor, dtype, *args, **kw), HOST)


def _as_tensor(caller: str, func: Any, *args: Any, **kwargs: Any) -> Any:
    """These share memory with their source unless the device changes."""
    device = kwargs.get("device")
    place = None if device is None else place_named(device)
    if place is not None:
        kwargs["device"] = CPU
    source = [value for value in (*args, *kwargs.values()) if isinstance(value, Tensor)]
    result = settle(func(*args, **kwargs), place_among(source))
    if place is None:
        return result
    moved = _move(caller, result, place)
    # Data that was not a tensor makes a leaf, which the move must not hide.
    return moved if source else moved.detach().requires_grad_(result.requires_grad)


def _pin_memory(caller: str, func: Any, tensor: Any, device: Any = None) -> Any:
    return tensor if placement.is_pinned(tensor) else placement.pin(settle(tensor.clone(), HOST))


def _is_pinned(caller: str, func: Any, tensor: Any, device: Any = None) -> bool:
    # Told that a tensor is pinned, PyTorch would ask for more pinned memory.
    return sees_gpu(caller) and placement.is_pinned(tensor)


def _name_device(caller: str, func: Any, *args: Any, **kwargs: Any) -> Any:
    """A bare index means the accelerator, and a CPU build of PyTorch has none."""
    if args and type(args[0]) is int:
        args = (f"cuda:{args[0]}", *args[1:])
    if type(kwargs.get("device")) is int:
        kwargs["device"] = f"cuda:{kwargs['device']}"
    return func(*args, **kwargs)


def _parse_to(caller: str, func: Any, *args: Any, **kwargs: Any) -> Any:
    device, *rest = _name_device(caller, func, *args, **kwargs)
    if args and isinstance(args[0], Tensor) and _on_device(args[0]):
        device = CUDA
    return (device, *rest)


RULES: dict[Any, Rule] = {
    Tensor.device.__get__: _device,
    Tensor.is_cuda.__get__: _answer(True),
    Tensor.is_cpu.__get__: _answer(False),
    Tensor.get_device: _answer(0),
    torch.get_device: _answer(0),
    Tensor.to: _to,
    Tensor.cuda: _cuda,
    Tensor.cpu: _cpu,
    Tensor.type: _type,
    Tensor.type_as: _type_as,
    Tensor.pin_memory: _pin_memory,
    Tensor.is_pinned: _is_pinned,
    Tensor.record_stream: lambda caller, func, *args, **kwargs: None,
    torch.as_tensor: _as_tensor,
    torch.asarray: _as_tensor,
    torch.device: _name_device,
    torch._C._nn._parse_to: _parse_to,
}
