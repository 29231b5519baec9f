"""Marking where hints are written, which Triton's IR does not say.

Triton hangs a hint on the operation that made the value, and drops one on an argument or a loop's
index. The marker is a cast that nothing uses, with the hint as an attribute of ours.
"""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from triton._C.libtriton import ir
from triton.language.semantic import TritonSemantic

from tilesan._patching import replace


def _marking(name: str) -> Callable[[Any, Any, list[int]], Any]:
    real = getattr(TritonSemantic, name)

    def hint(semantic: Any, value: Any, numbers: list[int]) -> Any:
        hinted = real(semantic, value, numbers)
        marker = semantic.builder.create_bitcast(value.handle, value.handle.get_type())
        marker.set_attr(f"tilesan.{name}", ir.make_attr(numbers, marker.get_context()))
        return hinted

    return hint


_HINTS = {name: _marking(name) for name in ("multiple_of", "max_contiguous", "max_constancy")}


def mark(undo: ExitStack) -> None:
    for name, hint in _HINTS.items():
        replace(undo, TritonSemantic, name, hint)


def are_marked_in(text: str) -> bool:
    return any(f"tilesan.{name}" in text for name in _HINTS)
