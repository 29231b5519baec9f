"""The code that Helion generates: where each line came from, and whether it can be checked."""

import linecache
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import Any

from helion.runtime.kernel import BoundKernel
from helion.runtime.ref_mode import RefMode
from helion.runtime.settings import Settings

from tilesan import _generated, _launch
from tilesan._generated import Line, Origin
from tilesan._patching import replace

_SOURCE_COMMENT = re.compile(r"\s*# src\[(.+?):(\d+)")
_CAPTURED = ("triton", "tileir", "pallas")
_TELLING = ("block_sizes", "reduction_loops", "pid_type", "num_warps")

# The files that kernels were defined in. Comments give only their names.
_files: list[str] = []


def _source_lines(path: str, files: Iterable[str], line: Line | None) -> Iterator[Line | None]:
    """Each statement follows comments that quote its source, of which the first is its start."""
    named, is_quoting = {os.path.basename(file): file for file in files}, False
    for text in linecache.getlines(path):
        comment = _SOURCE_COMMENT.match(text)
        if comment and not is_quoting and comment[1] in named:
            line = named[comment[1]], int(comment[2])
        is_quoting = comment is not None
        yield line


def _describe(bound: Any, compiled: Any) -> dict[str, str]:
    configs = (key for key, each in bound._compile_cache.items() if each is compiled)
    config: Any = next(configs, {})
    return {name: str(config[name]) for name in _TELLING if config.get(name)}


def _find_pasted(path: str, kernel: str) -> None:
    """Under `torch.compile`, kernels are pasted into a file of Inductor's."""
    if kernel.startswith("_helion_"):
        _generated.origins[path] = Origin(None, list(_source_lines(path, _files, None)))


def _ignore_the_interpreter(undo: ExitStack) -> None:
    """HELION_INTERPRET, like TRITON_INTERPRET, is what a machine with no GPU may well have set."""
    real = vars(Settings)["ref_mode"]

    def read(settings: Any) -> Any:
        return RefMode.OFF if os.environ.get("HELION_INTERPRET") == "1" else real.__get__(settings)

    replace(undo, Settings, "ref_mode", property(read, real.__set__))


def install(undo: ExitStack) -> None:
    real_bind, real_compile = BoundKernel.__init__, BoundKernel.compile_config

    def bind(bound: Any, kernel: Any, *arguments: Any, **options: Any) -> None:
        source, backend = kernel.fn.__code__, kernel.settings.backend
        if backend not in _CAPTURED:
            _launch.refuse(source.co_name, f"Helion's `{backend}` back end is not supported")
        _files[:] = [*(file for file in _files if file != source.co_filename), source.co_filename]
        real_bind(bound, kernel, *arguments, **options)

    def compile_config(bound: Any, *arguments: Any, **options: Any) -> Any:
        compiled = real_compile(bound, *arguments, **options)
        path, source = compiled.__code__.co_filename, bound.kernel.fn.__code__
        start = source.co_filename, source.co_firstlineno
        lines = list(_source_lines(path, [source.co_filename], start))
        _generated.origins[path] = Origin(source.co_name, lines, config=_describe(bound, compiled))
        return compiled

    replace(undo, BoundKernel, "__init__", bind)
    replace(undo, BoundKernel, "compile_config", compile_config)
    replace(undo, _generated, "find_origin", _find_pasted)
    _ignore_the_interpreter(undo)
