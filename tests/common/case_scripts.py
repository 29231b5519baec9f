"""The scripts in tests/cases: each has a faulty variant, `bug`, and a corrected one, `ok`.

A fault's lines are marked `# fault: KIND`; the marks are model-labelled.
"""

import re
import runpy
import sys
from contextlib import nullcontext, suppress
from pathlib import Path
from unittest.mock import patch

import pytest

import tilesan
from pages import assert_shows
from replays import assert_replays
from traces import assert_events_show, traced

# JAX stops these before there is a kernel to launch.
FAULTS_WHILE_TRACED = {"pallas_axis_index_unbound", "pallas_psum_unbound_axis"}


def each_case(*languages):
    folder = Path(__file__).parents[1] / "cases"
    cases = [case for name in languages for case in sorted(folder.glob(f"{name}_*.py"))]
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.stem)


def marks(case):
    lines = enumerate(case.read_text().splitlines(), 1)
    return {(mark[1], n) for n, line in lines if (mark := re.search(r"# fault: ([a-z-]+)", line))}


def run(case, variant):
    with patch.object(sys, "argv", [str(case), variant]):
        runpy.run_path(str(case), run_name="__main__")


def assert_fault_is_found(case, severity):
    raising = pytest.raises(tilesan.KernelFault) if severity == "error" else nullcontext()
    with tilesan.checking() as report, raising:
        run(case, "bug")
    faults = [finding for finding in report.findings if finding.severity == severity]
    ((name, kind, line),) = {(Path(fault.file).name, fault.kind, fault.line) for fault in faults}
    assert name == case.name
    assert (kind, line) in marks(case)
    assert len(report.findings) <= 5 and not report.unchecked


def assert_fault_replays(case, folder):
    with tilesan.checking(capture=folder) as report, suppress(tilesan.KernelFault):
        run(case, "bug")
    assert report.findings
    if case.stem in FAULTS_WHILE_TRACED:
        assert not report.launches and not any(folder.iterdir())
    else:
        assert_replays(report, folder)


def assert_page_shows_fault(case, tab, path):
    with tilesan.checking(html=path) as report, suppress(tilesan.KernelFault):
        run(case, "bug")
    finding = min(report.findings, key=lambda finding: finding.severity != "error")
    assert (finding.kind, finding.line) in marks(case)
    assert_shows(tab.open(path), finding, case.read_text().splitlines()[finding.line - 1])


def assert_trace_shows_fault(case):
    """With no program sampled, so that only the findings choose them."""
    trace, _ = traced(lambda: run(case, "bug"), programs=0)
    found = [(launch, finding) for launch in trace.launches for finding in launch.findings]
    assert marks(case) & {(finding.kind, finding.line) for finding in trace.report.findings}
    assert found or case.stem in FAULTS_WHILE_TRACED
    assert any(name.endswith(case.name) for name in trace.sources)
    for launch, finding in found:
        if finding.kind == "unbound-axis" or case.stem.startswith("mosaic_slice"):
            assert not len(launch.events)  # It is plain from the text, so nothing ran.
        else:
            assert_events_show(launch, finding)


def assert_twin_is_clean(case, but):
    with tilesan.checking(checks="all") as report:
        run(case, "ok")  # It asserts its own results.
    assert {(finding.severity, finding.kind) for finding in report.findings} == but
    assert report.launches > 0 and not report.unchecked
