"""Reads JAX's layouts and indices, but does not import JAX: `tilesan.Layout` works without."""

import sys
from collections.abc import Iterator
from typing import Any

_UNTILED = {"WGSplatFragLayout": "WG_SPLAT", "WGStridedFragLayout": "WG_STRIDED"}


def _candidates(layout: Any) -> Iterator[tuple[str, Any]]:
    """The layouts of Mosaic GPU that this may be, each by its name in `plgpu.Layout`."""
    arrays = sys.modules["jax.experimental.mosaic.gpu.fragmented_array"]
    tcgen05 = sys.modules["jax.experimental.mosaic.gpu.tcgen05"]
    constants = {
        name.replace("_LAYOUT", "").replace("TMEM_", "TCGEN05_TMEM_"): value
        for name, value in vars(arrays).items()
        if isinstance(value, arrays.TiledLayout) and "_ROW_" not in name and "_COL_" not in name
    }
    yield from constants.items()
    columns = layout.base_tile_shape[-1]
    constants[f"TCGEN05_TMEM_NATIVE({columns})"] = arrays.tmem_native_layout(columns)
    if columns % 16 == 0:
        constants[f"TCGEN05_M64_COLLECTIVE({columns})"] = tcgen05.fa_m64_collective_layout(columns)
        native = tcgen05.tmem_m64_collective_layout(columns, min(layout.vector_length, 8))
        constants[f"TCGEN05_M64_COLLECTIVE_NATIVE({columns})"] = native.as_tiled_layout()
    yield from constants.items()
    for name, value in constants.items():
        for axis in (0, 1) if len(value.base_tile_shape) == 2 else ():
            yield f"{name}.reduce({axis})", value.reduce((axis,))


def _name(layout: Any) -> str:
    try:
        return next((name for name, known in _candidates(layout) if known == layout), "TILED")
    except ValueError:
        # JAX builds no layout of that width.
        return "TILED"


def describe(layout: Any) -> tuple[str, tuple[int, ...]]:
    """The name and the base tile, which is empty unless it is tiled."""
    if hasattr(layout, "to_mgpu"):
        if getattr(layout, "name", None) in _UNTILED.values():
            return layout.name, ()
        layout = layout.to_mgpu()
    if type(layout).__name__ in _UNTILED:
        return _UNTILED[type(layout).__name__], ()
    if not hasattr(layout, "base_tile_shape"):
        raise TypeError(
            f"a layout is made from a name, a tile or a layout of JAX's, not {layout!r}"
        )
    return _name(layout), tuple(layout.base_tile_shape) if layout.tiling.tiles else ()


def is_traced(index: Any) -> bool:
    """Whether it is a value of JAX's or of MLIR's."""
    return type(index).__module__.startswith(("jax.", "jaxlib."))


def window_of(index: Any) -> tuple[Any, Any, Any] | None:
    """The start, length and step of a `pl.ds` or an `mgpu.ds`."""
    kind = type(index).__name__ if is_traced(index) else None
    if kind == "Slice":
        return index.start, index.size, index.stride
    return (index.base, index.length, 1) if kind == "DynamicSlice" else None
