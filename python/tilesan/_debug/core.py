"""The binding of src/debug/debug.h and src/vm/probes.h."""

from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    c_bool,
    c_char_p,
    c_int32,
    c_int64,
    c_size_t,
    c_uint64,
)
from ctypes import c_void_p as pointer

from tilesan._core import bind
from tilesan._trace.core import Sample
from tilesan._trace.programs import MOST_AXES

_MOST_MESH_AXES, _MOST_RANK = 16, 24

Stop = CFUNCTYPE(None, pointer, c_int64, c_char_p)


class Watch(Structure):
    _fields_ = (
        ("tag", c_int64),
        ("first", c_int32 * MOST_AXES),
        ("last", c_int32 * MOST_AXES),
        ("sample", POINTER(Sample)),
    )


class Debugger(Structure):
    _fields_ = (
        ("stop", Stop),
        ("watches", POINTER(Watch)),
        ("watch_count", c_int64),
        ("followed", pointer),
        ("stops_at_errors", c_int64),
        ("time", c_int64),
        ("steps", c_int32 * MOST_AXES),
    )


class Position(Structure):
    _fields_ = (
        ("rank", c_int32),
        ("ids", c_int32 * MOST_AXES),
        ("mesh_rank", c_int32),
        ("device", c_int32 * _MOST_MESH_AXES),
        ("core", c_int32),
        ("thread", c_int32),
    )


class Lanes(Structure):
    _fields_ = (
        ("rank", c_int32),
        ("dims", c_int32 * _MOST_RANK),
        ("lane_bytes", c_int32),
        ("data", pointer),
        ("is_defined", pointer),
    )


class Tensor(Structure):
    _fields_ = (
        ("dtype", c_char_p),
        ("element_bytes", c_int64),
        ("rank", c_size_t),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
    )


class Buffer(Structure):
    _fields_ = (
        ("name", c_char_p),
        ("memory", pointer),
        ("bytes", c_int64),
        ("start", c_int64),
        ("address", c_uint64),
        ("tensor", POINTER(Tensor)),
    )


attach = bind("debug_attach", None, pointer, POINTER(Debugger))
position = bind("debug_position", None, pointer, POINTER(Position))
is_watched = bind("debug_is_watched", c_bool, pointer, POINTER(Watch))
slots = bind("debug_slots", None, pointer, c_size_t, pointer, pointer)
read = bind("debug_read", c_char_p, pointer, c_size_t, c_size_t, POINTER(Lanes))
buffer = bind("debug_buffer", None, pointer, c_int64, POINTER(Buffer))
widen = bind("debug_widen", c_bool, c_char_p, pointer, c_size_t, pointer)
