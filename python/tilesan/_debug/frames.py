"""Python frames that stand for a kernel's, so that pdb can list and evaluate as it always does."""

import sys
import traceback
from collections.abc import Mapping
from types import FrameType
from typing import Any

from tilesan import _paths
from tilesan._debug.stack import Frame

_RUNNERS = ("_pytest", "pluggy", "runpy")


def stand_in(frame: Frame, extras: Mapping[str, Any]) -> FrameType:
    """`extras` are there unless the user has those names."""
    function = frame.function
    first = min(function.line, frame.line)
    code = compile("\n" * (frame.line - first) + "1 // 0", function.path, "exec")
    code = code.replace(co_name=function.name, co_firstlineno=first)
    # A comprehension at the prompt sees only globals.
    names = {**extras, **function.module_globals, **frame.variables}
    try:
        exec(code, names, dict(frame.variables))
    except ZeroDivisionError as error:
        # A frame that has ended keeps its line and its variables.
        return list(traceback.walk_tb(error.__traceback__)).pop()[0]
    raise AssertionError


def of_script() -> list[FrameType]:
    """The user's own frames on the way to the launch, outermost first."""
    frames: list[FrameType] = []
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        module = frame.f_globals.get("__name__")
        if module == "tilesan._script" or (frames and str(module).startswith(_RUNNERS)):
            break
        if not _paths.is_framework(module, frame.f_code.co_filename):
            frames.append(frame)
        frame = frame.f_back
    return frames[::-1]
