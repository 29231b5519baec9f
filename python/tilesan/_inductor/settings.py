"""The settings that Inductor has while a session is open, whatever the script asks for."""

import importlib.util
import sys
from contextlib import ExitStack
from typing import Any

from tilesan._cuda.callers import pretence
from tilesan._patching import replace

_ALWAYS = {
    # Caches hold native kernels and no source lines, and would keep our choices for a real GPU.
    "fx_graph_cache": False,
    "fx_graph_remote_cache": False,
    "autotune_local_cache": False,
    "autotune_remote_cache": False,
    "bundled_autotune_remote_cache": False,
    # These launch kernels out of our sight.
    "compile_threads": 1,
    "cpp_wrapper": False,
    "fx_wrapper": False,
    "triton.cudagraphs": False,
    # These time kernels as they compile.
    "benchmark_combo_kernel": False,
    "benchmark_epilogue_fusion": False,
    "benchmark_fusion": False,
    "profile_bandwidth": False,
    "shape_padding": False,
    "triton.autotune_at_compile_time": False,
    "triton.multi_kernel": 0,
}
_WITH_NO_GPU = {"cpu_backend": "triton", "cpp.fallback_scatter_reduce_sum": False}


def has_triton() -> bool:
    return importlib.util.find_spec("triton") is not None


def force(undo: ExitStack, config: Any, settings: dict[str, Any]) -> None:
    """This slot holds for every thread, and wins over `options=` and `config.patch`."""
    for name in settings.keys() & config._config.keys():
        replace(undo, config._config[name], "env_value_force", settings[name])


def _forget_compiled_code() -> None:
    """What was compiled outside a session would run unchecked; what was inside, not at all."""
    if "torch._inductor.compile_fx" in sys.modules:
        sys.modules["torch._dynamo"].reset_code_caches()


def install(undo: ExitStack) -> None:
    if has_triton():
        _forget_compiled_code()
        undo.callback(_forget_compiled_code)
        settings = _ALWAYS | _WITH_NO_GPU if pretence.active else _ALWAYS
        force(undo, sys.modules["torch._inductor.config"], settings)
