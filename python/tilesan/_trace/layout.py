"""Taking a trace's file apart, and refusing one that is not whole."""

import json
import zipfile
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tilesan._ledger import Record
from tilesan._trace import format

COUNTS = ("lanes", "active", "stray", "undefined", "bytes", "runs")
_EVENT = np.dtype(
    [(name, "<u2") for name in ("kind", "flags")]
    + [(name, "<i4") for name in ("task", "site", "tensor", "source", "semaphore")]
    + [(name, "<i8") for name in ("time", "slot", "amount", "lanes_at", "source_at")]
    + [(name, "<i8") for name in (*COUNTS, "end")]
)
_MOST_MEMBER_BYTES = 1 << 32

# A list stands for any number of its item, and a tuple for any of its types.
_NAME = (str, type(None))
_PLACE = {"file": _NAME, "line": int}
_HEAD = {
    "kinds": [str],
    "programs": str,
    "limit": int,
    "dropped": {"launches": int, "events": int},
    "report": {"findings": [dict], "unchecked": [dict]},
    "sources": dict,
    "launches": [
        {
            **_PLACE,
            **dict.fromkeys(("process", "number", "events", "lane_bytes", "dropped"), int),
            "kernel": _NAME,
            "config": _NAME,
            "grid": [int],
            "status": str,
            "trial": bool,
            "tensors": [{"name": _NAME, "element_bytes": int, "shape": [int], "strides": [int]}],
            "sites": [{**_PLACE, "column": int, "operation": str}],
            "tasks": [{"program": [int]}],
            "links": [[int]],
            "findings": [{"kind": str, "events": [{"event": int, "role": str}]}],
        }
    ],
}


class Stored(NamedTuple):
    """One launch."""

    tables: Any
    events: NDArray[Any]
    lanes: memoryview


class Damaged(ValueError):
    def __init__(self, name: str, cause: object) -> None:
        super().__init__(f"{name} is a damaged trace: {cause}")


def take_apart(data: bytes, name: str) -> tuple[Any, list[Stored]]:
    """Raises ValueError."""
    if data.startswith(b"\x89tscap"):
        raise ValueError(f"{name} is a capture, not a trace; tilesan-replay runs it")
    if not data.startswith(b"PK"):
        raise ValueError(f"{name} is {'not a tilesan trace' if data else 'empty, not a trace'}")
    try:
        archive = zipfile.ZipFile(BytesIO(data))
        is_there = format.HEAD in archive.namelist()
        head = json.loads(_member(archive, format.HEAD), object_hook=Record) if is_there else None
    except Exception as error:  # zipfile and its decompressors raise all sorts
        raise Damaged(name, error) from None
    if not isinstance(head, dict) or head.get("format") != format.NAME:
        raise ValueError(f"{name} is not a tilesan trace")
    if type(version := head.get("version")) is not int or version < 1:
        raise Damaged(name, "it has no version")
    if version > format.VERSION:
        raise ValueError(
            f"{name} is a trace of version {version}, and this tilesan reads only up to "
            f"{format.VERSION}: upgrade it"
        )
    try:
        _check_shape(head, _HEAD, format.HEAD)
        return head, _divide(head, _member(archive, format.EVENTS), _member(archive, format.LANES))
    except Exception as error:
        raise Damaged(name, error) from None


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    if name not in archive.namelist():
        raise ValueError(f"it has no {name}")
    if archive.getinfo(name).file_size > _MOST_MEMBER_BYTES:
        raise ValueError(f"its {name} is larger than the limit of 4 GiB")
    return archive.read(name)


def _check_shape(value: Any, shape: Any, where: str) -> None:
    kind: Any = type(shape) if isinstance(shape, (dict, list)) else shape
    if not isinstance(value, kind):
        raise ValueError(f"{where} is missing, or of the wrong type")
    if isinstance(shape, dict):
        for key, inner in shape.items():
            _check_shape(value.get(key, ...), inner, key)
    elif isinstance(shape, list):
        for item in value:
            _check_shape(item, shape[0], where)


def _divide(head: Any, events: bytes, lanes: bytes) -> list[Stored]:
    counts = [(launch["events"], launch["lane_bytes"]) for launch in head["launches"]]
    sizes = sum(each[0] for each in counts) * format.EVENT_BYTES, sum(each[1] for each in counts)
    if sizes != (len(events), len(lanes)) or any(min(each) < 0 for each in counts):
        raise ValueError("its events or its lanes are not as many as it says")
    records, words, launches = np.frombuffer(events, _EVENT), memoryview(lanes), []
    for tables, (count, size) in zip(head["launches"], counts, strict=True):
        launches.append(Stored(tables, records[:count], words[:size]))
        records, words = records[count:], words[size:]
        _check_indices(launches[-1], len(head["kinds"]))
    return launches


def _check_indices(launch: Stored, kinds: int) -> None:
    tables, events, lanes = launch
    ranges = {
        "kind": (0, kinds),
        "task": (0, len(tables["tasks"])),
        "site": (0, len(tables["sites"])),
        **dict.fromkeys(("tensor", "source", "semaphore"), (-1, len(tables["tensors"]))),
        **dict.fromkeys(("lanes_at", "source_at"), (-1, len(lanes))),
    }
    for field, (least, end) in ranges.items() if len(events) else ():
        if events[field].min() < least or events[field].max() >= end:
            raise ValueError(f"an event's {field} is out of range")
    named = [each["event"] for finding in tables["findings"] for each in finding["events"]]
    _check_shape(copies := tables.get("block_copies", []), [[int]], "block_copies")
    pairs = tables["links"] + copies
    named += [event for pair in pairs for event in pair]
    if any(len(pair) != 2 for pair in pairs) or not all(
        0 <= event < len(events) for event in named
    ):
        raise ValueError("a finding or a link names an event that is not there")
    if not all(0 < tensor["element_bytes"] < 2**31 for tensor in tables["tensors"]):
        raise ValueError("a tensor's elements have an impossible size")
    numbers = [site["line"] for site in tables["sites"]]
    numbers += [each for task in tables["tasks"] for each in task["program"]]
    if any(abs(number) >= 2**32 for number in numbers):
        raise ValueError("a line or a program is out of range")
