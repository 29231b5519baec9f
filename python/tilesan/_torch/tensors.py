"""Reading where a tensor's memory is, and saving and restoring it."""

import functools
import warnings
from typing import Any

import torch

from tilesan._arguments import Storage, View
from tilesan._errors import Unsupported
from tilesan._torch import absent

Tensor = torch.Tensor
# Inside it, calls skip every torch function mode and subclass: quicker, and they tell the truth.
Unobserved = torch._C.DisableTorchFunction
# Inside it, they skip every dispatch mode, such as that of fake tensors.
Undispatched = torch._C._DisableTorchDispatch

_PLAIN = (Tensor, torch.nn.Parameter)
_address = torch._C.StorageBase.data_ptr
# Twice as quick as a named tuple's own constructor, which shows in a small launch.
_make = tuple.__new__
# For our own tensors, which need no poison.
scratch = torch._C._VariableFunctions.empty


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
    return _at(storage, address, device == "cpu")


def describe_absent(owner: Any) -> Storage | None:
    """None unless it is a meta or fake tensor's, and the options allow those."""
    address = absent.address_of(owner)
    return None if address is None else Storage(owner, address, owner.nbytes(), True, None, False)


def _at(owner: Any, address: int, on_host: bool) -> Storage | None:
    size, site = owner.nbytes(), getattr(owner, "_tilesan_allocated_at", None)
    if size and not address:
        return None
    return _make(Storage, (owner, address, size, on_host, site, True))


def _behind(tensor: Any) -> Storage | None:
    owner = tensor.untyped_storage()
    if type(tensor) in _PLAIN and not torch._is_functional_tensor(tensor):
        on_host = tensor.is_cpu
        if on_host or tensor.is_cuda:
            return _at(owner, _address(owner), on_host)
    return describe(owner)


def storage_of(holder: Any) -> Storage | None:
    """None unless it is a tensor or a storage, with memory that we can reach."""
    if not isinstance(holder, Tensor):
        return describe(holder) if isinstance(holder, torch.UntypedStorage) else None
    try:
        with Unobserved():
            return _behind(holder)
    except RuntimeError:
        return None


def as_bytes(storage: Storage) -> Any:
    """A tensor over the whole storage, which autograd knows nothing of."""
    return scratch(0, dtype=torch.uint8, device=storage.owner.device).set_(storage.owner)


def view_of(tensor: Any, name: bytes) -> View:
    with Unobserved():
        try:
            storage = _behind(tensor) or describe_absent(tensor.untyped_storage())
            shape, strides = tensor.shape, tensor.stride()
        except RuntimeError:
            raise _without_memory(tensor, name) from None
        if storage is None:
            raise _without_memory(tensor, name)
        width = tensor.element_size()
        offset = tensor.storage_offset() * width
        return _make(View, (storage, offset, dtype_name(tensor.dtype), width, shape, strides))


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
    reason = f"`{name.decode()}` is {what}, which has no plain memory that tilesan can read"
    if tensor.is_meta or isinstance(tensor, torch._subclasses.FakeTensor):
        reason += "; --addresses-only can check it, if its sizes are not symbolic"
    return Unsupported(reason)


class Snapshot:
    """The contents that storages had when each was first saved."""

    def __init__(self) -> None:
        self._saved: dict[tuple[int, int], tuple[Any, Any]] = {}

    def save(self, storage: Storage) -> None:
        key = storage.address, storage.size
        if storage.has_memory and key not in self._saved:
            with Unobserved(), Undispatched():
                self._saved[key] = storage.owner, storage.owner.clone()

    def restore(self) -> None:
        # Where storages overlap, the one that was saved first has the oldest bytes.
        with Unobserved(), Undispatched():
            for storage, contents in reversed(self._saved.values()):
                storage.copy_(contents)
