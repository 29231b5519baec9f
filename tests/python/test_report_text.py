"""The full text of each kind of report, against the golden files.

After a change to the wording, TILESAN_BLESS=1 rewrites them. Review the difference.
"""

import json
import os
import runpy
from pathlib import Path

import pytest

import tilesan

GOLDEN = Path(__file__).parents[1] / "golden"
SCRIPTS = sorted(path.name for path in GOLDEN.glob("*.py"))


def check(script, monkeypatch, **options):
    monkeypatch.chdir(GOLDEN)
    checks = "all" if script == "nan.py" else "default"
    with tilesan.checking(keep_going=True, checks=checks, **options) as report:
        runpy.run_path(script, run_name="__main__")
    return report


@pytest.mark.parametrize("script", SCRIPTS)
def test_the_text_is_as_reviewed(script, monkeypatch):
    text, golden = f"{check(script, monkeypatch)}\n", (GOLDEN / script).with_suffix(".txt")
    if os.environ.get("TILESAN_BLESS") == "1":
        golden.write_text(text)
    assert text == golden.read_text()


def assert_holds(new, old, path="report"):
    """Later releases may add fields, and reword messages."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert key in new, f"{path} has lost `{key}`"
            if key not in ("message", "reason"):
                assert_holds(new[key], value, f"{path}.{key}")
    elif isinstance(old, list):
        assert len(new) == len(old), path
        for index, item in enumerate(old):
            assert_holds(new[index], item, f"{path}[{index}]")
    else:
        assert new == old, path


@pytest.mark.parametrize("script", ["out_of_bounds.py", "race.py", "unchecked.py"])
def test_every_field_of_version_1_is_kept(script, monkeypatch, tmp_path):
    check(script, monkeypatch, json=tmp_path / "report.json")
    stored = (GOLDEN / script).with_suffix(".v1.json")
    assert_holds(json.loads((tmp_path / "report.json").read_text()), json.loads(stored.read_text()))
