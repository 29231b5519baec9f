"""What many launches leave behind. `TILESAN_LAUNCHES=100000 pytest -rP -k leak` gives figures."""

import gc
import os
import sys
from contextlib import suppress

import tilesan

LAUNCHES = int(os.environ.get("TILESAN_LAUNCHES", 200))
# The allocators' own ups and downs.
SLACK = {"KiB resident": 4096, "objects": 50, "blocks": 150, "threads": 0, "descriptors": 0}
ROUNDS = 4


def _holdings():
    sys._clear_type_cache()  # it keeps the last few thousand names that were looked up
    gc.collect()
    with open("/proc/self/statm") as file:
        resident = int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE") // 1024
    counts = [len(os.listdir(f"/proc/self/{each}")) for each in ("task", "fd")]
    figures = resident, len(gc.get_objects()), sys.getallocatedblocks(), *counts
    return dict(zip(SLACK, figures, strict=True))


def assert_nothing_is_left(launch, findings, **options):
    def repeat(times):
        for _ in range(times):
            with suppress(tilesan.KernelFault):
                launch()

    launches = min(LAUNCHES // 4, 2000)
    with tilesan.checking(**options) as report:
        repeat(launches)
        # An allocator may take a huge page at any time. A leak shows in every round.
        for _ in range(ROUNDS):
            before = _holdings()
            repeat(LAUNCHES)
            launches += LAUNCHES
            growth = {name: count - before[name] for name, count in _holdings().items()}
            print(f"after {LAUNCHES} launches: {growth}")
            if not (excess := {name: n for name, n in growth.items() if n > SLACK[name]}):
                break
    assert (report.launches, len(report.findings)) == (launches, findings)
    assert not excess
