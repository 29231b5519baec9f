"""What tracing ten programs adds to each workload, with the writing of the file.

    python tracing.py triton|pallas [--threads N] [--scale N] [--rounds N] [--cpu-time] [NAME ...]

Prints one JSON line a workload: `untraced_s` and `traced_s` for a launch, and the trace's `events`
and `bytes` for each. Traced and untraced rounds take turns, and the best of each counts. A round is
some launches and the end of their session, which writes the trace.
"""

import argparse
import json
import math
import os
import tempfile
import time
from collections.abc import Callable
from contextlib import redirect_stderr
from io import StringIO
from pathlib import Path

import tilesan
from contenders import triton_size

ROUND_S = 0.05
Launch = Callable[[], object]


def triton_workloads(scale: int) -> dict[str, Callable[[], Launch]]:
    import torch

    import few_programs
    from triton_workloads import WORKLOADS

    def of(build: Callable) -> Callable[[], Launch]:
        return lambda: build(triton_size(scale), "cpu")[1]

    torch.manual_seed(0)
    return {name: of(build) for name, build in WORKLOADS.items()} | few_programs.WORKLOADS


def pallas_workloads(scale: int) -> dict[str, Callable[[], Launch]]:
    import jax
    import numpy as np

    from pallas_workloads import MODES, WORKLOADS

    def prepare(build: Callable) -> Launch:
        inputs, launch, _ = build(scale, MODES["none"])
        arguments = inputs(np.random.default_rng(0))
        compiled = jax.jit(launch).lower(*arguments).compile()
        return lambda: jax.block_until_ready(compiled(*arguments))

    jax.config.update("jax_num_cpu_devices", 8)
    return {name: lambda build=build: prepare(build) for name, build in WORKLOADS.items()}


def one_round(launch: Launch, count: int, clock: Callable[[], float], **options: object) -> float:
    with redirect_stderr(StringIO()), tilesan.checking(**options) as report:
        start = clock()
        for _ in range(count):
            launch()
    seconds = clock() - start
    if report.exit_status or not report.launches:
        raise SystemExit(str(report))
    return seconds / count


def measure(launch: Launch, args: argparse.Namespace, path: Path) -> dict[str, float]:
    clock = time.process_time if args.cpu_time else time.perf_counter
    plain = {"checks": "all", "threads": args.threads, "config": os.devnull}
    traced = {**plain, "trace": path, "programs": 10, "trace_limit": 2000}
    one_round(launch, 1, clock, **traced)
    count = math.ceil(ROUND_S / one_round(launch, 3, clock, **plain))
    rounds = [
        [one_round(launch, count, clock, **options) for options in (plain, traced)]
        for _ in range(args.rounds)
    ]
    trace = tilesan.load_trace(path)
    events = sum(len(each.events) for each in trace.launches)
    if any(trace.dropped.values()) or not events:
        raise SystemExit(f"the trace is not whole: {events} events, dropped {trace.dropped}")
    untraced_s, traced_s = map(min, zip(*rounds, strict=True))
    sizes = {"events": events / count, "bytes": path.stat().st_size / count}
    return {"untraced_s": untraced_s, "traced_s": traced_s, **sizes}


if __name__ == "__main__":
    suites = {"triton": triton_workloads, "pallas": pallas_workloads}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=suites)
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--scale", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine")
    args = parser.parse_intermixed_args()
    with tempfile.TemporaryDirectory() as folder, tilesan.checking(config=os.devnull):
        workloads = suites[args.suite](args.scale)
        if unknown := sorted(set(args.names) - set(workloads)):
            parser.error(f"no workload {', '.join(unknown)}; there are: {', '.join(workloads)}")
        for name in args.names or workloads:
            figures = measure(workloads[name](), args, Path(folder, "launches.trace"))
            print(json.dumps({"name": name, **figures}), flush=True)
