"""The register layouts that Mosaic GPU's equations name, as `{name, tile}`."""

import functools
from collections.abc import Iterator
from typing import Any

from tilesan._jax import layout_names
from tilesan._jax.printer_syntax import Verbatim, dictionary


@functools.lru_cache(maxsize=256)
def _printed(layout: Any) -> Verbatim:
    name, tile = layout_names.describe(layout)
    return Verbatim(dictionary({"name": name, "tile": tile}))


def _defaults(columns: int, packing: int) -> Iterator[tuple[Any, Any]]:
    """Each layout of tensor memory, with that of the registers that it is loaded to."""
    from jax.experimental.mosaic import gpu
    from jax.experimental.mosaic.gpu import tcgen05

    yield tcgen05.tmem_default_layout(packing), gpu.TCGEN05_LAYOUT
    yield tcgen05.tmem_half_lane_layout(columns, packing), gpu.WGMMA_LAYOUT
    collective = tcgen05.tmem_m64_collective_layout(columns, packing)
    yield collective, tcgen05.fa_m64_collective_layout(columns)


def _loaded(ref: Any) -> Any:
    given = getattr(ref, "layout", None)
    pairs = _defaults(ref.shape[-1], given.vector_length) if given else ()
    return next((registers for memory, registers in pairs if memory == given), None)


def _of_results(equation: Any) -> list[Any]:
    name = equation.primitive.name
    if name == "layout_cast":
        return [equation.params["new_layout"]]
    if name == "async_load":
        return [_loaded(equation.invars[0].aval)]
    if name.startswith("inline_mgpu"):
        return [result.layout for result in equation.params["flat_ret_ty"]]
    return []


def of_equation(equation: Any) -> dict[str, Any]:
    try:
        layouts = [_printed(layout) for layout in _of_results(equation) if layout is not None]
    except (TypeError, ValueError):
        # There is no such layout, as JAX's lowering will say.
        return {}
    return {"register_layouts": layouts} if layouts else {}
