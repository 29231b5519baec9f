"""Host copies for one launch: of storages on a real GPU, and of those that must not change."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch

from tilesan._arguments import Storage
from tilesan._errors import Unsupported
from tilesan._torch.tensors import Undispatched, Unobserved, as_bytes, scratch

Extent = tuple[int, int]

# Storages go back whole, so launches on two views of one would undo each other's writes.
_on_gpu = threading.RLock()
os.register_at_fork(after_in_child=_on_gpu._at_fork_reinit)  # type: ignore[attr-defined]


def _by_extent(storages: Iterable[Storage]) -> dict[Extent, Storage]:
    return {(each.address, each.size): each for each in storages if each.size}


def _overlapping(extents: Iterable[Extent]) -> list[list[Extent]]:
    """Groups that share bytes, as storages that came through DLPack can. Each is in order."""
    groups: list[list[Extent]] = []
    end = 0
    for address, size in sorted(extents):
        if address >= end:
            groups.append([])
        groups[-1].append((address, size))
        end = max(end, address + size)
    return groups


def _copy(storages: dict[Extent, Storage], private: Iterable[Extent]) -> dict[Extent, Any]:
    copies = {}
    wanted = {*private, *(extent for extent, each in storages.items() if not each.on_host)}
    for group in _overlapping(storages):
        if wanted.isdisjoint(group):
            continue
        start, end = group[0][0], max(map(sum, group))
        block = scratch(end - start, dtype=torch.uint8, device="cpu")
        for address, size in group:
            copy = copies[address, size] = block.narrow(0, address - start, size)
            copy.copy_(as_bytes(storages[address, size]))
    return copies


@contextmanager
def mirrored(
    storages: list[Storage], written: list[Storage], discard: bool
) -> Iterator[Callable[[Storage], int]]:
    """Gives the host memory of each storage. Unless `discard`, what was written is put back."""
    devices = {each.owner.device for each in storages if not each.on_host}
    if devices and torch.cuda.is_current_stream_capturing():
        raise Unsupported("it was launched during the capture of a CUDA graph")
    changing = _by_extent(written)
    with _on_gpu if devices else nullcontext():
        # Work on any stream may still be writing them.
        for device in devices:
            torch.cuda.synchronize(device)
        with Unobserved(), Undispatched():
            copies = _copy(_by_extent(storages), changing if discard else ())
            memory = {extent: torch._C.TensorBase.data_ptr(copy) for extent, copy in copies.items()}
        try:
            yield lambda storage: int(memory.get((storage.address, storage.size), storage.address))
        finally:
            with Unobserved(), Undispatched():
                for extent in () if discard else changing.keys() & copies.keys():
                    as_bytes(changing[extent]).copy_(copies[extent])
