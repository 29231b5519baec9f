"""Run a script whose `triton.testing.perf_report` benchmarks are too large for a CPU.

`tilesan run tools/small_benchmarks.py SCRIPT [ARG ...]` runs only the first point of each.
"""

import copy
import runpy
import sys
from typing import Any

import triton.testing

_run = triton.testing.Mark._run


def _run_first_point(mark: Any, benchmark: Any, *args: Any, **kwargs: Any) -> Any:
    benchmark = copy.copy(benchmark)
    benchmark.x_vals = benchmark.x_vals[:1]
    return _run(mark, benchmark, *args, **kwargs)


triton.testing.Mark._run = _run_first_point
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
