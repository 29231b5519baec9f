"""Which calls a sweep makes, and in what order: the likeliest to fail, and the cheapest, first."""

import bisect
import itertools
import math
import random
from collections.abc import Iterator

from tilesan._sweep.calls import CHEAP_ELEMENTS, MOST_ELEMENTS, Caller
from tilesan._sweep.knowledge import Block
from tilesan._sweep.space import Point, moved

# Triton compiles apart for integers that this divides.
DIVISOR = 16
# A prime: large enough for a grid to show its blocks, and small enough to be cheap.
_MEDIUM = 4099
_EVERY_MULTIPLE_UP_TO = 64
_USUAL_ALIGNMENTS = (16, 128, 256, 1024, 2, 8, 32, 64, 512, 2048, 4096)
# Sizes have ranks. Those below the first are tried on all axes at once, and those below the second
# before any pairs of sizes.
_NEAREST, _NEAR = 7, 12
_PAIRED_SIZES = 12
_MOST_PAIRS = 400
_RANDOM_CALLS = 100
_SMALL_SPACE = 512
_LIMITS = (2**31, 2**32)


class Plan:
    """Each step is chosen by what the calls so far have shown, so make a call before the next."""

    def __init__(self, caller: Caller) -> None:
        self._caller, self._space, self._knowledge = caller, caller.space, caller.knowledge
        # One axis varies at a time, and the others are as here.
        self._base = self._space.first
        self._accepted: dict[int, list[int]] = {axis: [] for axis in self._space.varying}
        self._rankings: dict[int, tuple[object, list[tuple[float, int]]]] = {}

    def __iter__(self) -> Iterator[Point]:
        stages = (
            self._find_base(),
            self._all_at_once(),
            self._rounds(_NEAR),
            self._limits(),
            self._pairs(),
            self._rounds(math.inf),
            self._others(),
        )
        return (point for point in itertools.chain(*stages) if point not in self._caller.calls)

    def _has_launched(self, point: Point) -> bool:
        return self._caller.calls[point].has_launched

    def _find_base(self) -> Iterator[Point]:
        """A function may refuse sizes that are not round."""
        for turn, alignment in enumerate((1, *_USUAL_ALIGNMENTS)):
            places = []
            for axis in self._space.axes:
                if isinstance(axis.values, range):
                    aligned = -(-max(axis.values[0], turn > 0) // alignment) * alignment
                    places.append((axis.around(aligned) or [0])[0])
                else:
                    places.append(turn % len(axis.values))
            yield (point := tuple(places))
            if self._has_launched(point):
                self._base = point
                return

    def _all_at_once(self) -> Iterator[Point]:
        """Most faults hang on one size, and JAX compiles anew for each call."""
        taken: dict[int, set[int]] = {axis: {self._base[axis]} for axis in self._space.sized}
        while len(taken) > 1:
            point = self._base
            for axis, places in taken.items():
                ranking = self._ranking(axis)[::-1]
                fresh = (
                    place for rank, place in ranking if rank < _NEAREST and place not in places
                )
                point = moved(point, axis, next(fresh, point[axis]))
                places.add(point[axis])
            if point == self._base:
                return
            if self._is_cheap(point):
                yield point
                if not self._has_launched(point):
                    return
                for axis in taken:
                    self._accept(axis, point)

    def _accept(self, axis: int, point: Point) -> None:
        if self._has_launched(point) and point[axis] not in self._accepted[axis]:
            self._accepted[axis].append(point[axis])

    def _is_cheap(self, point: Point) -> bool:
        return self._knowledge.elements(point) <= 4 * CHEAP_ELEMENTS

    def _rounds(self, worst_rank: float) -> Iterator[Point]:
        """Each axis in turn takes its next size alone, and then all take theirs together."""
        limits = self._limits()
        for turn in itertools.count():
            together, has_moved = self._base, False
            for axis, accepted in self._accepted.items():
                if (place := self._next_place(axis, worst_rank)) is not None:
                    has_moved = True
                    yield (point := moved(self._base, axis, place))
                    self._accept(axis, point)
                if accepted:
                    # An axis that has run out goes round its sizes again.
                    latest = turn % len(accepted) if place is None else -1
                    together = moved(together, axis, accepted[latest])
            if not has_moved:
                return
            if self._is_cheap(together):
                yield together
            # By now it is known how the arrays grow.
            yield from itertools.islice(limits, int(turn >= 3))

    def _ranking(self, axis: int) -> list[tuple[float, int]]:
        """Ranks and places, with the best last."""
        blocks = self._knowledge.blocks(axis) if axis in self._space.sized else []
        basis = blocks, self._knowledge.growth()
        if axis not in self._rankings or self._rankings[axis][0] != basis:
            self._rankings[axis] = basis, sorted(self._ranked(axis, blocks), reverse=True)
        return self._rankings[axis][1]

    def _next_place(self, axis: int, worst_rank: float) -> int | None:
        ranking = self._ranking(axis)
        while ranking and moved(self._base, axis, ranking[-1][1]) in self._caller.calls:
            ranking.pop()
        return ranking[-1][1] if ranking and ranking[-1][0] < worst_rank else None

    def _ranked(self, axis: int, blocks: list[Block]) -> list[tuple[float, int]]:
        values = self._space.axes[axis].values
        if not isinstance(values, range):
            return [(0, place) for place in range(len(values))]
        sizes = self._space.sizes(self._base)
        edges = [*_general_edges(values)]
        for order, block in enumerate(blocks):
            doubt = order / 2 + 2 * (not block.is_tied) * (blocks[0].is_tied + block.is_rare)
            scale = self._knowledge.product(sizes) // sizes[axis] if block.is_of_product else 1
            edges += [(rank + doubt, size) for rank, size in _edges(values, block.size, scale)]
        ranks: dict[int, float] = {}
        for rank, size in sorted(edges, reverse=True):
            ranks.update(dict.fromkeys(self._space.axes[axis].around(size), rank))
        return [
            (rank + self._cost(moved(self._base, axis, place)), place)
            for place, rank in ranks.items()
        ]

    def _cost(self, point: Point) -> float:
        elements = max(self._knowledge.elements(point), CHEAP_ELEMENTS)
        return 3 * math.log2(min(elements, MOST_ELEMENTS) / CHEAP_ELEMENTS)

    def _limits(self) -> Iterator[Point]:
        """Where a size, or the largest array, outgrows 32 bits."""
        space = self._space
        for limit in _LIMITS:
            block = max(self._knowledge.sizes_seen(), default=DIVISOR)
            for step, others, axis in itertools.product(
                (1, block + 1, 0, -1), (self._base, space.last), space.sized
            ):
                for size in self._crossing(others, axis, limit) + [limit] * (others == self._base):
                    for place in space.axes[axis].around(size + step)[:1]:
                        yield moved(others, axis, place)
            if self._knowledge.elements(space.last) >= limit:
                yield space.last

    def _crossing(self, others: Point, axis: int, limit: int) -> list[int]:
        values = self._space.axes[axis].values
        place = bisect.bisect_left(
            range(len(values)),
            limit,
            key=lambda place: self._knowledge.elements(moved(others, axis, place)),
        )
        return [values[place]] if 0 < place < len(values) else []

    def _pairs(self) -> Iterator[Point]:
        ranks = {}
        for one, other in itertools.combinations(self._accepted, 2):
            firsts, seconds = (self._accepted[axis][:_PAIRED_SIZES] for axis in (one, other))
            for (i, first), (j, second) in itertools.product(enumerate(firsts), enumerate(seconds)):
                point = moved(moved(self._base, one, first), other, second)
                ranks[point] = i + j + self._cost(point)
        yield from sorted(ranks, key=ranks.__getitem__)[:_MOST_PAIRS]

    def _others(self) -> Iterator[Point]:
        """All of a small space, or else a sample in which small sizes are commoner."""
        counts = [len(axis.values) for axis in self._space.axes]
        if self._space.count <= _SMALL_SPACE:
            yield from itertools.product(*map(range, counts))
            return
        chance = random.Random(0)
        points = [
            tuple(
                chance.randrange(min(round(count ** chance.uniform(0.5, 1.2)), count))
                for count in counts
            )
            for _ in range(_RANDOM_CALLS)
        ]
        yield from sorted(points, key=self._cost)
        yield self._space.last


def _general_edges(values: range) -> Iterator[tuple[float, int]]:
    """Ranks and sizes that need no knowledge of the kernel."""
    aligned = -(-max(values[0], 1) // DIVISOR) * DIVISOR
    yield -2, aligned + 1
    yield -1, min(max(_MEDIUM, 2 * values[0] + 1), values[-1])
    yield 3, aligned
    yield 4, values[-1]
    for small in range(4):
        yield 6 + small, values[0] + small
    for power in range(2, values[-1].bit_length() + 1):
        for step in (1, 0, -1):
            yield 9 + power / 4 + (step < 1), 2**power + step


def _edges(values: range, block: int, scale: int) -> Iterator[tuple[float, int]]:
    """Ranks and sizes that, times `scale`, are at or beside a multiple of the block."""
    first, last = max(values[0] * scale // block, 1), values[-1] * scale // block
    multiples = {*range(first, min(first + _EVERY_MULTIPLE_UP_TO, last + 1)), last}
    multiples |= {2**power for power in range(first.bit_length(), last.bit_length())}
    for multiple in multiples:
        nth = max(multiple - first + 1, 1)
        rank = 8 + 2 * math.log2(nth / 8) if nth > 8 else nth
        edge = multiple * block
        yield rank, edge // scale + 1
        yield rank + 3, edge // scale
        yield rank + 3.5, (edge - 1) // scale
