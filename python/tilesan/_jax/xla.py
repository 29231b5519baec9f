"""The binding of src/xla: the handler that XLA calls, and the modules that it serves."""

import enum
import functools
from ctypes import POINTER, Structure, c_bool, c_char_p, c_int, c_int64, c_size_t
from ctypes import c_void_p as pointer

import jax

from tilesan._core import bind

TARGET = "tilesan_launch"
MOST_SETTINGS = 16


class Setting(Structure):
    _fields_ = (("option", c_int64), ("value", c_int64))


class KernelCall(Structure):
    _fields_ = (
        ("kernel", pointer),
        ("devices", c_int64),
        ("communicates", c_int64),
        ("file", c_char_p),
        ("line", c_int64),
        ("switches", c_int64),
        ("waivers", pointer),
        ("waiver_count", c_size_t),
    )


class Run(Structure):
    _fields_ = (
        ("calls", POINTER(KernelCall)),
        ("call_count", c_int64),
        ("file", c_char_p),
        ("line", c_int64),
        ("patience", c_int64),
        ("lends", c_int64),
        ("setting_count", c_int64),
        ("settings", Setting * MOST_SETTINGS),
    )


class Event(Structure):
    _fields_ = (
        ("output", pointer),
        ("launch", pointer),
        ("status", c_int),
        ("loan", pointer),
        ("call", c_int64),
    )


class Activity(Structure):
    _fields_ = tuple((name, c_int64) for name in ("running", "waiting", "steps", "moves"))


class News(enum.IntEnum):
    EVENT = 0
    QUIET = 1
    ENDED = 2
    OUT_OF_MEMORY = 3


create = bind("xla_create", pointer, c_int64)
destroy = bind("xla_destroy", None, pointer)
begin = bind("xla_begin", None, pointer, POINTER(Run))
end = bind("xla_end", None, pointer)
wait = bind("xla_wait", c_int, pointer, c_int, POINTER(Event), POINTER(Activity))
give_back = bind("xla_give_back", None, pointer, pointer, c_int)
stop = bind("xla_stop", None, pointer, c_bool)
release = bind("xla_release", None, pointer, c_int64)


@functools.cache
def register() -> None:
    """For the life of the process: XLA forgets no handler."""
    handler = jax.ffi.pycapsule(bind("xla_handler", pointer, pointer))
    jax.ffi.register_ffi_target(TARGET, {"instantiate": handler, "execute": handler})
