"""Tensors that the mode does not see being made: older ones, and those from files or DLPack."""

import gc
from contextlib import ExitStack
from typing import Any

import torch

from tilesan._cuda.placement import (
    DEVICE,
    HOST,
    UNKNOWN,
    place_named,
    place_of,
    settle,
    settle_storage,
    storage_of,
)
from tilesan._patching import replace
from tilesan._torch import poison


def _settle_existing_tensors() -> None:
    # Exact types: isinstance would wake the lazy proxies that some libraries keep.
    kinds = {torch.Tensor, torch.nn.Parameter}
    for tensor in [value for value in gc.get_objects() if type(value) in kinds]:
        settle(tensor, HOST)


def _storage_to_device(storage: Any, device: Any = None, non_blocking: bool = False) -> Any:
    copy = storage.clone()
    poison.carry(storage, copy)
    return settle_storage(copy, DEVICE)


def install(undo: ExitStack) -> None:
    _settle_existing_tensors()
    serialization = torch.serialization
    real_restore = serialization.default_restore_location
    real_choose = serialization._get_restore_location

    # Files are saved with every tensor on "cpu", so that they load with no stand-ins. Only
    # `map_location` can therefore say that a loaded tensor is on the host.
    def restore(storage: Any, location: str) -> Any:
        if location.startswith("cuda"):
            return settle_storage(storage, DEVICE)
        return settle_storage(real_restore(storage, location), UNKNOWN)

    def choose(map_location: Any) -> Any:
        if isinstance(map_location, (str, torch.device)) and place_named(map_location) is HOST:
            return lambda storage, location: settle_storage(storage, HOST)
        return real_choose(map_location)

    real_from_dlpack = torch.from_dlpack

    def from_dlpack(source: Any, **kwargs: Any) -> Any:
        tensor = real_from_dlpack(source, **kwargs)
        if isinstance(source, torch.Tensor) and place_of(source) is not HOST:
            settle_storage(storage_of(tensor), UNKNOWN)  # DEVICE would count its memory twice.
        return tensor

    real_range = torch.range

    def range_(*args: Any, **kwargs: Any) -> Any:
        """This one factory does not tell the torch function modes."""
        if torch._C._is_torch_function_mode_enabled():
            return torch.overrides.handle_torch_function(real_range, (), *args, **kwargs)
        return real_range(*args, **kwargs)

    replace(undo, torch, "range", range_)
    for owner in (torch, torch.utils.dlpack):
        replace(undo, owner, "from_dlpack", from_dlpack)
    replace(undo, serialization, "default_restore_location", restore)
    replace(undo, serialization, "_get_restore_location", choose)
    replace(undo, torch.UntypedStorage, "cuda", _storage_to_device)
