"""The binding of include/tilesan.h."""

import ctypes
import enum
import os
from collections.abc import Callable
from ctypes import c_bool, c_char_p, c_double, c_int, c_int64, c_size_t, c_uint32, c_uint64
from ctypes import c_void_p as pointer
from typing import Any


class Status(enum.IntEnum):
    FINISHED = 0
    RUNNING = 1
    FAULT = 2
    UNCHECKED = 3


THREADS, KEEP_GOING, DENSE, CHECKS, SCHEDULE, RESIDENT, WARPS, FENCED_ATOMICS = range(8)
READS_OUTSIDE, ZERO_FILL, FENCED_WRITES, ADDRESSES_ONLY = 8, 9, 11, 12
RECORD = 13
FORWARD, REVERSE = -1, -2
DEFAULT_WARPS = 4
LAUNCHES, ERRORS, WARNINGS, ENTRIES, SILENCED = range(5)
PAD_WITH_NAN, ROUND_TO_TF32 = 1, 2
FOUND_ERROR, LEFT_UNCHECKED = 86, 87

# An option of a launch, and its value.
Setting = tuple[int, int]

_PATH = os.path.join(os.path.dirname(__file__), "libtilesan.so")
try:
    _library = ctypes.CDLL(_PATH)
except OSError as error:
    raise ImportError(
        f"tilesan's C library cannot be loaded; build or reinstall it: {error}"
    ) from None


def bind(name: str, result: Any, *parameters: Any) -> Callable[..., Any]:
    function = getattr(_library, "tilesan_" + name)
    function.restype, function.argtypes = result, parameters
    return function  # type: ignore[no-any-return]


free = bind("free", None, pointer)

kind = bind("kind", c_char_p, c_size_t)
poison = bind("poison", None, pointer, c_size_t)
lend_threads = bind("lend_threads", None, pointer, pointer)

kernel_from_triton = bind("kernel_from_triton", pointer, c_char_p, c_size_t, pointer, c_size_t)
kernel_from_pallas = bind("kernel_from_pallas", pointer, c_char_p, c_size_t)
kernel_destroy = bind("kernel_destroy", None, pointer)
kernel_name = bind("kernel_name", c_char_p, pointer)
kernel_file = bind("kernel_file", c_char_p, pointer, c_size_t)
kernel_set_source = bind("kernel_set_source", None, pointer, c_size_t, c_char_p, c_char_p)
kernel_casts_addresses = bind("kernel_casts_addresses", c_bool, pointer)
kernel_fits = bind("kernel_fits", c_bool, pointer)
kernel_text = bind("kernel_text", pointer, pointer)

launch_create = bind("launch_create", pointer, pointer, c_int64, c_int64, c_int64)
launch_destroy = bind("launch_destroy", None, pointer)
launch_set = bind("launch_set", None, pointer, c_int, c_int64)
launch_waive = bind("launch_waive", None, pointer, pointer, c_size_t)
launch_describe = bind("launch_describe", None, pointer, c_char_p, c_char_p, c_uint32)
launch_add_integer = bind("launch_add_integer", None, pointer, c_char_p, c_int64)
launch_add_float = bind("launch_add_float", None, pointer, c_char_p, c_double)
_STORAGE = (pointer, c_size_t, c_uint64)
_VIEW = (c_size_t, c_char_p, c_size_t, c_size_t, pointer, pointer)
launch_add_tensor = bind("launch_add_tensor", None, pointer, c_char_p, *_STORAGE, *_VIEW)
launch_add_storage = bind("launch_add_storage", None, pointer, *_STORAGE)
launch_add_allocation = bind("launch_add_allocation", None, pointer, pointer, c_char_p, c_uint32)
launch_withhold = bind("launch_withhold", None, pointer, pointer, c_bool)
launch_skipped = bind("launch_skipped", c_bool, pointer, pointer)
launch_may_write = bind("launch_may_write", c_bool, pointer, pointer)
launch_run = bind("launch_run", c_int, pointer, c_int)
launch_again = bind("launch_again", pointer, pointer, pointer)
launch_capture = bind("launch_capture", pointer, pointer, c_bool, pointer, pointer)
launch_progress = bind("launch_progress", c_int64, pointer)
launch_shapes = bind("launch_shapes", pointer, pointer)
launch_take_output = bind("launch_take_output", pointer, pointer)

report_create = bind("report_create", pointer)
report_destroy = bind("report_destroy", None, pointer)
report_add = bind("report_add", c_bool, pointer, pointer)
report_add_unchecked = bind(
    "report_add_unchecked", c_bool, pointer, c_char_p, c_char_p, c_uint32, c_char_p
)
report_count = bind("report_count", c_int64, pointer, c_int)
report_exit_status = bind("report_exit_status", c_int, pointer, c_bool)
report_entry = bind("report_entry", pointer, pointer, c_size_t, c_bool)
report_summary = bind("report_summary", pointer, pointer, c_bool)
report_json = bind("report_json", pointer, pointer)


def allocated(result: int | None) -> int:
    """The result of a call that fails only when memory runs out."""
    if not result:
        raise MemoryError("tilesan ran out of memory")
    return result


def encode(text: str) -> bytes:
    return text.encode("utf-8", "backslashreplace").replace(b"\0", b"\\0")


def take_text(text: int | None) -> str:
    """Decode and free a string that the library returned."""
    try:
        return ctypes.string_at(allocated(text)).decode("utf-8", "backslashreplace")
    finally:
        free(text)
