"""Sending Triton's launches to the library, and leaving its own caches as they were."""

import sys
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import triton
from triton.compiler import CompiledKernel
from triton.runtime.autotuner import Autotuner

from tilesan import _launch
from tilesan._cuda import hardware
from tilesan._patching import replace
from tilesan._triton import arguments, autotune, driver, frontend, kernels, layers


def _shadow(undo: ExitStack, owner: type, name: str, create: Callable[[Any], Any]) -> None:
    """Give each instance a value of an attribute for each GPU, which only sessions see."""

    def hidden() -> str:
        return f"_tilesan_{name}_{hardware.current().name}"

    def get(instance: Any) -> Any:
        state, key = vars(instance), hidden()
        return state[key] if key in state else state.setdefault(key, create(instance))

    def assign(instance: Any, value: Any) -> None:
        if name in vars(instance):
            vars(instance)[hidden()] = value
        else:
            vars(instance)[name] = value  # by its constructor

    replace(undo, owner, name, property(get, assign))


def _device_caches(function: Any) -> defaultdict[Any, Any]:
    def create() -> tuple[Any, ...]:
        *caches, backend, bind = function.create_binder()
        return (*caches, frontend.quiet_backend(backend), _unobserved(function, bind))

    return defaultdict(create)


def _unobserved(function: Any, bind: Any) -> Any:
    """Triton asks each tensor for its dtype and address, which no function mode need see."""

    def bind_unobserved(*args: Any, **kwargs: Any) -> Any:
        tensors = sys.modules.get("tilesan._torch.tensors")
        if tensors is None:
            return bind(*args, **kwargs)
        try:
            with tensors.Unobserved():
                return bind(*args, **kwargs)
        except RuntimeError:
            # Some tensors that have no memory have no address either.
            named = dict(zip(function.arg_names, args, strict=False)) | kwargs
            if obstacle := arguments.unreadable(named):
                _launch.refuse(function.__name__, obstacle)
            raise

    return bind_unobserved


def install(undo: ExitStack) -> None:
    driver.install(undo)
    for module in (triton, triton.compiler):
        replace(undo, module, "compile", kernels.compile)

    _shadow(undo, triton.JITFunction, "device_caches", _device_caches)
    # create_binder() would keep our function there, for real launches to find.
    replace(
        undo, triton.JITFunction, "compile", property(lambda _: kernels.compile, lambda *_: None)
    )
    replace(undo, CompiledKernel, "_init_handles", kernels.CheckedKernel._init_handles)
    replace(undo, CompiledKernel, "run", property(kernels.checked_run))

    _shadow(undo, Autotuner, "cache", lambda _: {})
    replace(undo, Autotuner, "run", autotune.run)
    # For subclasses that bring their own `run`.
    replace(undo, Autotuner, "check_disk_cache", autotune.skip_disk_cache)
    layers.install(undo)
