"""Stand-ins that let PyTorch code written for CUDA run on a machine with no GPU.

Tensors stay in CPU memory. `placement` records which ones the script believes are on the device,
`mode` keeps that record through every operation, and the other files each replace one part of
`torch.cuda`. Importing this package does not import torch.
"""

from collections.abc import Callable
from contextlib import ExitStack

from tilesan._cuda.hardware import H100

__all__ = ["H100", "install"]


def install() -> Callable[[], None]:
    """Put the stand-ins in place, and return a function that takes them away.

    While they are in place, another call changes nothing, and neither does its undoing.
    """
    from tilesan._cuda import (
        callers,
        custom_ops,
        devices,
        generators,
        graphs,
        host_data,
        legacy,
        memory,
        mode,
        products,
        streams,
        threads,
    )

    if callers.pretence.active:
        return lambda: None
    parts = (host_data, devices, streams, graphs, memory, generators, legacy, custom_ops)
    with ExitStack() as undo:
        for part in (*parts, products, callers, mode, threads):
            part.install(undo)
        return undo.pop_all().close
