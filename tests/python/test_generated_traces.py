"""Random kernels: each lane that a trace records is the one that a lane-by-lane model accesses.

TILESAN_SEEDS=500 tries that many kernels, and TILESAN_SEEDS=12:13 only the one of that seed.
"""

import os
from collections import Counter
from contextlib import suppress
from random import Random

import numpy as np
import pytest

import tilesan
from accesses import HAS_BLOCK_POINTERS
from generator.kernels import generate_kernel, programs
from generator.lanes import Undecided
from generator.launches import GRIDS, GRIDS_FOR_GANGS, TEMPERS, generate_launch
from generator.running import load_kernel, run

SEEDS = range(*map(int, os.environ.get("TILESAN_SEEDS", "12").split(":")))
STATES = {
    None: "active",
    "out-of-view": "out-of-view",
    "out-of-bounds": "stray",
    "overflow": "stray",
}


def runs_of(offsets, tensors, moves, size):
    """As docs/traces.md defines them."""
    origin = (0,) * offsets.ndim

    def step(axis):
        second = tuple(min(int(i == axis), n - 1) for i, n in enumerate(offsets.shape))
        return abs(int(offsets[second]) - int(offsets[origin])) or float("inf")

    order = sorted(range(offsets.ndim), key=step, reverse=True)
    at, owners = (each.transpose(order)[moves.transpose(order)] for each in (offsets, tensors))
    return len(at) - int(((np.diff(at) == size) & (owners[1:] == owners[:-1])).sum())


def check_event(launch, event, access):
    assert (event.program, event.line) == (access.program, access.line)
    assert (event.kind, event.shape) == (access.how.removeprefix("dead "), access.pointers.shape)
    states = np.full(event.shape, "masked", object)
    for index, verdict in access.verdicts.items():
        states[index] = STATES[verdict]
    assert event.states.tolist() == states.tolist()
    for index in np.ndindex(event.shape):
        pointer = access.pointers[index]
        assert launch.tensors[event.tensors[index]].name == pointer.tensor.name
        assert event.byte_offsets[index] == pointer.value

    row, moves = launch.events[event.index], event.mask & (states != "stray")
    bad = sum(verdict is not None for verdict in access.verdicts.values())
    assert (row["lanes"], row["active"], row["stray"]) == (states.size, len(access.verdicts), bad)
    assert row["bytes"] == moves.sum() * access.size
    assert row["runs"] == runs_of(event.byte_offsets, event.tensors, moves, access.size)
    return set(states.flat)


def check_launch(kernel, function, launch, random, path):
    """Returns the states that it has seen."""
    keep_going = random.random() < 0.6
    model = kernel.model(launch, keep_going)
    if model.has_race():
        return set()
    everyone = list(programs(launch.grid))
    chosen = random.sample(everyone, random.randint(1, min(4, len(everyone))))
    untraced, files = run(function, launch, dense=False, keep_going=keep_going, threads=1), set()
    for dense, threads in [(False, 1), (True, 1), (False, 3)]:
        options = {"keep_going": keep_going, "threads": threads, "programs": chosen}
        traced = run(function, launch, dense=dense, trace=path, **options)
        assert traced.findings == untraced.findings
        for storage in () if traced.refused else launch.storages:
            np.testing.assert_array_equal(traced.canvases[storage], untraced.canvases[storage])
        files.add(path.read_bytes())
    assert len(files) == 1, "the trace depends on threads, gangs or lazy tiles"

    (recorded,) = tilesan.load_trace(path).launches
    named = {*chosen, *(tuple(finding.program) for finding in traced.findings)}
    # Triton drops a store whose mask is the constant False.
    lines = {site.line for site in recorded.sites}
    accesses = [a for a in model.accesses if a.program in named and (a.verdicts or a.line in lines)]
    events = [event for event in recorded.select() if event.kind not in ("fence", "dot")]
    assert len(events) == len(accesses)
    assert len(recorded.findings) == len(traced.findings)
    for finding in recorded.findings:
        event = recorded.event(finding.events[0].event)
        assert (event.program, event.line) == (tuple(finding.program), finding.line)
        assert event.stray[tuple(finding.lane)]
    return set().union(*map(check_event, [recorded] * len(events), events, accesses))


@pytest.mark.filterwarnings("ignore:tl.make_block_ptr is deprecated")
def test_the_recorded_lanes_are_the_models(tmp_path, hooks):
    seen = Counter()
    for seed in SEEDS:
        kernel = generate_kernel(seed, HAS_BLOCK_POINTERS)
        function = load_kernel(kernel, path := tmp_path / f"seed_{seed}.py")
        for number, temper in enumerate(TEMPERS):
            random = Random(f"{seed} {number}")
            grids = GRIDS_FOR_GANGS if number == seed % 8 else GRIDS
            try:
                with suppress(Undecided):
                    launch = generate_launch(kernel, random, temper, grids)
                    seen.update(check_launch(kernel, function, launch, random, tmp_path / "trace"))
            except Exception as error:
                raise AssertionError(f"{path}, launch {number}") from error
    if len(SEEDS) >= 12:
        assert min(seen[state] for state in ("masked", *STATES.values())) >= 3, seen
