"""Each module's `launches()` yields its cases, grouped by the kernel run that computes them."""

import collections

from . import (
    arithmetic,
    atomics,
    casts,
    control_flow,
    descriptors,
    dots,
    libdevice,
    math_functions,
    memory,
    ptx,
    random_numbers,
    reductions,
    shapes,
)

SUITES = [
    arithmetic,
    casts,
    math_functions,
    libdevice,
    ptx,
    reductions,
    dots,
    shapes,
    random_numbers,
    control_flow,
    atomics,
    memory,
    descriptors,
]


def all_launches():
    launches = [launch for suite in SUITES for launch in suite.launches()]
    uses = collections.Counter(case.name for launch in launches for case in launch.cases)
    if repeated := [name for name, count in uses.items() if count > 1]:
        raise ValueError(f"cases share a name: {repeated}")
    return launches
