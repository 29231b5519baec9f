"""The binding of src/api/trace.h."""

import ctypes
from collections.abc import Collection
from ctypes import POINTER, c_bool, c_int64, c_uint64, c_void_p, string_at
from typing import NamedTuple

from tilesan._core import bind
from tilesan._trace.programs import MOST_AXES, Programs


class _Choice(ctypes.Structure):
    _fields_ = (("rank", c_int64), ("first", c_int64 * MOST_AXES), ("last", c_int64 * MOST_AXES))


class Sample(ctypes.Structure):
    _fields_ = (
        ("room", c_int64),
        ("named_room", c_int64),
        ("spread", c_int64),
        ("choices", POINTER(_Choice)),
        ("choice_count", c_int64),
        ("shown", POINTER(c_uint64)),
        ("shown_count", c_int64),
    )


class _View(ctypes.Structure):
    _fields_ = (
        *((name, c_void_p) for name in ("fields", "events", "lanes")),
        *((name, c_int64) for name in ("field_bytes", "event_bytes", "lane_bytes", "dropped")),
        ("faults", POINTER(c_uint64)),
        ("fault_count", c_int64),
    )


launch_trace = bind("launch_trace", None, c_void_p, POINTER(Sample))
_view_trace = bind("launch_view_trace", POINTER(_View), c_void_p, c_bool)


def sample(programs: Programs, room: int, named_room: int, shown: Collection[int]) -> Sample:
    choices = (_Choice * len(programs.choices))()
    for ours, (has_axes, ranges) in zip(choices, programs.choices, strict=True):
        ours.rank = len(ranges) if has_axes else 0
        ours.first, ours.last = zip(*ranges, strict=True)
    keys = (c_uint64 * len(shown))(*shown)
    return Sample(room, named_room, programs.spread, choices, len(choices), keys, len(keys))


class Part(NamedTuple):
    """What one launch adds to each member of the file."""

    fields: bytes
    events: bytes
    lanes: bytes
    dropped: int
    faults: list[int]


def take(launch: int, is_lean: bool) -> Part | None:
    """None if memory ran out. A lean part has only the events that show the findings."""
    if not (pointer := _view_trace(launch, is_lean)):
        return None
    view = pointer.contents
    try:
        return Part(
            string_at(view.fields, view.field_bytes),
            string_at(view.events, view.event_bytes),
            string_at(view.lanes, view.lane_bytes),
            view.dropped,
            view.faults[: view.fault_count],
        )
    except MemoryError:
        return None
