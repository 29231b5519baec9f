"""Tells whether code that names an axis only asks if it is bound, by catching the NameError."""

import ast
import functools
import linecache
import os
from collections.abc import Iterator, Sequence
from types import FrameType

from tilesan._jax import frames

_EXACT = frozenset({"NameError"})
_BROAD = _EXACT | {"Exception", "BaseException"}


def is_expected(stack: Sequence[FrameType]) -> bool:
    """A handler inside the function being traced is a question, and so is a library's that names
    NameError. One that the script puts around a whole traced call catches a fault.
    """
    has_met_caller = has_left_trace = False
    for frame in stack:
        path = frame.f_code.co_filename
        is_users = frames.is_users(path)
        has_left_trace |= has_met_caller and _is_tracing(frame)
        has_met_caller |= is_users
        if is_users and not has_left_trace:
            wanted = _BROAD
        elif not is_users or f"-packages{os.sep}" in path:
            wanted = _EXACT
        else:
            continue
        if wanted & _caught(frame):
            return True
    return False


def _is_tracing(frame: FrameType) -> bool:
    module = frame.f_globals.get("__name__")
    return module in (
        "jax._src.interpreters.partial_eval",
        "jax._src.linear_util",
        "jax._src.shard_map",
        "jax._src.api",
        "jax._src.pjit",
    )


def _caught(frame: FrameType) -> set[str]:
    """The names of the exceptions that the frame would catch where it now is."""
    code = frame.f_code
    if not frames.is_users(code.co_filename) and "NameError" not in code.co_names:
        return set()
    guards = _guards("".join(linecache.getlines(code.co_filename, frame.f_globals)))
    if guards is None:
        return set(_EXACT.intersection(code.co_names))
    return {
        name
        for lines, name in guards
        if frame.f_lineno in lines and lines.start > code.co_firstlineno
    }


@functools.lru_cache(maxsize=32)
def _guards(source: str) -> list[tuple[range, str]] | None:
    try:
        return list(_guards_in(ast.parse(source))) if source else None
    except (SyntaxError, ValueError):
        return None


def _guards_in(tree: ast.AST) -> Iterator[tuple[range, str]]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Try):
            types = [each.type for each in node.handlers if not _only_passes_on(each)]
        elif isinstance(node, ast.With):
            calls = [item.context_expr for item in node.items]
            types = [call for call in calls if "suppress" in _names(call)]
        else:
            continue
        lines = range(node.body[0].lineno, (node.body[-1].end_lineno or 0) + 1)
        yield from ((lines, name) for each in types for name in _names(each))


def _only_passes_on(handler: ast.ExceptHandler) -> bool:
    last = handler.body[-1]
    always_raises = not any(isinstance(node, ast.Return) for node in ast.walk(handler))
    return isinstance(last, ast.Raise) and always_raises


def _names(expression: ast.expr | None) -> set[str]:
    if expression is None:
        return {"BaseException"}
    return {getattr(node, "id", None) or getattr(node, "attr", "") for node in ast.walk(expression)}
