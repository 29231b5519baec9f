"""The kernel calls of one XLA module."""

import ctypes
import itertools
import threading
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from tilesan._core import allocated
from tilesan._jax import xla
from tilesan._kernel import Kernel
from tilesan._paths import Site

if TYPE_CHECKING:
    from tilesan._waivers import Waivers

_ids = itertools.count()


class Call(NamedTuple):
    kernel: Kernel
    site: Site
    devices: int
    communicates: bool
    # Options of the launch that the call turns on for itself.
    switches: tuple[int, ...]


class Module:
    """JAX hands it from the lowering to the executable, among the objects that it keeps alive."""

    handle: int | None = None

    def __init__(self) -> None:
        self.id = next(_ids)
        self.calls: list[Call] = []
        self._table: Any = None
        self._waivers: Waivers | None = None
        # One execution at a time. It may outlast its watch, or the other way round.
        self.watched, self.executing = threading.Lock(), threading.Lock()
        self.handle = allocated(xla.create(self.id))

    def __del__(self, destroy: Any = xla.destroy) -> None:
        destroy(self.handle)

    def table(self, waivers: "Waivers | None") -> Any:
        """The calls as the handler takes them. Ask once the lowering is over."""
        if self._table is None or self._waivers is not waivers:
            self._table, self._waivers = self._tabulate(waivers), waivers
        return self._table

    def _tabulate(self, waivers: "Waivers | None") -> Any:
        rows = [
            xla.KernelCall(
                call.kernel.handle,
                call.devices,
                call.communicates,
                *call.site,
                sum(1 << option for option in call.switches),
                ctypes.cast(waived, ctypes.c_void_p),
                len(waived or ()),
            )
            for call in self.calls
            for waived in [call.kernel.waived(waivers)]
        ]
        return (xla.KernelCall * len(rows))(*rows)


def find(kept_alive: Iterable[Any] | None) -> Module | None:
    return next((each for each in kept_alive or () if isinstance(each, Module)), None)
