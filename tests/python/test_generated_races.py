"""Random racy and race-free launches: the two-stage checker must agree with a brute-force one.

TILESAN_SEEDS=300 tries that many kernels, and TILESAN_SEEDS=12:13 only the one of that seed.
`pytest -rP` shows the verdicts of each batch.
"""

import io
import os
import re
from collections import Counter
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass
from random import Random
from unittest import mock

import numpy as np
import pytest
import torch

import tilesan
from accesses import FENCES_ATOMICS
from generator.race_kernels import LANES, generate_kernel
from generator.race_launches import generate_launch
from generator.race_model import Model
from generator.running import load_kernel

SEEDS = range(*map(int, os.environ.get("TILESAN_SEEDS", "14").split(":")))
BATCH = 14
LAUNCHES = 25
DTYPES = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


@dataclass
class Outcome:
    findings: list
    turns: list
    storages: list
    sink: list

    def of(self, kind, severity="error"):
        return [f for f in self.findings if (f.kind, f.severity) == (kind, severity)]


def number_of(program, launch):
    return int(program[0]) + launch.grid[0] * int(program[1])


def run(kernel, function, launch, dense=False, **options):
    storages = [torch.frombuffer(bytearray(s), dtype=torch.uint8).clone() for s in launch.storages]
    pointers = {
        name: storages[storage][start:].view(DTYPES[kernel.sizes[name]])
        for name, (storage, start) in launch.arguments.items()
    }
    lengths = [len(launch.scripts.get(i, ())) for i in range(launch.grid[0] * launch.grid[1])]
    starts = torch.tensor(np.cumsum([0, *lengths]), dtype=torch.int32)
    table = torch.tensor([step.row() for script in launch.scripts.values() for step in script])
    sink = torch.zeros(len(table), LANES, dtype=torch.int64)
    with (
        mock.patch.dict(os.environ, TILESAN_DENSE=str(int(dense))),
        redirect_stdout(io.StringIO()) as printed,
        tilesan.checking(**options) as report,
        suppress(tilesan.KernelFault),
    ):
        function[launch.grid](
            **pointers, starts=starts, table=table.long(), sink=sink, delay=launch.delay
        )
    turns = [number_of(p, launch) for p in re.findall(r"pid \((\d+), (\d+)", printed.getvalue())]
    return Outcome(report.findings, turns, [s.numpy().tobytes() for s in storages], sink.tolist())


def sides_of(finding, launch):
    """The line and the program of the earlier access, and of the later."""
    (rival,) = [place for place in finding.related if "program" in place]
    return [(place.line, number_of(place.program, launch)) for place in (rival, finding)]


def check_races(model, outcome, keep_going):
    races = model.races()
    assert bool(races) == bool(outcome.of("race")), "the verdicts differ"
    if races and not keep_going:
        assert {later for _, later in races} == {model.events[-1]}, "an earlier race was missed"
    for finding in outcome.of("race"):
        storage, start = model.launch.arguments[finding.argument]
        first, last = ((storage, start + byte) for byte in finding.bytes)
        # The same two lines of the same two programs may meet several times.
        racing = set().union(
            *(
                earlier.bytes & later.bytes
                for earlier, later in races
                if [(e.line, e.program) for e in (earlier, later)]
                == sides_of(finding, model.launch)
                and any(first <= byte <= last for byte in races[earlier, later])
            )
        )
        assert {first, last} <= racing, f"these do not race: {finding}"
    return bool(races)


def check_warnings(model, outcome):
    """Where lanes share an address, or store equal values, there may be a warning or none."""
    pairs = list(model.unfenced_pairs(FENCES_ATOMICS))
    warnings = [f for f in outcome.of("race", "warning") if "program's own" in f.message]
    reported = {frozenset((f.line, f.related[1].line)) for f in warnings}
    assert reported <= {frozenset(event.line for event in pair) for pair in pairs}
    for earlier, later in pairs:
        is_plain = all(len({*e.places.values()}) == len(e.places) for e in (earlier, later))
        is_alike = (earlier.statement.shape == "scalar") == (later.statement.shape == "scalar")
        meets_another_lane = any(
            place in later.bytes and not (is_alike and later.places.get(lane) == place)
            for lane, place in earlier.places.items()
        )
        if (
            is_plain
            and meets_another_lane
            and {earlier.statement.op, later.statement.op} != {"store"}
        ):
            assert any(earlier.line in lines for lines in reported), "a missing barrier was missed"
    return bool(warnings)


def check_launch(kernel, function, launch, keep_going, schedule):
    """Returns the launch's verdict."""
    options = {"keep_going": keep_going, "schedule": schedule}
    outcome = run(kernel, function, launch, threads=1, **options)
    assert {finding.kind for finding in outcome.findings} <= {"race", "deadlock"}
    model = Model(kernel, launch, outcome.turns)
    is_racy = check_races(model, outcome, keep_going)
    is_stopped = is_racy and not keep_going
    has_warning = False
    if not is_stopped:
        waiting = model.waiting()
        assert all(waiting.values()) and bool(waiting) == bool(outcome.of("deadlock")), waiting
        assert outcome.storages == model.storages
        assert outcome.sink == model.sink.tolist()
        has_warning = check_warnings(model, outcome)

    for threads, dense in ((2, True), (5, False)):
        other = run(kernel, function, launch, dense, threads=threads, **options)
        assert (other.findings, other.turns) == (outcome.findings, outcome.turns), (threads, dense)
        assert is_stopped or other == outcome, (threads, dense)

    # Whether a compare-and-swap writes depends on the order.
    if not any(statement.observes or statement.op == "cas" for statement in kernel.statements):
        for order in {"forward", "reverse", 1} - {schedule}:
            assert bool(run(kernel, function, launch, schedule=order).of("race")) == is_racy, order
    if is_racy or outcome.of("deadlock"):
        return "racy" if is_racy else "deadlocked"
    return "warned" if has_warning else "clean"


def check_kernel(seed, folder):
    """Yields a verdict for each of several launches."""
    kernel = generate_kernel(seed)
    path = folder / f"races_{seed}.py"
    function = load_kernel(kernel, path)
    for number in range(LAUNCHES):
        random = Random(f"{seed} {number}")
        launch = generate_launch(kernel, random)
        keep_going = random.random() < 0.4
        schedule = random.choice(["forward", "reverse", number, number])
        try:
            yield check_launch(kernel, function, launch, keep_going, schedule)
        except Exception as error:
            raise AssertionError(f"{path}, launch {number}, {keep_going=}, {schedule=}") from error


@pytest.mark.parametrize(
    "seeds", [SEEDS[i : i + BATCH] for i in range(0, len(SEEDS), BATCH)], ids=str
)
def test_the_checker_agrees_with_brute_force(seeds, tmp_path):
    with tilesan.checking():  # keeps the hooks in place, which makes each inner block quick
        verdicts = Counter(verdict for seed in seeds for verdict in check_kernel(seed, tmp_path))
    print(dict(verdicts))
    if len(seeds) == BATCH:
        assert 0.25 <= verdicts["racy"] / verdicts.total() <= 0.7, verdicts
