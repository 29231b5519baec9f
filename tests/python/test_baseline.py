"""`--baseline` and `--write-baseline`."""

import json
from pathlib import Path

import pytest

import tilesan
from checkouts import KERNELS

ALL = ("spill", "relay", "tally")
SAMPLE = Path(__file__).parents[1] / "golden" / "stored" / "baseline.v1.json"
STORE = "    tl.store(ptr + at, 1.0)\n"


def kernels_in(path):
    return sorted({entry["kernel"] for entry in json.loads(Path(path).read_text())["baseline"]})


def test_writing_fails_nothing_and_gives_the_sample(checkout, capsys):
    project = checkout('baseline = "known.json"')
    report = project.run(*ALL, write_baseline="known.json")
    assert (report.exit_status, project.raised) == (0, [])
    assert "wrote 4 findings" in capsys.readouterr().err
    assert json.loads(Path("known.json").read_text()) == json.loads(SAMPLE.read_text())
    assert str(project.run(*ALL)).endswith("3 launches checked, no new findings, 4 in the baseline")
    assert project.memory[6:].tolist() == [0, 0]


@pytest.mark.parametrize(
    "source",
    [
        "\n\n# A new comment.\n" + KERNELS,
        "\ufeff" + KERNELS.replace("\n", "\r\n"),
        KERNELS.replace(STORE, "    tl.store(  # why\n        ptr+at,\n        1.0,\n    )\n"),
        KERNELS.replace("@triton.jit\n", f"def other(ptr, at):\n{STORE}\n@triton.jit\n", 1),
    ],
    ids=["moved", "windows", "reformatted", "copied"],
)
def test_it_survives_edits_and_another_checkout(checkout, source):
    report = checkout(source=source).run(*ALL, baseline=SAMPLE, schedule="reverse")
    assert (report.exit_status, len(report.baselined)) == (0, 4)


@pytest.mark.parametrize(
    ("kernel", "old", "new", "line"),
    [
        ("spill", STORE, STORE + STORE, 12),
        ("spill", STORE, STORE.replace("1.0", "3.0"), 11),
        ("spill", "    at =", "    ptr = other + 4; at =", 11),
        ("spill", STORE, "    put(ptr, 1.0)\n", 6),
        (
            "tally",
            "    seen =",
            "    again = tl.load(ptr); tl.device_assert(again >= 0)\n    seen =",
            19,
        ),
    ],
    ids=["twice", "changed", "argument", "kernel", "rival"],
)
def test_a_new_finding_still_fails(checkout, kernel, old, new, line):
    project = checkout(source=KERNELS.replace(old, new))
    report = project.run(kernel, baseline=SAMPLE)
    assert (report.exit_status, project.raised) == (86, [kernel])
    assert [finding.line for finding in report.findings] == [line]


def test_a_known_warning_does_not_excuse_an_error(checkout):
    project = checkout()
    project.run("spill", held=8, write_baseline="b.json")
    assert project.run("spill", held=8, baseline="b.json", strict=True).exit_status == 0
    assert project.run("spill", baseline="b.json").exit_status == 86


def test_a_race_is_not_replaced_by_its_consequence(checkout):
    source = KERNELS.replace(
        "seen = tl.load(ptr)", "seen = tl.load(ptr); tl.load(other + (seen > 0))"
    )
    project = checkout(source=source.replace("(ptr, other)\n", "(ptr.new_empty(6), other)\n"))
    project.run("tally", write_baseline="b.json")
    report = project.run("tally", baseline="b.json")
    assert report.exit_status == 0 and {each.kind for each in report.baselined} >= {"race"}


def test_rewriting_drops_what_is_fixed_and_keeps_what_did_not_run(checkout):
    fixed = KERNELS.replace("put(ptr, 2.0)", "put(other, 2.0)").replace("seen + 1", "seen + 2")
    project = checkout(source=fixed)
    Path("b.json").write_bytes(SAMPLE.read_bytes())
    project.run("relay", write_baseline="b.json")
    assert kernels_in("b.json") == ["spill"]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("{", "is not JSON"),
        ('{"version": 1, "findings": []}', "is not a baseline"),
        ('{"version": 2, "baseline": []}', "is of version 2"),
        ('{"version": 1, "baseline": [{"kind": "race"}]}', "entry 1: 'severity' is missing"),
        (SAMPLE.read_text().replace("race", "rase"), "the nearest is 'race'"),
    ],
    ids=["cut", "report", "newer", "partial", "misspelt"],
)
@pytest.mark.parametrize("option", ["baseline", "write_baseline"])
def test_a_bad_file_is_neither_used_nor_overwritten(tmp_path, text, complaint, option):
    (path := tmp_path / "b.json").write_text(text)
    with pytest.raises(ValueError, match=complaint), tilesan.checking(**{option: path}):
        pass
    assert path.read_text() == text


def test_a_missing_file_or_folder_is_an_error(tmp_path):
    with pytest.raises(ValueError, match=r"--tilesan-write-baseline\) makes one"):
        tilesan.checking(baseline=tmp_path / "b.json").__enter__()
    with pytest.raises(FileNotFoundError):
        tilesan.checking(write_baseline=tmp_path / "no" / "b.json").__enter__()


def test_under_pytest(checkout, capsys):
    tests = """
import contextlib, pytest, torch
def test_known(): launch(spill, torch.zeros(6), None)
@pytest.mark.tilesan(expect="out-of-bounds")
def test_expected(): launch(relay, torch.zeros(6), None)
def test_new(): launch(tally, torch.zeros(6), None)
"""
    checkout('baseline = "b.json"', KERNELS + tests, "test_known_faults.py")
    words = ["--tilesan", "--import-mode=importlib", "--assert=plain", "-p", "no:cacheprovider"]
    assert pytest.main([*words, "--tilesan-write-baseline=b.json", "-k", "not new"]) == 0
    assert kernels_in("b.json") == ["spill"]
    assert pytest.main([*words, "--tilesan-sarif=r.sarif"]) == 86
    out = capsys.readouterr().out
    assert "1 failed, 2 passed" in out and "1 error, 1 in the baseline" in out
    results = json.loads(Path("r.sarif").read_text())["runs"][0]["results"]
    assert [result["ruleId"] for result in results] == ["race"]
