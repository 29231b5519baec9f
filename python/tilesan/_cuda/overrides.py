"""PyTorch's own operators, where the script has given them CUDA kernels through `torch.library`.

Each such operator gets a router at a dispatch key that lies above all others, and that is on only
during a call on the device. The router adds CUDA to the call's keys, so the dispatcher itself takes
the path that it would for a real device tensor, through autograd and composite operators alike.
"""

import functools
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any

import torch

from tilesan._cuda import operations
from tilesan._cuda.placement import CPU, CUDA, HOST, place_among, place_named
from tilesan._patching import replace

_Key = torch._C.DispatchKey
_Keys = torch._C.DispatchKeySet
# PyTorch keeps this key for modes, and has none of its own there.
_ROUTING = torch._C._parse_dispatch_key("TESTING_ONLY_GenericMode")
_AFTER_ROUTING = torch._C._dispatch_keyset_full_after(_ROUTING)
_BACKENDS = torch._C._dispatch_keyset_full_after(_Key.BackendSelect)
_CUDA_BIT = _Keys(_Key.CUDA) - _Keys(_Key.Dense)

_redispatch = torch._ops.OpOverload.redispatch
# An entry for each kernel written in Python, such as "aten/add.Tensor/CUDA".
_in_python: set[str] = torch.library._impls


def _is_override(entry: str) -> bool:
    return entry.startswith("aten/") and entry.endswith("CUDA")


def _entry(op: Any, key: str = "CUDA") -> str:
    return f"{op.name().replace('::', '/')}/{key}"


def _overridden_by_pytorch() -> set[str]:
    """These fall back on its CUDA kernels in C++, which need a real GPU."""
    libraries = getattr(sys.modules.get("torch._native.registry"), "_aten_override_libs", {})
    return {entry for library in libraries.values() for entry in library._op_impls}


class _Routers:
    """One for each override that is registered now."""

    def __init__(self) -> None:
        self.entries: set[str] = set()
        # How many kernels there were when the routers were made, or None if one is new since.
        self.count: int | None = 0
        self.in_script: Callable[[], AbstractContextManager[None]] = nullcontext
        self._undo = ExitStack()
        self._lock = threading.RLock()

    def update(self) -> None:
        with self._lock:
            count = len(_in_python)
            entries = set(filter(_is_override, _in_python.copy())) - _overridden_by_pytorch()
            if entries != self.entries:
                self.clear()
                if entries:
                    self._register({entry.split("/")[1] for entry in entries})
                self.entries = entries
            self.count = count

    def _register(self, names: set[str]) -> None:
        library = torch._C._dispatch_library("IMPL", "aten", "")
        self._undo.callback(library.reset)
        for name in names:
            library.impl(name, _ROUTING, functools.partial(_route, name), True)
        replace(self._undo, operations, "overridden", names)
        replace(self._undo, torch._ops.OpOverload, "redispatch", _redispatch_from_script)

    def clear(self) -> None:
        self.entries = set()
        self._undo.close()


_routers = _Routers()


def exist() -> bool:
    if _routers.count != len(_in_python):
        _routers.update()
    return bool(_routers.entries)


@functools.cache
def _pass_other_operators() -> Any:
    """For good, as another thread may have the key on. It does nothing for those that do not."""
    library = torch._C._dispatch_library("IMPL", "_", "")
    library.fallback(_ROUTING, torch.library.fallthrough_kernel, False)
    return library


def applying(wanted: bool) -> AbstractContextManager[None]:
    """Within it, the operators that this thread calls go to their overrides, or do not."""
    return _routing(wanted) if exist() else nullcontext()


@contextmanager
def _routing(wanted: bool) -> Iterator[None]:
    _pass_other_operators()
    before = torch._C._dispatch_tls_is_dispatch_key_included(_ROUTING)
    torch._C._dispatch_tls_set_dispatch_key_included(_ROUTING, wanted)
    try:
        yield
    finally:
        torch._C._dispatch_tls_set_dispatch_key_included(_ROUTING, before)


def is_on_device(args: Any, kwargs: dict[str, Any]) -> bool:
    if kwargs.get("device") is not None:
        return place_named(kwargs["device"]) not in (HOST, None)
    return place_among((*args, *kwargs.values())) is not HOST


class _WithNumbersAsTensors:
    """Python kernels are handed a number for a tensor, as in `x + 1`, and cannot pass it on.

    Only within a call of an operator such as `add` does PyTorch convert one back.
    """

    def __init__(self, function: Callable[[], Any]) -> None:
        self._function = function

    def call(self) -> Any:
        return torch.ops.aten.add.Tensor(self, self)

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any, kwargs: Any = None) -> Any:
        return args[0]._function()


