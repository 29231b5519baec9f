"""The storages that an integer may point into: those whose address has been taken."""

import functools
import gc
import weakref
from contextlib import ExitStack
from typing import Any

import torch
from torch.compiler import is_dynamo_compiling

from tilesan import _session
from tilesan._arguments import Storage
from tilesan._patching import replace
from tilesan._torch import absent
from tilesan._torch.hiding import hide_from_dynamo
from tilesan._torch.tensors import Unobserved, describe, describe_absent

_noted: dict[int, weakref.ref[Any]] = {}
# Whether addresses may have been taken while we were not looking.
_missed_some = False


def _note(holder: Any) -> None:
    """Triton asks for each argument's address, so those that kernels keep are noted too."""
    try:
        with Unobserved():
            storage = holder.untyped_storage() if isinstance(holder, torch.Tensor) else holder
    except RuntimeError:
        return  # sparse tensors and those inside vmap have none
    key = id(storage)
    if key not in _noted:
        _noted[key] = weakref.ref(storage, functools.partial(_noted.pop, key))


def _absent_address(holder: Any) -> int | None:
    """What stands for the address of a meta or fake tensor, if the options allow those."""
    with Unobserved():
        if not isinstance(holder, torch.Tensor):
            return absent.address_of(holder)
        if holder.layout != torch.strided:
            return None
        start = absent.address_of(holder.untyped_storage())
        return start and start + holder.storage_offset() * holder.element_size()


def _noting(real: Any) -> Any:
    @functools.wraps(real)
    @hide_from_dynamo
    def data_ptr(self: Any) -> Any:
        if is_dynamo_compiling():
            return real(self)
        address = (_session.options().addresses_only and _absent_address(self)) or real(self)
        _note(self)
        return address

    return data_ptr


def live_storages() -> list[Storage]:
    global _missed_some
    if _missed_some:
        for candidate in gc.get_objects():
            if issubclass(type(candidate), (torch.Tensor, torch.UntypedStorage)):
                _note(candidate)
        _missed_some = False
    owners = [reference() for reference in _noted.copy().values()]
    storages = [describe(owner) or describe_absent(owner) for owner in owners if owner is not None]
    return [each for each in storages if each and each.size]


def install(undo: ExitStack) -> None:
    global _missed_some
    _missed_some = True
    for owner in (torch.Tensor, torch.UntypedStorage):
        for name in ("data_ptr", "const_data_ptr"):
            if hasattr(owner, name):
                replace(undo, owner, name, _noting(getattr(owner, name)))
