"""Scripts that are named or saved oddly, and all that must be said of them just the same.

A template has `TEXT` before a fault on one line, a second fault that a comment silences, and a line
`# room` above the kernel.
"""

import json
import linecache
import os
import runpy
import unicodedata
from pathlib import Path
from urllib.parse import unquote_to_bytes

import pytest

import tilesan

CASES = {
    "spaces and accents": {"name": "my kernels/café 日本.py", "text": "éé"},
    "wide and combining characters": {"text": "日本\U0001f600e\u0301"},
    "markup": {"name": '</script>"\\ %20#?:1.py', "text": "</script><!--"},
    "controls": {"name": "a\tb\n\x1b[0m.py", "text": "\x1b[31m\x07\x0c\x85\u2028\u202e"},
    "a coding line": {"text": "éé", "save": lambda s: f"# coding: latin-1\n{s}".encode("latin-1")},
    "a BOM and CRLF": {"save": lambda s: s.replace("\n", "\r\n").encode("utf-8-sig")},
    "tabs and CR": {"save": lambda s: s.replace("    ", "\t").replace("\n", "\r").encode()},
}


def each_case(**more):
    cases = CASES | more
    return pytest.mark.parametrize("case", cases.values(), ids=list(cases))


def _width(text):
    wide = sum(unicodedata.east_asian_width(each) == "W" for each in text)
    return len(text.expandtabs()) + wide - sum(map(bool, map(unicodedata.combining, text)))


def assert_all_is_said(template, access, folder, name="k.py", text="", save=str.encode):
    """`access` is how the faulty expression begins."""
    path, source = folder / name, template.replace("TEXT", text)
    path.parent.mkdir(parents=True, exist_ok=True)
    files = {key: folder / key for key in ("json", "sarif", "write_baseline")}

    def run(source, **options):
        path.write_bytes(save(source))
        linecache.checkcache(str(path))
        with tilesan.checking(keep_going=True, **options) as report:
            runpy.run_path(str(path))
        assert (report.launches, report.silenced) == (1, 1)
        return report

    shown = str(run(source, json=files["json"], sarif=files["sarif"]))
    assert shown.replace("\n", "").replace("\t", "").isprintable()
    _, _, quoted, caret, *_ = shown.split("\n")
    assert _width(quoted[: quoted.index(access)]) == _width(caret[: caret.index("^")])

    (finding,) = json.loads(files["json"].read_bytes())["findings"]
    assert finding["file"] == str(path)
    assert access.encode() in path.read_bytes().splitlines()[finding["line"] - 1]

    ((result,),) = (each["results"] for each in json.loads(files["sarif"].read_bytes())["runs"])
    place = result["locations"][0]["physicalLocation"]
    uri = place["artifactLocation"]["uri"].removeprefix("file://")
    assert Path(os.fsdecode(unquote_to_bytes(uri))) == path
    (line,) = (each for each in source.split("\n") if access in each and '"; ' in each)
    indent = 3 * (b"\t" in path.read_bytes())
    assert place["region"]["startColumn"] == line.index(access) + 1 - indent

    run(source, write_baseline=files["write_baseline"])
    moved = run(source.replace("# room", "\n\n"), baseline=files["write_baseline"])
    assert (moved.findings, len(moved.baselined)) == ([], 1)
