"""The scripts in tests/cases: each has a faulty variant, `bug`, and a corrected one, `ok`.

A fault's lines are marked `# fault: KIND`; the marks are model-labelled. A case of a kind that
tilesan does not look for is here for its `ok` variant, which must raise no false alarm.
"""

import re
import runpy
import sys
from pathlib import Path

import pytest
import triton

import tilesan

CASES = sorted((Path(__file__).parents[1] / "cases").glob("*.py"))
CHECKED_KINDS = {"out-of-bounds", "overflow"}
HAS_BLOCK_POINTERS = tuple(map(int, triton.__version__.split(".")[:2])) < (3, 9)


def marks(case):
    lines = enumerate(case.read_text().splitlines(), 1)
    return {(mark[1], n) for n, line in lines if (mark := re.search(r"# fault: ([a-z-]+)", line))}


def kinds(case):
    return {kind for kind, _ in marks(case)}


def run(case, variant, monkeypatch):
    if "make_block_ptr" in case.read_text() and not HAS_BLOCK_POINTERS:
        pytest.skip("this Triton has no block pointers")
    monkeypatch.setattr(sys, "argv", [str(case), variant])
    runpy.run_path(str(case), run_name="__main__")


def test_each_checked_kind_has_a_case():
    assert set().union(*map(kinds, CASES)) >= CHECKED_KINDS


@pytest.mark.parametrize(
    "case", [case for case in CASES if kinds(case) & CHECKED_KINDS], ids=lambda case: case.stem
)
def test_the_fault_is_found_at_its_line(case, monkeypatch):
    with tilesan.checking() as report, pytest.raises(tilesan.KernelFault):
        run(case, "bug", monkeypatch)
    (error,) = (finding for finding in report.findings if finding.severity == "error")
    assert Path(error.file).name == case.name
    assert (error.kind, error.line) in marks(case)
    assert len(report.findings) <= 5 and not report.unchecked


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.stem)
def test_the_corrected_twin_is_clean(case, monkeypatch):
    with tilesan.checking() as report:
        run(case, "ok", monkeypatch)  # It asserts its own results.
    # This one reads a halo around its view on purpose.
    expected = {("warning", "out-of-view")} if case.stem == "triton_view_past_base" else set()
    assert {(finding.severity, finding.kind) for finding in report.findings} == expected
    assert report.launches > 0 and not report.unchecked
