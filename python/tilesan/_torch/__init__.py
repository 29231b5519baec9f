"""Everything that tilesan needs from PyTorch, apart from the CUDA stand-ins."""

from contextlib import ExitStack

import torch

from tilesan import _cuda
from tilesan._torch import addresses, empty, openmp, skipped

_has_gpu = False


def install(undo: ExitStack) -> None:
    global _has_gpu
    # is_available() would start the driver, which breaks later forks and CUDA_VISIBLE_DEVICES.
    _has_gpu = torch.cuda.device_count() > 0
    openmp.lend_threads()
    addresses.install(undo)
    empty.install(undo)
    skipped.install(undo)
    if not _has_gpu:
        undo.callback(_cuda.install())


def current_device() -> int:
    return int(torch.cuda.current_device()) if _has_gpu else 0
