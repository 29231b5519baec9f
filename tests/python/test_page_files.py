"""Where pages come from: `--html`, the settings, pytest and `tilesan show`."""

import base64
import json
import re
import shutil
import sys
import zlib
from pathlib import Path

import pytest

import commands
import tilesan
from tilesan._html import command

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    shutil.copy(ROOT / "examples/bias_faulty.py", tmp_path)
    shutil.copy(ROOT / "tests/golden/stored/race.v1.trace", tmp_path / "race.trace")
    monkeypatch.chdir(tmp_path)


def kinds_in(path):
    """Of the findings that the page has events for."""
    text = re.search(r'id="trace.json">([^<]*)<', Path(path).read_text(encoding="utf-8"))[1]
    trace = json.loads(zlib.decompress(base64.b64decode(text)))
    findings = [each for launch in trace["launches"] for each in launch["findings"]]
    return {each["kind"] for each in findings if each["events"]}


def test_run_writes_the_page_that_show_makes_of_its_trace():
    words = "--html", "run.html", "--trace", "bias.trace", "bias_faulty.py"
    status, text = commands.run("tilesan", "run", *words)
    assert status == 86 and re.search("wrote the page to .*run.html", text)
    assert kinds_in("run.html") == {"out-of-bounds"}
    assert commands.run("tilesan", "show", "bias.trace").status == 0
    assert Path("bias.html").read_bytes() == Path("run.html").read_bytes()


def test_the_settings_name_a_page_for_pytest():
    Path("pyproject.toml").write_text('[tool.tilesan]\nhtml = "tests.html"\n')
    Path("test_bias.py").write_text("def test_bias():\n    import bias_faulty\n")
    assert commands.run("pytest", "--tilesan", "test_bias.py").status == 86
    assert kinds_in("tests.html") == {"out-of-bounds"}


def test_the_page_is_there_before_the_run_ends():
    with tilesan.checking(html="page.html", keep_going=True):
        assert kinds_in("page.html") == set()
        commands.run("tilesan", "run", "bias_faulty.py")
        assert kinds_in("page.html") == {"out-of-bounds"}


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("run --html no/page.html bias_faulty.py", "page.html': No such file"),
        ("run --html bias_faulty.py other.py", "the page would overwrite a script"),
        ("run --html a --trace a bias_faulty.py", "trace and html are the same file"),
        ("show absent.trace", "cannot open 'absent.trace': No such file"),
        ("show bias_faulty.py", "bias_faulty.py is not a tilesan trace"),
        ("show race.trace -o race.trace", "the page would overwrite the trace"),
        ("show race.trace -o bias_faulty.py", "the page would overwrite a script"),
        ("show race.trace --html no/page.html", "page.html': No such file"),
        ("show race.trace", "race.html is not a page of tilesan's"),
    ],
)
def test_a_bad_name_is_refused_and_nothing_is_lost(words, complaint):
    Path("race.html").write_text("<p>Mine</p>")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, text = commands.run("tilesan", *words.split())
    assert status == 2 and complaint in text
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_show_asks_for_numpy_if_it_is_missing(monkeypatch):
    monkeypatch.setitem(sys.modules, "numpy", None)
    status, text = commands.run("tilesan", "show", "race.trace")
    assert status == 2 and "install numpy" in text


def test_show_opens_a_browser_only_for_a_person_at_a_desktop(monkeypatch, capsys):
    opened = []
    monkeypatch.setattr(command.webbrowser, "open", opened.append)
    monkeypatch.setenv("DISPLAY", ":0")
    command.show("race.trace", None)
    monkeypatch.setattr(command.sys.stderr, "isatty", lambda: True)
    command.show("race.trace", "named.html")
    assert not opened
    command.show("race.trace", None)
    assert opened == [Path("race.html").absolute().as_uri()] and kinds_in("race.html") == {"race"}
