"""The binding of include/tilesan_layout.h."""

from ctypes import POINTER, Structure, c_bool, c_char, c_char_p, c_int, c_int64, c_size_t
from ctypes import c_void_p as pointer

from tilesan._core import bind
from tilesan._mesh_core import SiteFields

MAX_RANK = 12
NAME_BYTES = 64
MOST_NEAREST = 2
TILED = 0
INVALID, LEGAL = -1, 0


class LayoutFields(Structure):
    _fields_ = (
        ("kind", c_int),
        ("name", c_char * NAME_BYTES),
        ("rank", c_int),
        ("tile", c_int64 * MAX_RANK),
    )


class CutFields(Structure):
    _fields_ = (
        ("size", c_int64),
        ("start", c_int64),
        ("length", c_int64),
        ("is_integer", c_bool),
        ("is_dynamic", c_bool),
    )


class SliceFields(Structure):
    _fields_ = (("layout", LayoutFields), ("rank", c_int), ("cuts", CutFields * MAX_RANK))


_LAYOUT, _SLICE = POINTER(LayoutFields), POINTER(SliceFields)

layout_name = bind("layout_name", c_char_p, c_size_t)
layout_named = bind("layout_named", c_bool, c_char_p, c_int64, _LAYOUT)
layout_reduce = bind("layout_reduce", c_bool, _LAYOUT, c_int)
slice_judge = bind("slice_judge", c_int, _SLICE)
slice_nearest = bind("slice_nearest", c_int, _SLICE, _SLICE)
slice_alternative = bind("slice_alternative", c_bool, _SLICE, _LAYOUT)
report_add_slice = bind("report_add_slice", c_bool, pointer, _SLICE, POINTER(SiteFields), c_bool)
