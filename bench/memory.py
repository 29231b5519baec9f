"""How far one launch of a workload raises the peak resident memory. Run it under tilesan.

    tilesan run memory.py NAME SIZE

One workload a process, as memory that an earlier one had freed would hide the growth.
"""

import inspect
import json
import sys
from pathlib import Path

import torch

from triton_workloads import WORKLOADS


def status_mib(field):
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field + ":")) / 1024


def tensors_mib(launch):
    used = inspect.getclosurevars(launch).nonlocals.values()
    storages = [each.untyped_storage() for each in used if isinstance(each, torch.Tensor)]
    return sum({each.data_ptr(): each.nbytes() for each in storages}.values()) / 2**20


def measure(build, size):
    build(16, "cpu")[1]()  # Triton's front end is not ours to count.
    _, launch, _ = build(size, "cpu")
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = status_mib("VmRSS")
    launch()
    return {"growth_mib": max(status_mib("VmHWM") - before, 0), "tensors_mib": tensors_mib(launch)}


if __name__ == "__main__":
    name, size = sys.argv[1:]
    print(json.dumps(measure(WORKLOADS[name], int(size))))
