"""A trace's file: it is whole however the run ends, has every process, and is read with care."""

import io
import json
import os
import signal
import subprocess
import sys
import zipfile
from pathlib import Path
from random import Random

import numpy as np
import pytest

import tilesan
from full_disk import files_limited_to

STORED = Path(__file__).parents[1] / "golden" / "stored" / "race.v1.trace"

# It needs no framework, and so starts quickly.
LAUNCHING = '''\
import contextlib, os, signal, subprocess, sys
from tilesan._kernel import Kernel
from tilesan import KernelFault, _launch

TEXT = """
"builtin.module"() ({
  "tt.func"() <{function_type = (i32) -> (), sym_name = "below", sym_visibility = "public"}> ({
  ^bb0(%n: i32):
    %0 = "tt.get_program_id"() <{axis = 0 : i32}> : () -> i32
    "gpu.barrier"() : () -> ()
    %1 = "arith.cmpi"(%0, %n) <{predicate = 2 : i64}> : (i32, i32) -> i1
    "tt.assert"(%1) <{message = "too many"}> : (i1) -> ()
    "tt.return"() : () -> ()
  }) : () -> ()
}) : () -> ()
"""
KERNEL = Kernel("below", TEXT, "/triton")

def launch(programs, n=100):
    with contextlib.suppress(KernelFault):
        _launch.run(_launch.Request(KERNEL, (programs, 1, 1), b"", (), [(b"n", n)], ()), None)
'''


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("launching.py").write_text(LAUNCHING)


@pytest.fixture
def launch():
    exec(LAUNCHING, names := {"__name__": "launching"})
    return names["launch"]


def python(*words):
    return subprocess.run([sys.executable, *words], capture_output=True, text=True, timeout=120)


def run(script, *flags):
    Path("script.py").write_text(f"from launching import *\n{script}")
    return python("-m", "tilesan", "run", "--trace", "a.trace", *flags, "script.py")


def summary_of(path="a.trace"):
    launches = tilesan.load_trace(path).launches
    return [(each.process, each.grid[0], [f.report for f in each.findings]) for each in launches]


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("os.chdir('/'); raise ValueError", 86),
        ("os._exit(3)", 86),
        ("os.kill(os.getpid(), signal.SIGTERM)", 86),
        ("os.kill(os.getpid(), signal.SIGKILL)", -signal.SIGKILL),
    ],
)
def test_it_is_whole_however_the_script_ends(ending, status):
    result = run(f"launch(3); launch(50, 40); {ending}", "--programs", "1,", "--programs", "2")
    assert result.returncode == status, result.stderr
    assert summary_of() == [(0, 3, []), (0, 50, [0])]
    faulty = tilesan.load_trace("a.trace").launches[1]
    assert [program[0] for program in faulty.programs] == [1, 2, 40]
    assert not list(Path().glob(".tilesan*"))


def test_children_add_their_launches():
    result = run(
        "launch(1)\n"
        "if not os.fork():\n"
        "    launch(2); launch(3, 1); os.kill(os.getpid(), signal.SIGKILL)\n"
        "os.wait()\n"
        "subprocess.run([sys.executable, '-c', 'from launching import *; launch(4)'])\n"
        "launch(5)"
    )
    assert "wrote 15 events of 5 launches to" in result.stderr
    own, children = summary_of()[:2], summary_of()[2:]
    assert own == [(0, 1, []), (0, 5, [])]
    assert sorted(each[1:] for each in children) == [(2, []), (3, [0]), (4, [])]
    assert {each[0] for each in children} == {1, 2}


@pytest.mark.parametrize("workers", [0, 2])
def test_pytest_gathers_every_test_and_worker(workers):
    Path("pytest.ini").touch()
    Path("test_some.py").write_text(
        "from launching import *\n"
        "def test_a(): launch(20)\n"
        "def test_b(): launch(30, 25)\n"
        "def test_c():\n"
        "    subprocess.run([sys.executable, '-c', 'from launching import *; launch(40)'])\n"
    )
    flags = "--tilesan --tilesan-trace a.trace --tilesan-programs 2 -p no:hypothesispytest"
    result = python("-m", "pytest", *flags.split(), f"-n{workers}")
    assert result.returncode == 86, result.stdout + result.stderr
    launches = sorted(tilesan.load_trace("a.trace").launches, key=lambda launch: launch.grid)
    assert [[p[0] for p in each.programs] for each in launches] == [[0, 19], [0, 25], [0, 39]]
    assert launches[1].findings[0].report == 0


