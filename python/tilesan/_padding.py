"""Exact padding for loops over whole tiles."""

import sys
from typing import Any, SupportsIndex, TypeVar

from tilesan import _mesh_core
from tilesan._mesh_core import integer

Array = TypeVar("Array")


def padding(
    size: SupportsIndex,
    block: SupportsIndex,
    begin: SupportsIndex | None = 0,
    end: SupportsIndex | None = None,
) -> int:
    """The least padding after `size` elements for tiles of `block` from `begin` up to `end`.

    `end` is `size` by default. `begin=None` is one known only at run time, and gives the least that
    always suffices. Raises ValueError if `end` is beyond `size`.
    """
    size, block = _at_least(0, size, "size"), _at_least(1, block, "block")
    begin = _mesh_core.UNKNOWN_BEGIN if begin is None else _at_least(0, begin, "begin")
    end = size if end is None else _at_least(0, end, "end")
    amount = int(_mesh_core.padding(size, block, begin, end))
    if amount == _mesh_core.INVALID:
        raise ValueError(
            f"end={end} is beyond size={size}: the loop asks for elements that do not exist, "
            "and padding would only hide that"
        )
    return amount


def pad_for_tiles(
    array: Array, axis: SupportsIndex, block: SupportsIndex, begin: SupportsIndex | None = 0
) -> Array:
    """A JAX, NumPy or PyTorch array, with the zeros that `padding` asks for at the end of `axis`.

    A `begin` that JAX is tracing counts as None. If no padding is needed, the array is not copied.
    """
    return _padded(array, integer(axis, "axis"), block, begin)  # type: ignore[no-any-return]


def _padded(array: Any, axis: int, block: SupportsIndex, begin: SupportsIndex | None) -> Any:
    append = next((each for type_, each in _APPENDERS.items() if _is_a(array, type_)), None)
    if append is None:
        raise TypeError(f"expected a JAX, NumPy or PyTorch array, not {type(array).__name__}")
    if not -array.ndim <= axis < array.ndim:
        raise ValueError(f"an array of shape {tuple(array.shape)} has no axis {axis}")
    amount = padding(array.shape[axis], block, None if _is_a(begin, "jax.core.Tracer") else begin)
    return append(array, axis % array.ndim, amount) if amount else array


def _at_least(least: int, value: Any, what: str) -> int:
    number = integer(value, what)
    if number < least:
        raise ValueError(f"{what} must be at least {least}, not {number}")
    return number


def _is_a(value: Any, type_name: str) -> bool:
    """Imports nothing: a framework that is not loaded has made no values."""
    module, _, name = type_name.rpartition(".")
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _zeros_shape(array: Any, axis: int, amount: int) -> tuple[int, ...]:
    return (*array.shape[:axis], amount, *array.shape[axis + 1 :])


def _append_in_jax(array: Any, axis: int, amount: int) -> Any:
    widths = [(0, amount if each == axis else 0) for each in range(array.ndim)]
    return sys.modules["jax.numpy"].pad(array, widths)


def _append_in_numpy(array: Any, axis: int, amount: int) -> Any:
    numpy = sys.modules["numpy"]
    zeros = numpy.zeros(_zeros_shape(array, axis, amount), array.dtype)
    return numpy.concatenate([array, zeros], axis)


def _append_in_torch(array: Any, axis: int, amount: int) -> Any:
    zeros = array.new_zeros(_zeros_shape(array, axis, amount))
    return sys.modules["torch"].cat([array, zeros], axis)


_APPENDERS = {
    "jax.Array": _append_in_jax,
    "numpy.ndarray": _append_in_numpy,
    "torch.Tensor": _append_in_torch,
}
