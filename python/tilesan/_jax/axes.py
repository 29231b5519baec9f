"""Turns the NameError that JAX raises for an unbound axis, as it traces, into a finding."""

import functools
from collections.abc import Callable
from contextlib import ExitStack
from types import FrameType
from typing import Any

from jax._src import core
from jax._src.lax import parallel

from tilesan import _launch, _mesh, _session
from tilesan._core import Status
from tilesan._jax import frames, probes
from tilesan._ledger import Ledger
from tilesan._patching import replace


def _kernel(stack: list[FrameType]) -> str | None:
    """The name of the function that Pallas is tracing as a kernel, if any."""
    name = None
    for frame in stack:
        code, module = frame.f_code, frame.f_globals.get("__name__")
        if module in ("jax._src.pallas.pallas_call", "jax._src.pallas.mpmd"):
            return name
        if module == "jax._src.pallas.core" and code.co_name in ("wrapped", "to_block_mapping"):
            return name if code.co_name == "wrapped" else None
        if frames.is_users(code.co_filename):
            name = code.co_name
    return None


def _report(name: Any, bound: Any) -> None:
    """Raises, unless the error is an answer to a question, or is silenced."""
    stack = list(frames.stack())
    if probes.is_expected(stack):
        return
    axes = [(str(axis), size) for axis, size in bound.items() if type(size) is int]
    place = frames.place(stack)
    kernel = _kernel(stack)
    is_wanted = _session.options().wants("unbound-axis", kernel, *place[:2], str(name))

    def add(report: int | None) -> None:
        _mesh.add_unbound_axis(report, axes, str(name), kernel, *place, is_wanted)

    alone = Ledger()
    alone.add(add)
    if alone.entries():
        raise _launch.failure(add, Status.FAULT) from None
    _session.record(add)


def _check(names: Any) -> None:
    environment = core.get_axis_env()
    for name in names if isinstance(names, (tuple, list)) else (names,):
        if not isinstance(name, int) and not environment.axis_exists(name):
            _report(name, environment.axis_sizes)
            return


def _explained(real: Callable[..., Any]) -> Callable[..., Any]:
    """With `check_vma`, these trip over a wrong name before JAX has looked it up."""

    @functools.wraps(real)
    def function(value: Any, axis_name: Any, *arguments: Any, **options: Any) -> Any:
        try:
            return real(value, axis_name, *arguments, **options)
        except (AssertionError, ValueError):
            _check(axis_name)
            raise

    return function


def install(undo: ExitStack) -> None:
    real_size, real_check = core.AxisEnv.axis_size, parallel._check_axis_names

    def axis_size(environment: Any, name: Any) -> Any:
        if not environment.axis_exists(name):
            _report(name, environment.axis_sizes)
        return real_size(environment, name)

    def check_axis_names(names: Any, *arguments: Any, **options: Any) -> Any:
        _check(tuple(names))
        return real_check(names, *arguments, **options)

    replace(undo, core.AxisEnv, "axis_size", axis_size)
    replace(undo, parallel, "_check_axis_names", check_axis_names)
    for owner, name in ((core, "pvary"), (parallel, "pvary"), (parallel, "_get_from")):
        replace(undo, owner, name, _explained(getattr(owner, name)))
    casts = {states: _explained(cast) for states, cast in parallel._pcast_funcs.items()}
    replace(undo, parallel, "_pcast_funcs", casts)
