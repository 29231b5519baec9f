"""From a call that fails to the smallest that can be found to fail as badly."""

from collections.abc import Iterable, Iterator

from tilesan._sweep.calls import Call, Caller
from tilesan._sweep.plan import DIVISOR
from tilesan._sweep.space import moved

_LIKENESSES_FOR_A_BLOCK = 4
# Every smaller size is tried if that would take no longer.
_SECONDS_FOR_ALL = 1.5


def shrink(caller: Caller, failure: Call) -> Iterator[Call]:
    """Each is smaller than the last, so the search can be stopped at any time."""
    start = None
    while failure is not start:
        start = failure
        for axis in caller.space.varying:
            steps = (_guess, _bisect, _try_all) if axis in caller.space.sized else (_choose,)
            for step in steps:
                for smaller in step(caller, failure, axis):
                    yield (failure := smaller)


def _first(caller: Caller, failure: Call, axis: int, places: Iterable[int]) -> list[Call]:
    for place in places:
        if place < failure.point[axis]:
            call = caller.call(moved(failure.point, axis, place))
            if call.outcome >= failure.outcome:
                return [call]
    return []


def _choose(caller: Caller, failure: Call, axis: int) -> Iterable[Call]:
    return _first(caller, failure, axis, range(failure.point[axis]))


def _guess(caller: Caller, failure: Call, axis: int) -> Iterable[Call]:
    size = caller.space.axes[axis].values[failure.point[axis]]
    return _first(caller, failure, axis, [0, *_likenesses(caller, axis, size)])


def _bisect(caller: Caller, failure: Call, axis: int) -> Iterable[Call]:
    """If the size below fails too, there may be a threshold."""
    line = moved(failure.point, axis, 0)
    passed = max(
        point[axis] if moved(point, axis, 0) == line and call.outcome < failure.outcome else 0
        for point, call in caller.calls.items()
        if point[axis] < max(failure.point[axis], 1)
    )
    place = failure.point[axis] - 1
    while passed < place:
        if smaller := _first(caller, failure, axis, [place]):
            yield (failure := smaller[0])
        else:
            passed = place
        place = (passed + failure.point[axis]) // 2


def _try_all(caller: Caller, failure: Call, axis: int) -> Iterable[Call]:
    if failure.point[axis] * caller.usual_seconds() > _SECONDS_FOR_ALL:
        return []
    return _choose(caller, failure, axis)


def _likenesses(caller: Caller, axis: int, size: int) -> list[int]:
    """The places of the least sizes that leave the same remainder in a block."""
    sizes = caller.space.axes[axis]
    places = set()
    blocks = [each.size for each in caller.knowledge.blocks(axis) if not each.is_rare][:2]
    for block, most in {DIVISOR: 1, **dict.fromkeys(blocks, _LIKENESSES_FOR_A_BLOCK)}.items():
        least = sizes.values[0] + (size - sizes.values[0]) % block
        for like in range(least, size, block)[:most]:
            places.add(sizes.around(like)[-1])
    return sorted(places)
