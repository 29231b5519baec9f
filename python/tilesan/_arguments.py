"""What a launch is given, in terms that name no framework."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from tilesan._paths import Site


class Storage(NamedTuple):
    owner: Any  # the framework's object, which keeps the memory alive
    address: int
    size: int
    on_host: bool
    allocated_at: Site | None  # if it was poisoned
    has_memory: bool = True  # if not, the address is only a name


class Writer(NamedTuple):
    """The last launch that may have written to a poisoned storage."""

    kernel: str
    launched_at: Site
    allocated_at: Site


class View(NamedTuple):
    storage: Storage
    offset: int
    dtype: bytes
    element_bytes: int
    shape: Sequence[int]
    strides: Sequence[int]


Argument = tuple[bytes, int | float | View]


class Trial(Protocol):
    """A launch that leaves no trace: it prints nothing, and writes to copies unless `in_place`."""

    in_place: bool

    def save(self, storage: Storage) -> None: ...
