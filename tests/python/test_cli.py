"""`tilesan run`, in real processes. Most scripts here need no PyTorch, which is slow to import."""

import json
import os
import pty
import re
import select
import signal
import subprocess
import sys
import textwrap
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tilesan import _cli

TILESAN = [sys.executable, "-m", "tilesan"]
PATIENCE = 120  # seconds; only a hang reaches it

KERNELS = """\
import triton
import triton.language as tl

@triton.jit
def below(n):
    tl.device_assert(tl.program_id(0) < n, "too many programs")

@triton.jit
def strange(n):
    text: tl.constexpr = "invented.b32 $0, $1;"
    result = tl.inline_asm_elementwise(text, "=r,r", [n], tl.int32, False, 1)
    tl.device_print("result", result)

@triton.jit
def endless(n):
    total = n.to(tl.int64)
    for _ in range(2**62):
        total += 1
    tl.device_assert(total > 0)

@triton.jit
def fill(ptr, N: tl.constexpr):
    tl.store(ptr + tl.arange(0, N), 1.0)

def good(): below[(2,)](2)
def bad(): below[(4,)](2)
def unchecked(): strange[(1,)](2)
def forever(): endless[(3,)](2)

def caught(launch):
    try:
        launch()
    except Exception:
        pass
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "kernels.py").write_text(KERNELS)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    monkeypatch.delenv("NO_COLOR", raising=False)


def write(source, name="script.py"):
    Path(name).write_text(textwrap.dedent(source))
    return name


def call(command, **streams):
    streams = streams or {"capture_output": True}
    return subprocess.run(command, text=True, timeout=PATIENCE, check=False, **streams)


def run(source, *options):
    script = write("import os, signal, sys\nfrom kernels import *\n" + textwrap.dedent(source))
    return call([*TILESAN, "run", "--json", "report.json", *options, script])


def report():
    return json.loads(Path("report.json").read_text())


def tally():
    document = report()
    return document["launches"], len(document["findings"]), len(document["unchecked"])


@pytest.mark.parametrize(
    "words",
    [["tool/script.py"], ["-m", "tool.script"], ["-mtool"], ["tool"], ["--", "tool/script.py"]],
    ids=" ".join,
)
def test_a_script_sees_what_python_would_show_it(words):
    os.mkdir("tool")
    source = """
        import sys
        print(__name__, __file__, __package__, sys.argv, sys.path[0])
        print(vars(sys.modules["__main__"]) is globals(), {"torch", "triton"} & set(sys.modules))
    """
    write(source, "tool/script.py")
    write(source, "tool/__main__.py")
    words = [*words, "--json", "-m", "--help", "two words", "--"]
    ours = call([*TILESAN, "run", "--threads", "1", "--strict", *words])
    assert (ours.returncode, ours.stdout) == (0, call([sys.executable, *words]).stdout)
    assert "'two words'" in ours.stdout
    assert ours.stderr == "tilesan: NO KERNEL LAUNCH WAS CHECKED\n"


@pytest.mark.parametrize(
    "ending",
    [
        "sys.exit(3)",
        "sys.exit('goodbye')",
        "raise ValueError('mine')",
        "def broken(:",
        "os._exit(4)",
        "os.kill(os.getpid(), signal.SIGTERM)",
        "raise KeyboardInterrupt",
    ],
)
def test_a_script_with_no_findings_ends_as_it_would_alone(ending):
    script = write(f"import os, signal, sys\n{ending}\n")
    ours = call([*TILESAN, "run", "--json=report.json", script])
    plain = call([sys.executable, script])
    assert ours.returncode == plain.returncode != 0
    assert ours.stderr == plain.stderr + "tilesan: NO KERNEL LAUNCH WAS CHECKED\n"
    empty = {"version": 1, "launches": 0, "silenced": 0, "findings": [], "unchecked": []}
    assert report().items() >= empty.items()


def test_a_clean_run_counts_its_launches_to_the_very_end():
    result = run("""
        import atexit, threading
        good()
        atexit.register(good)
        threading.Thread(target=lambda: (threading.main_thread().join(), good())).start()
    """)
    assert (result.returncode, result.stderr) == (0, "tilesan: 3 launches checked, no findings\n")


def test_an_error_is_shown_once_and_stops_the_script():
    result = run("bad()\nprint('went on')")
    assert (result.returncode, result.stdout) == (86, "")
    assert result.stderr.count("error[assertion]") == 1
    assert "tilesan.KernelFault" in result.stderr
    assert os.path.dirname(_cli.__file__) not in result.stderr
    assert "\x1b" not in result.stderr
    assert result.stderr.endswith("tilesan: 1 launch checked, 1 error\n")
    (finding,) = report()["findings"]
    assert (finding["file"], finding["line"], finding["program"]) == ("kernels.py", 6, [2, 0, 0])


@pytest.mark.parametrize(
    ("source", "status", "counts"),
    [
        ("caught(bad); sys.exit(0)", 86, (1, 1, 0)),
        ("caught(bad); caught(bad); caught(unchecked); sys.exit(3)", 86, (2, 1, 1)),
        ("caught(bad); os.chdir('..'); sys.stderr.close(); os._exit(0)", 86, (1, 1, 0)),
        ("caught(bad); os.kill(os.getpid(), signal.SIGTERM)", 86, (1, 1, 0)),
        ("good(); unchecked()", 87, (1, 0, 1)),
        ("caught(unchecked); good(); sys.exit(3)", 87, (1, 0, 1)),
    ],
)
def test_what_was_found_decides_the_status(source, status, counts):
    result = run(source)
    assert (result.returncode, tally()) == (status, counts)
    assert ("error[assertion]" in result.stderr) == (status == 86)
    assert re.search(r"^tilesan: \d launch", result.stderr, re.MULTILINE)


def test_a_killed_script_leaves_its_findings():
    result = run("caught(bad); os.kill(os.getpid(), signal.SIGKILL)")
    assert (result.returncode, tally()) == (-signal.SIGKILL, (1, 1, 0))


def test_keep_going_runs_the_script_to_its_end():
    result = run("bad(); bad(); print('went on')", "--keep-going")
    assert (result.returncode, result.stdout, tally()) == (86, "went on\n", (2, 1, 0))
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize(("options", "status"), [((), 0), (("--strict",), 86)])
def test_a_warning_fails_only_a_strict_run(options, status):
    source = """
        import torch
        x = torch.zeros(8, device="cuda")
        fill[(1,)](x[:4], 8)
        print(x.sum().item())
    """
    result = run(source, *options)
    assert (result.returncode, result.stdout) == (status, "8.0\n")
    assert "warning[out-of-view]" in result.stderr


def test_options_reach_the_launches():
    source = """
        from tilesan import _core
        real = _core.launch_set
        _core.launch_set = lambda *words: (print(*words[1:]), real(*words))
        configs = [triton.Config({"n": 4}), triton.Config({"n": 2})]
        triton.autotune(configs, key=[])(below)[(4,)]()
    """
    result = run(source, "--threads", "3", "--autotune", "first")
    assert (result.returncode, tally()) == (0, (1, 0, 0))
    assert "0 3" in result.stdout.splitlines()


def test_the_interpreter_switch_does_not_bypass_the_checks(monkeypatch):
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    monkeypatch.setenv("TRITON_DISABLE_LINE_INFO", "1")
    assert run("bad()").returncode == 86
    assert report()["findings"][0]["line"] == 6


@pytest.mark.parametrize("name", ["/dev/stdout", "-"])
@pytest.mark.parametrize("to_file", [False, True])
def test_json_follows_the_scripts_output_on_the_same_stream(to_file, name):
    command = [*TILESAN, "run", "--json", name, write("print('mine')")]
    with open("out", "w") as file:
        result = call(command, stdout=file if to_file else subprocess.PIPE)
    first, rest = (result.stdout or Path("out").read_text()).split("\n", 1)
    assert (first, json.loads(rest)["launches"]) == ("mine", 0)
    assert sorted(os.listdir()) == ["kernels.py", "out", "script.py"]


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("", "required"),
        ("walk script.py", "invalid choice"),
        ("run", "give a script"),
        ("run -m", "-m needs a module"),
        ("run absent.py", "cannot open 'absent.py'"),
        ("run --fast script.py", "--fast"),
        ("run --keep script.py", "--keep"),
        ("run --program 3 script.py", "the nearest option is --programs"),
        ("replay k.tscap", "tilesan-replay FILE"),
        ("run --threads 0 script.py", "from 1 to 1024"),
        ("run --threads many script.py", "many"),
        ("run --checks race --checks deadlok script.py", "the nearest is 'deadlock'"),
        ("run --schedule -1 script.py", "seed from 0"),
        ("run --resident 0 script.py", "from 1 to 16384"),
        ("run --target v5x script.py", "there is no target 'v5x'"),
        ("run --devices 0 script.py", "from 1 to 1024"),
        ("run --out-of-bounds-reads clamp script.py", "invalid choice"),
        ("run --uninitialized-memory ones script.py", "invalid choice"),
        ("run --autotune best script.py", "invalid choice"),
        ("run --json absent/report.json script.py", "cannot write the report"),
        ("run --json . script.py", "cannot write the report"),
        ("run --json kernels.py script.py", "would overwrite"),
    ],
)
def test_a_bad_command_is_refused_before_anything_runs(words, complaint):
    write("print('ran')")
    result = call([*TILESAN, *words.split()])
    assert (result.returncode, result.stdout) == (2, "")
    assert complaint in result.stderr and "Traceback" not in result.stderr
    assert Path("kernels.py").read_text() == KERNELS


@pytest.mark.parametrize("use", ["", "--trace t.trace", "--break error"])
def test_programs_that_nothing_uses_are_pointed_out(use):
    result = call([*TILESAN, "run", "--programs", "3", *use.split(), write("print('ran')")])
    assert (result.returncode, result.stdout) == (0, "ran\n")
    assert ("--programs has no effect" in result.stderr) == (not use)


def test_a_missing_module_is_named():
    result = call([*TILESAN, "run", "-m", "absent"])
    assert result.returncode == 1 and "No module named absent" in result.stderr


def test_version_is_the_installed_one(capsys, monkeypatch):
    os.mkdir("tilesan-7.8.9.dist-info")
    write("Name: tilesan\nVersion: 7.8.9\n", "tilesan-7.8.9.dist-info/METADATA")
    monkeypatch.syspath_prepend(os.getcwd())
    with pytest.raises(SystemExit, match="0"):
        _cli.main(["--version"])
    assert capsys.readouterr().out == "tilesan 7.8.9\n"


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_child_processes_are_checked(method):
    result = run(f"""
        import multiprocessing
        if __name__ == "__main__":
            good()
            context = multiprocessing.get_context("{method}")
            for _ in range(2):
                child = context.Process(target=caught, args=[bad])
                child.start()
                child.join()
                print(child.exitcode)
    """)
    assert (result.returncode, result.stdout, tally()) == (86, "0\n0\n", (3, 1, 0))
    assert report()["findings"][0]["count"] == 2
    assert "error[assertion]" in result.stderr


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_children_get_the_options_and_add_to_the_silenced(method):
    source = f"""
        import multiprocessing
        from tilesan import _core

        @triton.jit
        def excused(n):
            tl.device_assert(n < 0)  # tilesan: ignore[assertion]

        def work():
            told, real = {{}}, _core.launch_set
            _core.launch_set = lambda *words: (told.update([words[1:]]), real(*words))
            excused[(1,)](2)
            print(bin(told[_core.CHECKS]).count("1"), told[_core.SCHEDULE], told[_core.RESIDENT])

        if __name__ == "__main__":
            excused[(1,)](2)
            child = multiprocessing.get_context("{method}").Process(target=work)
            child.start()
            child.join()
    """
    checks = ["--checks", "race,nan", "--checks", "assertion"]
    result = run(source, *checks, "--schedule", "7", "--resident", "5")
    assert (result.returncode, result.stdout, report()["silenced"]) == (0, "3 7 5\n", 2)


def test_a_fault_crosses_from_a_pool_to_its_caller():
    result = run("""
        import multiprocessing, tilesan
        with multiprocessing.get_context("fork").Pool(1) as pool:
            try:
                pool.apply(bad)
            except tilesan.KernelFault as fault:
                print(fault.finding.kind)
    """)
    assert (result.returncode, result.stdout) == (86, "assertion\n")
    assert "NO KERNEL" not in result.stderr


class Terminal:
    def __init__(self, process, screen):
        self.process, self._screen, self.text = process, screen, ""

    def read(self, until=None):
        while until is None or not re.search(until, self.text):
            assert select.select([self._screen], [], [], PATIENCE)[0], self.text
            chunk = b""
            with suppress(OSError):  # how Linux says that the other end has closed
                chunk = os.read(self._screen, 4096)
            if not chunk:
                assert until is None, self.text
                break
            self.text += chunk.decode()
        return self.text


@contextmanager
def on_terminal(source):
    script = write("from kernels import *\n" + textwrap.dedent(source))
    screen, device = pty.openpty()
    with subprocess.Popen(
        [*TILESAN, "run", "--json", "report.json", script],
        stdout=device,
        stderr=device,
        # A test run that was started in the background ignores SIGINT, and would pass that on.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        os.close(device)
        try:
            yield Terminal(process, screen)
        finally:
            process.kill()
            os.close(screen)


@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_colour_unless_it_is_unwanted(no_color, monkeypatch):
    monkeypatch.setenv("NO_COLOR", no_color)
    with on_terminal("caught(bad)") as terminal:
        text = terminal.read()
    assert "error[assertion]" in text
    assert ("\x1b[0;1;31merror" in text) == ("\x1b" in text) == (not no_color)


@pytest.mark.parametrize(
    ("source", "number"),
    [
        ("forever()", signal.SIGINT),
        ("import threading; threading.Thread(target=forever).start()", signal.SIGINT),
        ("forever()", signal.SIGTERM),
    ],
)
def test_an_endless_kernel_shows_progress_and_can_be_ended(source, number):
    with on_terminal(source) as terminal:
        terminal.read(until="`endless`: 0 of 3 programs")
        terminal.process.send_signal(number)
        last_line = terminal.read().rstrip().rpartition("\r")[2]
        assert terminal.process.wait(PATIENCE) == -number
    assert "NO KERNEL LAUNCH WAS CHECKED" in last_line and "1 unchecked" in last_line
    assert [each["kernel"] for each in report()["unchecked"]] == ["endless"]


def test_a_log_gets_no_progress():
    result = run("""
        from tilesan import _launch
        _launch._QUIET_SECONDS = 0
        endless.warmup(2, grid=(1,))
        signal.signal(signal.SIGALRM, lambda *_: sys.exit())
        signal.setitimer(signal.ITIMER_REAL, 0.3)
        forever()
    """)
    assert "programs" not in result.stderr and "\x1b" not in result.stderr
    assert result.returncode == 87
