"""Holds the reports of the scripts in tests/golden to the files beside them.

After a change to the wording, TILESAN_BLESS=1 rewrites the texts. Review the difference.
"""

import json
import os
import runpy
from pathlib import Path

import pytest

import tilesan

GOLDEN = Path(__file__).parents[1] / "golden"


def each_script(folder, having=".py"):
    """Those in the folder that have a file with that ending."""
    names = sorted(path.name.removesuffix(having) for path in folder.glob(f"*{having}"))
    return pytest.mark.parametrize("script", [folder / f"{name}.py" for name in names], ids=names)


def check(script, **options):
    checks = "all" if script.stem == "nan" else "default"
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.chdir(script.parent)
        with tilesan.checking(keep_going=True, checks=checks, **options) as report:
            runpy.run_path(script.name, run_name="__main__")
        return f"{report}\n"


def assert_text_is_as_reviewed(script):
    text, golden = check(script), script.with_suffix(".txt")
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


def assert_version_1_is_kept(script, report_file):
    check(script, json=report_file)
    stored = script.with_suffix(".v1.json")
    assert_holds(json.loads(report_file.read_text()), json.loads(stored.read_text()))
