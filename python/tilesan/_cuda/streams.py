"""Streams and events. All work is done when its call returns, so there is nothing to wait for."""

import itertools
import threading
import time
from contextlib import ExitStack
from typing import Any

import torch

from tilesan._cuda.devices import select
from tilesan._cuda.patching import divert_class, do_nothing, replace_exports
from tilesan._cuda.placement import CUDA, DEVICE, place_named
from tilesan._patching import replace


class Event(torch._C.Event):  # type: ignore[misc]
    device = CUDA
    wait = synchronize = do_nothing

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        return super().__new__(cls, "cpu")

    def __init__(self, enable_timing: bool = False, *args: Any, **kwargs: Any) -> None:
        self._timed = enable_timing
        self._seconds: float | None = None

    def record(self, stream: Any = None) -> None:
        self._seconds = time.perf_counter()

    def query(self) -> bool:
        return True

    def elapsed_time(self, end_event: "Event") -> float:
        if not (self._timed and end_event._timed):
            raise ValueError("Both events must be created with argument 'enable_timing=True'.")
        if self._seconds is None or end_event._seconds is None:
            raise ValueError("Both events must be recorded before calculating elapsed time.")
        return (end_event._seconds - self._seconds) * 1000

    def __repr__(self) -> str:
        return f"<torch.cuda.Event {id(self):#x}>"


class Stream(torch._C.Stream):  # type: ignore[misc]
    device = CUDA
    device_index = 0
    wait_event = wait_stream = synchronize = do_nothing
    _handles = itertools.count()

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        return super().__new__(cls, "cpu")

    def __init__(self, device: Any = None, priority: int = 0, **kwargs: Any) -> None:
        select(device)
        self.priority = priority
        self.cuda_stream = next(self._handles)
        self._outer: list[Stream] = []

    @property
    def stream_id(self) -> int:
        return self.cuda_stream

    @staticmethod
    def priority_range() -> tuple[int, int]:
        return 0, -3

    def query(self) -> bool:
        return True

    def is_capturing(self) -> bool:
        return False

    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record(self)
        return event

    def __enter__(self) -> "Stream":
        self._outer.append(_current.stream)
        _current.stream = self
        return self

    def __exit__(self, *exception: object) -> None:
        _current.stream = self._outer.pop()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Stream) and self.cuda_stream == other.cuda_stream

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return self.cuda_stream

    def __repr__(self) -> str:
        return f"<torch.cuda.Stream device={CUDA} cuda_stream={self.cuda_stream:#x}>"


class ExternalStream(Stream):
    def __init__(self, stream_ptr: int, device: Any = None) -> None:
        super().__init__(device)
        self.cuda_stream = stream_ptr


_DEFAULT = Stream()


class _Current(threading.local):
    stream = _DEFAULT


_current = _Current()


def _set_stream(stream: Stream | None) -> None:
    if stream is not None:
        _current.stream = stream


class StreamContext:
    def __init__(self, stream: Stream | None) -> None:
        self.stream = stream

    def __enter__(self) -> None:
        self._outer = _current.stream
        _set_stream(self.stream)

    def __exit__(self, *exception: object) -> None:
        _current.stream = self._outer


def _any_stream(device: Any = None, *args: Any, **kwargs: Any) -> Any:
    if not args and "stream_id" not in kwargs and place_named(device or 0) is DEVICE:
        return Stream(device, **kwargs)
    return torch._C.Stream(*(() if device is None else (device,)), *args, **kwargs)


def _any_event(device: Any = None, **kwargs: Any) -> Any:
    if place_named(device or 0) is DEVICE:
        return Event(**kwargs)
    return torch._C.Event(device, **kwargs)


def install(undo: ExitStack) -> None:
    undo.callback(_set_stream, _DEFAULT)
    for package in (torch.cuda, torch.accelerator):
        replace_exports(
            undo,
            package,
            current_stream=lambda device=None: _current.stream,
            set_stream=_set_stream,
        )
    replace_exports(
        undo,
        torch.cuda,
        Event=Event,
        Stream=Stream,
        ExternalStream=ExternalStream,
        get_stream_from_external=ExternalStream,
        default_stream=lambda device=None: _DEFAULT,
        stream=StreamContext,
        StreamContext=StreamContext,
    )
    divert_class(undo, "Stream", _any_stream)
    divert_class(undo, "Event", _any_event)
    replace(undo, torch._C, "_cuda_getCurrentRawStream", lambda index: _current.stream.cuda_stream)
