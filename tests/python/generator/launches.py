"""Random arguments for a kernel.

A rehearsal in roomy tensors shows which bytes the kernel touches. The real tensors are cut to fit
those exactly, or just not, so that a verdict usually turns on a single lane.
"""

import math
from dataclasses import dataclass

import numpy as np

from .kernels import programs
from .lanes import BOOL
from .memory import Storage, Tensor

ROOM = 1 << 14  # bytes on each side of a pointer, in the rehearsal
MARGIN = 256  # bytes of sentinels on each side of a storage
ALIGNMENT = 16

GRIDS = [
    (1,),
    (1,),
    (2,),
    (2,),
    (3,),
    (5,),
    (1, 2),
    (2, 2),
    (3, 2),
    (1, 1, 3),
    (2, 1, 2),
    (2, 2, 2),
]
GRIDS_FOR_GANGS = [(16,), (17,), (6, 3), (4, 2, 2)]
TEMPERS = ("fitting", "short storage", "narrow view", "large scalars")


@dataclass
class Launch:
    grid: tuple
    tensors: list
    scalars: dict

    @property
    def storages(self):
        return list(dict.fromkeys(tensor.storage for tensor in self.tensors))


def generate_launch(kernel, random, temper, grids=GRIDS):
    """May raise Undecided."""
    grid = random.choice(grids)
    count = math.prod(grid)
    large = temper == "large scalars"
    scalars = {scalar.name: _scalar(random, scalar, large) for scalar in kernel.scalars}
    groups = _share_storages(random, kernel.tensors, count)
    layouts = [_Layout(random, group, count) for group in groups]

    def launch(tensors):
        placed = {name: n for layout in layouts for name, n in layout.scalars(tensors).items()}
        return Launch(grid, list(tensors.values()), scalars | placed)

    roomy = {name: t for layout in layouts for name, t in layout.roomy_tensors().items()}
    touches = kernel.model(launch(roomy), keep_going=True).touches
    numbers = {program: number for number, program in enumerate(programs(grid))}
    for tensor, position, size, program, _ in touches:
        layout = next(layout for layout in layouts if layout.storage is tensor.storage)
        layout.note(tensor.name, numbers[program], position, size)
    used = [layout for layout in layouts if layout.touches]
    spoilt = random.sample(used, min(len(used), random.choice([1, 1, 2])))
    tensors = {}
    for layout in layouts:
        tensors |= layout.fitted_tensors(temper if layout in spoilt else "fitting")
    return launch(tensors)


