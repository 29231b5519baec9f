"""The scripts in tests/cases: each has a faulty variant, `bug`, and a corrected one, `ok`.

A fault's lines are marked `# fault: KIND`; the marks are model-labelled.
"""

import re
import runpy
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest
import triton

import tilesan

CASES = sorted((Path(__file__).parents[1] / "cases").glob("*.py"))
HAS_BLOCK_POINTERS = tuple(map(int, triton.__version__.split(".")[:2])) < (3, 9)


def marks(case):
    lines = enumerate(case.read_text().splitlines(), 1)
    return {(mark[1], n) for n, line in lines if (mark := re.search(r"# fault: ([a-z-]+)", line))}


def run(case, variant, monkeypatch):
    if "make_block_ptr" in case.read_text() and not HAS_BLOCK_POINTERS:
        pytest.skip("this Triton has no block pointers")
    monkeypatch.setattr(sys, "argv", [str(case), variant])
    runpy.run_path(str(case), run_name="__main__")


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.stem)
def test_the_fault_is_found_at_its_line(case, monkeypatch):
    # A load with no `other` is never more than a warning.
    severity = "warning" if case.stem == "triton_log_softmax_no_other" else "error"
    raising = pytest.raises(tilesan.KernelFault) if severity == "error" else nullcontext()
    with tilesan.checking() as report, raising:
        run(case, "bug", monkeypatch)
    (fault,) = (finding for finding in report.findings if finding.severity == severity)
    assert Path(fault.file).name == case.name
    assert (fault.kind, fault.line) in marks(case)
    assert len(report.findings) <= 5 and not report.unchecked


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.stem)
def test_the_corrected_twin_is_clean(case, monkeypatch):
    with tilesan.checking(checks="all") as report:
        run(case, "ok", monkeypatch)  # It asserts its own results.
    # This one reads a halo around its view on purpose.
    expected = {("warning", "out-of-view")} if case.stem == "triton_view_past_base" else set()
    assert {(finding.severity, finding.kind) for finding in report.findings} == expected
    assert report.launches > 0 and not report.unchecked
