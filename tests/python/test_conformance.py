"""Every operation and dtype, against the kept answers of an H100. See docs/numerics.md."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np

CONFORMANCE = Path(__file__).parents[1] / "conformance"
ANSWERS = CONFORMANCE / "h100_answers.npz"


def compare(answers, *patterns):
    script = CONFORMANCE / "h100.py"
    command = [sys.executable, "-m", "tilesan", "run", "--strict", script, "compare", answers]
    return subprocess.run([*command, *patterns], capture_output=True, text=True)


def read_answers():
    with np.load(ANSWERS) as file:
        return json.loads(file["index"].tobytes()), file["lanes"]


def write_answers(path, index, lanes):
    np.savez(path, index=np.frombuffer(json.dumps(index).encode(), np.uint8), lanes=lanes)
    return path


def test_results_match_an_h100():
    run = compare(ANSWERS)
    assert run.returncode == 0, run.stdout + run.stderr
    passed = int(re.search(r"^(\d+) passed, 0 failed", run.stdout, re.MULTILINE)[1])
    # Only block pointers, and a few cases that a release changed, skip.
    assert len(read_answers()[0]["answers"]) - passed < 35


def test_wrong_answers_fail(tmp_path):
    index, lanes = read_answers()
    answers = {answer[0]: answer for answer in index["answers"]}
    # Under each other's names, cases have wrong lanes. The last has only a wrong digest.
    for one, other in [("integer/add/i32", "integer/sub/i32"), ("math/log/fp32", "math/log2/fp32")]:
        answers[one][0], answers[other][0] = other, one
    answers["integer/mul/i32"][-1] = "0"
    complaints = {
        "integer/add/i32": "lanes are not within `exact`",
        "math/log/fp32": "lanes are not within `elementary`",
        "integer/mul/i32": "lanes outside the sample differ",
    }
    run = compare(write_answers(tmp_path / "wrong.npz", index, lanes), *complaints)
    assert run.returncode == 1
    for case, complaint in complaints.items():
        assert re.search(f"^FAIL {case}: .*{complaint}", run.stdout, re.MULTILINE), run.stdout


def test_answers_of_another_version_are_refused(tmp_path):
    index, lanes = read_answers()
    run = compare(write_answers(tmp_path / "newer.npz", index | {"version": 99}, lanes))
    assert run.returncode == 1
    assert "has version 99" in run.stderr
