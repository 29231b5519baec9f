"""What a sweep has learnt from its launches: their block sizes, and how their arrays grow."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from tilesan._sweep.space import Point, Space, moved

_MOST_BLOCKS = 8
_LARGEST_BLOCK = 1 << 24
_CONSTANT = re.compile(r"(?:^|, )(?!num_|maxnreg)\w+=(\d+)(?=,|$)")
# Sizes that are closer say too little of how an array grows.
_TELLING_RATIO = 1.5

# An argument of a kernel.
_Array = tuple[str, int]


class Block(NamedTuple):
    size: int
    # Whether the blocks divide the product of all sizes, as in a flattened array.
    is_of_product: bool
    # Whether a grid has been seen to count such blocks along the axis.
    is_tied: bool
    # Whether few calls have had it, as when it is worked out from a size.
    is_rare: bool


def _is_power_of_two(size: int) -> bool:
    return size & (size - 1) == 0


class Knowledge:
    def __init__(self, space: Space) -> None:
        self._space = space
        self._sightings: Counter[int] = Counter()
        # How often a grid has agreed with such blocks, less how often none has.
        self._ties: dict[int, Counter[tuple[int, bool]]] = {at: Counter() for at in space.sized}
        self._largest: dict[_Array, tuple[int, list[int]]] = {}
        self._lines: dict[tuple[_Array, int, Point], tuple[int, int]] = {}
        # The power of each size that an array grows with, and the largest size that showed it.
        self._powers: dict[tuple[_Array, int], tuple[int, int]] = {}
        self._calls = 0
        self.has_pallas = self.has_launched = False

    def learn(self, point: Point, launches: Sequence[Any]) -> None:
        """Each is from tilesan_launch_shapes()."""
        sizes = self._space.sizes(point)
        self._calls += bool(launches)
        self.has_launched |= bool(launches)
        self.has_pallas |= any(launch.is_pallas for launch in launches)
        sides = {side for launch in launches for side in _sides(launch, sizes)}
        self._sightings.update(sides)
        self._learn_ties(sizes, sides, launches)
        for array, elements in _elements(launches).items():
            self._learn_growth(point, sizes, array, elements)

    def _learn_ties(self, sizes: list[int], sides: set[int], launches: Sequence[Any]) -> None:
        counts = {count for launch in launches for grid in launch.grids for count in grid}
        wholes = {math.prod(tile) for launch in launches for tile in launch.tiles}
        pairs = list(itertools.product(sorted((sides | wholes) - {0, 1}), self._ties))
        alongs = [-(-sizes[axis] // block) for block, axis in pairs]
        for (block, axis), along in zip(pairs, alongs, strict=True):
            if along > 1:
                self._ties[axis][block, False] += 1 if along in counts else -1
            # One axis is the simpler explanation.
            if (over_all := -(-self.product(sizes) // block)) not in (1, *alongs):
                self._ties[axis][block, True] += 1 if over_all in counts else -1

    def _learn_growth(self, point: Point, sizes: list[int], array: _Array, elements: int) -> None:
        self._largest[array] = max(self._largest.get(array, (0, sizes)), (elements, sizes))
        for axis in self._space.varying:
            line, new = (array, axis, moved(point, axis, 0)), (sizes[axis], elements)
            (small, few), (large, many) = sorted((self._lines.get(line, new), new))
            self._lines[line] = large, many
            if large >= _TELLING_RATIO * small and large >= self._power(array, axis)[1]:
                power = round(math.log(many / few) / math.log(large / small))
                self._powers[array, axis] = max(power, 0), large

    def _power(self, array: _Array, axis: int) -> tuple[int, int]:
        return self._powers.get((array, axis), (1, 0))

    def product(self, sizes: list[int]) -> int:
        return math.prod(sizes[axis] for axis in self._space.sized)

    def blocks(self, axis: int) -> list[Block]:
        """The likeliest to divide that axis come first."""
        tied = [block for block, _ in (+self._ties[axis]).most_common()]
        blocks = dict.fromkeys([*tied, *((size, False) for size in self.sizes_seen())])
        rare = {size for size, seen in self._sightings.items() if 2 * seen <= self._calls}
        return [
            Block(size, is_of_product, (size, is_of_product) in tied, size in rare)
            for size, is_of_product in itertools.islice(blocks, _MOST_BLOCKS)
        ]

    def sizes_seen(self) -> list[int]:
        """The commonest first. An odd one that came once was most likely worked out from a size."""
        ranked = sorted(self._sightings.items(), key=lambda pair: (-pair[1], -pair[0]))
        return [size for size, seen in ranked if seen > 1 or _is_power_of_two(size)][:_MOST_BLOCKS]

    def growth(self) -> tuple[int, ...]:
        """Changes whenever the law behind elements() does."""
        return (len(self._largest), *(power for power, _ in self._powers.values()))

    def elements(self, point: Point) -> int:
        """An estimate, of the largest array that the call would launch a kernel on."""
        sizes = self._space.sizes(point)
        estimates = []
        for array, (elements, known) in self._largest.items():
            powers = [self._power(array, axis)[0] for axis in range(len(sizes))]
            wanted, had = (math.prod(map(pow, each, powers)) for each in (sizes, known))
            estimates.append(elements * wanted // had)
        return int(max(estimates or sizes))


def _sides(launch: Any, sizes: list[int]) -> set[int]:
    sides = {side for tile in launch.tiles for side in tile}
    sides |= set(map(int, _CONSTANT.findall(launch.config)))
    # A side that merely is one of the sizes would make each call suggest another.
    extents = {*sizes, *(extent for shape in launch.arrays for extent in shape)}
    sides = {side for side in sides if _is_power_of_two(side) or side not in extents}
    return {side for side in sides if 1 < side <= _LARGEST_BLOCK}


def _elements(launches: Sequence[Any]) -> dict[_Array, int]:
    found: dict[_Array, int] = {}
    for launch in launches:
        for place, shape in enumerate(launch.arrays):
            array = launch.kernel, place
            found[array] = max(found.get(array, 1), math.prod(shape))
    return found


def most_elements(launches: Sequence[Any]) -> int:
    return max(_elements(launches).values(), default=0)
