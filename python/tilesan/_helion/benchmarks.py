"""Helion's benchmarks, which time a single call as Triton's do: more would check nothing new."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from helion.autotuner import benchmarking

from tilesan import _session
from tilesan._patching import replace


def _replace(undo: ExitStack, name: str, stand_in: Callable[..., Any]) -> None:
    """A module that imports it meanwhile keeps it after the session."""
    real = getattr(benchmarking, name)

    def function(*args: Any, **kwargs: Any) -> Any:
        return (stand_in if _session.opened else real)(*args, **kwargs)

    replace(undo, benchmarking, name, function)


def _time_each(fns: list[Callable[[], Any]], **options: Any) -> list[Any]:
    return [benchmarking.do_bench(function) for function in fns]


def install(undo: ExitStack) -> None:
    if "triton" not in sys.modules:
        return
    from tilesan._triton.driver import calling_once

    for suffix in ("", "_generic"):
        name = f"do_bench{suffix}"
        replace(undo, benchmarking, name, calling_once(getattr(benchmarking, name)))
        _replace(undo, f"compute_repeat{suffix}", lambda *args, **kwargs: 1)
        _replace(undo, f"interleaved_bench{suffix}", _time_each)
