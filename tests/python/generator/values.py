"""Random expressions of a given type and shape."""

import math
import re
from dataclasses import dataclass, replace

from . import expressions as e
from . import statements
from .expressions import Pointer
from .lanes import BOOL, COMPARISONS, F32, FLOATS, I32, I64, SIGNED, UNSIGNED, DType

MAX_RANK = 4
MAX_LANES = 512


@dataclass
class ScalarParameter:
    name: str
    dtype: DType
    purpose: str  # "size", "stride", "divisor", "huge" or "limit"


@dataclass
class TensorParameter:
    """The kernel reaches it through `name`, which is `name_ptr + name_start + a slice's offset`."""

    name: str
    pointer: Pointer
    aligned: bool = False  # whether `name` must be a multiple of 16 bytes

    @property
    def sliced(self):
        return self.pointer.role in ("sliced input", "output")


class Values:
    """Loads become statements of the current block, so every expression made must be used."""

    def __init__(self, random):
        self.random = random
        self.scalars, self.tensors = [], []
        self.block = []
        self.visible = []  # the variables in scope
        self.unused = set()  # the names of those that nothing has read
        self.drained = []  # the names of those that are stored even if something reads them
        self.dead = False  # set while making operands that will not count as uses
        self.names = 0
        # Few sizes and types in each kernel, so that its variables fit many places.
        self.sizes = random.choices([1, 2, 4, 8, 16, 32, 64], [2, 4, 6, 5, 3, 1, 1], k=3)
        self.most_lanes = random.choices([16, 64, MAX_LANES // 2], [3, 4, 1])[0]
        self.daring = random.choice([0, 0.1, 0.2, 0.3])  # how often an index goes near a limit
        self.integers = [I32] * 4 + random.choices(SIGNED * 3 + [I64] * 3 + UNSIGNED, k=2)
        self.floats = [F32, random.choice(FLOATS)]

    def chance(self, probability):
        return self.random.random() < probability

    def one_of(self, *options):
        """Calls one of the (weight, function) options."""
        weights, functions = zip(*options, strict=True)
        return self.random.choices(functions, weights)[0]()

    def some_shape(self):
        rank = self.random.choices(range(MAX_RANK + 1), [2, 6, 8, 3, 1])[0]
        shape = self.random.choices(self.sizes, k=rank)
        while math.prod(shape) > self.most_lanes:
            shape[shape.index(max(shape))] //= 2
        return tuple(shape)

    def some_integer(self):
        return self.random.choice(self.integers)

    def some_dtype(self):
        return self.random.choice(self.floats * 4 + self.integers + [BOOL])

    def some_raised(self):
        narrow = [dtype for dtype in self.integers if dtype in SIGNED and dtype != I64]
        return replace(self.random.choice(narrow), raised=True)

    def _two_parts(self, shape):
        """Two shapes that broadcast to `shape`."""
        owners = [self.random.choice(["a", "b", "ab"]) for _ in shape]
        if self.chance(0.4):
            owners = [self.random.choice(["a", "ab"])] * len(shape)
        a, b = (
            tuple(size if name in owner else 1 for size, owner in zip(shape, owners, strict=True))
            for name in "ab"
        )
        while b[:1] == (1,) and self.chance(0.85 if math.prod(b) == 1 else 0.3):
            b = b[1:]
        return (a, b) if self.chance(0.6) else (b, a)

    def part(self, shape):
        """A shape that the mask or the value of an access of `shape` may have."""
        if self.chance(0.1):
            return ()
        return tuple(1 if self.chance(0.15) else size for size in shape)

    # Variables and parameters

    def declare(self, element, shape):
        self.names += 1
        variable = e.variable(f"v{self.names}", element, shape)
        self.visible.append(variable)
        self.unused.add(variable.text)
        return variable

    def use(self, variable):
        if not self.dead:
            self.unused.discard(variable.text)
        return variable

    def let(self, value):
        variable = self.declare(value.element, value.shape)
        self.block.append(statements.Assign({variable.text: value}))
        return variable

    def keep_result(self, access):
        variable = self.declare(access.pointer.element.target, access.pointer.shape)
        self.block.append(replace(access, result=variable.text))
        return variable

    def scalar(self, purpose, dtype):
        known = [p for p in self.scalars if (p.purpose, p.dtype) == (purpose, dtype)]
        if not known or (purpose != "limit" and self.chance(0.3)):
            known = [ScalarParameter(f"{purpose}{len(self.scalars)}", dtype, purpose)]
            self.scalars += known
        return e.variable(self.random.choice(known).name, dtype)

    def base(self, pointer, aligned=False):
        known = [tensor for tensor in self.tensors if tensor.pointer == pointer]
        if not known or self.chance(0.3):
            known = [TensorParameter(f"t{len(self.tensors)}", pointer)]
            self.tensors += known
        tensor = self.random.choice(known)
        tensor.aligned |= aligned
        return e.variable(tensor.name, pointer)

    def _fitted(self, variable, shape):
        """The variable in another shape, if there is a plain way to get it there."""
        old = variable.shape
        if old == shape:
            return variable
        if sorted(old) == sorted(shape):
            order = []
            for size in shape:
                order.append(next(i for i, n in enumerate(old) if n == size and i not in order))
            return e.permute(variable, order)
        ones = [axis for axis, size in enumerate(shape) if size == 1]
        if old and old == tuple(size for size in shape if size != 1):
            return e.expand(variable, ones)
        if old and shape and math.prod(old) == math.prod(shape):
            return e.reshape(variable, shape)
        pairs = zip(reversed(old), reversed(shape), strict=False)
        if len(old) <= len(shape) and all(size in (1, wanted) for size, wanted in pairs):
            return e.broadcast(variable, shape)
        return None

    def _recall(self, element, shape):
        known = [v for v in self.visible if v.element == element]
        self.random.shuffle(known)
        for variable in known:
            # A scalar fits anywhere, and would crowd out the tiles.
            plain = not variable.shape and math.prod(shape) > 1
            if (fitted := self._fitted(variable, shape)) and not (plain and self.chance(0.8)):
                self.use(variable)
                return fitted
        return None

    # Expressions

    def value(self, element, shape, depth):
        if self.chance(0.6 if depth <= 0 else 0.3) and (known := self._recall(element, shape)):
            return known
        if depth > 0 and self.chance(0.2):
            return self._moved(element, shape, depth - 1)
        if isinstance(element, Pointer):
            return self._pointer(element, shape, depth - 1)
        if element == BOOL:
            return self._mask(shape, depth - 1)
        if element.raised:
            return self._raised(element, shape, depth - 1)
        if element.precision:
            return self._float(element, shape, depth - 1)
        return self._integer(element, shape, depth - 1) if depth > 0 else self._leaf(element, shape)

    def _pair(self, element, shape, depth):
        return [self.value(element, part, depth) for part in self._two_parts(shape)]

    def keep_alive(self, *values):
        self.drained += [self.let(value).text for value in values]

    def select(self, condition, a, b):
        """A select that is folded away must not take the only use of a load with it."""
        if a.text == b.text or re.search(r"full\(\[[^]]*], (True|False)", condition.text):
            self.keep_alive(condition, a, b)
        return e.where(condition, a, b)

    def _moved(self, element, shape, depth):
        """An operation that any type has."""
        random, rank, count = self.random, len(shape), math.prod(shape)
        ones = [axis for axis, size in enumerate(shape) if size == 1]
        numeric = isinstance(element, DType) and element != BOOL
        axis = random.randrange(rank) if rank else 0

        def operand(shape):
            return self.value(element, tuple(shape), depth)

        def selected():
            condition, rest = self._two_parts(shape)
            return self.select(
                self.value(BOOL, condition, depth), *self._pair(element, rest, depth)
            )

        def permuted():
            order = random.sample(range(rank), rank)
            return e.permute(operand(shape[order.index(i)] for i in range(rank)), order)

        def reshaped():
            old = [1] * random.randint(1, 3)
            while math.prod(old) < count:
                old[random.randrange(len(old))] *= 2
            return e.reshape(operand(old), shape)

        def expanded():
            new = random.choice(ones)
            return e.expand(operand(shape[:new] + shape[new + 1 :]), [new])

        def gathered():
            size = random.choice([2, 4])
            source = operand((*shape[:axis], size, *shape[axis + 1 :]))
            index = e.arithmetic("&", self.value(I32, shape, depth), e.literal(I32, size - 1))
            return e.gather(source, index, axis)

        can_split = rank < MAX_RANK and count < MAX_LANES
        return self.one_of(
            (5, selected),
            (4 * (rank > 1), permuted),
            (3 * (rank > 0), reshaped),
            (4 * bool(ones), expanded),
            (2 * (rank > 0), lambda: e.broadcast(operand(self._two_parts(shape)[0]), shape)),
            (4 * (shape[-1:] == (2,)), lambda: e.join(operand(shape[:-1]), operand(shape[:-1]))),
            (2 * can_split, lambda: e.split(operand((*shape, 2)), random.randrange(2))),
            (1 * (numeric and 1 < count <= 64), lambda: e.flip(operand(shape), axis)),
            (1 * (numeric and 1 < count <= 64), gathered),
        )

    def _collective(self, dtype, shape, depth):
        """A reduction or a scan. Triton widens narrower types first."""
        if shape and self.chance(0.3):
            axis = self.random.randrange(len(shape))
            return e.cumsum(self.value(dtype, shape, depth), axis, self.chance(0.3))
        size = self.random.choice(self.sizes) if math.prod(shape) <= 8 else 2
        keep_dims = 1 in shape and self.chance(0.7)
        axis = shape.index(1) if keep_dims else self.random.randint(0, len(shape))
        operand = self.value(dtype, (*shape[:axis], size, *shape[axis + keep_dims :]), depth)
        names = ["sum", "sum", "min", "max"] + ["xor_sum"] * (not dtype.precision)
        return e.reduction(self.random.choice(names), operand, axis, keep_dims)

    def _can_reduce(self, dtype, shape):
        return dtype.bits >= 32 and len(shape) < MAX_RANK and math.prod(shape) < MAX_LANES

    def small(self, dtype):
        number = self.random.choice([0, 1, 1, 2, 2, 3, 4, 5, 8])
        return -number if dtype.signed and self.chance(0.2) else number

    def _factor(self, dtype):
        if self.chance(0.5):
            return self.scalar("stride", dtype)
        return e.literal(dtype, self.small(dtype))

    def _leaf(self, dtype, shape):
        """A sum of one term for each axis, as most real indices are."""
        long_axes = [axis for axis, size in enumerate(shape) if size > 1 or self.chance(0.3)]
        if not long_axes:
            scalar = self.one_of(
                (
                    4,
                    lambda: e.cast(
                        e.builtin("program_id", self.random.choice([0, 0, 1, 2])), dtype
                    ),
                ),
                (1, lambda: e.cast(e.builtin("num_programs", self.random.randrange(3)), dtype)),
                (3, lambda: self.scalar("size", dtype)),
                (2, lambda: self.scalar("stride", dtype)),
                (1, lambda: e.full(dtype, (), self.small(dtype))),
            )
            return e.broadcast(scalar, shape)
        result = None
        for axis in long_axes:
            term = e.cast(e.arange(self.random.choice([0, 0, 0, 1, 5]), shape[axis]), dtype)
            term = e.expand(term, [i for i in range(len(shape)) if i != axis])
            if axis < long_axes[-1] and self.chance(0.4):
                row = min(math.prod(shape[axis + 1 :]), dtype.highest)
                term = e.arithmetic("*", term, e.literal(dtype, row))
            elif self.chance(0.8 if axis < long_axes[-1] else 0.25):
                term = e.arithmetic("*", term, self._factor(dtype))
            result = e.arithmetic("+", result, term) if result else term
        return result

    def _integer(self, dtype, shape, depth):
        random = self.random

        def operand():
            return self.value(dtype, shape, depth)

        def combined(*operators):
            return e.arithmetic(random.choice(operators), *self._pair(dtype, shape, depth))

        def with_scalar(operators, scalar):
            operands = random.sample([operand(), scalar], 2)
            return e.arithmetic(random.choice(operators), *operands)

        def divided():
            divisor = self.one_of(
                (3, lambda: e.literal(dtype, self.small(dtype) or 7)),
                (3, lambda: self.scalar("divisor", dtype)),
                (1, lambda: e.arithmetic("|", operand(), e.literal(dtype, 1))),
            )
            return e.arithmetic(random.choice(["//", "%"]), operand(), divisor)

        def shifted():
            amount = self.one_of(
                (8, lambda: e.literal(dtype, random.randrange(4))),
                (1, lambda: e.literal(dtype, dtype.bits - random.randint(1, 3))),
                (2, lambda: e.arithmetic("&", operand(), e.literal(dtype, 3))),
            )
            return e.arithmetic(random.choice(["<<", ">>"]), operand(), amount)

        def promoted():
            narrower = random.choice([other for other in SIGNED if other.bits < dtype.bits])
            a, b = self._two_parts(shape)
            operands = [self.value(dtype, a, depth), self.value(narrower, b, depth)]
            return e.arithmetic(random.choice("++-*"), *random.sample(operands, 2), dtype)

        def converted():
            source = random.choice([*self.integers, I64, BOOL, F32 if dtype.signed else BOOL])
            return e.cast(self.value(source, shape, depth), dtype)

        return self.one_of(
            (10, lambda: combined("+")),
            (3 if dtype.signed else 0.3, lambda: combined("-")),
            (1, lambda: combined("*")),
            (3, lambda: combined("minimum", "maximum")),
            (2, lambda: combined("&", "|", "^")),
            (4, lambda: with_scalar("*", self._factor(dtype))),
            (3, lambda: with_scalar("++-&|^", e.literal(dtype, self.small(dtype)))),
            (4, divided),
            (2, shifted),
            (1 * dtype.signed, lambda: random.choice([e.negate, e.invert])(operand())),
            (1 * (dtype in SIGNED[1:]), promoted),
            (3, converted),
            (2 * self._can_reduce(dtype, shape), lambda: self._collective(dtype, shape, depth)),
            (3 * (not self.dead), lambda: self._loaded(dtype, shape, depth)),
            (4, lambda: self._near_limit(dtype, shape, depth)),
        )

    def _near_limit(self, dtype, shape, depth):
        """Goes far from zero and comes back, with or without a wrap on the way."""

        def lowered():
            raised = self.some_raised()
            plain = replace(raised, raised=False)
            wide = self.random.choice([plain, I64, I64])
            high = e.cast(self.value(raised, shape, max(depth, 1)), wide)
            return e.cast(e.arithmetic("-", high, e.cast(self.scalar("limit", plain), wide)), dtype)

        def truncated():
            limit = e.cast(self.scalar("limit", I32), I64)
            high = e.cast(e.arithmetic("+", self.value(I64, shape, depth), limit), I32)
            return e.cast(e.arithmetic("-", e.cast(high, I64), limit), dtype)

        def scaled():
            return e.arithmetic("*", self.value(dtype, shape, depth), self.scalar("huge", dtype))

        def hashed():
            operator, number = self.random.choice([("%", 13), ("&", 15), (">>", dtype.bits - 4)])
            return e.arithmetic(operator, scaled(), e.literal(dtype, number))

        def squared():
            huge = self.scalar("huge", dtype)
            return e.arithmetic("+", self.value(dtype, shape, depth), e.arithmetic("*", huge, huge))

        return self.one_of(
            (5 * dtype.signed, lowered),
            (1 * dtype.signed, truncated),
            (1, scaled),
            (2, hashed),
            (2, squared),
        )

    def _raised(self, dtype, shape, depth):
        """Small numbers above the kernel's `limit`, which some launches put where they wrap."""
        plain = replace(dtype, raised=False)

        def lifted():
            return e.arithmetic("+", self.value(plain, shape, depth), self.scalar("limit", plain))

        def nudged():
            a, b = self._two_parts(shape)
            operator = self.random.choice("++-|")
            return e.arithmetic(operator, self.value(dtype, a, depth), self.value(plain, b, 0))

        def chosen():
            name = self.random.choice(["minimum", "maximum"])
            return e.arithmetic(name, *self._pair(dtype, shape, depth))

        deep = depth >= 0
        return self.one_of((4, lifted), (deep, nudged), (deep, chosen)).typed(dtype)

    def _float(self, dtype, shape, depth):
        random = self.random

        def converted(sources):
            return e.cast(self.value(random.choice(sources), shape, depth), dtype)

        def combined():
            operator = random.choice([*"++--*", "minimum", "maximum"])
            return e.arithmetic(operator, *self._pair(dtype, shape, depth))

        def with_literal():
            operands = [self.value(dtype, shape, depth), e.literal(dtype, self.small(dtype))]
            return e.arithmetic(random.choice("+-*"), *random.sample(operands, 2))

        def multiplied():
            shapes = (shape[0], 16), (16, shape[1]), shape
            return e.dot(*(self.value(F32, part, depth) for part in shapes))

        deep = depth >= 0
        can_dot = dtype == F32 and len(shape) == 2 and max(shape) <= 16
        return self.one_of(
            (6 * (not self.dead), lambda: self._loaded(dtype, shape, depth)),
            (1, lambda: converted([*self.integers, BOOL])),
            (0.3, lambda: e.full(dtype, shape, self.small(dtype))),
            (2 * deep, lambda: converted(self.floats)),
            (10 * deep, combined),
            (3 * deep, with_literal),
            (1 * deep, lambda: e.negate(self.value(dtype, shape, depth))),
            (
                3 * deep * self._can_reduce(dtype, shape),
                lambda: self._collective(dtype, shape, depth),
            ),
            (1 * deep * can_dot, multiplied),
        )

    def _mask(self, shape, depth):
        random = self.random
        long_axes = [axis for axis, size in enumerate(shape) if size > 1]

        def compared(a, b):
            operator = random.choices(list(COMPARISONS), [5, 3, 3, 3, 1, 2])[0]
            return e.compare(operator, *((a, b) if self.chance(0.7) else (b, a)))

        def bounded():
            dtype = self.some_raised() if self.chance(0.1) else self.some_integer()
            if dtype.raised:
                bound = self.scalar("limit", replace(dtype, raised=False))
            elif self.chance(0.3):
                bound = e.literal(dtype, self.small(dtype))
            else:
                bound = self.scalar("huge" if self.chance(0.1) else "size", dtype)
            return compared(self.value(dtype, shape, max(depth, random.randrange(2))), bound)

        def by_axis():
            first = tuple(size if i == long_axes[0] else 1 for i, size in enumerate(shape))
            rest = tuple(1 if i == long_axes[0] else size for i, size in enumerate(shape))
            masks = [self.value(BOOL, part, depth) for part in (first, rest)]
            return e.arithmetic(random.choice("&&&|"), *masks)

        def two_sided():
            dtype = self.some_integer() if self.chance(0.7) else random.choice(self.floats)
            return compared(*self._pair(dtype, shape, depth))

        deep = depth >= 0
        return self.one_of(
            (6, bounded),
            (8 * (len(long_axes) > 1), by_axis),
            (2 * deep, two_sided),
            (
                4 * deep,
                lambda: e.arithmetic(random.choice("&&||^"), *self._pair(BOOL, shape, depth)),
            ),
            (2 * deep, lambda: e.invert(self.value(BOOL, shape, depth))),
            (0.5 * deep * (not self.dead), lambda: self._loaded(BOOL, shape, depth)),
            (0.2, lambda: e.full(BOOL, shape, self.chance(0.7))),
        )

    def moved_pointer(self, pointer, shape, depth):
        if self.chance(self.daring / 2):
            raised = self.some_raised()
            pointer = e.offset(pointer, self.value(raised, shape, depth))
            index = e.cast(self.scalar("limit", replace(raised, raised=False)), I64)
            return e.offset(pointer, index, "{pointer} - {index}")
        make = self._near_limit if self.chance(self.daring) else self.value
        index = make(self.random.choice([*self.integers, I64]), shape, depth)
        forms = ["{pointer} + {index}"] * 6 + ["{index} + {pointer}"]
        forms += ["{pointer} - {index}"] * index.element.signed
        return e.offset(pointer, index, self.random.choice(forms))

    def _pointer(self, pointer, shape, depth):
        def from_base():
            base = self.base(pointer)
            if not shape and self.chance(0.3):
                return base
            return self.moved_pointer(base, shape, depth + 1)

        def from_pointer():
            a, b = self._two_parts(shape)
            return self.moved_pointer(self.value(pointer, a, depth), b, depth)

        def from_other_width():
            base = self.base(replace(pointer, target=self.random.choice(SIGNED)), aligned=True)
            return self.moved_pointer(e.cast_pointer(base, pointer.target), shape, depth + 1)

        # The model's floats are whole numbers, which the bytes of another type would not be.
        can_cast = pointer.target in SIGNED + UNSIGNED and pointer.role != "counter"
        return self.one_of(
            (6, from_base), (4 * (depth >= 0), from_pointer), (0.5 * can_cast, from_other_width)
        )

    def access_mask(self, shape, depth, python_bool=True):
        return self.one_of(
            (7, lambda: None),
            (12, lambda: self.value(BOOL, self.part(shape), depth)),
            (1 * python_bool, lambda: e.literal(BOOL, self.chance(0.7))),
        )

    def load_from(self, pointer, depth):
        dtype = pointer.element.target
        mask = self.access_mask(pointer.shape, depth)
        other = self.one_of(
            (3, lambda: None),
            (2 * bool(mask), lambda: e.literal(dtype, dtype.fit(self.small(dtype)))),
            (1 * bool(mask), lambda: self.value(dtype, self.part(pointer.shape), depth - 1)),
        )
        return statements.load(pointer, mask, other)

    def some_source(self, dtype):
        return Pointer(dtype, self.random.choices(e.ROLES, [4, 2, 3, 0])[0])

    def _loaded(self, dtype, shape, depth):
        pointer = self.value(self.some_source(dtype), shape, depth)
        return self.use(self.keep_result(self.load_from(pointer, depth)))
