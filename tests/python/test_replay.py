"""`--capture`, and `tilesan-replay` on what it saves. test_cases.py replays each case too."""

import errno
import json
import os
import shlex
import subprocess
import sys
import zlib
from contextlib import suppress
from pathlib import Path

import pytest
import torch
import triton
import triton.language as tl

import tilesan
from full_disk import files_limited_to
from replays import assert_replays, replay

pytestmark = pytest.mark.usefixtures("hooks")

STORED = Path(__file__).parents[1] / "golden" / "stored" / "triton.v1.tscap"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "it's here" / "é"


@triton.jit
def fill(ptr, BLOCK: tl.constexpr):
    tl.store(ptr + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), 1.0)


@triton.jit
def chase(links_ptr, same_ptr, STRIDE: tl.constexpr):
    """It wipes out the link that leads it astray, through one argument, as it reads the other."""
    link = tl.load(links_ptr + STRIDE)
    tl.debug_barrier()
    tl.store(same_ptr + STRIDE - 1, 0)
    tl.debug_barrier()
    tl.store(links_ptr + link + tl.load(links_ptr + STRIDE), 0)


@triton.jit
def hinted(n, WORDS: tl.constexpr):
    tl.device_print(WORDS, tl.multiple_of(n + 1, 16))


def overrun(n=10, **keywords):
    with suppress(tilesan.KernelFault):
        fill[(2,)](torch.zeros(n, **keywords), BLOCK=8)


@pytest.mark.parametrize("stride", [4, 1 << 19])
def test_buffers_are_saved_as_they_were_and_views_still_alias(folder, stride):
    links = torch.zeros(2 * stride, dtype=torch.int32)
    links[stride] = 2 * stride
    with tilesan.checking(capture=folder) as report, pytest.raises(tilesan.KernelFault):
        chase[(1,)](links, links[1:], STRIDE=stride)
    assert links[stride] == 0 and report.findings[0].bytes[0] == 8 * stride
    assert_replays(report, folder)
    assert next(folder.iterdir()).stat().st_size < 30_000


def test_a_fault_is_saved_once_and_the_terminal_gives_the_command(folder, capsys):
    with tilesan.checking(capture=folder):
        overrun(16)
        assert not folder.exists()
        overrun(10)
        with tilesan.checking():
            overrun(11)
    (line,) = capsys.readouterr().err.splitlines()
    program, file = shlex.split(line.partition("to run it again: ")[2])
    assert (program, [Path(file)]) == ("tilesan-replay", list(folder.iterdir()))
    assert "float32[10]" in replay(file).stderr


def test_runs_share_a_file_only_if_they_give_the_same_report(folder):
    for n in (10, 11, 10):
        with tilesan.checking(capture=folder):
            overrun(n)
    assert len(list(folder.iterdir())) == 2


def test_each_open_folder_gets_the_launch_wherever_the_script_goes(folder):
    with tilesan.checking(capture="outer") as report, tilesan.checking(capture=folder):
        os.chdir(os.sep)
        overrun()
    assert_replays(report, folder)
    assert_replays(report, folder.parents[1] / "outer")


@pytest.mark.parametrize(
    "options", [{"keep_going": True}, {"schedule": "reverse"}, {"addresses_only": True}]
)
def test_options_are_kept(folder, options):
    with tilesan.checking(capture=folder, **options) as report:
        overrun(3)
    assert_replays(report, folder)


def test_a_warning_is_saved_and_fails_as_it_did(folder):
    with tilesan.checking(capture=folder, strict=True) as report:
        hinted[(1,)](2, WORDS="n")
    assert report.exit_status == 86 and report.findings[0].severity == "warning"
    (file,) = folder.iterdir()
    assert [replay(*flag, file).returncode for flag in ([], ["--no-strict"])] == [86, 0]


def test_a_stranger_s_text_does_not_drive_the_terminal(folder):
    with tilesan.checking(capture=folder):
        hinted[(1,)](2, WORDS="ESC[2J")
    (file,) = folder.iterdir()
    start, body = file.read_bytes()[:24], file.read_bytes()[32:].replace(b"ESC", b"\\1B")
    file.write_bytes(start + zlib.crc32(body).to_bytes(8, "little") + body)
    assert replay(file).stdout == "pid (0, 0, 0) idx () \\x1b[2J: 3\n"
    assert "\\x1b\\x9b: No such file" in replay("\x1b\x9b").stderr


def test_settings_name_the_folder_and_excused_findings_stay_excused(folder):
    @triton.jit
    def both(ptr):
        tl.store(ptr + 3, 1.0)
        tl.store(ptr + 9, 1.0)

    settings = '[tool.tilesan]\ncapture = "saved"\n[[tool.tilesan.suppress]]\nkind = "out-of-view"'
    Path("pyproject.toml").write_text(settings)
    with tilesan.checking() as report:
        both[(1,)](torch.zeros(10)[:2])
    assert report.silenced == 2 and not Path("saved").exists()
    with tilesan.checking() as report, pytest.raises(tilesan.KernelFault):
        both[(1,)](torch.zeros(4)[:2])
    assert report.silenced == 1
    assert_replays(report, Path("saved"))


