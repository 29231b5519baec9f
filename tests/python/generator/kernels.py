"""Random kernels."""

import itertools
import math
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from random import Random

from . import expressions as e
from . import statements as s
from .blocks import Block
from .expressions import Pointer
from .lanes import BOOL, F32, I32, Lane, exact
from .memory import Memory, Refused
from .values import TensorParameter, Values

PROGRAM_NUMBER = (
    "tl.program_id(0) + tl.num_programs(0) * "
    "(tl.program_id(1) + tl.num_programs(1) * tl.program_id(2))"
)


def programs(grid):
    """In the order in which they run."""
    x, y, z = (*grid, 1, 1)[:3]
    return [index[::-1] for index in itertools.product(range(z), range(y), range(x))]


@dataclass
class Kernel:
    tensors: list
    scalars: list
    body: list
    source: str

    def model(self, launch, keep_going):
        """Runs the launch lane by lane, and returns the memory that it leaves."""
        memory = Memory(launch.storages, keep_going)
        arguments = {name: exact(value) for name, value in launch.scalars.items()}
        arguments |= {t.name: Lane(0, 0, tensor=t) for t in launch.tensors}
        with suppress(Refused):
            for number, program in enumerate(programs(launch.grid)):
                variables = {**arguments, "program": exact(number)}
                for axis in range(3):
                    variables[e.builtin("program_id", axis).text] = exact(program[axis])
                    size = (*launch.grid, 1, 1)[axis]
                    variables[e.builtin("num_programs", axis).text] = exact(size)
                memory.program = program
                with suppress(s.Returned):
                    s.run_block(self.body, variables, memory)
        return memory


def generate_kernel(seed, block_pointers):
    return _Builder(Random(seed), block_pointers).kernel()


