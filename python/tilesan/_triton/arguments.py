"""From the arguments of a launch to the flat list that the kernel's IR takes."""

import operator
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import triton

from tilesan import _core
from tilesan._arguments import Argument, Storage, View
from tilesan._core import encode
from tilesan._errors import Unsupported

_DTYPE_NAMES = {"fp16": "float16", "bf16": "bfloat16", "fp32": "float32", "fp64": "float64"}
_value_of = operator.itemgetter(1)


class Address(int):
    """An integer that was passed for a pointer."""


Reader = Callable[[list[Argument], bytes, Any], None]


class _Leaf(NamedTuple):
    position: int
    path: tuple[int, ...]  # through tuples
    name: bytes
    read: Reader


class Parameters:
    """How to read the arguments of one compiled kernel."""

    def __init__(self, source: Any) -> None:
        self._count = len(source.signature)
        self._leaves = [
            _Leaf(index, path, encode(name), _reader(kind))
            for index, (parameter, kinds) in enumerate(source.signature.items())
            for path, name, kind in flatten(parameter, kinds)
            if kind != "constexpr"
            and (source.fn.arg_names.index(parameter), *path) not in source.constants
        ]

    def read(self, values: Sequence[Any]) -> list[Argument]:
        if len(values) != self._count:
            raise TypeError(f"the kernel takes {self._count} arguments, but got {len(values)}")
        arguments: list[Argument] = []
        for index, path, name, read in self._leaves:
            value = values[index]
            for step in path:
                value = value[step]
            read(arguments, name, value)
        return arguments


def flatten(
    name: str, tree: Any, path: tuple[int, ...] = ()
) -> Iterator[tuple[tuple[int, ...], str, Any]]:
    """The path, name and value of each leaf of nested tuples."""
    if not isinstance(tree, tuple):
        yield path, name, tree
        return
    fields = getattr(tree, "_fields", None)
    for index, item in enumerate(tree):
        label = f"{name}.{fields[index]}" if fields else f"{name}[{index}]"
        yield from flatten(label, item, (*path, index))


def _reader(kind: str) -> Reader:
    if kind.startswith("*"):
        return _read_pointer
    if kind.startswith("tensordesc_im2col"):
        return _read_im2col_descriptor
    if kind.startswith("tensordesc"):
        return _read_descriptor
    if kind == "nvTmaDesc":
        return _read_tensor_map
    return _read_float if kind.startswith(("fp", "bf")) else _read_integer


def _read_integer(arguments: list[Argument], name: bytes, value: Any) -> None:
    arguments.append((name, operator.index(value)))


def _read_float(arguments: list[Argument], name: bytes, value: Any) -> None:
    arguments.append((name, float(value)))


def _read_pointer(arguments: list[Argument], name: bytes, value: Any) -> None:
    view = view_of(value, name)
    if view is not None:
        arguments.append((name, view))
    elif hasattr(value, "data_ptr"):
        arguments.append((name, Address(value.data_ptr())))
    elif value is None or isinstance(value, int):
        arguments.append((name, Address(value or 0)))
    else:
        raise TypeError(f"`{name.decode()}` must be an address or have data_ptr(), not {value!r}")


def _read_descriptor(arguments: list[Argument], name: bytes, value: Any) -> None:
    _read_pointer(arguments, name, value.base)
    flags = _core.PAD_WITH_NAN if value.padding == "nan" else 0
    if getattr(value, "round_f32_to_tf32", False):
        flags |= _core.ROUND_TO_TF32
    arguments.append((name, flags))
    for field, numbers in ((b"shape", value.shape), (b"strides", value.strides)):
        for axis, number in enumerate(numbers):
            _read_integer(arguments, b"%s.%s[%d]" % (name, field, axis), number)


def _read_im2col_descriptor(arguments: list[Argument], name: bytes, value: Any) -> None:
    _read_descriptor(arguments, name, value)
    # The corners are given only for the axes between the batch and the channels.
    fields = {
        b"element_strides": value.element_strides or [1] * len(value.shape),
        b"pixel_box_lower_corner": [0, *value.pixel_box_lower_corner, 0],
        b"pixel_box_upper_corner": [0, *value.pixel_box_upper_corner, 0],
    }
    for field, numbers in fields.items():
        for number in numbers:
            _read_integer(arguments, b"%s.%s" % (name, field), number)


def _read_tensor_map(arguments: list[Argument], name: bytes, value: Any) -> None:
    raise Unsupported(f"`{name.decode()}` is a TMA descriptor in the hardware's own encoding")


def view_of(value: Any, name: bytes) -> View | None:
    """None unless it is a PyTorch tensor, bare or reinterpreted."""
    tensors = sys.modules.get("tilesan._torch.tensors")
    if tensors is None:
        return None
    if isinstance(value, tensors.Tensor):
        return tensors.view_of(value, name)  # type: ignore[no-any-return]
    if isinstance(value, triton.TensorWrapper) and (base := view_of(value.base, name)):
        return _reinterpret(base, value.dtype)
    return None


def unreadable(named: dict[str, Any]) -> str | None:
    """Why one of these arguments cannot be passed, if one cannot."""
    try:
        for name, value in named.items():
            for _, label, leaf in flatten(name, value):
                view_of(leaf, encode(label))
    except Unsupported as obstacle:
        return str(obstacle)
    return None


def _reinterpret(view: View, dtype: Any) -> View:
    """The same bytes, as elements of a Triton or PyTorch dtype."""
    name = str(dtype).removeprefix("torch.")
    label = encode(_DTYPE_NAMES.get(name, name))
    old, new = view.element_bytes, max(dtype.itemsize, 1)
    if old == new:
        return view._replace(dtype=label)
    # In bytes: the axes, and the run of adjacent bytes that each of their indices leads to.
    shape, strides, run = list(view.shape), [stride * old for stride in view.strides], old
    if shape and strides[-1] == old:
        strides.pop()
        run *= shape.pop()
    if run % new or any(stride % new for stride in strides):
        # No such view exists, so take all that lies between the first and the last byte.
        run += sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
        shape, strides, run = [], [], 0 if 0 in view.shape else run
    strides = [stride // new for stride in strides]
    return View(view.storage, view.offset, label, new, (*shape, run // new), (*strides, 1))


def reachable(arguments: list[Argument], casts_addresses: bool) -> list[Storage]:
    addresses = sys.modules.get("tilesan._torch.addresses")
    wanted = casts_addresses or Address in map(type, map(_value_of, arguments))
    return addresses.live_storages() if wanted and addresses is not None else []
