"""Finding, choosing and describing the device, in `torch.cuda` and `torch.accelerator`."""

import uuid
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, NoReturn

import torch

from tilesan._cuda import hardware
from tilesan._cuda.callers import by_caller
from tilesan._cuda.hardware import H100
from tilesan._cuda.patching import do_nothing, replace_exports
from tilesan._cuda.placement import CUDA, DEVICE, HOST, place_named
from tilesan._patching import replace

_CUDA_VERSION = "12.8"


@dataclass(frozen=True)
class Properties:
    """The H100's facts under the names of `torch.cuda.get_device_properties`."""

    name: str = H100.name
    gcnArchName: str = H100.name
    major: int = H100.capability[0]
    minor: int = H100.capability[1]
    total_memory: int = H100.memory_bytes
    multi_processor_count: int = H100.multiprocessors
    warp_size: int = H100.warp_size
    max_threads_per_block: int = H100.threads_per_block
    max_threads_per_multi_processor: int = H100.threads_per_multiprocessor
    regs_per_multiprocessor: int = H100.registers_per_multiprocessor
    shared_memory_per_block: int = H100.shared_bytes_per_block
    shared_memory_per_block_optin: int = H100.shared_bytes_per_block_optin
    shared_memory_per_multiprocessor: int = H100.shared_bytes_per_multiprocessor
    L2_cache_size: int = H100.l2_bytes
    clock_rate: int = H100.clock_khz
    memory_clock_rate: int = H100.memory_clock_khz
    memory_bus_width: int = H100.memory_bus_bits
    is_integrated: int = 0
    is_multi_gpu_board: int = 0
    pci_bus_id: int = 0
    pci_device_id: int = 0
    pci_domain_id: int = 0
    uuid: str = str(uuid.UUID(int=0))


def select(device: Any = None) -> None:
    """Check a choice of device. As on a GPU, None and a negative index keep the current one."""
    if device is None or (isinstance(device, int) and device < 0):
        return
    if place_named(device) is not DEVICE:
        raise ValueError(f"Expected a cuda device, but got: {device}")


def _properties(device: Any = None) -> Properties:
    select(device)
    gpu = hardware.current()
    return Properties(
        gpu.name, gpu.name, *gpu.capability, multi_processor_count=gpu.multiprocessors
    )


class DeviceGuard:
    def __init__(self, device: Any) -> None:
        select(device)
        self.idx = 0

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        pass


def _index(device: Any, optional: bool = False, allow_cpu: bool = False) -> int:
    if allow_cpu and device is not None and place_named(device) is HOST:
        return -1
    select(device)
    return 0


def _exchange(index: int) -> int:
    select(index)
    return -1 if index < 0 else 0


def _empty_strided(size: Any, stride: Any, dtype: Any) -> Any:
    return torch.empty_strided(size, stride, dtype=dtype, device=CUDA)


def _missing_binding(name: str) -> NoReturn:
    hint = ": it needs a real GPU, and tilesan has no stand-in for it" if "_cuda_" in name else ""
    raise AttributeError(f"module 'torch._C' has no attribute {name!r}{hint}")


def install(undo: ExitStack) -> None:
    replace(undo, torch._C, "__getattr__", _missing_binding)
    for package in (torch.cuda, torch.accelerator):
        replace_exports(
            undo,
            package,
            is_available=by_caller(True, False),
            device_count=by_caller(1, 0),
            synchronize=select,
        )
    replace_exports(
        undo,
        torch.cuda,
        _initialized=True,
        is_initialized=by_caller(True, False),
        current_device=lambda: 0,
        set_device=select,
        device=DeviceGuard,
        _get_device_index=_index,
        _exchange_device=_exchange,
        _maybe_exchange_device=_exchange,
        get_device_properties=_properties,
        get_arch_list=lambda: ["sm_{}{}".format(*hardware.current().capability)],
        set_sync_debug_mode=do_nothing,
        get_sync_debug_mode=lambda: 0,
        _sleep=do_nothing,
    )
    replace_exports(
        undo,
        torch.accelerator,
        current_accelerator=by_caller(torch.device("cuda"), torch._C._accelerator_getAccelerator()),
        current_device_index=lambda: 0,
        current_device_idx=lambda: 0,
        set_device_index=select,
        set_device_idx=select,
        device_index=DeviceGuard,
    )
    accelerator = by_caller(torch.device("cuda"), torch._C._get_accelerator())
    replace(undo, torch._C, "_get_accelerator", accelerator)
    torch.get_device_module.cache_clear()
    undo.callback(torch.get_device_module.cache_clear)
    replace(undo, torch.backends.cuda, "is_built", by_caller(True, torch.backends.cuda.is_built()))
    replace(undo, torch.version, "cuda", torch.version.cuda or _CUDA_VERSION)
    marks = ("range_push", "range_pop", "range_start", "range_end", "mark")
    replace_exports(undo, torch.cuda.nvtx, **dict.fromkeys(marks, lambda *args, **kwargs: 0))
    replace_exports(undo, torch.cuda.profiler, start=do_nothing, stop=do_nothing)
    # Code printed by Inductor, which people paste into scripts, allocates with this.
    replace(undo, torch._C._dynamo.guards, "_empty_strided_cuda", _empty_strided)
