"""The user's lines in the tracebacks that JAX records."""

import functools
import os
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from types import CodeType, FrameType
from typing import Any

import jax
from jax._src.lib import xla_client

from tilesan import _generated

Frame = tuple[str, int, int]

_JAX = os.path.dirname(jax.__file__) + os.sep
JAX_INTERNALS = os.path.join(_JAX, "_src", "")
_PIPELINES = [
    os.path.join(JAX_INTERNALS, "pallas", name, "pipeline.py") for name in ("mosaic", "mosaic_gpu")
]
_TILESAN = os.path.dirname(os.path.dirname(__file__)) + os.sep
_STANDARD = (sysconfig.get_path("stdlib") + os.sep, os.path.dirname(functools.__file__) + os.sep)


@functools.cache
def _is_standard(path: str) -> bool:
    # Outside a virtual environment, packages are installed beneath the standard library.
    is_installed = f"-packages{os.sep}" in path
    return path.startswith("<frozen ") or (path.startswith(_STANDARD) and not is_installed)


@functools.cache
def is_users(path: str) -> bool:
    is_library = path.startswith((_JAX, _TILESAN)) or _generated.is_compilers(path)
    return not is_library and not _is_standard(path)


def _frame(code: CodeType, instruction: int) -> Frame:
    line, column, _, _ = xla_client.Traceback.code_addr2location(code, instruction)
    return _generated.trace_back(code.co_filename, line, column + 1)


def user_frames(traceback: Any) -> list[Frame]:
    """Innermost first. JAX ends a traceback at the function that it was tracing."""
    if traceback is None:
        return []
    frames = zip(*traceback.raw_frames(), strict=True)
    return [_frame(code, at) for code, at in frames if is_users(code.co_filename)]


def stack() -> Iterator[FrameType]:
    """The caller's, innermost first."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        yield frame
        frame = frame.f_back


def place(calls: Sequence[FrameType]) -> Frame:
    """The user's innermost line. JAX's own traceback is empty outside a trace."""
    for frame in calls:
        if is_users(path := frame.f_code.co_filename):
            line, column, _, _ = xla_client.Traceback.code_addr2location(
                frame.f_code, frame.f_lasti
            )
            return path, line, column + 1
    return "", 0, 0


def traced_function(traceback: Any) -> CodeType | None:
    """The outermost function that is not part of JAX's machinery."""
    codes = traceback.raw_frames()[0] if traceback is not None else []
    return next((code for code in reversed(codes) if is_kernel_code(code.co_filename)), None)


@functools.cache
def is_kernel_code(path: str) -> bool:
    """The user's, or that of a kernel that JAX ships."""
    return not path.startswith((JAX_INTERNALS, _TILESAN)) and not _is_standard(path)


def is_pipelined(traceback: Any) -> bool | None:
    """Whether `emit_pipeline`'s own code made the call; None if the traceback does not tell."""
    for code in traceback.raw_frames()[0] if traceback is not None else []:
        if code.co_filename in _PIPELINES:
            return True
        if is_kernel_code(code.co_filename):
            return False
    return None
