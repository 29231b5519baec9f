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


def of_equation(equation: Any) -> dict[str, Any]:
    name = equation.primitive.name
    if name not in ("layout_cast", "async_load"):
        return {}
    try:
        is_cast = name == "layout_cast"
        layout = equation.params["new_layout"] if is_cast else _loaded(equation.invars[0].aval)
        return {"register_layout": layout and _printed(layout)}
    except (TypeError, ValueError):
        # There is no such layout, as JAX's lowering will say.
        return {}
