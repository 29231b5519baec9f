"""Host copies of the storages that are on a real GPU, for the length of one launch."""

from typing import Any

import torch

from tilesan._launch import Storage, Unsupported
from tilesan._torch.tensors import Unobserved, as_bytes


def _overlapping(storages: list[Storage]) -> list[list[Storage]]:
    """Groups that share bytes, as storages that came through DLPack can. Each is in order."""
    groups: list[list[Storage]] = []
    end = 0
    for storage in sorted(storages, key=lambda each: each.address):
        if storage.address >= end:
            groups.append([])
        groups[-1].append(storage)
        end = max(end, storage.address + storage.size)
    return groups


class HostMirror:
    def __init__(self, storages: list[Storage]) -> None:
        if torch.cuda.is_current_stream_capturing():
            raise Unsupported("it was launched during the capture of a CUDA graph")
        remote = {(s.address, s.size): s for s in storages if s.size and not s.on_host}
        # Work on any stream may still be writing them.
        for device in {storage.owner.device for storage in remote.values()}:
            torch.cuda.synchronize(device)
        self._copies: dict[tuple[int, int], Any] = {}
        self._returned: set[tuple[int, int]] = set()
        with Unobserved():
            for group in _overlapping(list(remote.values())):
                start = group[0].address
                end = max(storage.address + storage.size for storage in group)
                block = torch.empty(end - start, dtype=torch.uint8, device="cpu")
                for storage in group:
                    copy = block.narrow(0, storage.address - start, storage.size)
                    self._copies[storage.address, storage.size] = copy.copy_(as_bytes(storage))

    def memory(self, storage: Storage) -> int:
        copy = self._copies.get((storage.address, storage.size))
        if copy is None:
            return storage.address
        with Unobserved():
            return int(torch._C.TensorBase.data_ptr(copy))

    def copy_back(self, storage: Storage) -> None:
        key = storage.address, storage.size
        if key in self._copies and key not in self._returned:
            self._returned.add(key)
            with Unobserved():
                as_bytes(storage).copy_(self._copies[key])
