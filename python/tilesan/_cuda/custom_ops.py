"""Operators defined through `torch.library`: device tensors reach their CUDA kernels."""

from contextlib import ExitStack
from typing import Any

import torch

from tilesan._cuda.placement import HOST, place_among, settle

_Key = torch._C.DispatchKey
_Keys = torch._C.DispatchKeySet
_AFTER_BACKEND_SELECT = torch._C._dispatch_keyset_full_after(_Key.BackendSelect)
_BUILT_IN = ("aten::", "prim::", "prims::", "profiler::")

_routes: list[Any] = []


def is_custom(func: Any) -> bool:
    if type(func) is torch._ops.OpOverloadPacket:
        return not func._qualified_op_name.startswith(_BUILT_IN)
    return type(func) is torch._ops.OpOverload and not func.name().startswith(_BUILT_IN)


def overload_of(func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    if isinstance(func, torch._ops.OpOverload):
        return func
    return getattr(func, torch._C._jit_resolve_packet(func._qualified_op_name, *args, **kwargs))


def has_kernels(op: Any) -> bool:
    """False for the operators that only TorchScript knows."""
    return bool(torch._C._dispatch_has_kernel(op.name()))


def _has_kernel(op: Any, key: Any) -> bool:
    return bool(torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), key))


def _route(op: Any) -> None:
    """Choose between the CPU and CUDA kernels by place, at the last stop before either."""
    # A CUDA kernel written in C++ needs a real GPU. This set lists those written in Python.
    in_python = op.name().replace("::", "/") + "/CUDA" in torch.library._impls
    if not in_python or _has_kernel(op, _Key.BackendSelect):
        return

    def select(keys: Any, *args: Any, **kwargs: Any) -> Any:
        keys = keys & _AFTER_BACKEND_SELECT
        place = place_among((*args, *kwargs.values()))
        if keys.highestPriorityTypeId() == _Key.CPU and place is not HOST:
            keys = _Keys(_Key.CUDA)
        return op.redispatch(keys, *args, **kwargs)

    library = torch.library.Library(op.namespace, "IMPL")
    library.impl(op, select, "BackendSelect", with_keyset=True)
    _routes.append(library)


def call(op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """Call `op` past the torch function modes, which stay on for the body of its kernel."""
    _route(op)
    place = place_among((*args, *kwargs.values()))
    if (
        place is not HOST
        and torch.is_autocast_enabled("cuda")
        and _has_kernel(op, _Key.AutocastCUDA)
    ):
        return op.redispatch(_Keys(_Key.AutocastCUDA), *args, **kwargs)
    return settle(torch._C._dispatch_call_boxed(op._handle, *args, **kwargs), place)


def _remove_routes() -> None:
    while _routes:
        _routes.pop()._destroy()


def install(undo: ExitStack) -> None:
    undo.callback(_remove_routes)
