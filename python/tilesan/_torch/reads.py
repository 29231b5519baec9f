"""PyTorch's own reads of what a kernel has left unwritten: the binding of tilesan_reads.h."""

from collections.abc import Callable
from ctypes import POINTER, Structure, c_bool, c_char_p, c_int64, c_size_t, c_uint32
from ctypes import c_void_p as pointer
from typing import Any

import torch

from tilesan import _session
from tilesan._arguments import View, Writer
from tilesan._core import allocated, bind, encode
from tilesan._mesh_core import SiteFields, site_fields
from tilesan._paths import full_path, user_site
from tilesan._torch.tensors import Unobserved, view_of

# These mix or compare elements, so garbage in one is not simply sliced away afterwards.
_MIXING = frozenset(
    """
    __matmul__ addmm allclose amax amin argmax argmin bmm cumsum dot equal ge gt isclose item le
    linalg_norm linalg_vector_norm linear log_softmax logsumexp lt matmul max mean min mm norm prod
    softmax std sum var
    """.split()  # noqa: SIM905
)
# An unwritten element stays one in the results of these, where its bits survive.
_PASSING = frozenset(
    """
    __rsub__ abs add clone contiguous div flatten mul neg pow reshape square sub
    """.split()  # noqa: SIM905
)
_WATCHED = _MIXING | _PASSING
_FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)


class _Floats(Structure):
    _fields_ = (
        ("memory", pointer),
        ("bytes", c_size_t),
        ("offset", c_size_t),
        ("dtype", c_char_p),
        ("element_bytes", c_size_t),
        ("rank", c_size_t),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
    )


class _Place(Structure):
    _fields_ = (("file", c_char_p), ("line", c_uint32))


class _Read(Structure):
    _fields_ = (
        ("operation", c_char_p),
        ("tensor", _Floats),
        ("site", SiteFields),
        ("launched", _Place),
        ("allocated", _Place),
    )


_count_unwritten = bind("count_unwritten", c_int64, POINTER(_Floats))
_report_add_read = bind("report_add_read", c_bool, pointer, POINTER(_Read), c_bool)


def _floats(view: View) -> _Floats:
    storage, offset, dtype, width, shape, strides = view
    numbers = c_int64 * len(shape)
    layout = len(shape), numbers(*shape), numbers(*strides)
    return _Floats(storage.address, storage.size, offset, dtype, width, *layout)


def _float_storage(value: Any) -> Any:
    if type(value) not in (torch.Tensor, torch.nn.Parameter) or value.dtype not in _FLOATS:
        return None
    try:
        return value.untyped_storage()
    except RuntimeError:
        return None


def _check(operation: str, tensor: Any, writer: Writer) -> None:
    view = view_of(tensor, b"")
    floats = _floats(view)
    if _count_unwritten(floats) <= 0:
        if tensor.is_contiguous() and tensor.nbytes == view.storage.size:
            view.storage.owner._tilesan_writer = None
        return
    file, line = user_site()
    path = full_path(file.decode()) if file else ""
    site = site_fields(writer.kernel, path, line, 0)
    read = _Read(encode(operation), floats, site, writer.launched_at, writer.allocated_at)
    wanted = _session.options().wants("uninitialized", writer.kernel, path, line)

    def add(report: int | None) -> None:
        allocated(_report_add_read(report, read, wanted))

    _session.record(add)


def watch(run: Callable[..., Any], func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """`run(func, args, kwargs)`, with a look at the operands that a kernel has written to."""
    name = getattr(func, "__name__", "")
    if name not in _WATCHED or kwargs.get("equal_nan"):
        return run(func, args, kwargs)
    passed_on = None
    with Unobserved():
        for operand in args:
            writer = getattr(_float_storage(operand), "_tilesan_writer", None)
            if writer is not None and name in _MIXING:
                _check(name, operand, writer)
            elif writer is not None:
                passed_on = writer
    result = run(func, args, kwargs)
    if passed_on is not None:
        with Unobserved():
            if (storage := _float_storage(result)) is not None:
                storage._tilesan_writer = passed_on
    return result
