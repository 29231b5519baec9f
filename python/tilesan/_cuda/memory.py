"""Memory statistics, counted from the storages that are on the device."""

import itertools
import threading
import weakref
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

from tilesan._cuda.hardware import H100
from tilesan._cuda.patching import do_nothing, replace_exports

_BLOCK_BYTES = 512  # PyTorch's CUDA allocator rounds every request up to this.


class Ledger:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._sizes: dict[weakref.ref[Any], int] = {}
        # Drained later, because Python code run as a finalizer could swallow a Ctrl-C.
        self._dead: list[weakref.ref[Any]] = []
        self._current = self._peak = self._freed = 0

    def add(self, storage: Any) -> None:
        size = -(-storage.nbytes() // _BLOCK_BYTES) * _BLOCK_BYTES
        with self._lock:
            self._drain()
            self._sizes[weakref.ref(storage, self._dead.append)] = size
            self._current += size
            if self._current > self._peak:
                self._peak = self._current

    def _drain(self) -> None:
        while self._dead:
            size = self._sizes.pop(self._dead.pop())
            self._current -= size
            self._freed += size

    def figures(self) -> dict[str, int]:
        with self._lock:
            self._drain()
            return {
                "current": self._current,
                "peak": self._peak,
                "allocated": self._current + self._freed,
                "freed": self._freed,
            }

    def reset_peak(self, device: Any = None) -> None:
        self._peak = self.figures()["current"]

    def reset_totals(self, device: Any = None) -> None:
        self._freed -= self.figures()["freed"]


ledger = Ledger()


def _nested_stats(device: Any = None) -> dict[str, Any]:
    kinds = ("allocated_bytes", "active_bytes", "requested_bytes", "reserved_bytes")
    return {kind: {"all": ledger.figures()} for kind in kinds}


def _stats(device: Any = None) -> dict[str, int]:
    # The real allocator has over a hundred counters; those with no meaning here read 0.
    flat: dict[str, int] = defaultdict(int, num_ooms=0, num_alloc_retries=0)
    for kind, pools in _nested_stats().items():
        flat.update({f"{kind}.all.{name}": value for name, value in pools["all"].items()})
    return flat


def _free_and_total(device: Any = None) -> tuple[int, int]:
    return H100.memory_bytes - ledger.figures()["current"], H100.memory_bytes


class MemPool:
    _ids = itertools.count(1)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.id = (0, next(self._ids))


@contextmanager
def _use_pool(pool: MemPool, device: Any = None) -> Iterator[None]:
    yield


def install(undo: ExitStack) -> None:
    ledger.reset_peak()
    for package in (torch.cuda, torch.accelerator):
        replace_exports(
            undo,
            package,
            memory_stats=_stats,
            memory_stats_as_nested_dict=_nested_stats,
            reset_peak_memory_stats=ledger.reset_peak,
            reset_accumulated_memory_stats=ledger.reset_totals,
            mem_get_info=_free_and_total,
            get_memory_info=_free_and_total,
            empty_cache=do_nothing,
            empty_host_cache=do_nothing,
            ipc_collect=do_nothing,
            set_per_process_memory_fraction=do_nothing,
            get_allocator_backend=lambda: "native",
            MemPool=MemPool,
            use_mem_pool=_use_pool,
        )
