"""Devices laid out along named axes, and the finding for a name that is not one of them."""

import ctypes
import sys
from collections.abc import Mapping, Sequence
from typing import Any, SupportsIndex

from tilesan import _mesh_core
from tilesan._core import allocated, encode
from tilesan._errors import KernelFault, fault
from tilesan._ledger import Ledger, parse
from tilesan._mesh_core import INVALID, integer, mesh_fields


class Mesh:
    """Devices laid out along named axes. A device's id is its place in row-major order.

    `axes` is a dict of sizes by name, a sequence of (name, size) pairs, or a JAX mesh. A name that
    is repeated means the last axis that has it.
    """

    __module__ = "tilesan"

    def __init__(self, axes: Any) -> None:
        self._axes = _pairs_of(axes)
        self._fields = mesh_fields(self._axes)
        if self.size == INVALID:
            raise ValueError(
                "a mesh has at most 16 axes, each of size 1 or more, and at most 2**20 devices: "
                f"{list(self._axes)}"
            )

    @property
    def axes(self) -> tuple[tuple[str, int], ...]:
        """The name and the size of each axis."""
        return self._axes

    @property
    def size(self) -> int:
        """How many devices there are."""
        return int(_mesh_core.mesh_size(self._fields))

    def groups(self, *names: str | Sequence[str]) -> list[list[int]]:
        """The replica groups of a collective over those axes, of which the first is slowest."""
        devices = (ctypes.c_int32 * self.size)()
        size = _mesh_core.mesh_groups(*self._along(self._resolve(names)), devices)
        return [devices[first : first + size] for first in range(0, len(devices), size)]

    def device_id(self, device: Any, origin: SupportsIndex = 0) -> int:
        """The id of a device given by position, by a tuple of coordinates or by a dict of them.

        A dict's key may be a tuple of names. Along axes that it leaves out, the device is where
        `origin` is.
        """
        found = self._checked(origin)
        if isinstance(device, Mapping):
            self._resolve(tuple(device))
            moves = [(self._resolve((key,)), position) for key, position in device.items()]
        elif isinstance(device, tuple | list):
            if len(device) != len(self._axes):
                raise ValueError(f"{device} does not have one coordinate for each axis of {self}")
            moves = [([axis], position) for axis, position in enumerate(device)]
        else:
            return self._checked(device)
        for axes, position in moves:
            position = integer(position, "a coordinate")
            found = _mesh_core.mesh_device(*self._along(axes), position, found)
            if found == INVALID:
                names = " and ".join(f"`{self._axes[axis][0]}`" for axis in axes)
                raise IndexError(f"coordinate {position} is outside {names} of {self}")
        return found

    def coordinates(self, device: Any) -> tuple[int, ...]:
        """Where a device is along each axis."""
        found = self.device_id(device)
        axes = range(len(self._axes))
        return tuple(_mesh_core.mesh_position(*self._along([axis]), found) for axis in axes)

    def __eq__(self, other: object) -> bool:
        return self._axes == other._axes if isinstance(other, Mesh) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._axes)

    def __reduce__(self) -> tuple[Any, ...]:
        return Mesh, (self._axes,)

    def __repr__(self) -> str:
        by_name = dict(self._axes)
        return f"tilesan.Mesh({by_name if len(by_name) == len(self._axes) else list(self._axes)})"

    def _checked(self, device: Any) -> int:
        number = integer(device, "a device's position")
        if not 0 <= number < self.size:
            raise IndexError(f"device {number} is outside the {self.size} devices of {self}")
        return number

    def _along(self, axes: Sequence[int]) -> tuple[Any, ...]:
        return self._fields, (ctypes.c_int * len(axes))(*axes), len(axes)

    def _resolve(self, names: Sequence[Any]) -> list[int]:
        axes: list[int] = []
        for entry in names:
            for name in map(str, entry if isinstance(entry, tuple | list) else [entry]):
                axis = _mesh_core.mesh_axis(self._fields, encode(name))
                if axis == INVALID:
                    raise _unbound(self._axes, name)
                if axis in axes:
                    raise ValueError(f"axis `{name}` is named twice")
                axes.append(axis)
        return axes


def _pairs_of(axes: Any) -> tuple[tuple[str, int], ...]:
    if isinstance(axes, Mesh):
        return axes.axes
    if hasattr(axes, "axis_names") and hasattr(axes, "axis_sizes"):
        axes = zip(axes.axis_names, axes.axis_sizes, strict=True)
    try:
        pairs = [
            (name, size) for name, size in (axes.items() if isinstance(axes, Mapping) else axes)
        ]
    except (TypeError, ValueError):
        raise TypeError(
            f"a mesh is made from a dict, from (name, size) pairs or from a JAX mesh, not {axes!r}"
        ) from None
    return tuple((str(name), integer(size, f"the size of axis `{name}`")) for name, size in pairs)


def _unbound(axes: Sequence[tuple[str, int]], name: str) -> KernelFault:
    """Blames the line that called the mesh. No session hears of it, as no kernel is at fault."""
    frame = sys._getframe(1)
    while frame.f_globals is globals() and frame.f_back is not None:
        frame = frame.f_back
    alone = Ledger()
    add_unbound_axis(alone._handle, axes, name, None, frame.f_code.co_filename, frame.f_lineno, 0)
    # An ignore comment cannot give the name a meaning.
    if not alone.entries():
        add_unbound_axis(alone._handle, axes, name, None, "", 0, 0)
    return fault(alone.entry(0).rstrip("\n"), parse(alone.json()).findings[0])


def add_unbound_axis(
    report_handle: int | None,
    axes: Sequence[tuple[str, int]],
    name: str,
    kernel: str | None,
    path: str,
    line: int,
    column: int,
    wanted: bool = True,
) -> None:
    """Add an `unbound-axis` error to a library report. One that is not `wanted` is silenced."""
    site = _mesh_core.site_fields(kernel, path, line, column)
    fields = mesh_fields(axes)
    allocated(_mesh_core.report_add_unbound_axis(report_handle, fields, encode(name), site, wanted))
