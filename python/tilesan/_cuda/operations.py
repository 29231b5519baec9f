"""Running an ordinary operation as the device would, and placing its result."""

from collections.abc import Callable
from typing import Any

import torch

from tilesan._cuda import autocast, generators
from tilesan._cuda.placement import (
    CPU,
    DEVICE,
    HOST,
    Place,
    holds_tensors,
    pin,
    place_among,
    place_named,
    settle,
)

Function = Callable[..., Any]

_PRODUCTS = frozenset(("mm", "bmm", "addmm", "baddbmm"))
_ATTENTION = frozenset(("scaled_dot_product_attention", "multi_head_attention_forward"))
_DIFFERENT_ON_DEVICE = autocast.OPERATIONS | generators.RANDOM_OPERATIONS | _PRODUCTS | _ATTENTION


def run(func: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    place: Place | None = None
    if kwargs:
        if kwargs.get("pin_memory"):
            return pin(run(func, args, {**kwargs, "pin_memory": False}))
        if kwargs.get("device") is not None:
            place = place_named(kwargs["device"])
            if place is not None:
                kwargs["device"] = CPU
        generator = kwargs.get("generator")
        if isinstance(generator, generators.Generator):
            with generator.drawing():
                kwargs["generator"] = torch.default_generator
                return settle(func(*args, **kwargs), DEVICE if place is None else place)

    name = getattr(func, "__name__", "")
    if name in _DIFFERENT_ON_DEVICE:
        if place is None:
            place = place_among((*args, *kwargs.values()))
        if place is not HOST:
            return settle(_run_on_device(name, func, args, kwargs), place)

    result = func(*args, **kwargs)
    if args and result is args[0]:
        return result
    if isinstance(result, torch.Tensor) or holds_tensors(result):
        if place is None:
            place = place_among((*args, *kwargs.values()) if kwargs else args)
        settle(result, place)
    return result


def _run_on_device(name: str, func: Function, args: Any, kwargs: dict[str, Any]) -> Any:
    if name in generators.RANDOM_OPERATIONS and kwargs.get("generator") is None:
        with generators.default.drawing():
            return func(*args, **kwargs)
    if name in _PRODUCTS and "out_dtype" in kwargs:
        # Only CUDA has these overloads.
        dtype = kwargs.pop("out_dtype")
        return func(*(operand.to(dtype) for operand in args), **kwargs)
    if name in _ATTENTION and not torch.backends.cuda.math_sdp_enabled():
        # The script chose backends that the CPU lacks, or has for fewer inputs.
        torch.backends.cuda.enable_math_sdp(True)
        try:
            return _run_on_device(name, func, args, kwargs)
        finally:
            torch.backends.cuda.enable_math_sdp(False)
    if name in autocast.OPERATIONS and torch.is_autocast_enabled("cuda"):
        return autocast.call(name, func, args, kwargs)
    return func(*args, **kwargs)


def _is_cuda(value: Any) -> bool:
    if isinstance(value, str):
        return value.startswith("cuda")
    return isinstance(value, torch.device) and value.type == "cuda"


def trace(func: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """What Dynamo traces in place of `run`: places are not known there, so all is on the CPU."""
    name = getattr(func, "__name__", "")
    if name == "cuda":
        return args[0]
    if name == "to" and len(args) > 1 and _is_cuda(args[1]):
        args = (args[0], "cpu", *args[2:])
    if _is_cuda(kwargs.get("device")):
        kwargs = {**kwargs, "device": "cpu"}
    if name in autocast.OPERATIONS and torch.is_autocast_enabled("cuda"):
        return autocast.call(name, func, args, kwargs)
    return func(*args, **kwargs)
