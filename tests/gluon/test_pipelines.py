"""Pipelined kernels give right results, and a finding without any one of their waits."""

import importlib.util
import json
import re
from contextlib import suppress
from pathlib import Path

import pytest
import torch

import gluon_h100
import gluon_pipelines
import tilesan

LINES = Path(gluon_pipelines.__file__).read_text().splitlines()
ANSWERS = json.loads(Path(__file__).with_name("h100_answers.json").read_text())["answers"]
ORDERS = re.compile(r"^ +[\w.]*(wait|fence|commit|arrive|expect|init)\w*\(")
# The kernel that is run to reach a line of each function that is not one itself.
CALLERS = dict.fromkeys(("barriers", "fetch", "put_away"), "pipelined_matmul")
CALLERS |= dict.fromkeys(("producer", "consumer"), "specialised_matmul")


def checking(kernel):
    return tilesan.checking(target="b200" if "blackwell" in kernel else "h100")


@pytest.mark.parametrize("kernel", gluon_pipelines.LAUNCHES)
def test_a_pipeline_is_right_and_clean(kernel):
    with checking(kernel) as report:
        assert torch.equal(*gluon_pipelines.LAUNCHES[kernel]())
    assert (report.launches, report.findings) == (1, [])


@pytest.mark.parametrize("name", gluon_h100.CASES)
def test_the_answer_is_an_h100s(name):
    with tilesan.checking() as report:
        assert gluon_h100.digest(gluon_h100.CASES[name]()) == ANSWERS[name]
    assert not report.findings


def orderings():
    function = None
    for index, line in enumerate(LINES):
        function = found[1] if (found := re.match(r"def (\w+)", line)) else function
        if ORDERS.match(line):
            yield pytest.param(index, CALLERS.get(function, function), id=f"{function}:{index + 1}")


@pytest.mark.parametrize(("index", "kernel"), list(orderings()))
def test_each_wait_fence_and_barrier_is_missed(index, kernel, tmp_path):
    path = tmp_path / "shortened.py"
    nothing = re.sub(r"\S.*", "pass", LINES[index])
    path.write_text("\n".join([*LINES[:index], nothing, *LINES[index + 1 :]]))
    spec = importlib.util.spec_from_file_location(path.stem, path)
    spec.loader.exec_module(shortened := importlib.util.module_from_spec(spec))
    with checking(kernel) as report, suppress(tilesan.KernelFault):
        shortened.LAUNCHES[kernel]()
    (finding,) = report.findings
    assert finding.kind == LINES[index].partition("# without: ")[2]
