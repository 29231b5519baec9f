"""Following the user's lines from the graph's nodes, through loop bodies, into generated code."""

import contextlib
import os
import re
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any

import torch
from torch._inductor import ir
from torch._inductor.codegen import wrapper
from torch._inductor.codegen.triton import TritonKernel, TritonScheduling
from torch._inductor.loop_body import InterpreterShim, LightTracer
from torch._inductor.utils import IndentedBuffer
from torch._inductor.virtualized import V

from tilesan._generated import Line
from tilesan._inductor import comments
from tilesan._patching import replace

_FRAME = re.compile(r'^\s*File "(.+)", line (\d+)', re.MULTILINE)
_LIBRARIES = tuple(
    os.path.join(os.path.dirname(path), "") for path in (torch.__file__, os.path.dirname(__file__))
)


class _Current(threading.local):
    """The user's line whose operations are being recorded or replayed."""

    line: Line | None = None


_current = _Current()


@contextmanager
def _at(line: Line | None) -> Iterator[None]:
    outer, _current.line = _current.line, line or _current.line
    try:
        yield
    finally:
        _current.line = outer


def _is_users(path: str) -> bool:
    return not path.startswith(_LIBRARIES) and path != contextlib.__file__


def _line_of(node: Any) -> Line | None:
    frames = _FRAME.findall(getattr(node, "stack_trace", None) or "")
    lines = [(path, int(line)) for path, line in frames if _is_users(path)]
    return lines[-1] if lines else None


def _within(line: Line | None, function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        with _at(line):
            return function(*args, **kwargs)

    return call


def _mark_loops(undo: ExitStack) -> None:
    """Each node is lowered to a function of an index, which calls those of the nodes fused in."""
    real_initialise, real_create = ir.Loops.__post_init__, LightTracer.create_node

    def initialise(loops: Any) -> None:
        real_initialise(loops)
        line = _line_of(getattr(V.graph, "current_node", None))
        loops._post_init_setattr("_tilesan_line", line)
        if line:
            loops._post_init_setattr("inner_fn", _within(line, loops.inner_fn))

    def create_node(tracer: Any, *args: Any, **kwargs: Any) -> Any:
        node = real_create(tracer, *args, **kwargs)
        node.meta["tilesan_line"] = _current.line
        return node

    replace(undo, ir.Loops, "__post_init__", initialise)
    replace(undo, LightTracer, "create_node", create_node)


def _line_of_buffer(scheduled: Any) -> Line | None:
    """For what is outside those functions, such as stores and templates."""
    buffer = getattr(scheduled, "node", None)
    line: Line | None = getattr(getattr(buffer, "data", None), "_tilesan_line", None)
    origins = [getattr(buffer, "origin_node", None), *getattr(buffer, "origins", ())]
    return line or next(filter(None, map(_line_of, origins)), None)


@contextmanager
def _commenting(kernel: Any, line: Line) -> Iterator[None]:
    """Put a comment before whatever is added to each of the kernel's parts."""
    parts = [kernel.indexing_code, kernel.loads, kernel.compute, kernel.stores]
    parts += [kernel.post_loop_combine, kernel.post_loop_store]
    before = [(part, len(part._lines)) for part in parts if isinstance(part, IndentedBuffer)]
    yield
    for part, length in before:
        comment = part.prefix() + comments.source(line)
        earlier = (each for each in reversed(part._lines[:length]) if comments.is_source(each))
        if len(part._lines) > length and next(earlier, None) != comment:
            part._lines.insert(length, comment)


def _comment_operations(undo: ExitStack) -> None:
    real = InterpreterShim.run_node

    def run_node(interpreter: Any, node: Any) -> Any:
        line, kernel = node.meta.get("tilesan_line"), V.kernel
        comment = isinstance(kernel, TritonKernel) and (
            line or _line_of_buffer(kernel.current_node)
        )
        with _at(line), _commenting(kernel, comment) if comment else nullcontext():
            return real(interpreter, node)

    replace(undo, InterpreterShim, "run_node", run_node)


def _calling_line() -> Line | None:
    """For a graph that is all PyTorch's own code, such as an optimizer's step."""
    frames = (frame for frame, _ in traceback.walk_stack(None))
    frame = next((each for each in frames if _is_users(each.f_code.co_filename)), None)
    return frame and (frame.f_code.co_filename, frame.f_lineno)


def _comment_kernels(undo: ExitStack) -> None:
    real_define = TritonScheduling.define_kernel
    name = "user_defined_triton_kernel_transitive_closure_source_code"
    real_copy = getattr(wrapper, name)

    def define_kernel(scheduling: Any, code: str, schedule: Any, *args: Any, **kwargs: Any) -> Any:
        if line := next(filter(None, map(_line_of_buffer, schedule)), None) or _calling_line():
            code = f"{comments.source(line)}\n{code}"
        return real_define(scheduling, code, schedule, *args, **kwargs)

    def copy_source(kernel: Any, *fused: Any) -> Any:
        code = real_copy(kernel, *fused)
        return code if any(fused) else f"{code}\n{comments.copy_of(kernel)}\n"

    replace(undo, TritonScheduling, "define_kernel", define_kernel)
    replace(undo, wrapper, name, copy_source)


def install(undo: ExitStack) -> None:
    _mark_loops(undo)
    _comment_operations(undo)
    _comment_kernels(undo)
