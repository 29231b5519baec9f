"""Reading where a tensor's memory is, and saving and restoring it."""

import functools
import warnings
from typing import Any

import torch

from tilesan._launch import Storage, Unsupported, View

Tensor = torch.Tensor
# Inside it, calls skip every torch function mode and subclass: quicker, and they tell the truth.
Unobserved = torch._C.DisableTorchFunction

_PLAIN = (Tensor, torch.nn.Parameter)
_address = torch._C.StorageBase.data_ptr


@functools.cache
def dtype_name(dtype: Any) -> bytes:
    return str(dtype).removeprefix("torch.").encode()


def describe(storage: Any) -> Storage | None:
    """None if there is no memory that we can reach."""
    device = storage.device.type
    if device not in ("cpu", "cuda"):
        return None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # fake tensors warn when asked for an address
            address = _address(storage)
    except RuntimeError:
        return None
    size = storage.nbytes()
    return Storage(storage, address, size, device == "cpu") if address or not size else None


def view_of(tensor: Any, name: bytes) -> View:
    with Unobserved():
        try:
            owner = tensor.untyped_storage()
            shape, strides = tensor.shape, tensor.stride()
        except RuntimeError:
            raise _without_memory(tensor, name) from None
        storage: Storage | None
        if type(tensor) in _PLAIN and tensor.is_cpu and not torch._is_functional_tensor(tensor):
            storage = Storage(owner, _address(owner), owner.nbytes(), True)
        else:
            storage = describe(owner)
        if storage is None or (storage.size and not storage.address):
            raise _without_memory(tensor, name)
        width = tensor.element_size()
        offset = tensor.storage_offset() * width
        return View(storage, offset, dtype_name(tensor.dtype), width, shape, strides)


def _without_memory(tensor: Any, name: bytes) -> Unsupported:
    if tensor.is_nested:
        what = "a nested tensor"
    elif tensor.layout != torch.strided:
        what = f"a {str(tensor.layout).removeprefix('torch.')} tensor"
    elif type(tensor) not in _PLAIN:
        what = f"a {type(tensor).__name__}"
    elif tensor.device.type not in ("cpu", "cuda"):
        what = f"a {tensor.device.type} tensor"
    else:
        what = "a tensor inside a function transform"
    return Unsupported(
        f"`{name.decode()}` is {what}, which has no plain memory that tilesan can read"
    )


class Snapshot:
    """The contents that storages had when each was first saved."""

    def __init__(self) -> None:
        self._saved: dict[tuple[int, int], tuple[Any, Any]] = {}

    def save(self, storage: Storage) -> None:
        key = storage.address, storage.size
        if key not in self._saved:
            with Unobserved():
                self._saved[key] = storage.owner, storage.owner.clone()

    def restore(self) -> None:
        # Where storages overlap, the one that was saved first has the oldest bytes.
        with Unobserved():
            for storage, contents in reversed(self._saved.values()):
                storage.copy_(contents)
