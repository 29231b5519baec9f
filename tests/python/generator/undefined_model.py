"""Runs a kernel's text in Python, a lane at a time, and lists each bad use of an undefined lane.

A lane holds the set of every read that it depends on, each with what has been done to it since. The
core keeps only one of them, and shares nothing with this.
"""

import operator
import sys
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from .lanes import Undecided

COPIED, COMPUTED, ADDED, ACCUMULATED, MIXED = range(5)
UNWRITTEN, GARBAGE = "unwritten", "garbage"  # what a cell may hold besides a number
LARGEST_EXACT = {float: 2048, int: 2**31 - 1, bool: 1}  # as in float16 and tf32


class Read(NamedTuple):
    line: int
    tensor: str
    is_unwritten: bool  # or else masked off
    stage: int = COPIED
    is_certain: bool = True  # or else it was in one arm of a select on garbage


class Lane(NamedTuple):
    value: object  # None if it is not known
    reads: frozenset = frozenset()


@dataclass
class Use:
    """The core must report it, as one of `possible`, if `least` is a severity."""

    line: int
    program: int
    possible: set  # of (the read's line, its tensor, severity)
    least: str | None


def known(lane):
    if lane.value is None:
        raise Undecided("a defined value is too large to be exact")
    return lane.value


def is_unwritten(lane):
    return any(read.is_unwritten for read in lane.reads)


def reads_of(lanes, stage):
    return frozenset(r._replace(stage=max(r.stage, stage)) for lane in lanes for r in lane.reads)


def compute(function, kind, lanes, stage=COMPUTED):
    values = [lane.value for lane in lanes]
    value = None if None in values else kind(function(*values))
    is_exact = value is not None and abs(value) <= LARGEST_EXACT[kind]
    return Lane(value if is_exact else None, reads_of(lanes, stage))


def total(kind, lanes, stage):
    """In any order."""
    size = compute(lambda *values: sum(map(abs, values)), kind, lanes, stage)
    return size if size.value is None else size._replace(value=sum(x.value for x in lanes))


def added_to(lane, addend, is_accumulator):
    def after(read):
        if addend.reads or not read.is_unwritten or not (is_accumulator or read.stage == COPIED):
            return read
        return read._replace(stage=max(read.stage, ACCUMULATED if is_accumulator else ADDED))

    return lane._replace(reads=frozenset(map(after, lane.reads)))


def stage_of_line(lanes):
    return COMPUTED if all(lane.reads for lane in lanes) else MIXED


def each(function, *tiles):
    arrays = np.broadcast_arrays(*(tile_of(tile).lanes for tile in tiles))
    lanes = map(function, *(array.flat for array in arrays))
    return np.fromiter(lanes, object).reshape(arrays[0].shape)


def tile_of(value):
    if isinstance(value, Tile):
        return value
    return Tile(type(value), np.fromiter([Lane(value)], object).reshape(()))


def lanewise(function, result=None):
    def method(*tiles):
        kind = result or tiles[0].kind
        return Tile(kind, each(lambda *lanes: compute(function, kind, lanes), *tiles))

    return method


def summing(function, in_loop=False):
    def method(a, b):
        def add(x, y):
            return compute(function, a.kind, [added_to(x, y, in_loop), added_to(y, x, False)])

        return Tile(a.kind, each(add, a, b))

    return method


def settling(function, settlers):
    """For an operation whose result one defined operand can settle."""

    def method(a, b):
        def combine(x, y):
            for own, other in (x, y), (y, x):
                if a.kind in settlers and other.reads and not own.reads:  # noqa: SIM102
                    if known(own) == settlers[a.kind]:
                        return own
            return compute(function, a.kind, [x, y])

        return Tile(a.kind, each(combine, a, b))

    return method


class Tile:
    def __init__(self, kind, lanes):
        self.kind, self.lanes = kind, lanes

    __add__, __sub__ = summing(operator.add), summing(operator.sub)
    __iadd__, __isub__ = summing(operator.add, True), summing(operator.sub, True)
    __mul__ = settling(operator.mul, {int: 0})
    __and__ = settling(operator.and_, {int: 0, bool: False})
    __or__ = settling(operator.or_, {int: -1, bool: True})
    __xor__, __mod__, __invert__ = map(lanewise, (operator.xor, operator.mod, operator.not_))
    __lt__, __gt__, __ne__ = (lanewise(f, bool) for f in (operator.lt, operator.gt, operator.ne))

    def __getitem__(self, index):
        return Tile(self.kind, self.lanes[index])

    def __bool__(self):
        return bool(self.model.decide(self.lanes.item()))

    def to(self, kind):
        return Tile(kind, each(lambda lane: compute(kind, kind, [lane], COPIED), self))


