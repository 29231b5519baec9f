"""A pytest plugin that runs an even sample of a suite that is too large for a CPU.

With this folder on PYTHONPATH: `pytest -p sample_tests --sample 2 --sample-smallest 0.25`.
The choice depends on nothing but the collected tests, so every xdist worker makes the same.
"""

import math
from collections.abc import Sequence
from typing import Any, TypeVar

import pytest

_Item = TypeVar("_Item")


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("sampling").addoption
    add("--sample", type=int, default=1, metavar="N", help="keep N cases of each test function")
    add("--sample-functions", type=int, metavar="N", help="keep N test functions (default: all)")
    add(
        "--sample-smallest",
        type=float,
        default=1.0,
        metavar="SHARE",
        help="choose among this share of a function's cases, by the product of their integers",
    )


def _size(value: Any) -> int:
    if isinstance(value, dict):
        return _size(list(value.values()))
    if isinstance(value, (tuple, list)):
        return math.prod(map(_size, value))
    return max(abs(value), 1) if type(value) is int else 1


def _evenly(choices: Sequence[_Item], count: int, phase: float) -> list[_Item]:
    if count >= len(choices):
        return list(choices)
    return [choices[int((index + phase) * len(choices) / count)] for index in range(count)]


def _smallest(cases: list[pytest.Item], share: float, count: int) -> list[pytest.Item]:
    sizes = [_size(getattr(getattr(case, "callspec", None), "params", {})) for case in cases]
    kept = min(max(math.ceil(share * len(cases)), count), len(cases))
    limit = sorted(sizes)[kept - 1]
    return [case for case, size in zip(cases, sizes, strict=True) if size <= limit]


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    functions: dict[str, list[pytest.Item]] = {}
    for item in items:
        functions.setdefault(item.nodeid.partition("[")[0], []).append(item)
    option = config.option
    names = _evenly(list(functions), option.sample_functions or len(functions), 0.5)
    kept = set()
    for name in names:
        cases = functions[name]
        cases = [case for case in cases if not case.get_closest_marker("skip")] or cases
        # Each function starts at another place, so that no dtype or flag is always left out.
        phase = sum(name.encode()) % 16 / 16
        cases = _smallest(cases, option.sample_smallest, option.sample)
        kept.update(_evenly(cases, option.sample, phase))
    config.hook.pytest_deselected(items=[item for item in items if item not in kept])
    items[:] = [item for item in items if item in kept]