def _scalar(random, parameter, large):
    dtype = parameter.dtype
    if parameter.purpose == "size":
        return random.choice([0, 1, 2, 3, 3, 4, 5, 6, 7, 8, 11, 16, 19, 40])
    if parameter.purpose == "limit":
        distance = random.randrange(8) if large else min(dtype.highest - 3, 5000)
        return dtype.highest - distance if random.random() < 0.8 else dtype.lowest + distance
    if parameter.purpose == "huge" and large:
        root, quarter = 1 << (dtype.bits // 2), 1 << (dtype.bits - 2)
        return random.choice([root, root, root + 1, quarter, dtype.highest, dtype.lowest])
    number = random.choice([1, 1, 1, 2, 3, 4, 8] + [0] * (parameter.purpose != "divisor"))
    return -number if dtype.signed and random.random() < 0.25 else number


def _share_storages(random, parameters, program_count):
    """Groups the parameters that are to be views of one storage, where that makes no race."""
    groups = []
    for parameter in parameters:
        alike = [
            group
            for group in groups
            if group[0].pointer.target == parameter.pointer.target
            and (
                program_count == 1
                or group[0].pointer.role == parameter.pointer.role
                or (group[0].sliced and parameter.sliced)
            )
        ]
        if alike and random.random() < 0.35:
            random.choice(alike).append(parameter)
        else:
            groups.append([parameter])
    return groups


class _Layout:
    """Where the programs' slices lie in one storage. Positions are bytes into its canvas."""

    def __init__(self, random, parameters, program_count):
        self.random, self.parameters = random, parameters
        self.dtype = parameters[0].pointer.target
        self.slices = program_count if any(parameter.sliced for parameter in parameters) else 1
        self.origin, self.pitch = ROOM, 2 * ROOM
        self.shifts = {
            parameter.name: 0
            if parameter.aligned
            else random.choice([0, 0, 1, 3]) * self.dtype.size
            for parameter in parameters
        }
        self.touches = []  # (argument, slice, bytes from that slice's origin, size)
        numbers = np.random.default_rng(random.getrandbits(32)).integers(
            -3 * self.dtype.signed, 2 if self.dtype == BOOL else 13, 1009
        )
        canvas = np.resize(
            numbers.astype(self.dtype.array_name), self._elements(self.slices * self.pitch)
        )
        self.storage = Storage(canvas.view(np.uint8), self.dtype, 0, canvas.nbytes)

    def _elements(self, size):
        return size // self.dtype.size

    def scalars(self, tensors):
        scalars = {}
        for parameter in self.parameters:
            name = parameter.name
            start = self.origin + self.shifts[name] - tensors[name].position
            scalars[f"{name}_start"] = self._elements(start)
            if parameter.sliced:
                scalars[f"{name}_pitch"] = self._elements(self.pitch)
        return scalars

    def roomy_tensors(self):
        shape = (self._elements(self.storage.end),)
        return {name: Tensor(f"{name}_ptr", self.storage, 0, shape, (1,)) for name in self.shifts}

    def note(self, argument, program, position, size):
        number = program % self.slices
        offset = position - self.origin - number * self.pitch
        if -ROOM <= offset <= ROOM - size:
            self.touches.append((argument, number, offset, size))

    def _pack(self):
        """Moves the slices together, and returns the new canvas."""
        low = min((offset for _, _, offset, _ in self.touches), default=0)
        high = max((offset + size for _, _, offset, size in self.touches), default=1)
        low, high = low - low % ALIGNMENT, high + -high % ALIGNMENT
        old = self.storage.canvas
        slices = old.reshape(self.slices, -1)[:, ROOM + low : ROOM + high]
        self.origin, self.pitch = MARGIN - low, high - low
        return np.concatenate([old[:MARGIN], slices.ravel(), old[-MARGIN:]])

    def fitted_tensors(self, temper):
        random, width = self.random, self.dtype.size
        canvas = self._pack()
        touched = {name: set() for name in self.shifts}  # as numbers of the canvas's elements
        for argument, number, offset, size in self.touches:
            position = self.origin + number * self.pitch + offset
            touched[argument.removesuffix("_ptr")].update(self.storage.elements(position, size))
        everything = set().union(*touched.values()) or {self._elements(MARGIN)}
        start = min(everything) - random.choice([0, 0, 0, 1, 5])
        end = max(everything) + 1 + random.choice([0, 0, 0, 1, 5])
        if temper == "short storage":
            start, end = _trimmed(random, min(everything), max(everything) + 1)
        storage = Storage(canvas, self.dtype, start * width, end * width)
        tensors = {}
        for name, elements in touched.items():
            inside = sorted(i for i in elements if start <= i < end) or [start]
            view = _narrow_view if temper == "narrow view" else _covering_view
            first, axes = view(random, inside)
            tensors[name] = Tensor(f"{name}_ptr", storage, first * width, *_disguised(random, axes))
        return tensors


def _trimmed(random, start, end):
    for _ in range(random.choice([1, 1, 1, 2])):
        cut = min(random.choice([1, 1, 2, 5, (end - start) // 2]), end - start - 1)
        start, end = (start + cut, end) if random.random() < 0.35 else (start, end - cut)
    return start, end


def _covering_view(random, elements):
    """The first element and the (size, stride) axes of a view that holds all of `elements`."""
    first = elements[0]
    step = math.gcd(*(i - first for i in elements)) or 1
    step = random.choice([1, step, step])
    count = (elements[-1] - first) // step + 1
    columns = random.choice([n for n in range(1, 33) if count % n == 0])
    overlap = random.randint(1, min(count, 4))
    return first, random.choice(
        [
            [(count, step)],
            [(count // columns, columns * step), (columns, step)],
            [(count - overlap + 1, step), (overlap, step)],
        ]
    )


def _narrow_view(random, elements):
    """As above, for a view that stops short or has gaps."""
    start, end = elements[0], elements[-1] + 1
    if random.random() < 0.5:
        start, end = _trimmed(random, start, end)
        return start, [(end - start, 1)]
    axes, span, stride = [], 1, random.choice([1, 1, 2])
    for size in [random.randint(2, 9) for _ in range(random.randrange(3))] + [end - start]:
        size = min(size, (end - start - span) // stride + 1)
        axes.append((size, stride))
        span += (size - 1) * stride
        stride = max(1, span + random.choice([-2, 0, 1, 1, 3]))
    return start, axes


def _disguised(random, axes):
    """The shape and the strides of the same elements, with idle axes and in any order."""
    axes = axes + random.choice([[], [], [(1, 1000)], [(3, 0)]])
    return zip(*random.sample(axes, len(axes)), strict=True)
