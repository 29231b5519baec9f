"""What Gluon has renamed since Triton 3.6."""

from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia.ampere import async_copy
from triton.experimental.gluon.language.nvidia.hopper import tma


def _first(owner, *names):
    return next(getattr(owner, name) for name in names if hasattr(owner, name))


copy_in = _first(async_copy, "async_load", "async_copy_global_to_shared")
tma_load = _first(tma, "async_load", "async_copy_global_to_shared")
tma_store = _first(tma, "async_store", "async_copy_shared_to_global")
reinterpret = _first(gl.shared_memory_descriptor, "reinterpret", "_reinterpret")
