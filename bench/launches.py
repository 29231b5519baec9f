"""Time only the launches of the Triton workloads, for tools that are slow or compute no results.

    python launches.py [--size N] [--repeats N] [--limit SECONDS] [NAME ...]

Prints one JSON line a workload: `kernel_s`, measured as `triton_workloads.py` does, or else
`over_s` if the first launch was stopped at the limit, or `error`. No repeat is begun that would
take the workload past the limit.
"""

import argparse
import contextlib
import json
import signal
import sys

import torch

from triton_workloads import WORKLOADS, timed


class OutOfTime(BaseException):
    """Not an Exception, which interpreters catch and wrap."""


def interrupt(*_):
    raise OutOfTime


def limited(launch, seconds):
    # Again and again, as one that is raised in a destructor is lost.
    signal.setitimer(signal.ITIMER_REAL, seconds, 0.05)
    try:
        return timed(launch, "cpu")[0]
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def measure(build, size, repeats, limit):
    times = []
    for each in (16, *range(size + 16 * (repeats - 1), size - 1, -16)):
        launch = build(each, "cpu")[1]
        try:
            times.append(limited(launch, limit))
        except OutOfTime:
            break
        except (Exception, SystemExit) as error:
            return {"error": f"{type(error).__name__}: {error}".splitlines()[0]}
        if sum(times[1:]) + times[-1] > limit and times[1:]:
            break
    # The first compiles the kernel.
    return {"kernel_s": min(times[1:])} if times[1:] else {"over_s": limit}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", default=list(WORKLOADS))
    parser.add_argument("--size", type=int, default=992, help="of the smallest repeat")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--limit", type=float, default=4)
    args = parser.parse_args()
    signal.signal(signal.SIGALRM, interrupt)
    torch.manual_seed(0)
    for name in args.names:
        with contextlib.redirect_stdout(sys.stderr):
            figures = measure(WORKLOADS[name], args.size, args.repeats, args.limit)
        print(json.dumps({"name": name, **figures}), flush=True)
