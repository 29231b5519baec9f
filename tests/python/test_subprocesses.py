"""A Python that a checked process starts is checked too."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import tilesan
from tilesan import _commands

# An unchecked launch, which needs no framework and so starts quickly.
REFUSE = """
import contextlib, sys
from tilesan import _launch
with contextlib.suppress(Exception):
    _launch.refuse("k", sys.argv[1])
"""

FAULT = """\
import triton, triton.language as tl

@triton.jit
def below(n):
    tl.device_assert(tl.program_id(0) < n)

below[(2,)](2)
below[(4,)](2)
print("went on")
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("refuse.py").write_text(REFUSE)


def python(*words):
    return [sys.executable, *words]


def test_each_way_to_start_a_program_carries_the_session(report):
    def command(reason):
        return python("refuse.py", reason)

    grandchild = f"import os, sys; os.execv(sys.executable, {command('exec')})"
    subprocess.run(python("-c", grandchild), check=True)
    subprocess.run(command("bare"), env={b"PYTHONPATH": b"elsewhere"}, check=True)
    subprocess.run(" ".join(command("shell")), shell=True, check=True)
    assert os.system(" ".join(command("system"))) == 0
    os.waitpid(os.posix_spawn(sys.executable, command("spawn"), os.environ), 0)
    reasons = {entry.reason for entry in report.unchecked}
    assert (reasons, report.exit_status) == ({"exec", "bare", "shell", "system", "spawn"}, 87)


def test_a_python_that_would_not_get_the_path_is_checked_all_the_same(report):
    show = "print(sys.argv, sys.flags.isolated, __name__); sys.exit(3)"
    command = python("-W", "error", "-Ic", REFUSE + show, "isolated")
    child = subprocess.run(command, capture_output=True, text=True)
    assert child.stdout == "['-c', 'isolated'] 1 __main__\n"
    assert (child.args, child.returncode) == (command, 3)
    subprocess.run(python("-E", "-m", "refuse", "module"), check=True)
    subprocess.run(["env", "-i", *python("refuse.py", "emptied")], check=True)
    assert {entry.reason for entry in report.unchecked} == {"isolated", "module", "emptied"}
    assert subprocess.run(python("-I", "missing.py"), timeout=60).returncode == 2
    with pytest.warns(RuntimeWarning, match="NOT CHECKED"):
        subprocess.run(f"{sys.executable} -S -c pass", shell=True, check=True)


@pytest.mark.parametrize(
    ("line", "escapes"),
    [
        ("timeout 5 /bin/python3.12 -X dev -uI a.py", True),
        ("cd a && PYTHONPATH=src pytest", True),
        ("env -i python a.py", True),
        ("PYTHONPATH=src:$PYTHONPATH python a.py", False),
        ("python -m pip install -I a", False),
        ("gcc -I /usr/include/python3.11 -I/usr/include -E a.c", False),
    ],
)
def test_which_lines_lose_the_path(line, escapes):
    assert _commands.escapes(line) == escapes


def test_a_child_gets_the_options_and_its_hidden_output_is_shown_by_the_parent(capfd):
    Path("fault.py").write_text(FAULT)
    with tilesan.checking(keep_going=True, json="report.json") as report:
        child = subprocess.run(python("fault.py"), capture_output=True, text=True, check=True)
    assert (child.stdout, child.stderr) == ("went on\n", "")
    assert (report.launches, report.exit_status) == (2, 86)
    (finding,) = json.loads(Path("report.json").read_text())["findings"]
    assert (finding["kind"], finding["line"]) == ("assertion", 5)
    assert capfd.readouterr().err.count("error[assertion]") == 1


def test_the_summary_ends_with_the_process_that_fared_worst():
    Path("fault.py").write_text(FAULT)
    Path("clean.py").write_text(FAULT.replace("below[(4,)](2)", ""))
    starts = "import subprocess, sys\nfor name in sys.argv[1:]:\n"
    starts += "    subprocess.run([sys.executable, name, 'why'])\nimport clean"
    Path("main.py").write_text(starts)
    command = python("-m", "tilesan", "run", "main.py", "fault.py", "refuse.py")
    result = subprocess.run(command, capture_output=True, text=True)
    clean, unchecked, faulty = result.stderr.splitlines()[-3:]
    assert clean == "main process: tilesan: 1 launch checked, no findings"
    assert "1 unchecked" in unchecked and faulty.endswith("1 error") and result.returncode == 86


def test_a_child_sees_its_own_environment_and_sitecustomize(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('customised')")
    show = "import os, sys, sitecustomize; print(sitecustomize.__file__, sys.path, os.environ)"

    def output():
        return subprocess.check_output(python("-c", show), env={"PYTHONPATH": str(tmp_path)})

    before = dict(os.environ), os.system, subprocess.Popen.__init__
    with tilesan.checking():
        checked = output()
    assert checked == output() and checked.startswith(b"customised")
    assert (dict(os.environ), os.system, subprocess.Popen.__init__) == before
