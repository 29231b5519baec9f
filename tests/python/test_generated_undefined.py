"""Random kernels with undefined lanes, against a lane-by-lane model and against real garbage.

TILESAN_SEEDS=500 tries that many kernels, each in 12 launches; see test_generated.py.
"""

import os
from collections import Counter
from contextlib import suppress
from typing import NamedTuple
from unittest import mock

import pytest
import torch

import tilesan
from generator.lanes import Undecided
from generator.running import load_kernel
from generator.undefined_kernels import (
    INPUTS,
    OUTPUTS,
    TENSORS,
    generate_kernel,
    generate_launch,
)
from generator.undefined_model import GARBAGE, UNWRITTEN, Model

SEEDS = range(*map(int, os.environ.get("TILESAN_SEEDS", "50").split(":")))
BATCH = 50
CHAINS = 6
KINDS = {name: float if dtype.is_floating_point else int for name, dtype in TENSORS.items()}


class Finding(NamedTuple):
    read: tuple  # its line, its tensor and the severity
    use: int
    program: int


def bits_of(tensor):
    return tensor.view(torch.int16 if tensor.itemsize == 2 else torch.int32)


def poisoned(tensor):
    return bits_of(tensor) == (0x7FFA if tensor.itemsize == 2 else 0x7FFA7FFA)


def cells_of(tensor):
    pairs = zip(tensor.flatten().tolist(), poisoned(tensor).flatten().tolist(), strict=True)
    return [UNWRITTEN if is_poison else value for value, is_poison in pairs]


def run(function, launch, tensors, keep_going, dense=False):
    """Stores of several shapes meet in a tensor, with no barrier, so races are not looked for."""
    with (
        mock.patch.dict(os.environ, TILESAN_DENSE=str(int(dense))),
        tilesan.checking(keep_going=keep_going, checks="no-race") as report,
        suppress(tilesan.KernelFault),
    ):
        function[(launch.programs,)](**tensors, **launch.scalars)
    assert {finding.kind for finding in report.findings} <= {"uninitialized"}
    return report.findings


def in_short(finding):
    uses = [place["line"] for place in finding.related if place["file"] == finding.file]
    read = (finding.line, finding.argument, finding.severity)
    return Finding(read, (uses or [finding.line])[0], finding.program[0])


def explains(use, finding):
    return (use.line, use.program) == finding[1:] and finding.read in use.possible


def assert_agree(findings, uses, keep_going):
    for finding in findings:
        assert any(explains(use, finding) for use in uses), f"{finding} is not so"
    stop = next((f for f in findings if f.read[2] == "error" and not keep_going), None)
    for use in uses:
        if stop and explains(use, stop):
            break
        # A read is reported once, with the first of its uses.
        severities = {finding.read[2] for finding in findings if finding.read in use.possible}
        assert not use.least or severities & {use.least, "error"}, f"{use} was missed"
        assert not stop or use.least != "error", f"{use} comes before {stop}"


def assert_garbage_has_no_effect(function, launch, results):
    """This owes nothing to the rules. What is still poison was copied, or was never touched."""
    for seed in range(2):
        others = launch.tensors(garbage=torch.Generator().manual_seed(seed))
        run(function, launch, others, keep_going=False)
        for name, result in results.items():
            is_same = bits_of(others[name]) == bits_of(result)
            assert (is_same | poisoned(result)).all(), f"garbage reaches {name} in silence"


def check_launch(kernel, function, launch, keep_going):
    """Returns the verdict. If the launch ran to its end, its outputs become its inputs."""
    lazy, dense = launch.tensors(), launch.tensors()
    model = Model(kernel.source, {name: cells_of(lazy[name]) for name in TENSORS}, KINDS)
    findings = run(function, launch, lazy, keep_going)
    assert run(function, launch, dense, keep_going, dense=True) == findings, "lazy and dense differ"
    if not findings:
        assert_garbage_has_no_effect(function, launch, lazy)
    model.run(launch.programs, launch.scalars)
    assert_agree([in_short(finding) for finding in findings], model.uses, keep_going)

    verdict = min((finding.severity for finding in findings), default="silent")
    if verdict != "error" or keep_going:
        for name, expected in model.cells.items():
            cells = zip(expected, cells_of(lazy[name]), cells_of(dense[name]), strict=True)
            for cell, (due, *actual) in enumerate(cells):
                assert due == GARBAGE or actual == [due, due], f"{name}[{cell}]"
        for source, target in zip(OUTPUTS, INPUTS, strict=True):
            launch.written[target] = ~poisoned(lazy[source])
            launch.data[target] = lazy[source].nan_to_num().clamp(-9, 9)
    return verdict if model.has_met_any else "all defined"


def check_kernel(seed, folder):
    kernel = generate_kernel(seed)
    path = folder / f"undefined_{seed}.py"
    function = load_kernel(kernel, path)
    for number in range(CHAINS):
        launch = generate_launch(seed * CHAINS + number)
        for keep_going in (True, False) if number % 3 else (False, True):
            try:
                yield check_launch(kernel, function, launch, keep_going)
            except Undecided:
                yield "undecided"
            except Exception as error:
                raise AssertionError(f"{path}, {number=}, {keep_going=}") from error


@pytest.mark.parametrize(
    "seeds", [SEEDS[i : i + BATCH] for i in range(0, len(SEEDS), BATCH)], ids=str
)
def test_the_core_the_model_and_garbage_agree(seeds, tmp_path):
    with tilesan.checking():  # keeps the hooks in place, which makes each inner block quick
        verdicts = Counter(verdict for seed in seeds for verdict in check_kernel(seed, tmp_path))
    print(dict(verdicts))
    if len(seeds) == BATCH:
        assert verdicts["undecided"] <= 0.05 * verdicts.total(), verdicts
        for verdict in "silent", "warning", "error":
            assert verdicts[verdict] >= 0.1 * verdicts.total(), verdicts
