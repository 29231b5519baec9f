"""Making Inductor compile as for a GPU, and choose among kernels without timing them."""

import importlib
from contextlib import ExitStack
from typing import Any, NoReturn

import torch
from torch._inductor import compile_fx, ir, scheduler, utils
from torch._inductor.codegen.common import get_scheduling_for_device
from torch._inductor.graph import GraphLowering
from torch._inductor.lowering import lowerings
from torch._inductor.select_algorithm import (
    AlgorithmSelectorCache,
    ExternKernelCaller,
    TritonTemplateCaller,
)
from torch._inductor.virtualized import V

from tilesan import _launch
from tilesan._cuda.callers import pretence
from tilesan._cuda.placement import CUDA
from tilesan._inductor import origins, settings
from tilesan._patching import replace


def _create_backend(owner: Any, device: Any) -> Any:
    """The real one insists that a GPU has an index."""
    V.graph.add_device_info(device)
    return get_scheduling_for_device(device.type)(owner)


def _lower_attention(query: Any, *others: Any) -> Any:
    """The lowering has just asked where the query is. Start it again, and lie that once."""

    def get_device() -> Any:
        del query.get_device
        return CUDA

    query.get_device = get_device
    return lowerings[torch.ops.higher_order.flex_attention](query, *others)


def _take_the_cpu_for_a_gpu(undo: ExitStack) -> None:
    """In the parts that decide on fusion, the order of loops and padding."""
    for module in (compile_fx, ir, scheduler):
        replace(undo, module, "is_gpu", lambda device: device in ("cpu", "cuda"))
    replace(undo, scheduler.Scheduler, "create_backend", _create_backend)
    replace(undo, utils, "_use_template_for_cpu", lambda layout: False)
    # A kernel would take each tensor of no axes by value, even one that it writes.
    replace(undo, GraphLowering, "is_unspec_arg", lambda graph, name: False)
    attention = importlib.import_module("torch._inductor.kernel.flex.flex_attention")
    replace(undo, attention, "lower_cpu", _lower_attention)


def _prefer_templates(undo: ExitStack) -> None:
    real = AlgorithmSelectorCache.__call__

    def select(cache: Any, name: str, choices: list[Any], *args: Any, **kwargs: Any) -> Any:
        templates = [each for each in choices if isinstance(each, TritonTemplateCaller)]
        libraries = [each for each in choices if isinstance(each, ExternKernelCaller)]
        return real(cache, name, (templates or libraries or choices)[:1], *args, **kwargs)

    replace(undo, AlgorithmSelectorCache, "__call__", select)


def _refuse_ahead_of_time(*args: Any, **kwargs: Any) -> NoReturn:
    reason = "AOTInductor launches its kernels from C++; use `torch.compile` to have them checked"
    _launch.refuse("aot_compile", reason)


def install(undo: ExitStack) -> None:
    if not settings.has_triton():
        return
    caches = dict.fromkeys(("enable_autograd_cache", "enable_remote_autograd_cache"), False)
    settings.force(undo, torch._functorch.config, caches)
    origins.install(undo)
    _prefer_templates(undo)
    replace(undo, compile_fx, "compile_fx_aot", _refuse_ahead_of_time)
    if pretence.active:
        _take_the_cpu_for_a_gpu(undo)
