"""The layouts of Mosaic GPU's register values, and the slices that each allows."""

import functools
import itertools
import operator
import sys
from collections.abc import Callable, Sequence
from typing import Any, SupportsIndex

from tilesan import _layout_core
from tilesan._core import allocated, encode
from tilesan._errors import fault
from tilesan._jax import layout_names
from tilesan._layout_core import INVALID, LEGAL, MAX_RANK, CutFields, LayoutFields, SliceFields
from tilesan._ledger import Ledger, parse
from tilesan._mesh_core import integer, site_fields

Shape = Sequence[SupportsIndex]

NAMES = tuple(
    name.decode()
    for name in itertools.takewhile(bool, map(_layout_core.layout_name, itertools.count()))
)


class _ByName(type):
    def __getattr__(cls, name: str) -> Any:
        if name not in NAMES:
            raise AttributeError(f"there is no layout `{name}`")
        return cls(name) if _named(name, 0) else functools.partial(cls, name)

    def __dir__(cls) -> list[str]:
        return [*super().__dir__(), *NAMES]


class Layout(metaclass=_ByName):
    """How Mosaic GPU spreads a value over registers, which decides how it can be sliced.

    `layout` is a name in `plgpu.Layout`, a layout of Pallas's or Mosaic GPU's, or a base tile.
    `columns` is the tile's width, for the names that take one. Each name is also an attribute of
    the class, as in `Layout.WGMMA` and `Layout.TCGEN05_M64_COLLECTIVE(128)`.
    """

    __module__ = "tilesan"

    def __init__(self, layout: Any, columns: SupportsIndex | None = None) -> None:
        if columns is not None and not isinstance(layout, str):
            raise TypeError("`columns` goes with the name of a layout")
        self._fields: LayoutFields = _fields_of(layout, columns)

    @property
    def name(self) -> str:
        """As `plgpu.Layout` spells it; "TILED" if it has no name."""
        return str(self._fields.name.decode())

    @property
    def base_tile(self) -> tuple[int, ...] | None:
        """It covers a value's last dimensions. A strided layout and a splat have none."""
        return tuple(self._fields.tile[: self._fields.rank]) or None

    def reduce(self, axes: SupportsIndex | Shape) -> "Layout":
        """What a reduction along those axes of the tile leaves."""
        fields = LayoutFields.from_buffer_copy(self._fields)
        given = axes if isinstance(axes, Sequence) else [axes]
        for axis in sorted({integer(axis, "an axis") for axis in given}, reverse=True):
            if not 0 <= axis < MAX_RANK or not _layout_core.layout_reduce(fields, axis):
                raise ValueError(f"{self} has no tiled axis {axis}")
        return Layout(fields)

    def allows(self, shape: Shape, index: Any) -> bool:
        """Whether `value[index]` is legal, for a value of that shape in this layout."""
        return bool(_layout_core.slice_judge(self._slice(shape, index)) == LEGAL)

    def check(self, shape: Shape, index: Any) -> tuple[int, ...]:
        """The shape of `value[index]`. If that is not legal, raises a `tile-alignment` KernelFault.

        No session hears of it, as no kernel is at fault.
        """
        taken = self._slice(shape, index)
        if _layout_core.slice_judge(taken) == LEGAL:
            return tuple(cut.length for cut in taken.cuts[: taken.rank] if not cut.is_integer)
        caller, alone = sys._getframe(1), Ledger()
        alone.add(addition(taken, None, caller.f_code.co_filename, caller.f_lineno, 0))
        # An ignore comment cannot make it legal.
        if not alone.entries():
            alone.add(addition(taken, None, "", 0, 0))
        raise fault(alone.entry(0).rstrip("\n"), parse(alone.json()).findings[0])

    def nearest(self, shape: Shape, index: Any) -> list[tuple[int | slice, ...]]:
        """The legal indices that are nearest to this one, which is among them if it is legal."""
        found = (SliceFields * _layout_core.MOST_NEAREST)()
        count = _layout_core.slice_nearest(self._slice(shape, index), found)
        return [tuple(map(_index_of, each.cuts[: each.rank])) for each in found[:count]]

    def alternative(self, shape: Shape, index: Any) -> "Layout":
        """A layout under which the index is legal: the splat, if no other."""
        fields = LayoutFields()
        _layout_core.slice_alternative(self._slice(shape, index), fields)
        return Layout(fields)

    def __call__(self, *parameters: Any, **named: Any) -> "Layout":
        """Takes what `plgpu.Layout` does. Those of a strided layout or a splat change nothing."""
        return Layout(self.name, *parameters, *named.values()) if self.base_tile else self

    def __eq__(self, other: object) -> bool:
        return repr(self) == repr(other) if isinstance(other, Layout) else NotImplemented

    def __hash__(self) -> int:
        return hash(repr(self))

    def __repr__(self) -> str:
        return f"<tilesan.Layout {self.name}, base tile {self.base_tile}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (bytes(self._fields),)

    def _slice(self, shape: Shape, index: Any) -> SliceFields:
        sizes = tuple(integer(size, "a size") for size in shape)
        if len(sizes) > MAX_RANK or min(sizes, default=0) < 0:
            raise ValueError(f"a shape has at most {MAX_RANK} sizes, none negative: {sizes}")
        taken = slice_of(self, list(map(_cut, sizes, _spelled_out(index, len(sizes)))))
        if _layout_core.slice_judge(taken) == INVALID:
            raise ValueError(f"shape {sizes} is not made of {self.name}'s tiles, {self.base_tile}")
        return taken