def test_a_file_that_cannot_be_written_stops_the_run_before_it_starts():
    Path("a.trace").mkdir()
    result = run("print('started')")
    assert (result.returncode, result.stdout) == (2, "")
    assert "a.trace': Is a directory" in result.stderr


def test_a_full_disk_leaves_no_part_of_a_trace_and_costs_no_report(launch, capsys):
    with (
        files_limited_to(5000),
        pytest.raises(OSError, match=r"a\.trace"),
        tilesan.checking(trace="a.trace", json="a.json", programs="all"),
    ):
        launch(200)
    assert sorted(os.listdir()) == ["a.json", "launching.py"]
    assert json.loads(Path("a.json").read_text())["findings"][0]["kind"] == "assertion"


def test_version_1_is_still_read():
    trace = tilesan.load_trace(STORED)
    (launch,) = trace.launches
    (finding,) = launch.findings
    fault, rival = (launch.event(each.event) for each in finding.events)
    assert [each.role for each in finding.events] == ["fault", "rival"]
    assert trace.report.findings[finding.report].kind == "race"
    assert (fault.program, rival.program) == ((1, 0, 0), (0, 0, 0))
    assert np.intersect1d(fault.offsets[fault.mask], rival.offsets[rival.mask]).tolist() == [7]
    assert "tl.store" in trace.sources[fault.file].splitlines()[fault.line - 1]
    (gather,) = launch.select("load", program=0, tensor="x")
    assert gather.offsets.tolist() == [[0, 3, 6, 1], [4, 7, 2, 5]]
    assert gather.mask.tolist() == [[True, False, True, True], [True, True, True, False]]


def stored_with(change):
    """`change` is given the head, and the other members by name."""
    with zipfile.ZipFile(STORED) as archive:
        members = {name: bytearray(archive.read(name)) for name in archive.namelist()}
    head = json.loads(members.pop("trace.json"))
    change(head, members)
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in {"trace.json": json.dumps(head), **members}.items():
            archive.writestr(name, data)
    return file.getvalue()


def read_all(data):
    Path("a.trace").write_bytes(data)
    for launch in tilesan.load_trace("a.trace").launches:
        for event in launch.select():
            assert event.offsets.shape == event.states.shape == event.mask.shape == event.shape


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda head, _: head.update(version=2, launches=0), "version 2, .* only up to 1"),
        (lambda head, _: head.pop("version"), "damaged trace: it has no version"),
        (lambda head, _: head.update(format="other"), "is not a tilesan trace"),
        (lambda head, _: head["launches"][0].pop("tasks"), "damaged trace: tasks is missing"),
        (lambda head, _: head["launches"][0]["sites"].pop(), "site is out of range"),
        (lambda head, _: head["launches"][0]["links"].append([0, 99]), "event that is not there"),
        (lambda _, members: members.pop("lanes.bin"), "it has no lanes.bin"),
        (lambda _, members: members["events.bin"].pop(), "not as many as it says"),
    ],
)
def test_a_file_that_is_damaged_or_later_is_refused(change, complaint):
    with pytest.raises(ValueError, match=f"a.trace .*{complaint}"):
        read_all(stored_with(change))


def test_what_is_no_trace_is_refused():
    whole = STORED.read_bytes()
    for data, complaint in [
        (b"", "empty"),
        (b'{"version": 1}', "not a tilesan trace"),
        (STORED.with_name("triton.v1.tscap").read_bytes(), "is a capture.*tilesan-replay"),
        (whole[:-30], "damaged"),
        (whole.replace(b"store", b"stare"), "damaged trace: Bad CRC"),
    ]:
        with pytest.raises(ValueError, match=complaint):
            read_all(data)


def test_unknown_fields_are_ignored():
    read_all(stored_with(lambda head, members: (head.update(new=1), members.update(new=b"1"))))


def test_any_damage_to_the_arrays_is_refused_or_harmless():
    random, refused = Random(0), 0

    def damage(_, members):
        data = members[random.choice(["events.bin", "lanes.bin", "lanes.bin"])]
        data[random.randrange(0, len(data), 4)] = random.choice([1, 9, 31, 255])

    for _ in range(200):
        try:
            read_all(stored_with(damage))
        except ValueError as error:
            assert "a.trace is a damaged trace" in str(error)
            refused += 1
    assert refused > 30
