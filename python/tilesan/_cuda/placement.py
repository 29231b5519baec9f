"""Where the script believes that each tensor is.

The record is an attribute of the storage, so views share it and `param.data = ...` moves it.
"""

import enum
from collections.abc import Iterable
from typing import Any

import torch

from tilesan._cuda import memory


class Place(enum.IntEnum):
    """Ordered so that a result belongs at the greatest place among the operands."""

    HOST = 0
    # Made out of our sight, by the autograd engine or compiled code. It claims to be on the
    # device, and a move in either direction copies it: the choices that break the fewest scripts.
    UNKNOWN = 1
    DEVICE = 2


HOST, UNKNOWN, DEVICE = Place.HOST, Place.UNKNOWN, Place.DEVICE

CPU = torch.device("cpu")
CUDA = torch.device("cuda", 0)
# What callers who are told the truth get as a device tensor's device. It equals CPU, but when it
# comes back, as in `state.to(param.device)`, its identity says that the device is meant.
CUDA_AS_CPU = torch.device("cpu")

_Tensor = torch.Tensor
_Unobserved = torch._C.DisableTorchFunction


def place_named(device: Any) -> Place | None:
    """The place that a `device=` argument names, or None for others such as "meta"."""
    if device is CUDA_AS_CPU:
        return DEVICE
    if isinstance(device, int):
        index = device
    else:
        device = torch.device(device)
        if device.type != "cuda":
            return HOST if device.type == "cpu" else None
        index = device.index or 0
    if index != 0:
        raise RuntimeError(f"invalid device ordinal {index}: tilesan stands in for one GPU, cuda:0")
    return DEVICE


def storage_of(tensor: Any) -> Any:
    """None for the tensors that have no storage, such as sparse ones and those inside vmap."""
    try:
        with _Unobserved():
            return tensor.untyped_storage()
    except RuntimeError:
        return None


def place_of(tensor: Any) -> Place:
    storage = storage_of(tensor)
    place: Place | None = getattr(storage, "_tilesan_place", None)
    if place is not None:
        return place
    # Memory that PyTorch cannot resize is borrowed: from NumPy, a file or another process.
    return UNKNOWN if storage is None or storage.resizable() else HOST


def place_among(operands: Iterable[Any]) -> Place:
    """Where the result of an operation on these arguments belongs."""
    greatest = HOST
    for operand in operands:
        if isinstance(operand, _Tensor):
            place = place_of(operand)
        elif holds_tensors(operand):
            place = place_among(operand)
        else:
            continue
        if place is DEVICE:
            return DEVICE
        if place is UNKNOWN:
            greatest = UNKNOWN
    return greatest


def holds_tensors(value: Any) -> bool:
    # Only the first item is looked at, as the list may be a million numbers.
    return isinstance(value, (list, tuple)) and len(value) > 0 and isinstance(value[0], _Tensor)


def settle(result: Any, place: Place) -> Any:
    """Record the place of each tensor in `result` that has none yet, and return `result`."""
    if place is UNKNOWN:
        return result
    if isinstance(result, _Tensor):
        settle_storage(storage_of(result), place)
    elif holds_tensors(result):
        for item in result:
            settle(item, place)
    return result


def settle_storage(storage: Any, place: Place) -> Any:
    if storage is not None and not hasattr(storage, "_tilesan_place"):
        storage._tilesan_place = place
        if place is DEVICE and storage.device == CPU:
            memory.ledger.add(storage)
    return storage


def pin(tensor: Any) -> Any:
    storage_of(tensor)._tilesan_pinned = True
    return tensor


def is_pinned(tensor: Any) -> bool:
    return hasattr(storage_of(tensor), "_tilesan_pinned")
