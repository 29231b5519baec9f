"""XLA packs lanes of less than a byte; the library takes a byte for each."""

from typing import Any

from jax._src.lib.mlir import ir
from jax._src.lib.mlir.dialects import hlo


def _with_element(tensor: Any, element: Any) -> Any:
    return ir.RankedTensorType.get(ir.RankedTensorType(tensor).shape, element)


def _packed_bits(tensor: Any) -> int | None:
    """XLA gives a boolean a byte."""
    width = getattr(ir.RankedTensorType(tensor).element_type, "width", 8)
    return width if 1 < width < 8 else None


def _as_integers(tensor: Any) -> Any:
    if isinstance(ir.RankedTensorType(tensor).element_type, ir.IntegerType):
        return tensor
    return _with_element(tensor, ir.IntegerType.get_unsigned(_packed_bits(tensor)))


def wide_type(tensor: Any) -> Any:
    """A signed integer is extended by its sign, and anything else by zeros."""
    if _packed_bits(tensor) is None:
        return tensor
    return _with_element(tensor, ir.IntegerType.get_signless(8))


def widen(value: Any) -> Any:
    if _packed_bits(value.type) is None:
        return value
    return hlo.convert(wide_type(value.type), hlo.bitcast_convert(_as_integers(value.type), value))


def narrow(value: Any, tensor: Any) -> Any:
    if _packed_bits(tensor) is None:
        return value
    return hlo.bitcast_convert(tensor, hlo.convert(_as_integers(tensor), value))
