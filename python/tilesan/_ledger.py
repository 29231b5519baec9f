"""The library's report of one process."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

from tilesan import _core
from tilesan._core import allocated, encode, take_text
from tilesan._paths import Site


class Record(dict[str, Any]):
    """A JSON object whose keys are also attributes."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None


def parse(text: str) -> Any:
    return json.loads(text, object_hook=Record)


class Refusal(NamedTuple):
    """A launch that is unchecked for a reason that the library does not know of."""

    kernel: str
    site: Site
    reason: str


class Remark(NamedTuple):
    """A line for the user that is no entry, such as where a launch was saved."""

    text: str


# An `int` is a launch's handle. A function adds a finding to the report handle that it is given.
Addition = int | Refusal | Remark | Callable[[int | None], None]


class Ledger:
    """Serves one thread at a time."""

    _handle: int | None = None

    def __init__(self) -> None:
        self._handle = allocated(_core.report_create())
        self.remarks: list[str] = []

    def __del__(self, destroy: Any = _core.report_destroy) -> None:
        if self._handle:
            destroy(self._handle)

    def add(self, launch: Addition) -> None:
        if isinstance(launch, Refusal):
            kernel, site, reason = launch
            allocated(
                _core.report_add_unchecked(self._handle, encode(kernel), *site, encode(reason))
            )
        elif isinstance(launch, Remark):
            self.remarks.append(launch.text)
        elif isinstance(launch, int):
            allocated(_core.report_add(self._handle, launch))
        else:
            launch(self._handle)

    def count(self, what: int) -> int:
        return int(_core.report_count(self._handle, what))

    def entry(self, index: int, colour: bool = False) -> str:
        return take_text(_core.report_entry(self._handle, index, colour))

    def entries(self) -> list[str]:
        return [self.entry(index) for index in range(self.count(_core.ENTRIES))]

    def summary(self, colour: bool = False) -> str:
        return take_text(_core.report_summary(self._handle, colour))

    def json(self) -> str:
        return take_text(_core.report_json(self._handle))

    def exit_status(self, strict: bool) -> int:
        return int(_core.report_exit_status(self._handle, strict))
