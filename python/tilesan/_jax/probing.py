"""Watches the user's frames while JAX traces a kernel, and binds a probe at each statement.

A jaxpr has no names, so this is where the debugger gets them. probed_jaxprs.py takes the probes
out again, for the kernel that is checked.
"""

import ast
import functools
import inspect
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType
from typing import Any

import jax
from jax._src import core
from jax._src.interpreters import partial_eval as pe

from tilesan import _sources
from tilesan._debug.outline import Call, Function, Part, Probe, Statement, Variable, lines_of
from tilesan._jax import frames
from tilesan._jax.probed_jaxprs import probe_p
from tilesan._jax.probed_values import Description
from tilesan._patching import replace

_KERNELS = ("pallas_call kernel", "pallas_core_map", "mpmd_map", "core_map")
_LIBRARIES = ("jaxlib", "ml_dtypes", "numpy", "opt_einsum", "scipy", "typing_extensions")

_threads = threading.local()


@functools.cache
def _in_kernel() -> Any:
    """Part of JAX's cache keys, so that a jitted function has probes in kernels, and only there."""
    return jax.make_user_context(False)


@functools.lru_cache(64)
def _statements(source: str) -> dict[int, range]:
    try:
        nodes = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.stmt)]
    except (SyntaxError, ValueError):
        return {}
    return {line: lines for lines in map(lines_of, nodes) for line in lines}


def _has_probes(frame: FrameType) -> bool:
    """The user's code does, and so do the kernels that JAX ships."""
    if frame.f_code.co_filename == "<string>":  # as a dataclass's methods are
        return False
    module = str(frame.f_globals.get("__name__"))
    if frames.is_users(frame.f_code.co_filename):
        return module.partition(".")[0] not in _LIBRARIES
    return module.startswith("jax.experimental.pallas.ops.")


def _traced_for(trace: Any) -> str:
    is_dynamic = isinstance(trace, pe.DynamicJaxprTrace)
    return str(getattr(trace.frame.debug_info, "traced_for", "")) if is_dynamic else ""


class _Tracing:
    """Of one kernel."""

    def __init__(self, trace: Any) -> None:
        self._trace = trace
        self.depth = 0
        self.seen: set[tuple[str, range]] = set()

    def open_traces(self) -> list[Any]:
        """From the innermost to the kernel's own; none where a probe has no place."""
        traces = [core.trace_ctx.trace]
        while traces[-1] is not self._trace:
            if traces[-1] is None or "index_map" in _traced_for(traces[-1]):
                return []
            traces.append(getattr(traces[-1], "parent_trace", None))
        return traces

    def on_call(self, frame: FrameType, event: str, _: Any) -> Any:
        code = frame.f_code
        if not code.co_flags & inspect.CO_NEWLOCALS or not _has_probes(frame):
            return None
        # A comprehension, or a lambda within the kernel, is only part of a statement.
        is_part = code.co_name.startswith("<") and (self.depth or code.co_name != "<lambda>")
        return _Call(self, frame).on_event if not is_part and self.open_traces() else None


class _Call:
    def __init__(self, tracing: _Tracing, frame: FrameType) -> None:
        code = frame.f_code
        path, line = code.co_filename, code.co_firstlineno
        self._tracing = tracing
        self._function = Function(path, code.co_name, line, tracing.depth, frame.f_globals)
        self._statements = _statements(_sources.text(path))
        self._kept: dict[str, Description] = {}
        self._lines = self._lines_at(line)
        tracing.depth += 1
        bind(Call(self._function))
        self._keep_changes(frame)
        # A `def` within the kernel is a statement of the function round it.
        if (path, self._lines) not in tracing.seen:
            bind(Statement(self._function, self._lines))

    def _lines_at(self, line: int) -> range:
        return self._statements.get(line) or range(line, line + 1)

    def on_event(self, frame: FrameType, event: str, _: Any) -> Any:
        if event == "return":
            self._tracing.depth -= 1
            self._keep_changes(frame)
            bind(Statement(self._function, self._lines, returns=True))
            bind(Call(self._function, is_over=True))
        elif event == "line" and (lines := self._lines_at(frame.f_lineno)) != self._lines:
            self._lines = lines
            self._tracing.seen.add((self._function.path, lines))
            self._keep_changes(frame)
            bind(Statement(self._function, lines))
        return self.on_event

    def _keep_changes(self, frame: FrameType) -> None:
        traces = self._tracing.open_traces()
        for name, value in list(frame.f_locals.items()):
            described = Description(value, traces)
            if name in self._kept and self._kept[name].is_like(described):
                continue
            self._kept[name] = described
            variable = Variable(self._function, name, described.show)
            for index, (operands, ref) in enumerate(described.parts or [((), None)]):
                bind(Part(variable, index), *operands, ref=ref)


def bind(probe: Probe, *operands: Any, ref: Any = None) -> None:
    probe_p.bind(*operands, probe=probe, ref=ref)


@contextmanager
def paused() -> Iterator[None]:
    """No trace that begins meanwhile is taken for a new kernel."""
    was_paused, _threads.is_paused = getattr(_threads, "is_paused", False), True
    try:
        yield
    finally:
        _threads.is_paused = was_paused


def install(undo: ExitStack) -> None:
    real = core.set_current_trace
    in_kernel = _in_kernel()

    @contextmanager
    def watched(trace: Any, *args: Any, **kwargs: Any) -> Iterator[None]:
        outer = sys.gettrace()
        with real(trace, *args, **kwargs), in_kernel(True), paused():
            sys.settrace(_Tracing(trace).on_call)
            try:
                yield
            finally:
                sys.settrace(outer)

    def set_current_trace(trace: Any, *args: Any, **kwargs: Any) -> Any:
        is_kernel = _traced_for(trace) in _KERNELS and not getattr(_threads, "is_paused", False)
        return (watched if is_kernel else real)(trace, *args, **kwargs)

    # What was traced without probes must not serve with them, nor the other way round.
    jax.clear_caches()
    undo.callback(jax.clear_caches)
    replace(undo, core, "set_current_trace", set_current_trace)
