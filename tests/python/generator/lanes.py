"""What one lane holds, and what each operation does to it, in Python integers.

Floats only ever hold whole numbers here, so they are integers too, rounded to their precision.
"""

import operator
from dataclasses import dataclass, field, replace
from functools import cached_property


class Undecided(Exception):
    """The rules leave the outcome of this launch open."""


@dataclass(frozen=True)
class DType:
    name: str
    bits: int
    signed: bool = True
    precision: int = 0  # the significant bits of a float
    raised: bool = False  # tells the generator that its values are kept near a limit

    def __str__(self):
        return f"tl.{self.name}"

    @cached_property
    def size(self):
        return max(1, self.bits // 8)

    @cached_property
    def lowest(self):
        return -(1 << (self.bits - 1)) if self.signed else 0

    @cached_property
    def highest(self):
        return self.lowest + (1 << self.bits) - 1

    @property
    def array_name(self):
        """Its name in NumPy and in PyTorch."""
        return "bool" if self.bits == 1 else self.name

    def fit(self, number):
        if not self.precision:
            return (number - self.lowest) % (1 << self.bits) + self.lowest
        if abs(number) > (60000 if self.name == "float16" else 1 << 100):
            raise Undecided("a float is near infinity")
        unit = 1 << max(0, abs(number).bit_length() - self.precision)
        units, rest = divmod(number, unit)
        return unit * (units + (2 * rest > unit or (2 * rest == unit and units % 2)))


BOOL = DType("int1", 1, signed=False)
SIGNED = I8, I16, I32, I64 = [DType(f"int{bits}", bits) for bits in (8, 16, 32, 64)]
UNSIGNED = [DType(f"uint{bits}", bits, signed=False) for bits in (8, 16, 32, 64)]
FLOATS = F16, BF16, F32, F64 = [
    DType("float16", 16, precision=11),
    DType("bfloat16", 16, precision=8),
    DType("float32", 32, precision=24),
    DType("float64", 64, precision=53),
]

# Why a lane's value may differ from its ideal.
WRAPPED, TRUNCATED, UNCLEAR = 1, 2, 4


@dataclass(slots=True)
class Lane:
    value: int  # what the machine holds; for a pointer, bytes from its argument
    ideal: int  # what unbounded integers would give
    causes: int = 0
    tensor: object = field(default=None, repr=False)  # the argument that a pointer derives from


def exact(value):
    return Lane(value, value)


def _result(value, ideal, causes, tensor=None):
    if value != ideal and abs(ideal) >= 1 << 62:
        causes |= UNCLEAR  # it is not told apart from a wrap of 64 bits, which is no fault
    if value == ideal and not causes & UNCLEAR:
        causes = 0
    return Lane(value, ideal, causes, tensor)


def _unclear(value):
    return Lane(value, value, UNCLEAR)


def _quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _wrapping(compute):
    def operation(dtype, a, b):
        whole = compute(a.value, b.value)
        value, causes = dtype.fit(whole), a.causes | b.causes
        if dtype.precision or (not causes and (dtype.bits == 64 or value == whole)):
            return exact(value)
        if not dtype.signed:  # the IR has no signs, so only some unsigned wraps can be told
            return _unclear(value)
        if value != whole:
            causes |= WRAPPED if dtype.bits < 64 else UNCLEAR
        return _result(value, compute(a.ideal, b.ideal), causes)

    return operation


def _consuming(compute):
    return lambda dtype, a, b: exact(dtype.fit(compute(a.value, b.value)))


def _divide(dtype, a, b):
    if a.value == dtype.lowest and b.value == -1:
        raise Undecided("the lowest integer is divided by -1")
    value, causes = _quotient(a.value, b.value), a.causes | b.causes
    if b.ideal == 0 or (causes and not dtype.signed):
        return _unclear(value)
    return _result(value, _quotient(a.ideal, b.ideal), causes)


def _choosing(pick):
    def operation(dtype, a, b):
        if a.value == b.value and a != b:
            return _unclear(a.value)
        return pick(a, b, key=lambda lane: lane.value)

    return operation


def subtract(dtype, a, b):
    """No wrap counts in what could be a plain difference of two large unsigned numbers."""
    result = _subtract(dtype, a, b)
    if dtype.bits == 64 or result.causes & UNCLEAR or not a.value < 0 <= result.value:
        return result
    could_be_unsigned = all(not x.causes or 0 <= x.ideal < 1 << dtype.bits for x in (a, b))
    return exact(result.value) if could_be_unsigned else result


add, _subtract, multiply = map(_wrapping, (operator.add, operator.sub, operator.mul))
minimum, maximum = _choosing(min), _choosing(max)


def _shift_left(dtype, a, b):
    shift = _consuming if dtype.bits < 32 else _wrapping
    return shift(operator.lshift)(dtype, exact(a.value), exact(b.value))


ARITHMETIC = {
    "+": add,
    "-": subtract,
    "*": multiply,
    "//": _divide,
    "%": _consuming(lambda a, b: a - b * _quotient(a, b)),
    "&": _consuming(operator.and_),
    "^": _consuming(operator.xor),
    "|": lambda dtype, a, b: _result(a.value | b.value, a.ideal | b.ideal, a.causes | b.causes),
    ">>": _consuming(operator.rshift),
    "<<": _shift_left,
    "minimum": minimum,
    "maximum": maximum,
}

COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}


def blur(lane):
    """For an operation that may or may not consume a wrap."""
    return _unclear(lane.value) if lane.causes else lane


def narrowed_too(lane):
    """For a lane of a tile in which another was narrowed."""
    return replace(lane, causes=lane.causes | TRUNCATED) if lane.causes else lane


def convert(source, target, lane):
    if target == BOOL:
        return exact(int(lane.value != 0))
    value = target.fit(lane.value)
    if source.precision and not target.precision and value != lane.value:
        raise Undecided("a float does not fit its integer")
    if source.precision or target.precision or target.bits < min(source.bits, 32):
        return exact(value)
    if not (source.signed and target.signed):
        return _unclear(value) if lane.causes or value != lane.value else exact(value)
    return _result(value, lane.ideal, lane.causes | (TRUNCATED if value != lane.value else 0))


def total(dtype, lanes):
    """A sum whose order is not fixed."""
    if dtype.precision and sum(abs(lane.value) for lane in lanes) > 1 << dtype.precision:
        raise Undecided("a sum of floats depends on its order")
    result = lanes[0]
    for lane in lanes[1:]:
        result = add(dtype, result, lane)
    return result


def advance(size, pointer, index):
    value = I64.fit(pointer.value + size * index.value)
    causes = pointer.causes | index.causes
    ideal = pointer.ideal + size * index.ideal if causes else value
    return _result(value, ideal, causes, pointer.tensor)
