"""The binding of include/tilesan_mesh.h."""

import operator
from collections.abc import Sequence
from ctypes import POINTER, Structure, c_bool, c_char_p, c_int, c_int64, c_size_t, c_uint32
from ctypes import c_void_p as pointer
from typing import Any

from tilesan import _sources
from tilesan._core import bind, encode
from tilesan._paths import report_name

INVALID = UNKNOWN_BEGIN = -1
LARGEST = 2**63 - 1


class MeshFields(Structure):
    _fields_ = (("rank", c_size_t), ("names", POINTER(c_char_p)), ("sizes", POINTER(c_int64)))


class SiteFields(Structure):
    _fields_ = (
        ("kernel", c_char_p),
        ("file", c_char_p),
        ("text", c_char_p),
        ("line", c_uint32),
        ("column", c_uint32),
    )


_MESH = POINTER(MeshFields)
_ALONG = (_MESH, POINTER(c_int), c_size_t)

mesh_size = bind("mesh_size", c_int64, _MESH)
mesh_axis = bind("mesh_axis", c_int, _MESH, c_char_p)
mesh_position = bind("mesh_position", c_int64, *_ALONG, c_int64)
mesh_device = bind("mesh_device", c_int64, *_ALONG, c_int64, c_int64)
mesh_groups = bind("mesh_groups", c_int64, *_ALONG, pointer)
padding = bind("padding", c_int64, c_int64, c_int64, c_int64, c_int64)
report_add_unbound_axis = bind(
    "report_add_unbound_axis", c_bool, pointer, _MESH, c_char_p, POINTER(SiteFields), c_bool
)


def mesh_fields(axes: Sequence[tuple[str, int]]) -> MeshFields:
    names = (c_char_p * len(axes))(*(encode(name) for name, _ in axes))
    sizes = (c_int64 * len(axes))(*(size for _, size in axes))
    return MeshFields(len(axes), names, sizes)


def site_fields(kernel: str | None, path: str, line: int, column: int) -> SiteFields:
    return SiteFields(
        None if kernel is None else encode(kernel),
        report_name(path) if path else None,
        encode(_sources.text(path)),
        line or 0,
        column or 0,
    )


def integer(value: Any, what: str) -> int:
    """One that the library can take: ctypes would drop its high bits in silence."""
    try:
        number = operator.index(value)
    except TypeError:
        number = None
    if number is None or isinstance(value, bool):
        raise TypeError(f"{what} must be an integer, not {type(value).__name__}")
    if abs(number) > LARGEST:
        raise ValueError(f"{what} does not fit in 64 bits")
    return number
