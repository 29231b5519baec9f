"""Running an ordinary operation as the device would, and placing its result."""

import functools
import re
from collections.abc import Callable
from typing import Any

import torch

from tilesan._cuda import attention, autocast, generators, products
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

_ATTENTION = frozenset(("scaled_dot_product_attention", "multi_head_attention_forward"))
# In 16 bits, the CPU rounds a row's sum and its logarithm, or each partial sum of a gradient.
# CUDA rounds only the result.
_ROUNDED_ONCE = frozenset(("log_softmax", "special_log_softmax", "cross_entropy", "layer_norm"))
_DIFFERENT_ON_DEVICE = (
    autocast.OPERATIONS | generators.RANDOM_OPERATIONS | products.NAMES | _ATTENTION | {"histc"}
) | _ROUNDED_ONCE
_NO_CPU_KERNEL = re.compile(r"""Could not run \S+ .* 'CPU' backend|"\w+" not implemented for \S+""")

# The operators, such as "mm.dtype", that the script has overridden: they need its own arguments.
overridden: set[str] = set()


def run(func: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    try:
        return _run(func, args, kwargs)
    except NotImplementedError as error:
        cause = _NO_CPU_KERNEL.match(str(error))
        if cause is None or place_among((*args, *kwargs.values())) is not DEVICE:
            raise
        raise NotImplementedError(
            f"with no GPU, tilesan needs PyTorch's CPU version of this operation: {cause[0]}"
        ) from None


def _run(func: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    place: Place | None = None
    if type(func) is torch._ops.OpOverload and any(map(_is_cuda_device, args)):
        args, place = tuple(CPU if _is_cuda_device(arg) else arg for arg in args), DEVICE
    if kwargs:
        if kwargs.get("pin_memory"):
            return pin(_run(func, args, {**kwargs, "pin_memory": False}))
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
    # Only CUDA has products with a wider result, and histograms of integers.
    widens = name in products.NAMES and f"{name}.dtype" not in overridden
    if widens and args and isinstance(args[-1], torch.dtype):
        *args, kwargs["out_dtype"] = args
    if widens and "out_dtype" in kwargs:
        dtype = kwargs.pop("out_dtype")
        return func(*(operand.to(dtype) for operand in args), **kwargs)
    counts = name == "histc" and name not in overridden
    if counts and args and not args[0].is_floating_point() and "out" not in kwargs:
        return func(args[0].double(), *args[1:], **kwargs).to(args[0].dtype)
    if overridden and name == "scaled_dot_product_attention":
        fused = functools.partial(attention.by_override, overridden)
        autocasts = torch.is_autocast_enabled("cuda")
        result = autocast.call(name, fused, args, kwargs) if autocasts else fused(*args, **kwargs)
        if result is not None:
            return result
    if name in _ATTENTION and not torch.backends.cuda.math_sdp_enabled():
        # The script chose backends that the CPU lacks, or has for fewer inputs.
        torch.backends.cuda.enable_math_sdp(True)
        try:
            return _run_on_device(name, func, args, kwargs)
        finally:
            torch.backends.cuda.enable_math_sdp(False)
    if name in autocast.OPERATIONS and torch.is_autocast_enabled("cuda"):
        return autocast.call(name, func, args, kwargs)
    if (
        name in _ROUNDED_ONCE
        and not overridden
        and args
        and args[0].dtype in products.HALVES
        and _keeps_dtype(args, kwargs)
    ):
        return autocast.call_in(torch.float32, func, args, kwargs).to(args[0].dtype)
    return func(*args, **kwargs)


def _keeps_dtype(args: Any, kwargs: dict[str, Any]) -> bool:
    given = (*args, *kwargs.values())
    return kwargs.get("out") is None and not any(isinstance(each, torch.dtype) for each in given)


def _is_cuda_device(value: Any) -> bool:
    return isinstance(value, torch.device) and value.type == "cuda"


def _is_cuda(value: Any) -> bool:
    return value.startswith("cuda") if isinstance(value, str) else _is_cuda_device(value)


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
