"""The compile-time values that a report names a launch by, as in `BLOCK=32, CAUSAL=True`."""

from collections.abc import Collection
from typing import Any

import triton

_LONGEST_VALUE = 32
_LONGEST_LIST = 120


def declared_constants(source: Any) -> dict[str, str]:
    """Those declared constexpr: Triton also makes constants of None and of integers that are 1."""
    return {
        parameter.name: _shorten(source.constants[parameter.num,])
        for parameter in source.fn.params
        if parameter.is_constexpr and (parameter.num,) in source.constants
    }


def describe(values: dict[str, str], tuned: Collection[str] = ()) -> str:
    """A long list is cut short, but never by the values that tell autotune configs apart."""
    items = {name: f"{name}={value}" for name, value in values.items()}
    room = _LONGEST_LIST - sum(len(items[name]) + 2 for name in items if name in tuned)
    kept = []
    for name, item in items.items():
        if name not in tuned:
            room -= len(item) + 2
        if name in tuned or room >= 0:
            kept.append(item)
    return ", ".join(kept if len(kept) == len(items) else [*kept, "..."])


def _shorten(value: Any) -> str:
    if isinstance(value, triton.language.constexpr):
        value = value.value
    text = repr(value) if isinstance(value, str) else str(getattr(value, "__name__", value))
    text = " ".join(text.split())
    return text if len(text) <= _LONGEST_VALUE else text[: _LONGEST_VALUE - 3] + "..."
