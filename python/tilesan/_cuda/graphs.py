"""CUDA graphs are refused: a capture here would run the work once, and a replay not at all."""

from contextlib import ExitStack
from typing import Any, NoReturn

import torch

from tilesan._cuda.memory import MemPool
from tilesan._cuda.patching import replace_exports


def _refuse(*args: Any, **kwargs: Any) -> NoReturn:
    raise NotImplementedError(
        "tilesan cannot capture or replay CUDA graphs without a GPU: "
        "call the captured code directly to have its kernels checked"
    )


class Graph:
    """Can be made, since programs often do so before they decide whether to capture."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    capture_begin = capture_end = replay = __enter__ = __exit__ = _refuse


def install(undo: ExitStack) -> None:
    replace_exports(
        undo,
        torch.cuda,
        CUDAGraph=Graph,
        graph=Graph,
        graph_pool_handle=lambda: MemPool().id,
        is_current_stream_capturing=lambda: False,
        # The results are the same without the graph.
        make_graphed_callables=lambda callables, *args, **kwargs: callables,
    )
    replace_exports(undo, torch.accelerator, Graph=Graph)
