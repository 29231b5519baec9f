"""The files that a run writes: whole or not at all, over nothing of the user's, on a full disk."""

import os
import resource
import shutil
import stat
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import pytest

import commands
import tilesan
from forks import in_a_fork
from tilesan import _files, _mailbox

FAULT = "from snippets import kernel_of; kernel_of('tl.device_assert(n > 1)')[(1,)](0, 0, 0)"
# It needs no framework, and so a new process is quick.
REFUSAL = "from tilesan import _launch; _launch.refuse('k', 'for a test')"
OUTPUTS = ["json", "sarif", "write_baseline", "trace"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, hooks):
    monkeypatch.chdir(tmp_path)
    Path("script.py").write_text(FAULT)


def fill_the_disk():
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))


def fault():
    with suppress(tilesan.KernelFault):
        exec(FAULT)


@pytest.mark.parametrize("option", OUTPUTS)
def test_a_link_and_the_mode_of_its_file_are_kept(option):
    Path("real").touch(0o600)
    Path("link").symlink_to("real")
    with tilesan.checking(**{option: "link"}):
        fault()
    assert Path("link").is_symlink() and stat.S_IMODE(os.stat("real").st_mode) == 0o600
    assert b"assertion" in Path("real").read_bytes()
    assert sorted(os.listdir()) == ["link", "real", "script.py"]


@pytest.mark.parametrize("option", OUTPUTS)
def test_a_fifo_gets_only_the_last_state(option):
    os.mkfifo("fifo")
    texts = []
    reader = threading.Thread(target=lambda: texts.append(Path("fifo").read_bytes()), daemon=True)
    reader.start()
    with tilesan.checking(**{option: "fifo"}):
        fault()
    reader.join()
    assert Path("fifo").is_fifo() and b"assertion" in texts[0]


def test_a_file_that_may_not_be_written_is_not_replaced():
    def as_a_user():
        if os.geteuid() == 0:
            os.setuid(65534)  # nobody
        with tempfile.TemporaryDirectory(dir="/tmp") as own:
            (path := Path(own, "report")).write_text("mine")
            path.chmod(0o444)
            with pytest.raises(PermissionError, match="report"):
                _files.write_whole(str(path), "ours")
            return path.read_text()

    assert in_a_fork(as_a_user) == "mine"


def test_a_writer_that_fails_halfway_changes_nothing():
    Path("file").write_text("old")
    with pytest.raises(KeyboardInterrupt), _files.whole("file") as draft:
        Path(draft).write_text("ne")
        raise KeyboardInterrupt
    assert (Path("file").read_text(), sorted(os.listdir())) == ("old", ["file", "script.py"])


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("--json pyproject.toml script.py", "would overwrite settings"),
        ("--sarif to-settings script.py", "would overwrite settings"),
        ("--json known.json script.py", "are the same file"),
        ("--json to-known script.py", "are the same file"),
        ("--json ./train train", "would overwrite the script"),
    ],
)
def test_an_input_is_never_overwritten(words, complaint):
    Path("pyproject.toml").write_text('[tool.tilesan]\nbaseline = "known.json"')
    Path("known.json").write_text('{"version": 1, "baseline": []}')
    Path("to-settings").symlink_to("pyproject.toml")
    Path("to-known").symlink_to("known.json")
    shutil.copy("script.py", "train")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, text = commands.run("tilesan", "run", *words.split())
    assert status == 2 and complaint in text
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_disk_that_fills_costs_neither_the_findings_nor_the_status_nor_the_baseline():
    Path("script.py").write_text(
        f"import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (20, -1)); {FAULT}"
    )
    Path("known").write_text(known := '{"version": 1, "baseline": []}')

    def run(*options):
        os.environ["TILESAN_CACHE"] = "cache"
        return commands.run("tilesan", "run", *options, "script.py")

    outputs = "--json report --sarif sarif --trace trace --html page --capture captures"
    status, text = in_a_fork(lambda: run(*outputs.split()))
    assert status == 86 and "error[assertion]" in text and "cannot write the report" in text
    assert "cannot write" in in_a_fork(lambda: run("--write-baseline", "known")).text
    # What was written before the fault would pass for a clean report.
    assert sorted(path.name for path in Path().rglob("*") if path.is_file()) == [
        "known",
        "script.py",
    ]
    assert Path("known").read_text() == known


def test_the_status_survives_streams_that_take_nothing():
    Path("script.py").write_text(f"print('mine'); {REFUSAL}")
    command = [sys.executable, "-m", "tilesan", "run", "--json", "/dev/full", "script.py"]
    environment = {**os.environ, "PYTHONUNBUFFERED": ""}
    with open("/dev/full", "w") as full:
        assert subprocess.call(command, env=environment, stdout=full, stderr=full) == 87


def test_a_child_reports_through_memory_if_the_temporary_folder_fails(report):
    def after_its_folder_has_gone():
        shutil.rmtree(report._session.mailbox.folders[0])
        fault()

    in_a_fork(after_its_folder_has_gone)
    assert [finding.kind for finding in report.findings] == ["assertion"]


@pytest.mark.parametrize(("limit", "status"), [(0, 86), (-1, 0)])
def test_a_child_with_no_room_anywhere_still_gives_its_status(limit, status, report):
    def child():
        fill_the_disk()
        with suppress(tilesan.KernelFault):
            exec(FAULT.replace("n > 1", f"n > {limit}"))

    in_a_fork(child)
    assert report.exit_status == status and "no room on disk" in str(report)
    assert len(report.unchecked) == bool(status)


def test_a_program_that_is_started_on_a_full_disk_is_checked_and_shows_what_it_finds():
    def start():
        with tilesan.checking() as report:
            fill_the_disk()
            script = f"try: exec({REFUSAL!r})\nexcept Exception: pass"
            child = subprocess.run([sys.executable, "-Bc", script], capture_output=True, text=True)
        return report.exit_status, child.stderr

    status, shown = in_a_fork(start)
    assert status == 87 and "for a test" in shown


def test_children_that_cannot_report_at_all_leave_the_run_unchecked(report, monkeypatch):
    monkeypatch.setattr(_mailbox, "_PLACES", ["absent"])
    in_a_fork(os.getpid)
    assert report.exit_status == 87 and "no temporary folder" in report.unchecked[0].reason