def moving(function):
    return lambda tile, *arguments: Tile(tile.kind, function(tile.lanes, *arguments))


def along(function, tile, axis, kind=None):
    """The function makes a list of lanes from each line."""
    lines = np.moveaxis(tile.lanes, axis, -1)
    lanes = [lane for line in lines.reshape(-1, lines.shape[-1]) for lane in function(list(line))]
    array = np.fromiter(lanes, object).reshape(*lines.shape[:-1], -1)
    return Tile(kind or tile.kind, np.moveaxis(array, -1, axis))


def reducing(function, kind=None):
    def method(tile, axis, _body=None, keep_dims=False):
        result = kind or tile.kind
        kept = along(lambda line: [function(result, line, stage_of_line(line))], tile, axis, result)
        return kept if keep_dims else Tile(result, kept.lanes.squeeze(axis))

    return method


def cumsum(tile, axis):
    def scan(line):
        starts = list(accumulate([lane] for lane in line))
        return [line[0], *(total(tile.kind, start, COMPUTED) for start in starts[1:])]

    return along(scan, tile, axis)


def pick(index, choices):
    if index.value is None and index.reads:
        any_choice = {read._replace(is_certain=False) for read in reads_of(choices, COPIED)}
        return Lane(None, reads_of([index], COMPUTED) | any_choice)
    chosen = choices[known(index)]
    if is_unwritten(chosen) and not is_unwritten(index):
        return chosen  # a copy stays one, even if a masked-off lane picked it
    return Lane(chosen.value, chosen.reads | reads_of([index], COMPUTED))


def where(condition, a, b):
    return Tile(a.kind, each(lambda test, x, y: pick(test, [y, x]), condition, a, b))


def gather(tile, indices, axis):
    index_lines = iter(np.moveaxis(indices.lanes, axis, -1))
    return along(lambda line: [pick(index, line) for index in next(index_lines)], tile, axis)


def dot(a, b, accumulator=0.0):
    def summarise(lines, others):
        is_alone = all(x.reads for x in lines.flat) and not all(x.reads for x in others.flat)
        return [
            Lane(0, reads_of(line, MIXED if is_alone else stage_of_line(line))) for line in lines
        ]

    def entry(row, column, start):
        i, j = row.value, column.value
        factors = [[Lane(x.value), Lane(y.value)] for x, y in zip(left[i], right[j], strict=True)]
        products = Lane(0, rows[i].reads | columns[j].reads)
        terms = [compute(operator.mul, float, pair) for pair in factors]
        return total(float, [added_to(start, products, True), products, *terms], COMPUTED)

    left, right = a.lanes, b.lanes.T
    rows, columns = summarise(left, right), summarise(right, left)
    indices = arange(0, len(left))
    return Tile(float, each(entry, indices[:, None], indices, accumulator))


def arange(start, end):
    return Tile(int, np.fromiter(map(Lane, range(start, end)), object))


LANGUAGE = dict(
    float32=float,
    float16=float,
    int64=int,
    int32=int,
    int1=bool,
    arange=arange,
    abs=lanewise(abs),
    maximum=lanewise(max),
    where=where,
    gather=gather,
    dot=dot,
    cumsum=cumsum,
    sum=reducing(total),
    max=reducing(partial(compute, max)),
    argmax=reducing(partial(compute, lambda *values: values.index(max(values))), int),
    reduce=reducing(lambda kind, line, stage: total(kind, [*line, Lane(len(line) - 1)], stage)),
    trans=moving(np.transpose),
    permute=moving(np.transpose),
    reshape=moving(np.reshape),
    flip=moving(np.flip),
    broadcast_to=moving(np.broadcast_to),
    join=lambda a, b: Tile(a.kind, np.stack([a.lanes, b.lanes], -1)),
    split=lambda pairs: (pairs[..., 0], pairs[..., 1]),
)


@dataclass
class Pointer:
    tensor: str
    offsets: tuple = ()

    def __add__(self, offset):
        return Pointer(self.tensor, (*self.offsets, offset))


