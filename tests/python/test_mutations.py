"""The mutator in tools/, on a module of our own."""

import importlib
import sys
from pathlib import Path

import pytest
import torch

import tilesan

sys.path.append(str(Path(__file__).parents[2] / "tools"))

from mutations import choice, planting, records, sites, tally

SOURCE = """\
import torch
import triton
import triton.language as tl


@triton.jit
def add_rows(x_ptr, out_ptr, n, row_stride, column_stride):
    columns = tl.arange(0, 8)
    inside = columns < n
    x = tl.load(
        x_ptr + tl.program_id(0) * row_stride + columns * column_stride, inside, other=0.0
    )
    tl.atomic_add(out_ptr + columns, x, mask=inside, sem="relaxed")


def column_sums(x):
    unrelated = torch.zeros(1)
    out = torch.zeros(x.shape[1])
    add_rows[(len(x),)](x, out, x.shape[1], *x.stride())
    return out
"""

FINDINGS = {
    ("atomic", 13, 4): ("race", 13),
    ("bound", 9, 13): ("out-of-bounds", 13),
    ("empty", 18, 10): ("uninitialized", 13),
    ("mask", 10, 8): ("out-of-bounds", 10),
    ("mask", 13, 4): ("out-of-bounds", 13),
    ("stride", 11, 8): ("out-of-bounds", 10),
}


@pytest.fixture
def library(tmp_path, monkeypatch, hooks):
    (tmp_path / "mutated_library.py").write_text(SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("mutated_library")
    del sys.modules["mutated_library"]


def test_the_sites():
    assert [site.key for site in sites.find(SOURCE)] == list(FINDINGS)


@pytest.mark.parametrize("key", FINDINGS, ids=str)
def test_a_planted_fault_is_found_at_its_line(library, key):
    x, column_sums = torch.arange(10.0).view(2, 5), library.column_sums
    planting.plant(library, key)
    with tilesan.checking() as report, pytest.raises(tilesan.KernelFault):
        column_sums(x)
    assert [(finding.kind, finding.line) for finding in report.findings] == [FINDINGS[key]]


def test_a_site_gets_the_first_sound_test_that_reaches_it(library):
    def surveyed(test, outcome, lines):
        reached = {"m": {"file": library.__file__, "lines": lines}}
        return {"test": test, "outcome": outcome, "reached": reached}

    runs = [surveyed("a", "failed", [9]), surveyed("b", "passed", [9])]
    plan = choice.choose([*runs, surveyed("c", "passed", [9, 18])], each=1, seed=0)
    assert [job["test"] for job in plan] == ["b", "c", "b", "c"]
    assert [job["site"][0] for job in plan[2:]] == ["bound", "empty"]


def test_version_1_is_tallied_and_a_finding_of_the_plain_run_does_not_count(tmp_path):
    plain = '{"version": 1, "test": "t", "outcome": "passed"%s}\n'
    mutant = '{"version": 1, "test": "t", "module": "m", "site": ["mask", 3, 4]%s}\n'
    warning = ', "findings": [["warning", "race", "m.py", 9]]'
    for name, text in {
        "plan": mutant % "",
        "tilesan": plain % warning + mutant % f', "outcome": "passed"{warning}',
        "gpu": plain % "" + mutant % ', "outcome": "failed"',
        "memcheck": plain % "" + mutant % ', "outcome": "died", "errors": [["Invalid", "k"]]',
        "initcheck": "",
    }.items():
        (tmp_path / f"{name}.jsonl").write_text(text)
    assert list(tally.lines([tmp_path]))[-2:] == [
        "| all | 1 | 0 | 0 | 1 | 0 | 1 | 0 |",
        "missed, though flagged: m:3:4:mask",
    ]
    (tmp_path / "plan.jsonl").write_text('{"version": 2}\n')
    with pytest.raises(ValueError, match="not of version 1"):
        records.read(tmp_path / "plan.jsonl")
