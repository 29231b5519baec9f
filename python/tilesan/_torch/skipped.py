"""Following uncomputed results through PyTorch's operations, while `addresses_only` is on."""

import functools
import threading
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from tilesan import _session, _skipped
from tilesan._patching import replace
from tilesan._torch.hiding import hide_from_dynamo
from tilesan._torch.tensors import Unobserved

# These make or fill a tensor with no regard to what their first argument holds.
_IGNORE_FIRST = {
    *(f"{kind}_like" for kind in ("empty", "full", "ones", "rand", "randint", "randn", "zeros")),
    *(f"new_{kind}" for kind in ("empty", "empty_strided", "full", "ones", "zeros")),
    *("copy_", "exponential_", "fill_", "normal_", "random_", "uniform_", "zero_"),
}
_TRUTHS = (torch.bool, torch.uint8)


def _tensors(value: Any) -> Iterator[Any]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from _tensors(item)


def _owner(tensor: Any) -> Any:
    """None for the tensors that have no storage, such as sparse ones."""
    try:
        return tensor.untyped_storage()
    except RuntimeError:
        return None


def _is_skipped(tensor: Any) -> bool:
    return _skipped.is_marked(_owner(tensor))


def _holds_integers(tensor: Any) -> bool:
    return not (
        tensor.dtype.is_floating_point or tensor.dtype.is_complex or tensor.dtype == torch.bool
    )


def _covers_storage(tensor: Any) -> bool:
    return bool(tensor.is_contiguous() and tensor.nbytes == _owner(tensor).nbytes())


def _arguments(func: Any, args: Any, kwargs: Any) -> tuple[list[Any], list[Any]]:
    """The tensors whose contents it reads, and those that it writes."""
    read: list[Any] = []
    written: list[Any] = []
    for index, parameter in enumerate(func._schema.arguments):
        tensors = list(_tensors(args[index] if index < len(args) else kwargs.get(parameter.name)))
        if parameter.alias_info is not None and parameter.alias_info.is_write:
            written += tensors
        if not (parameter.is_out or (index == 0 and func._opname in _IGNORE_FIRST)):
            read += tensors
    return read, written


def _tells_the_script(func: Any, read: list[Any], result: Any) -> bool:
    """Whether an integer, or the shape of a result, comes of what was not computed."""
    if type(result) is int:
        return torch.Tag.data_dependent_output in func.tags
    if func._opname in ("index", "masked_select"):
        return any(each.dtype in _TRUTHS and _is_skipped(each) for each in read[1:])
    return torch.Tag.dynamic_output_shape in func.tags


def _spread(func: Any, args: Any, kwargs: Any, result: Any) -> None:
    is_operator = isinstance(func, torch._ops.OpOverload)
    read, written = _arguments(func, args, kwargs) if is_operator else (list(_tensors(args)), [])
    if any(map(_is_skipped, read)):
        for owner in map(_owner, (*written, *_tensors(result))):
            if owner is not None:
                _skipped.mark(owner)
        if is_operator and _tells_the_script(func, read, result):
            _skipped.note_escape()
        return
    for tensor in written:
        if _is_skipped(tensor) and _covers_storage(tensor):
            _skipped.mark(_owner(tensor), False)


class _Follower(TorchDispatchMode):  # type: ignore[misc]
    supports_higher_order_operators = True

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # that would import it

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True

    @hide_from_dynamo
    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        with Unobserved():
            _spread(func, args, kwargs or {}, result)
        return result


def _watching(real: Any) -> Any:
    """For the ways out of a tensor that are no operator."""

    @functools.wraps(real)
    @hide_from_dynamo
    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        with Unobserved():
            if _is_skipped(self) and _holds_integers(self):
                _skipped.note_escape()
        return real(self, *args, **kwargs)

    return method


class _Following(threading.local):
    """PyTorch keeps its modes by thread."""

    def __init__(self) -> None:
        self.undo: ExitStack | None = None

    def stop(self) -> None:
        if self.undo is not None:
            self.undo.close()
        self.undo = None

    def follow_options(self) -> None:
        if not any(session.options.addresses_only for session in _session.opened):
            self.stop()
        elif self.undo is None:
            self.undo = ExitStack()
            self.undo.enter_context(_Follower())
            for name in ("numpy", "tolist"):
                replace(self.undo, torch.Tensor, name, _watching(getattr(torch.Tensor, name)))


def install(undo: ExitStack) -> None:
    following = _Following()
    following.follow_options()
    _session.option_watchers.append(following.follow_options)
    undo.callback(_session.option_watchers.remove, following.follow_options)
    undo.callback(following.stop)
