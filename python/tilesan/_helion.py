"""Makes Helion's Pallas back end hand its kernels to JAX on the CPU, where they are captured."""

import linecache
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import helion
import torch
from helion.runtime.kernel import BoundKernel
from torch.utils._pytree import tree_map_only

from tilesan import _generated, _session
from tilesan._patching import replace

_SOURCE_COMMENT = re.compile(r"\s*# src\[(.+?):(\d+)")


def _need_no_tpu(undo: ExitStack) -> None:
    """Only its interpret mode does without `torch_tpu`. No interpreter then runs."""
    real = vars(helion.Settings)["pallas_interpret"]

    def read(settings: Any) -> bool:
        return settings.backend == "pallas" or bool(real.__get__(settings))

    replace(undo, helion.Settings, "pallas_interpret", property(read, real.__set__))
    # Asked only to count a CPU's cores, and outside the kernel's settings.
    replace(undo, helion.runtime, "_module_is_pallas_interpret", lambda: True)


def _source_lines(generated: Sequence[str], source: Any) -> Iterator[int]:
    """Each statement follows comments that quote its source, of which the first is its start."""
    line, is_quoting = source.co_firstlineno, False
    for text in generated:
        comment = _SOURCE_COMMENT.match(text)
        if comment and not is_quoting and comment[1] == os.path.basename(source.co_filename):
            line = int(comment[2])
        is_quoting = comment is not None
        yield line


def _note_origins(undo: ExitStack) -> None:
    real = BoundKernel.compile_config

    def compile_config(bound: Any, *arguments: Any, **options: Any) -> Any:
        compiled = real(bound, *arguments, **options)
        if bound.settings.backend == "pallas":
            path, source = compiled.__code__.co_filename, bound.kernel.fn.__code__
            lines = list(_source_lines(linecache.getlines(path), source))
            _generated.origins[path] = _generated.Origin(source.co_name, source.co_filename, lines)
        return compiled

    replace(undo, BoundKernel, "compile_config", compile_config)


def _is_from_jax(argument: Any) -> bool:
    return hasattr(argument, "_jax_arr")


def _skip_the_search(undo: ExitStack) -> None:
    """Times here say nothing of a TPU's, and a search would swallow each fault."""
    from helion._compiler.backend import Backend

    real = Backend.autotune

    def autotune(backend: Any, bound: Any, arguments: Sequence[Any], **options: Any) -> Any:
        if bound.settings.backend != "pallas":
            return real(backend, bound, arguments, **options)
        first, *others = bound.configs or [bound.config_spec.default_config()]
        if _session.options().autotune == "all" and not any(map(_is_from_jax, arguments)):
            for config in others:
                bound.compile_config(config)(*tree_map_only(torch.Tensor, torch.clone, arguments))
        return first

    replace(undo, Backend, "autotune", autotune)


def install(undo: ExitStack) -> None:
    if "pallas_interpret" not in vars(helion.Settings):
        return  # It is too old to have this back end.
    _generated.compilers.add(os.path.dirname(helion.__file__))
    _need_no_tpu(undo)
    _note_origins(undo)
    _skip_the_search(undo)