class _Builder(Values):
    def __init__(self, random, block_pointers):
        super().__init__(random)
        self.block_pointers = block_pointers
        self.depth = random.choice([1, 2, 2, 3])
        self.nesting = self.loops = 0
        self.drains = {}  # for each dtype, an output and how many of its elements are taken

    def kernel(self):
        with self._scope() as body:
            self._statements(self.random.randint(2, 7))
        self.tensors += [tensor for tensor, _ in self.drains.values()]
        scalars = {scalar.name: scalar.dtype for scalar in self.scalars}
        prologue = []
        for tensor in self.tensors:
            start = e.variable(f"{tensor.name}_start", I32)
            scalars[start.text] = I32
            if tensor.sliced:
                pitch = e.variable(f"{tensor.name}_pitch", I32)
                scalars[pitch.text] = I32
                start = e.arithmetic(
                    "+", start, e.arithmetic("*", e.variable("program", I32), pitch)
                )
            pointer = e.variable(f"{tensor.name}_ptr", tensor.pointer)
            prologue.append(s.Assign({tensor.name: e.offset(pointer, start)}))
        pointers = [f"{tensor.name}_ptr" for tensor in self.tensors]
        parameters = pointers + [f"{name}: {dtype}" for name, dtype in scalars.items()]
        lines = [
            "import triton",
            "import triton.language as tl",
            f"@triton.jit(do_not_specialize=range({len(parameters)}))",
            f"def kernel({', '.join(parameters)}):",
            f"    program = {PROGRAM_NUMBER}",
        ]
        s.write_block(prologue + body, lines, "")
        return Kernel(self.tensors, self.scalars, prologue + body, "\n".join(lines) + "\n")

    @contextmanager
    def _scope(self):
        """At its end every unread variable is stored, so no load is dead by accident."""
        outer, known = self.block, len(self.visible)
        self.block = []
        self.nesting += 1
        yield self.block
        for variable in self.visible[known:]:
            if variable.text in (*self.unused, *self.drained) or self.chance(0.1):
                self._drain(variable)
        self.nesting -= 1
        self.block = outer
        del self.visible[known:]

    def _drain(self, variable):
        """Stores every lane in a place of its own."""
        if isinstance(variable.element, Pointer):
            variable = self.keep_result(s.load(variable))
        dtype, count = replace(variable.element, raised=False), math.prod(variable.shape)
        if dtype not in self.drains:
            self.drains[dtype] = TensorParameter(f"{dtype.name}_out", Pointer(dtype, "output")), 0
        tensor, taken = self.drains[dtype]
        self.drains[dtype] = tensor, taken + count
        index = e.literal(I32, taken)
        if variable.shape:
            index = e.reshape(e.arange(taken, count), variable.shape)
        self.block.append(
            s.store(e.offset(e.variable(tensor.name, tensor.pointer), index), variable)
        )

    def _statements(self, count):
        for _ in range(count):
            nests = self.nesting < 3
            self.one_of(
                (8, self._let),
                (7, self._store),
                (2.5, self._atomic),
                (1.5, self._block_access),
                (0.3, self._dead_load),
                (2 * nests, self._for),
                (1 * nests, self._while),
                (2 * nests, self._if),
                (0.7 * nests * (not self.loops), self._early_return),
            )

    def _some_value(self):
        element = self.one_of(
            (8, self.some_dtype),
            (2, lambda: BOOL),
            (1, self.some_raised),
            (4, lambda: self.some_source(self.some_dtype())),
        )
        return self.value(element, self.some_shape(), self.depth)

    def _let(self):
        self.let(self._some_value())

    def _destination(self, dtype):
        """Often a pointer that is in scope, and so may have been read through."""
        known = [v for v in self.visible if v.element == Pointer(dtype, "output")]
        if known and self.chance(0.5):
            return self.use(self.random.choice(known))
        return self.value(Pointer(dtype, "output"), self.some_shape(), self.depth)

    def _store(self):
        dtype = self.some_dtype()
        pointer = self._destination(dtype)
        if self.chance(0.3):
            pointer = self.use(self.let(pointer))
            self.keep_result(self.load_from(pointer, self.depth - 1))
        value = self.value(dtype, self.part(pointer.shape), self.depth)
        mask = self.access_mask(pointer.shape, self.depth - 1)
        if mask and "False" in mask.text.replace("keep_dims=False", ""):
            self.keep_alive(pointer, value, mask)  # the store may be dropped
        self.block.append(s.store(pointer, value, mask))

    def _atomic(self):
        dtype = self.random.choice([d for d in self.integers + self.floats if d.bits > 8])
        if self.chance(0.5):
            pointer = self._destination(dtype)
        else:
            pointer = self.value(Pointer(dtype, "counter"), self.some_shape(), self.depth)
        if dtype.precision:
            operations = ["add"] + ["min", "max"] * (dtype.bits > 16)
        else:
            operations = ["cas"] + ["add", *s.ATOMICS] * (dtype.bits > 16)
        operation, mask = self.random.choice(operations), None
        if operation == "cas":
            expected, value = (self.value(dtype, pointer.shape, self.depth - 1) for _ in range(2))
            access = s.compare_and_swap(pointer, expected, value)
        else:
            value = self.value(dtype, self.part(pointer.shape), self.depth - 1)
            mask = self.access_mask(pointer.shape, self.depth - 1, python_bool=False)
            access = s.atomic(operation, pointer, value, mask)
        if self.chance(0.6):
            self.block.append(access)
            return
        old = self.keep_result(access)
        if mask:  # what a masked lane returns is undefined
            self.visible.remove(old)
            self.let(e.where(mask, old, e.full(dtype, (), 0)))

    def _dead_load(self):
        self.dead = True
        pointer = self.value(self.some_source(self.some_dtype()), self.some_shape(), self.depth)
        self.block.append(self.load_from(pointer, self.depth - 1))
        self.dead = False

    def _block_access(self):
        dtype = self.random.choice(self.floats + self.integers)
        descriptor = not self.block_pointers or self.chance(0.4)
        unit = 16 // dtype.size if descriptor else 1  # descriptors are aligned to 16 bytes
        shape = (self.some_shape() or (4,))[:3]
        shape = (*(min(size, 4) for size in shape[:-1]), max(shape[-1], unit))
        stores = self.chance(0.4)
        pointer = Pointer(dtype, "output") if stores else self.some_source(dtype)

        def times(scalar, factor):
            return e.arithmetic("*", scalar, e.literal(I32, factor))

        def position():
            return e.arithmetic("%", self.value(I32, (), 1), e.literal(I32, 5))

        sizes = [e.arithmetic("+", self.scalar("size", I32), e.literal(I32, 1)) for _ in shape]
        strides = [times(self.scalar("size" if descriptor else "stride", I32), unit) for _ in shape]
        offsets = [position() for _ in shape]
        if descriptor:
            strides[-1] = e.literal(I32, 1)
            sizes[-1] = e.arithmetic("+", sizes[-1], e.literal(I32, unit // 2))
            offsets[-1] = times(e.arithmetic("%", offsets[-1], e.literal(I32, 2)), unit)
        block = Block(self.base(pointer, aligned=descriptor), sizes, strides, offsets, shape)
        value = self.value(dtype, shape, self.depth - 1) if stores else None
        if descriptor:
            reduces = stores and dtype in (I32, F32) and self.chance(0.4)
            operation = "add" if reduces else "store" if stores else "load"
            access = block.through_descriptor(operation, value)
        else:
            checked = [axis for axis in range(len(shape)) if self.chance(0.6)]
            steps = [position() for _ in shape] if self.chance(0.4) else None
            access = block.through_pointer(checked, steps, value)
        if stores:
            self.block.append(access)
        else:
            self.keep_result(access)

    # Control flow

    def _carried(self):
        """New variables, for the next statement to assign. Two alike may be swapped."""

        def start(value):
            # Triton's front end fails to carry `a` round a loop that sets `a = b`, if the two
            # start as one value. A select makes each a value of its own.
            return self.let(e.where(e.full(BOOL, (), True), value, value))

        carried = [start(self._some_value()) for _ in range(self.random.randint(0, 2))]
        if carried and self.chance(0.4):
            carried.append(start(self.value(carried[-1].element, carried[-1].shape, 1)))
        return carried

    def _updated(self, variable):
        """A new value that depends on the old one."""
        element, shape = variable.element, self.part(variable.shape)
        if isinstance(element, Pointer):
            if self.chance(0.8):
                return self.moved_pointer(variable, self.random.choice([shape, ()]), 1)
        elif self.chance(0.8):
            operator = self.random.choice("&|^" if element == BOOL else "+++-")
            operator = operator if element.signed or element == BOOL else "+"
            step = self.value(replace(element, raised=False), shape, self.depth - 1)
            return e.arithmetic(operator, variable, step)
        return self.select(self.value(BOOL, shape, 1), variable, self.value(element, shape, 1))

    def _body(self, carried, may_overwrite=True):
        """Statements that end by assigning the carried variables."""
        early = self.chance(0.3)
        if not early:
            self._statements(self.random.randint(0 if carried else 1, 2))
        values = [
            self.value(variable.element, variable.shape, self.depth - 1)
            if may_overwrite and self.chance(0.2)
            else self.random.choice([variable, *[None] * 4]) or self._updated(variable)
            for variable in carried
        ]
        types = [(variable.element, variable.shape) for variable in carried]
        if len(types) > 1 and types[-1] == types[-2]:
            values[-2:] = values[-1], values[-2]
        if carried:
            names = [variable.text for variable in carried]
            self.block.append(s.Assign(dict(zip(names, values, strict=True))))
        if early:
            self._statements(1)

    def _hand_on(self, statement, carried):
        self.block.append(statement)
        self.unused.update(variable.text for variable in carried)

    def _few(self):
        """A scalar from 0 to 3."""
        return e.arithmetic("&", self.value(I32, (), 1), e.literal(I32, 3))

    def _for(self):
        start = self._few() if self.chance(0.2) else e.literal(I32, 0)
        stop = self._few() if self.chance(0.6) else e.literal(I32, self.random.randint(1, 3))
        step = self.random.choice([1, 1, 1, 2, -1])
        bounds = (*(start, stop)[:: 1 if step > 0 else -1], e.literal(I32, step))
        carried = self._carried()
        self.loops += 1
        with self._scope() as body:
            counter = self.use(self.declare(I32, ()))
            self._body(carried)
        self.loops -= 1
        self._hand_on(s.For(counter.text, bounds, body), carried)

    def _while(self):
        counter, one = self.use(self.let(self._few())), e.literal(I32, 1)
        carried = self._carried()
        self.loops += 1
        with self._scope() as body:
            self._body(carried)
        self.loops -= 1
        body.append(s.Assign({counter.text: e.arithmetic("-", counter, one)}))
        self._hand_on(s.While(e.compare(">=", counter, one), body), carried)

    def _if(self):
        condition = self.value(BOOL, (), 1)
        carried = self._carried()
        with self._scope() as then:
            self._body(carried)
        with self._scope() as otherwise:
            if self.chance(0.5):
                self._body(carried, may_overwrite=False)
        self._hand_on(s.If(condition, then, otherwise), carried)

    def _early_return(self):
        condition = self.value(BOOL, (), 1)
        with self._scope() as then:
            self._statements(self.random.randrange(2))
        self.block.append(s.If(condition, [*then, s.Return()]))
