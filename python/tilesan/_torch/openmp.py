"""Lends the core the threads of PyTorch's OpenMP runtime."""

import ctypes
import functools

from tilesan import _core

_FLAGS_FIELD = 6  # of /proc/self/stat, after the command
_FORKED_WITH_NO_EXEC = 0x40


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
    if hasattr(process, "GOMP_parallel") and not _may_be_fork():
        _core.lend_threads(process.GOMP_parallel, process.omp_get_max_threads)