@functools.cache
def _operator(name: str) -> tuple[Any, tuple[int, ...]]:
    """It, and the positions at which it takes a tensor."""
    packet, _, overload = name.partition(".")
    op = getattr(getattr(torch.ops.aten, packet), overload or "default")
    types = [str(argument.type) for argument in op._schema.arguments]
    return op, tuple(index for index, type_ in enumerate(types) if "Tensor" in type_)


def _has_override(op: Any, keys: Any, args: Any, kwargs: dict[str, Any]) -> bool:
    # tilesan's own calls are made with torch functions off.
    if torch._C._is_torch_function_all_disabled():
        return False
    if kwargs.get("device") is not None:
        strided = kwargs.get("layout") in (None, torch.strided)
        return strided and kwargs["device"] == CPU and _entry(op) in _routers.entries
    backend = (keys & _BACKENDS).highestPriorityTypeId().name
    return (
        backend.endswith("CPU")
        and _entry(op, backend.replace("CPU", "CUDA")) in _routers.entries
        and place_among((*args, *kwargs.values())) is not HOST
    )


def _route(name: str, keys: Any, /, *args: Any, **kwargs: Any) -> Any:
    op, tensors = _operator(name)
    keys = keys & _AFTER_ROUTING
    overridden = _has_override(op, keys, args, kwargs)
    if overridden:
        # BackendSelect would work the keys out anew, from the tensors.
        keys = keys.remove(_Key.BackendSelect) | _CUDA_BIT
        if kwargs.get("device") is not None:
            keys, kwargs["device"] = keys.add(_Key.CUDA), CUDA

    def go_on() -> Any:
        with _routers.in_script() if overridden else nullcontext():
            return _redispatch(op, keys, *args, **kwargs)

    if any(isinstance(args[i], (int, float, complex)) for i in tensors if i < len(args)):
        with torch._C._EnableTorchFunction():
            return _WithNumbersAsTensors(go_on).call()
    return go_on()


def _on_cpu(kernel: Callable[..., Any], keys: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Call one of PyTorch's own kernels with what the script would pass to its CUDA one."""
    if keys.has(_Key.CUDA):
        keys = _Keys.from_raw_repr(keys.raw_repr() & ~_CUDA_BIT.raw_repr()) | _Keys(_Key.CPU)
    return operations.run(functools.partial(kernel, keys), args, kwargs)


def _redispatch_from_script(op: Any, keys: Any, /, *args: Any, **kwargs: Any) -> Any:
    """An override leaves to PyTorch the cases that it does not handle, by this or `get_kernel`."""
    if op.namespace != "aten" or (keys.has(_Key.CUDA) and _entry(op) in _routers.entries):
        return _redispatch(op, keys, *args, **kwargs)
    return _on_cpu(functools.partial(_redispatch, op), keys, *args, **kwargs)


class _OwnKernel:
    """What `get_kernel` gives for a CUDA kernel that is PyTorch's own."""

    def __init__(self, on_cpu: Any) -> None:
        self._on_cpu, self.op_handle = on_cpu, on_cpu.op_handle

    def call_boxed(self, keys: Any, /, *args: Any, **kwargs: Any) -> Any:
        def call() -> Any:
            return _on_cpu(self._on_cpu.call_boxed, keys, *args, **kwargs)

        with applying(False):
            return _WithNumbersAsTensors(call).call()


def install(undo: ExitStack, in_script: Callable[[], AbstractContextManager[None]]) -> None:
    """`in_script` is entered for the length of each override, whose code is the script's."""
    real_impl, real_get_kernel = torch.library.Library.impl, torch.library.get_kernel

    @functools.wraps(real_impl)
    def impl(library: Any, *args: Any, **kwargs: Any) -> None:
        real_impl(library, *args, **kwargs)
        if library.ns == "aten":
            _routers.count = None

    @functools.wraps(real_get_kernel)
    def get_kernel(op: Any, dispatch_key: Any) -> Any:
        name = op if isinstance(op, str) else op.name()
        own = name.startswith("aten::") and dispatch_key in ("CUDA", _Key.CUDA)
        if own and not (exist() and f"{name.replace('::', '/')}/CUDA" in _routers.entries):
            return _OwnKernel(real_get_kernel(op, "CPU"))
        return real_get_kernel(op, dispatch_key)

    replace(undo, torch.library.Library, "impl", impl)
    replace(undo, torch.library, "get_kernel", get_kernel)
    _routers.in_script, _routers.count = in_script, None
    undo.callback(_routers.clear)