class Model:
    """Goes on after an error, as with `keep_going`. `cells` has a list for each tensor."""

    def __init__(self, source, cells, kinds):
        self.cells, self.kinds, self.uses = cells, kinds, []
        self.has_met_any = False
        language = SimpleNamespace(
            **LANGUAGE,
            program_id=lambda _: tile_of(self.program),
            load=self.load,
            store=self.store,
            atomic_add=partial(self.update, operator.add),
            atomic_max=partial(self.update, max),
            atomic_xchg=self.exchange,
        )
        self.names = dict(
            tl=language,
            triton=SimpleNamespace(jit=lambda body=None, **_: body or (lambda kernel: kernel)),
            range=lambda end: range(self.decide(end.lanes.item())),
        )
        exec(compile(source.replace("import ", "# "), "<model>", "exec"), self.names)

    def run(self, programs, scalars):
        Tile.model = self
        for self.program in range(programs):
            self.names["kernel"](*map(Pointer, self.cells), *map(tile_of, scalars.values()))

    def line(self):
        frame = sys._getframe()
        while frame.f_code.co_filename != "<model>":
            frame = frame.f_back
        return frame.f_lineno

    def use(self, reads, is_error=lambda read: True, may_hide=lambda error, other: False):
        errors = {read for read in reads if read.is_unwritten and is_error(read)}
        possible = {(r.line, r.tensor, "error" if r in errors else "warning") for r in reads}
        if any(e.is_certain and not any(may_hide(e, r) for r in reads - errors) for e in errors):
            least = "error"
        else:
            least = "warning" if any(read.is_certain for read in reads) else None
        if reads:
            self.uses.append(Use(self.line(), self.program, possible, least))

    def decide(self, lane):
        self.use(lane.reads)
        return 0 if is_unwritten(lane) else known(lane)

    def places(self, pointer, mask):
        """A tile of the cell that each lane touches, or None."""

        def is_active(test):
            return not is_unwritten(test) and known(test)

        def address(*terms):
            return compute(lambda *values: sum(values), int, terms)

        def place(test, address):
            return known(address) if is_active(test) and not is_unwritten(address) else None

        addresses = Tile(int, each(address, *pointer.offsets))
        self.use(reads_of(tile_of(mask).lanes.flat, COPIED))
        used = each(lambda test, address: address if is_active(test) else Lane(0), mask, addresses)
        self.use(reads_of(used.flat, COPIED))
        return Tile(int, each(place, mask, addresses))

    def read(self, tensor, places, other):
        line, cells, kind = self.line(), self.cells[tensor], self.kinds[tensor]
        padding = Lane(kind(0), frozenset([Read(line, tensor, False)]))
        unwritten = Lane(None, frozenset([Read(line, tensor, True)]))

        def fetch(place, fill):
            if place is None:
                return padding if fill.value == "none" else fill
            return unwritten if cells[place] == UNWRITTEN else Lane(cells[place])

        lanes = each(fetch, places, "none" if other is None else other)
        self.has_met_any |= any(lane.reads for lane in lanes.flat)
        return Tile(kind, lanes)

    def load(self, pointer, mask=True, other=None):
        # With no mask, a lane that is dropped is just zero.
        return self.read(pointer.tensor, self.places(pointer, mask), 0 if mask is True else other)

    def write(self, tensor, places, value, least_stage, combine):
        def is_error(read):
            return read.stage > ADDED or (read.stage == ADDED and read.tensor == tensor)

        # The core follows one read for each lane, and judges one for each store.
        def may_hide(error, other):
            return other.is_unwritten and other.stage == error.stage

        pairs = [
            pair for pair in each(lambda *pair: pair, places, value).flat if pair[0] is not None
        ]
        reads = reads_of([lane for _, lane in pairs], COPIED)
        self.use({read for read in reads if read.stage >= least_stage}, is_error, may_hide)
        for place, lane in pairs:
            self.cells[tensor][place] = combine(self.cells[tensor][place], lane)

    @staticmethod
    def replace(_old, lane):
        if is_unwritten(lane) and all(read.stage == COPIED for read in lane.reads):
            return UNWRITTEN
        return GARBAGE if lane.value is None else lane.value

    def store(self, pointer, value, mask=True):
        self.write(pointer.tensor, self.places(pointer, mask), value, COMPUTED, self.replace)

    def exchange(self, pointer, value, mask):
        places = self.places(pointer, mask)
        olds = self.read(pointer.tensor, places, 0)
        self.write(pointer.tensor, places, value, COMPUTED, self.replace)
        return olds

    def update(self, function, pointer, value, mask):
        def combine(old, lane):
            is_garbage = old == UNWRITTEN or lane.value is None
            return GARBAGE if is_garbage else function(old, lane.value)

        places = self.places(pointer, mask)
        self.use(reads_of(self.read(pointer.tensor, places, 0).lanes.flat, COPIED))
        self.write(pointer.tensor, places, value, COPIED, combine)
