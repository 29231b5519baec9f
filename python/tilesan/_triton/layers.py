"""The layers that libraries put round a kernel, as subclasses of Triton's own.

Left to itself, an autotuner with its own `run` would time the configs on a CPU, and perhaps keep
the winner on disk: for a GPU to use, and for later runs to take in place of checking the others.
"""

import copy
import functools
from contextlib import ExitStack
from typing import Any

from triton.runtime.autotuner import Autotuner
from triton.runtime.jit import KernelInterface

from tilesan import _paths
from tilesan._patching import replace
from tilesan._triton import autotune


def _choosing_for(own_run: Any) -> Any:
    @functools.wraps(own_run)
    def run(tuner: Any, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(tuner, Autotuner) or len(tuner.configs) < 2:
            return own_run(tuner, *args, **kwargs)
        winners = vars(tuner).setdefault("_tilesan_winners", {})
        config = autotune.choose(tuner, args, kwargs, winners)
        # With one config there is nothing to time. Other threads must still see them all.
        decided = copy.copy(tuner)
        decided.configs = [config]
        try:
            with autotune.launching(tuner, config):
                return own_run(decided, *args, **kwargs)
        finally:
            del decided.configs
            vars(tuner).update(vars(decided))

    return run


def _adopt(undo: ExitStack, subclass: type) -> None:
    own_run = vars(subclass).get("run")
    code = getattr(own_run, "__code__", None)
    if code is None:
        return
    _paths.relays[id(code)] = code
    # One that goes on to Triton's `run` may first have put its own choice in the cache.
    if issubclass(subclass, Autotuner) and not {"super", "Autotuner"} & set(code.co_names):
        replace(undo, subclass, "run", _choosing_for(own_run))


def _descendants(ancestor: type) -> set[type]:
    children: list[type] = ancestor.__subclasses__()
    return set(children).union(*map(_descendants, children))


def install(undo: ExitStack) -> None:
    def init_subclass(subclass: type, /, **kwargs: Any) -> None:
        super(KernelInterface, subclass).__init_subclass__(**kwargs)  # type: ignore[arg-type, unused-ignore]
        _adopt(undo, subclass)

    for subclass in _descendants(KernelInterface) - {Autotuner}:
        _adopt(undo, subclass)
    replace(undo, KernelInterface, "__init_subclass__", classmethod(init_subclass))