def _restored(data: bytes) -> Layout:
    return Layout(LayoutFields.from_buffer_copy(data))


def _named(name: str, columns: int) -> LayoutFields | None:
    fields = LayoutFields()
    return fields if _layout_core.layout_named(encode(name), columns, fields) else None


def _tiled(name: str, tile: Shape) -> LayoutFields:
    sizes = [integer(size, "the size of a tile") for size in tile]
    if not 0 < len(sizes) <= MAX_RANK or min(sizes) < 1:
        raise ValueError(f"a tile has 1 to {MAX_RANK} sizes, each of 1 or more: {tuple(sizes)}")
    short = name[: _layout_core.NAME_BYTES - 1]
    return LayoutFields(_layout_core.TILED, encode(short), len(sizes), (*sizes,))


def _fields_of(layout: Any, columns: SupportsIndex | None) -> LayoutFields:
    if isinstance(layout, LayoutFields):
        return layout
    if isinstance(layout, Layout):
        return layout._fields
    if isinstance(layout, tuple | list):
        return _tiled("TILED", layout)
    if not isinstance(layout, str):
        name, tile = layout_names.describe(layout)
        return _tiled(name, tile) if tile else _fields_of(name, None)
    if layout not in NAMES:
        raise ValueError(f"there is no layout `{layout}`; the names are {', '.join(NAMES)}")
    width = 0 if columns is None else integer(columns, "`columns`") or -1
    if fields := _named(layout, width):
        return fields
    if columns is None:
        raise ValueError(f"the layout {layout} needs its number of columns")
    raise ValueError(f"the layout {layout} cannot have {columns} columns")


def _spelled_out(index: Any, rank: int) -> list[Any]:
    items = list(index) if isinstance(index, tuple) else [index]
    gaps = [place for place, item in enumerate(items) if item is Ellipsis]
    if len(gaps) > 1 or len(items) - len(gaps) > rank:
        raise IndexError(f"too many indices for a value of {rank} dimensions")
    gap = gaps[0] if gaps else len(items)
    return [*items[:gap], *[slice(None)] * (rank - len(items) + len(gaps)), *items[gap + 1 :]]


def _static(index: Any) -> int | None:
    """None for a value that only a running kernel knows."""
    if not layout_names.is_traced(index):
        return integer(index, "an index")
    try:
        return operator.index(index)
    except TypeError:
        return None


def _cut(size: int, item: Any) -> CutFields:
    window = layout_names.window_of(item)
    if isinstance(item, slice):
        start, stop, step = item.indices(size)
        window = start, max(stop - start, 0), step
    first, length, step = window or (item, 1, 1)
    if step != 1:
        raise ValueError("no layout allows a slice with a step")
    at, length = _static(first), integer(length, "a length")
    start = at + size if at and at < 0 and not window else at or 0
    if not 0 <= start <= start + length <= size:
        raise IndexError(f"index {item} is outside a dimension of size {size}")
    return CutFields(size, start, length, not window, at is None)


def _index_of(cut: CutFields) -> int | slice:
    return cut.start if cut.is_integer else slice(cut.start, cut.start + cut.length)


def slice_of(layout: Layout, cuts: Sequence[CutFields]) -> SliceFields:
    return SliceFields(layout._fields, len(cuts), (*cuts[:MAX_RANK],))


def addition(
    taken: SliceFields, kernel: str | None, path: str, line: int, column: int, wanted: bool = True
) -> Callable[[int | None], None]:
    """What adds the slice's finding, if it has one, to a report."""
    site = site_fields(kernel, path, line, column)

    def add(report: int | None) -> None:
        allocated(_layout_core.report_add_slice(report, taken, site, wanted))

    return add
