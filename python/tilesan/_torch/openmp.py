"""Lends the core the threads of PyTorch's OpenMP runtime."""

import ctypes
import functools
import os

from tilesan import _core

_FLAGS_FIELD = 6  # of /proc/self/stat, after the command
_FORKED_WITH_NO_EXEC = 0x40
_NEEDED = ("GOMP_parallel", "omp_get_max_threads", "omp_pause_resource_all")
_SOFT_PAUSE = 1


def _may_be_fork() -> bool:
    """If so, the runtime may count on threads that only the parent has."""
    try:
        with open("/proc/self/stat", "rb") as stat:
            fields = stat.read().rpartition(b")")[2].split()
        return bool(int(fields[_FLAGS_FIELD]) & _FORKED_WITH_NO_EXEC)
    except (OSError, IndexError, ValueError):
        return True


@functools.cache
def lend_threads() -> None:
    # PyTorch makes its runtime's names global. LLVM's and Intel's have GNU's too.
    process = ctypes.CDLL(None)
    if _may_be_fork() or not all(hasattr(process, name) for name in _NEEDED):
        return
    _core.lend_threads(process.GOMP_parallel, process.omp_get_max_threads)
    # A launch may be what starts the threads, and PyTorch in a fork would wait for them for ever.
    os.register_at_fork(before=functools.partial(process.omp_pause_resource_all, _SOFT_PAUSE))