def test_a_launch_that_the_core_cannot_run_is_saved(folder):
    @triton.jit
    def odd(ptr):
        tl.store(ptr, tl.inline_asm_elementwise("unheard.of $0;", "=r", [], tl.int32, True, 1))

    with tilesan.checking(capture=folder) as report, pytest.raises(tilesan.UncheckedKernel):
        odd[(1,)](torch.zeros(1, dtype=torch.int32))
    assert report.exit_status == 87
    assert_replays(report, folder)


def test_a_meta_tensor_takes_no_room(folder):
    options = {"capture": folder, "addresses_only": True}
    with tilesan.checking(**options) as report, pytest.raises(tilesan.KernelFault):
        fill[(1 << 20,)](torch.empty((1 << 30) - 1, device="meta"), BLOCK=1024)
    assert report.findings[0].program == [(1 << 20) - 1, 0, 0]
    assert_replays(report, folder)


def test_a_full_disk_costs_only_the_capture(folder, capsys):
    checking = tilesan.checking(capture=folder, json="report.json")
    with checking as report, files_limited_to(20_000), pytest.raises(tilesan.KernelFault):
        fill[(1,)](torch.randn(8191), BLOCK=8192)
    assert "cannot save the launch of `fill`" in (said := capsys.readouterr().err)
    assert os.strerror(errno.EFBIG) in said and not any(folder.iterdir())
    assert json.loads(Path("report.json").read_text())["findings"] == report.findings != []


def test_a_folder_that_cannot_be_made_is_refused_at_once(folder):
    Path("train.py").touch()
    for path in ("train.py", "train.py/below"):
        with pytest.raises(ValueError, match=r"train\.py is not a folder"):
            tilesan.checking(capture=path).__enter__()


def test_a_sweep_saves_its_smallest_failure(folder, capsys):
    def call(n):
        fill[(triton.cdiv(n, 8),)](torch.zeros(n), BLOCK=8)

    found = tilesan.sweep(call, n=[8, 1001, 21, 37], capture=folder)
    (file,) = folder.iterdir()
    assert json.loads(replay("--json", file).stdout)["findings"] == found.findings != []
    assert file.name in capsys.readouterr().err and "capture" not in found.test


TESTS = """
import pytest, triton, triton.language as tl

@triton.jit
def below(n):
    tl.device_assert(tl.program_id(0) < n)

@triton.jit
def awaited(n):
    tl.device_assert(n < 0)

@pytest.mark.parametrize("n", [2, 3])
def test_below(n): below[(4,)](n)

@pytest.mark.tilesan(expect=True)
def test_awaited(): awaited[(1,)](2)
"""


def test_pytest_lists_what_each_worker_has_saved(folder):
    Path("test_it.py").write_text(TESTS)
    words = "-m pytest -n 2 --tilesan --tilesan-capture=saved"
    result = subprocess.run([sys.executable, *words.split()], capture_output=True, text=True)
    assert result.returncode == 86, result.stdout
    summary = result.stdout.partition("= tilesan =")[2]
    listed = [line.split()[-1] for line in summary.splitlines() if "tilesan-replay" in line]
    assert listed and sorted(Path(file).name for file in listed) == sorted(os.listdir("saved"))
    assert all("kernel `below`" in replay(file).stderr for file in listed)


def test_json_goes_to_a_file_whole_or_not_at_all(folder):
    expected = replay(STORED, "--json").stdout
    assert replay("--json", "report.json", "--threads=3", STORED).returncode == 86
    assert Path("report.json").read_text() == expected
    with files_limited_to(100):
        result = replay("--json=report.json", STORED)
    assert result.returncode == 86 and os.strerror(errno.EFBIG) in result.stderr
    assert os.listdir() == ["report.json"] and Path("report.json").read_text() == expected


def test_the_options_of_a_capture_can_be_overridden():
    stopped, kept_going = (replay(*flag, STORED).stderr for flag in ([], ["--keep-going"]))
    assert "met 2 times" in kept_going and "met 2 times" not in stopped
    assert "--threads N" in replay("--help").stdout


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("", "give a capture"),
        ("absent", "absent: No such file"),
        (".", "Is a directory"),
        ("/dev/zero", "not a capture"),
        ("short", "truncated"),
        ("good good", "only one capture"),
        ("--threads 0 good", "from 1 to 1024"),
        ("good --threads", "from 1 to 1024"),
        ("--stricter good", "no such option"),
        ("--json short good", "would overwrite a capture"),
    ],
)
def test_a_bad_command_or_file_is_refused(folder, words, complaint):
    Path("good").write_bytes(STORED.read_bytes())
    Path("short").write_bytes(STORED.read_bytes()[:-1])
    result = replay(*words.split())
    assert (result.returncode, result.stdout) == (2, "") and complaint in result.stderr
