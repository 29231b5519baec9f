"""The facts of the GPU that scripts are told they have. Importing this does not import torch."""

import functools
from dataclasses import dataclass, replace

from tilesan import _session, _targets


@dataclass(frozen=True)
class Hardware:
    name: str
    capability: tuple[int, int]
    multiprocessors: int
    warp_size: int
    threads_per_block: int
    threads_per_multiprocessor: int
    registers_per_multiprocessor: int
    shared_bytes_per_block: int
    shared_bytes_per_block_optin: int
    shared_bytes_per_multiprocessor: int
    l2_bytes: int
    memory_bytes: int
    memory_bus_bits: int
    memory_clock_khz: int
    clock_khz: int


H100 = Hardware(
    name="NVIDIA H100 80GB HBM3",
    capability=(9, 0),
    multiprocessors=132,
    warp_size=32,
    threads_per_block=1024,
    threads_per_multiprocessor=2048,
    registers_per_multiprocessor=65536,
    shared_bytes_per_block=48 << 10,
    shared_bytes_per_block_optin=227 << 10,
    shared_bytes_per_multiprocessor=228 << 10,
    l2_bytes=50 << 20,
    memory_bytes=80 << 30,
    memory_bus_bits=5120,
    memory_clock_khz=2_619_000,
    clock_khz=1_980_000,
)


def current() -> Hardware:
    """That of the target. What the target does not tell is as on an H100."""
    return _hardware(_session.options().target)


@functools.cache
def _hardware(target: str) -> Hardware:
    gpu = _targets.gpu(target)
    return replace(
        H100, name=gpu.device_kind, capability=gpu.capability, multiprocessors=gpu.multiprocessors
    )
