"""Code that builds Mosaic GPU's IR itself: its slices are judged, and its launches unchecked."""

import functools
import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from types import FrameType
from typing import Any, NoReturn

from tilesan import _launch, _layout, _session
from tilesan._core import Status
from tilesan._jax import frames, lowering
from tilesan._layout_core import CutFields, SliceFields
from tilesan._ledger import Ledger
from tilesan._patching import once_imported, replace
from tilesan._paths import Site, report_name

_PACKAGE = "jax.experimental.mosaic.gpu"
# What these slice, the user wrote as an operation: Pallas's is judged when the kernel is imported.
_LOWERINGS = ("jax._src.pallas.mosaic_gpu.", f"{_PACKAGE}.dialect_lowering")
_REASON = "plain Mosaic GPU code cannot be run; only its slices were checked, as it was built"


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _is_written_by_user(stack: Sequence[FrameType]) -> bool:
    for frame in stack:
        if _module(frame).startswith(_LOWERINGS):
            return False
        if frames.is_users(frame.f_code.co_filename):
            return True
    return False


def _kernel(stack: Sequence[FrameType]) -> str | None:
    """The name of the function that JAX has called to build the code, if any."""
    name = None
    for frame in stack:
        if _module(frame).startswith((*_LOWERINGS, f"{_PACKAGE}.core")):
            return name
        if frames.is_users(frame.f_code.co_filename):
            name = frame.f_code.co_name
    return None


def _slice(array: Any, index: Any) -> SliceFields | None:
    from jax.experimental.mosaic.gpu import utils

    try:
        parts = zip(array.shape, *utils.parse_indices(index, array.shape), strict=True)
        cuts = [
            CutFields(size, start, length, is_integer, False)
            if isinstance(start, int)
            else CutFields(size, 0, length, is_integer, True)
            for size, start, length, is_integer in parts
        ]
        return _layout.slice_of(_layout.Layout(array.layout), cuts)
    except Exception:
        # The index is wrong in any layout, and JAX has said how.
        return None


def _report(array: Any, index: Any) -> None:
    """Raises, unless the slice keeps the layout's rule or the finding is silenced."""
    stack = list(frames.stack())
    taken = _slice(array, index) if _is_written_by_user(stack) else None
    if taken is None:
        return
    kernel, place = _kernel(stack), frames.place(stack)
    is_wanted = _session.options().wants("tile-alignment", kernel, *place[:2])
    add = _layout.addition(taken, kernel, *place, is_wanted)
    alone = Ledger()
    alone.add(add)
    if alone.entries():
        raise _launch.failure(add, Status.FAULT) from None
    _session.record(add)


def _refuse(context: Any, *_: Any, module: Any, **__: Any) -> NoReturn:
    symbols = (op.attributes["sym_name"].value for op in module.body if "sym_name" in op.attributes)
    at = frames.user_frames(context.traceback)
    site = Site(report_name(at[0][0]), at[0][1]) if at else None
    _launch.refuse(_name_among(" ".join(symbols)), _REASON, site)


def _for_torch(bytecode: bytes, *_: Any, **__: Any) -> Callable[..., NoReturn]:
    name = _name_among(bytecode.decode("ascii", "replace"))
    return lambda *_: _launch.refuse(name, _REASON)


def _name_among(symbols: str) -> str:
    # `stable_mosaic_gpu` is the dialect of a serialised module.
    found = re.search(r"(?<!\w)(?!stable_)(\w+)_mosaic_gpu\b", symbols)
    return found[1] if found else "mosaic_gpu"


def _hook(undo: ExitStack) -> None:
    from jax.experimental.mosaic.gpu import core, fragmented_array

    real = fragmented_array.FragmentedArray.__getitem__

    @functools.wraps(real)
    def getitem(array: Any, index: Any) -> Any:
        try:
            return real(array, index)
        except (ValueError, NotImplementedError):
            _report(array, index)
            raise

    replace(undo, fragmented_array.FragmentedArray, "__getitem__", getitem)
    replace(undo, core, "_as_torch_gpu_kernel", _for_torch)
    lowering.lower_on_cpu(undo, core.mosaic_gpu_p, _refuse)


def install(undo: ExitStack) -> None:
    once_imported(undo, _PACKAGE, lambda: _hook(undo))
