"""Filling memory that nothing has written yet, and noting the line that asked for it."""

import ctypes
from typing import Any

import torch

from tilesan import _core, _session
from tilesan._arguments import Storage
from tilesan._paths import user_site
from tilesan._torch.tensors import Unobserved, as_bytes, storage_of

# Filling a larger storage would commit memory that the script may never touch.
_MOST_BYTES = 1 << 30


def _pattern() -> bytes:
    """The poison at the even and at the odd places of a storage."""
    pair = ctypes.create_string_buffer(2)
    _core.poison(pair, len(pair))
    return pair.raw


_EVEN, _ODD = _pattern()


def is_wanted() -> bool:
    sessions = _session.opened
    if not sessions or "uninitialized" not in sessions[-1].options.kinds:
        return False
    # torch.jit.trace would record the filling.
    return not torch._C._is_tracing()


def fill_new(tensor: Any) -> Any:
    """Poison a tensor that has just been allocated, and return it."""
    storage = storage_of(tensor) if is_wanted() else None
    # A mode may call a hook again from inside it, or hand back a tensor that it has kept.
    if storage is not None and storage.allocated_at is None:
        fill_from(storage, 0)
    return tensor


def fill_from(storage: Storage, start: int) -> None:
    if not start < storage.size <= _MOST_BYTES:
        return
    if storage.on_host:
        if start % 2:
            ctypes.memset(storage.address + start, _ODD, 1)
            start += 1
        _core.poison(storage.address + start, storage.size - start)
    else:
        _fill_on_gpu(storage, start)
    storage.owner._tilesan_allocated_at = user_site()


def _fill_on_gpu(storage: Storage, start: int) -> None:
    with (
        Unobserved(),
        torch._C._DisableTorchDispatch(),
        torch._C._DisableFuncTorch(),
        torch.cuda.device(storage.owner.device),
    ):
        # Each replay would fill it again.
        if torch.cuda.is_current_stream_capturing():
            return
        memory = as_bytes(storage)
        memory[start + start % 2 :: 2].fill_(_EVEN)
        memory[start | 1 :: 2].fill_(_ODD)
        # The script may go on to write it from another stream.
        torch.cuda.current_stream().synchronize()


def carry(source: Any, copy: Any) -> None:
    """A copy of a storage holds its poison, so reports name the same lines."""
    for name in ("_tilesan_allocated_at", "_tilesan_writer") if copy is not None else ():
        if (note := getattr(source, name, None)) is not None:
            setattr(copy, name, note)
