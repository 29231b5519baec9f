"""The driver that Triton is given, and its benchmarks."""

import functools
import inspect
import sys
import time
from contextlib import ExitStack
from typing import Any

import triton
from triton._C import libtriton
from triton.backends.compiler import GPUTarget

from tilesan import _session
from tilesan._cuda import hardware
from tilesan._cuda.hardware import H100
from tilesan._patching import replace

_BENCHMARKS = ("do_bench", "do_bench_cudagraph", "do_bench_proton", "do_bench_cudagraph_proton")


def current_target() -> Any:
    major, minor = hardware.current().capability
    return GPUTarget("cuda", major * 10 + minor, H100.warp_size)


class _Utilities:
    def get_device_properties(self, device: Any = None) -> dict[str, int]:
        return {
            "max_shared_mem": H100.shared_bytes_per_block_optin,
            "max_num_regs": H100.registers_per_multiprocessor,
            "multiprocessor_count": hardware.current().multiprocessors,
            "warpSize": H100.warp_size,
            "sm_clock_rate": H100.clock_khz,
            "mem_clock_rate": H100.memory_clock_khz,
            "mem_bus_width": H100.memory_bus_bits,
        }

    def set_printf_fifo_size(self, size: int) -> None:
        """What a kernel prints is never cut short."""


class Driver:
    utils = _Utilities()

    @staticmethod
    def is_active() -> bool:
        return True

    def get_current_target(self) -> Any:
        return current_target()

    def get_device_capability(self, device: Any = None) -> tuple[int, int]:
        return hardware.current().capability

    def get_current_device(self) -> int:
        hooks = sys.modules.get("tilesan._torch")
        return 0 if hooks is None else int(hooks.current_device())

    def set_current_device(self, device: Any) -> None:
        self.get_device_interface().set_device(device)

    def get_current_stream(self, device: Any = None) -> int:
        return 0

    def get_device_interface(self) -> Any:
        import torch

        return torch.cuda

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cuda", self.get_current_device())

    def get_benchmarker(self) -> Any:
        return triton.testing.do_bench

    def get_empty_cache_for_benchmark(self) -> None:
        """Timings mean nothing here, so there is no cache to flush."""

    def clear_cache(self, cache: None) -> None:
        pass

    def map_python_to_cpp_type(self, name: str) -> Any:
        from triton.backends.nvidia.driver import ty_to_cpp

        return ty_to_cpp(name)


class _Cublas:
    """Scripts make one as they are imported, to compare their kernels with."""

    def __init__(self, workspace: Any) -> None:
        pass

    def matmul(self, a: Any, transposed_b: Any, out: Any) -> None:
        out.copy_(a.float() @ transposed_b.float().T)


def calling_once(real: Any) -> Any:
    """A benchmark that times a single call: more would check nothing new."""
    signature = inspect.signature(real)

    @functools.wraps(real)
    def benchmark(*args: Any, **kwargs: Any) -> Any:
        if not _session.opened:
            return real(*args, **kwargs)
        call = signature.bind(*args, **kwargs)
        call.apply_defaults()
        for tensor in call.arguments["grad_to_none"] or ():
            tensor.grad = None
        start = time.perf_counter_ns()
        call.arguments["fn"]()
        milliseconds = max(time.perf_counter_ns() - start, 1) / 1e6
        quantiles, mode = call.arguments["quantiles"], call.arguments["return_mode"]
        return triton.testing._summarize_statistics([milliseconds], quantiles, mode)

    return benchmark


def install(undo: ExitStack) -> None:
    config = triton.runtime.driver
    undo.callback(config.set_active, config._active)
    config.set_active(Driver())
    # reset_active() goes back to the default.
    replace(undo, config, "_default", config.active)
    if nvidia := getattr(libtriton, "nvidia", None):
        replace(undo, nvidia.cublas, "CublasLt", _Cublas)
    for name in _BENCHMARKS:
        if hasattr(triton.testing, name):
            replace(undo, triton.testing, name, calling_once(getattr(triton.testing, name)))
