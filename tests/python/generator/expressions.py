"""Expressions, each with its Triton text and its meaning as an array of lanes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from . import lanes
from .lanes import BF16, BOOL, I32, DType, exact


@dataclass(frozen=True)
class Pointer:
    target: DType
    role: str  # one of ROLES


# The programs of a launch share an "input" and a "counter", and have a slice each of the others.
# They only read the two kinds of input, and only update a counter atomically.
ROLES = ("input", "sliced input", "output", "counter")


@dataclass(frozen=True)
class Expression:
    text: str
    element: DType | Pointer
    shape: tuple
    compute: Callable  # of the program's variables, by name

    def __str__(self):
        return self.text

    def evaluate(self, variables, shape=None):
        tile = np.asarray(self.compute(variables), object)
        assert tile.shape == self.shape, self.text
        return tile if shape is None else np.broadcast_to(tile, shape)

    def typed(self, element):
        return replace(self, element=element)


def _applied(function, operands, variables):
    """The mild rule for narrowing casts holds for a whole tile, if it does for one lane."""
    tiles = [operand.evaluate(variables) for operand in operands]
    result = np.asarray(function(*tiles), object)
    if any(lane.causes for lane in result.flat) and any(
        lane.causes & lanes.TRUNCATED for tile in (result, *tiles) for lane in tile.flat
    ):
        return np.frompyfunc(lanes.narrowed_too, 1, 1)(result)
    return result


def _lanewise(text, element, function, *operands):
    shape = np.broadcast_shapes(*(operand.shape for operand in operands))
    mapped = np.frompyfunc(function, len(operands), 1)
    return Expression(text, element, shape, partial(_applied, mapped, operands))


def _tilewise(text, function, *operands, shape=None):
    """Has the element of its first operand; by default `function` only moves lanes about."""
    if shape is None:
        shape = np.shape(function(*(np.zeros(operand.shape) for operand in operands)))
    return Expression(text, operands[0].element, shape, partial(_applied, function, operands))


def variable(name, element, shape=()):
    return Expression(name, element, shape, lambda variables: variables[name])


def builtin(name, axis):
    return variable(f"tl.{name}({axis})", I32)


def literal(dtype, value):
    """A Python number, which takes the type of the operand beside it."""
    text = repr(bool(value) if dtype == BOOL else float(value) if dtype.precision else value)
    return Expression(f"({text})" if value < 0 else text, dtype, (), lambda _: exact(value))


def full(dtype, shape, value):
    constant = literal(dtype, value)
    text = f"tl.full({list(shape)}, {constant}, {dtype})"
    return _tilewise(text, lambda tile: np.broadcast_to(tile, shape), constant)


def arange(start, size):
    tile = [exact(start + i) for i in range(size)]
    return Expression(f"tl.arange({start}, {start + size})", I32, (size,), lambda _: tile)


def arithmetic(operator, a, b, dtype=None):
    dtype = dtype or a.element
    text = f"({a} {operator} {b})"
    if operator.isalpha():
        text = f"tl.{operator}({a}, {b})" + (f".to({dtype})" if dtype == BF16 else "")
    return _lanewise(text, dtype, partial(lanes.ARITHMETIC[operator], dtype), a, b)


def negate(a):
    return _lanewise(f"(-{a})", a.element, partial(lanes.subtract, a.element, exact(0)), a)


def invert(a):
    return _lanewise(f"(~{a})", a.element, lambda x: exact(a.element.fit(~x.value)), a)


def compare(operator, a, b):
    test = lanes.COMPARISONS[operator]
    text = f"({a} {operator} {b})"
    return _lanewise(text, BOOL, lambda x, y: exact(int(test(x.value, y.value))), a, b)


def where(condition, a, b):
    text = f"tl.where({condition}, {a}, {b})"
    return _lanewise(text, a.element, lambda c, x, y: x if c.value else y, condition, a, b)


def cast(a, dtype):
    if a.element.name == dtype.name:
        return a.typed(dtype)
    return _lanewise(f"{a}.to({dtype})", dtype, partial(lanes.convert, a.element, dtype), a)


def cast_pointer(pointer, target):
    text = f"{pointer}.to(tl.pointer_type({target}))"
    return replace(pointer, text=text, element=replace(pointer.element, target=target))


def offset(pointer, index, form="{pointer} + {index}"):
    text = "(" + form.format(pointer=pointer, index=index) + ")"
    step = partial(lanes.advance, pointer.element.target.size)
    return _lanewise(
        text, pointer.element, step, pointer, negate(index) if " - " in form else index
    )


def expand(a, axes):
    """Inserts axes of size 1, which are numbered as in the result."""
    if not axes:
        return a
    subscript = ", ".join("None" if i in axes else ":" for i in range(len(a.shape) + len(axes)))
    text = f"{a}[{subscript}]" if a.shape else f"tl.expand_dims({a}, {list(axes)})"
    return _tilewise(text, lambda tile: np.expand_dims(tile, tuple(axes)), a)


def broadcast(a, shape):
    if a.shape == shape:
        return a
    a = expand(a, range(len(shape) - len(a.shape))) if a.shape else a
    return _tilewise(f"tl.broadcast_to({a}, {list(shape)})", lambda x: np.broadcast_to(x, shape), a)


def permute(a, order):
    return _tilewise(f"tl.trans({a}, {tuple(order)})", lambda tile: tile.transpose(order), a)


def reshape(a, shape):
    return _tilewise(f"tl.reshape({a}, {list(shape)})", lambda tile: tile.reshape(shape), a)


def join(a, b):
    return _tilewise(f"tl.join({a}, {b})", lambda x, y: np.stack([x, y], -1), a, b)


def split(a, half):
    return _tilewise(f"tl.split({a})[{half}]", lambda tile: tile[..., half], a)


def flip(a, axis):
    # Triton flips with `^`, unless the axis has one lane.
    blurred = _lanewise(a.text, a.element, lanes.blur, a)
    return _tilewise(f"tl.flip({a}, {axis})", lambda tile: np.flip(tile, axis), blurred)


def gather(a, index, axis):
    def take(tile, indices):
        return np.take_along_axis(tile, np.vectorize(lambda lane: lane.value)(indices), axis)

    return _tilewise(f"tl.gather({a}, {index}, {axis})", take, a, index, shape=index.shape)


def _along(tile, axis, size, function):
    """Replaces each row along `axis` with the `size` lanes that `function` makes of it."""
    rows = np.moveaxis(tile, axis, -1)
    result = np.empty((*rows.shape[:-1], size), object)
    for index in np.ndindex(rows.shape[:-1]):
        result[index] = function(list(rows[index]))
    return np.moveaxis(result, -1, axis)


def reduction(name, a, axis, keep_dims):
    shape = (*a.shape[:axis], *[1] * keep_dims, *a.shape[axis + 1 :])

    def fold(row):
        if name == "sum":
            return [lanes.total(a.element, row)]
        operator = {"min": "minimum", "max": "maximum", "xor_sum": "^"}[name]
        result = reduce(partial(lanes.ARITHMETIC[operator], a.element), row)
        return [lanes.blur(result) if name == "xor_sum" else result]

    text = f"tl.{name}({a}, {axis}, keep_dims={keep_dims})"
    return _tilewise(text, lambda tile: _along(tile, axis, 1, fold).reshape(shape), a, shape=shape)


def cumsum(a, axis, reverse):
    def scan(row):
        return [
            lanes.total(a.element, row[i:] if reverse else row[: i + 1]) for i in range(len(row))
        ]

    text = f"tl.cumsum({a}, {axis}, reverse={reverse})"
    return _tilewise(text, lambda tile: _along(tile, axis, a.shape[axis], scan), a, shape=a.shape)


def dot(a, b, accumulator):
    def multiply(left, right, start):
        result = np.empty(start.shape, object)
        for i, j in np.ndindex(start.shape):
            terms = [exact(x.value * y.value) for x, y in zip(left[i], right[:, j], strict=True)]
            result[i, j] = lanes.total(accumulator.element, [start[i, j], *terms])
        return result

    text = f'tl.dot({a}, {b}, {accumulator}, input_precision="ieee")'
    return _tilewise(text, multiply, a, b, accumulator, shape=accumulator.shape)
