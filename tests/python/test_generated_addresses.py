"""Random launches: `addresses_only` must give the very findings of the full run.

TILESAN_SEEDS=5000 tries that many of each sort, and TILESAN_SEEDS=123:124 only those of that seed.
`pytest -rP` shows the verdicts.
"""

import os
from collections import Counter
from contextlib import suppress
from random import Random

import pytest
import torch
import triton
import triton.language as tl

import tilesan
from accesses import HAS_BLOCK_POINTERS
from generator.kernels import generate_kernel
from generator.lanes import Undecided
from generator.launches import TEMPERS, generate_launch
from generator.running import load_kernel, tensors_of

SEEDS = range(*map(int, os.environ.get("TILESAN_SEEDS", "25").split(":")))
KINDS = "out-of-view,out-of-bounds,overflow,misaligned,race"

pytestmark = pytest.mark.usefixtures("hooks")


def report_of(launch, device, **options):
    with (
        tilesan.checking(threads=1, **options) as report,
        suppress(tilesan.KernelFault, tilesan.UncheckedKernel),
    ):
        launch(device)
    return report


def compare_on_meta(launch, keep_going):
    """A generated storage may start anywhere, but a meta one is always aligned."""
    options = {"keep_going": keep_going, "checks": f"{KINDS},no-misaligned"}
    sliced = report_of(launch, "meta", addresses_only=True, **options)
    expected = report_of(launch, "cpu", **options).findings
    if sliced.unchecked or sliced.findings == expected:
        return
    assert sliced.omitted or sliced.exit_status == 86, "races were left out in silence"
    options["checks"] += ",no-race"
    assert sliced.findings == report_of(launch, "cpu", **options).findings


def compare(launch, keep_going):
    """`launch` takes a device. Returns the verdict."""
    options = {"keep_going": keep_going, "checks": KINDS}
    expected = report_of(launch, "cpu", **options).findings
    sliced = report_of(launch, "cpu", addresses_only=True, **options)
    assert (sliced.findings, sliced.unchecked, sliced.omitted) == (expected, [], [])
    compare_on_meta(launch, keep_going)
    return expected[-1].kind if expected else "clean"


def verdicts_of_kernel(seed, folder):
    kernel = generate_kernel(seed, HAS_BLOCK_POINTERS)
    function = load_kernel(kernel, folder / f"seed_{seed}.py")
    for number, temper in enumerate([*TEMPERS, "large scalars"]):
        random = Random(f"{seed} {number}")
        keep_going = random.random() < 0.5
        try:
            launch = generate_launch(kernel, random, temper)
        except Undecided:
            continue

        def run(device, launch=launch):
            function[launch.grid](**tensors_of(launch, device)[0], **launch.scalars)

        try:
            yield compare(run, keep_going)
        except Exception as error:
            raise AssertionError(f"{seed=}, {keep_going=}, {launch}") from error


@pytest.mark.filterwarnings("ignore:tl.make_block_ptr is deprecated")
def test_verdicts_equal_the_full_runs_on_random_kernels(tmp_path):
    verdicts = Counter(each for seed in SEEDS for each in verdicts_of_kernel(seed, tmp_path))
    print(dict(verdicts))
    if len(SEEDS) >= 25:
        assert {"clean", "out-of-view", "out-of-bounds", "overflow"} <= verdicts.keys()


NUMBERS = [
    "across",
    "group",
    "rows",
    "columns",
    "pitch",
    "row_step",
    "column_step",
    "turns",
    "skip",
]


@triton.jit(do_not_specialize=[*NUMBERS, "shift", "way"])
def tiled(
    x, out, across, group, rows, columns, pitch, row_step, column_step, turns, skip, shift, way
):
    """Right for some numbers; for others, tiles overlap or leave their tensor."""
    program = tl.program_id(0) + tl.program_id(1) * tl.num_programs(0)
    if way == 0:
        down, along = tl.program_id(0), tl.program_id(1)
    elif way == 1:
        down, along = program // across, program % across
    else:
        first = program // (group * across) * group
        height = max(min(tl.cdiv(rows, 4) - first, group), 1)
        down = first + (program if way == 2 else program % (group * across)) % height
        along = program % (group * across) // height
    row = down * row_step + tl.arange(0, 4)[:, None]
    if down * row_step >= rows:
        return
    at = out + row * pitch + along * column_step + tl.arange(0, 8)[None, :]
    for turn in range(turns):
        column = along * column_step + turn * skip + tl.arange(0, 8)[None, :]
        live = (row < rows) & (column < columns)
        value = tl.load(x + (row % rows) * pitch + column, mask=column < columns, other=0.0)
        tl.store(at, value + tl.load(at + shift, mask=live, other=0.0), mask=live)
        at += skip


def tiled_launch(random):
    rows, columns, turns = random.randint(1, 150), random.randint(1, 150), random.randint(1, 3)
    across = triton.cdiv(columns, 8 * turns)
    right = [across, random.randint(1, 5), rows, columns, columns + random.choice([0, 0, 3])]
    numbers = dict(zip(NUMBERS, [*right, 4, 8 * turns, turns, 8], strict=True))
    numbers |= {"shift": 0, "way": random.randrange(4)}
    grid = [triton.cdiv(rows, 4) + random.randrange(2), across]
    shape, strides = (rows, columns), (numbers["pitch"], 1)
    for name in random.sample([*NUMBERS, "shift"], random.choice([0, 1, 1, 2])):
        numbers[name] = max(numbers[name] + random.choice([-1, 1]), int(name != "shift"))

    def launch(device):
        x, out = (torch.empty_strided(shape, strides, device=device) for _ in range(2))
        if device == "cpu":
            x.copy_(torch.arange(1, 1 + rows * columns).view(shape))
            out.as_strided((out.untyped_storage().nbytes() // 4,), (1,)).zero_()
        tiled[tuple(grid)](x, out, **numbers)

    return launch, (grid, shape, numbers)


def test_verdicts_equal_the_full_runs_on_random_grids():
    verdicts = Counter()
    for seed in range(6 * SEEDS.start, 6 * SEEDS.stop):
        random = Random(seed)
        launch, numbers = tiled_launch(random)
        try:
            verdicts[compare(launch, keep_going=False)] += 1
        except Exception as error:
            raise AssertionError(f"{seed=}, {numbers}") from error
    print(dict(verdicts))
    if len(SEEDS) >= 25:
        assert {"clean", "out-of-bounds", "race"} <= verdicts.keys()
