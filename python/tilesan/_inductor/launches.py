"""Launching Inductor's kernels: with its signatures and grids, and our compiler and autotuner."""

import copy
import os
from contextlib import ExitStack
from typing import Any

import torch
import triton
from torch._inductor.runtime import triton_helpers
from torch._inductor.runtime.hints import DeviceProperties
from torch._inductor.runtime.triton_heuristics import CachingAutotuner, GridExpr
from triton.compiler import ASTSource

from tilesan import _generated
from tilesan._cuda import hardware
from tilesan._cuda.callers import pretence
from tilesan._cuda.patching import do_nothing
from tilesan._inductor import comments
from tilesan._patching import replace
from tilesan._torch.hiding import hide_from_dynamo

_OPTIONS = ("enable_fp_fusion", "launch_cooperative_grid", "launch_pdl")


class _Kernel:
    """To Triton's autotuner, this is the function that it tunes."""

    def __init__(self, generated: Any) -> None:
        self.fn = comments.function_to_run(generated.fn)
        self._meta, self._grid_meta = generated.triton_meta, generated.inductor_meta
        # Those of a kernel that was compiled before the session are in its results.
        self.configs = generated.configs or [each.config for each in generated.compile_results]
        self._compiled: dict[tuple[int, str], Any] = {}
        self.arg_names = [each.name for each in self.fn.params if not each.is_constexpr]
        self.arg_names += self._grid_meta.get("extra_launcher_args", ())

    def _compile(self, config: Any) -> tuple[Any, dict[str, Any], Any]:
        options = {"num_warps": config.num_warps, "num_stages": config.num_stages}
        constants = {name: options[name] for name in options.keys() & self._meta["signature"]}
        constants |= copy.deepcopy(self._meta["constants"]) | config.kwargs
        source = ASTSource(self.fn, self._meta["signature"], constants, self._meta["configs"][0])
        options |= {name: self._meta[name] for name in _OPTIONS if name in self._meta}
        grid = GridExpr.from_meta(self._grid_meta, config)
        return triton.compile(source, options=options), constants, grid

    def run(self, *args: Any, warmup: bool = False, **settings: Any) -> None:
        index = [config.all_kwargs() for config in self.configs].index(settings)
        key = index, hardware.current().name
        if key not in self._compiled:
            self._compiled[key] = self._compile(self.configs[index])
        kernel, constants, grid = self._compiled[key]
        if not warmup:
            named = dict(zip(self.arg_names, args, strict=True))
            values = constants | named
            kernel[grid.eval_slow(named)](*[values[name] for name in self._meta["signature"]])


@hide_from_dynamo
def _run(generated: Any, *args: Any, stream: Any = None, benchmark_run: bool = False) -> None:
    if "_tilesan_tuner" not in vars(generated):
        kernel = _Kernel(generated)
        zeroed = generated.reset_to_zero_arg_names
        generated._tilesan_tuner = triton.runtime.Autotuner(
            kernel, kernel.arg_names, kernel.configs, [], zeroed, None
        )
    generated._tilesan_tuner.run(*args)


def _properties(device: Any) -> Any:
    gpu = hardware.current()
    major, minor = gpu.capability
    facts = {
        "type": "cuda",
        "index": 0,
        "multi_processor_count": gpu.multiprocessors,
        "cc": 10 * major + minor,
        "major": major,
        "regs_per_multiprocessor": gpu.registers_per_multiprocessor,
        "max_threads_per_multi_processor": gpu.threads_per_multiprocessor,
        "max_threads_per_block": gpu.threads_per_block,
        "warp_size": gpu.warp_size,
    }
    return DeviceProperties(
        **{name: facts[name] for name in facts if name in DeviceProperties._fields}
    )


def install(undo: ExitStack) -> None:
    _generated.add_compiler(os.path.dirname(torch._inductor.__file__))
    replace(undo, CachingAutotuner, "precompile", do_nothing)
    replace(undo, CachingAutotuner, "run", _run)
    # Each generated file calls one of these, which would displace our driver.
    replace(undo, triton_helpers, "set_driver_to_cpu", do_nothing)
    replace(undo, triton_helpers, "set_driver_to_gpu", do_nothing)
    if pretence.active:
        replace(undo, DeviceProperties, "create", staticmethod(_properties))
