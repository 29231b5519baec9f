"""In place of Helion's autotuner: times here say nothing, and a search would swallow each fault."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import torch
from helion._compiler.backend import Backend
from helion.autotuner.base_cache import AutotuneCacheBase
from helion.autotuner.base_search import BaseSearch
from helion.runtime.kernel import BoundKernel
from torch.utils._pytree import tree_leaves

from tilesan import _session
from tilesan._patching import replace
from tilesan._torch.tensors import Snapshot, storage_of


def _try(bound: Any, config: Any, arguments: Sequence[Any]) -> None:
    """On the arguments themselves: the code may rely on their strides and on which are aliases."""
    snapshot = Snapshot()
    for storage in filter(None, map(storage_of, tree_leaves(arguments))):
        snapshot.save(storage)
    try:
        bound.compile_config(config)(*arguments)
    finally:
        snapshot.restore()


def _choose(bound: Any, arguments: Sequence[Any], configs: Sequence[Any]) -> Any:
    first, *others = configs or [bound.config_spec.default_config()]
    is_from_jax = any(hasattr(argument, "_jax_arr") for argument in arguments)
    # Inductor tunes on random numbers, which would make wild indices.
    are_real = not is_from_jax and not torch.compiler.is_compiling()
    if are_real and _session.options().autotune == "all":
        for config in others:
            _try(bound, config, arguments)
    return first


def _search(search: Any, **options: Any) -> Any:
    return _choose(search.kernel, search.args, getattr(search, "configs", ()))


def _search_and_save_nothing(cache: Any, **options: Any) -> Any:
    """A GPU would take what was saved here for the best config."""
    saved = cache.get()
    return cache.autotuner.autotune() if saved is None else saved


def install(undo: ExitStack) -> None:
    real, real_tune_bound = Backend.autotune, BoundKernel.autotune

    def autotune(backend: Any, bound: Any, arguments: Sequence[Any], **options: Any) -> Any:
        if bound.settings.autotune_cache == "AOTAutotuneCache":
            return real(backend, bound, arguments, **options)  # which asks the user's heuristic
        undo.callback(bound.kernel.reset)  # so that a GPU tunes it after the session
        return _choose(bound, arguments, bound.configs)

    def tune_bound(bound: Any, *arguments: Any, **options: Any) -> Any:
        """While Inductor compiles, the real one tunes a copy, and leaves this with no config."""
        config = real_tune_bound(bound, *arguments, **options)
        if bound._config is None and torch.compiler.is_compiling():
            bound.set_config(config)
        return config

    replace(undo, BoundKernel, "autotune", tune_bound)
    replace(undo, Backend, "autotune", autotune)
    replace(undo, BaseSearch, "autotune", _search)
    replace(undo, AutotuneCacheBase, "autotune", _search_and_save_nothing)
