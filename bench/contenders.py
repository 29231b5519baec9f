"""The ways of running the workloads: natively, in an interpreter, and under tilesan."""

import json
import os
import subprocess
import sys
import tempfile
import threading
from dataclasses import dataclass, field, replace
from pathlib import Path

LIMIT_S = 600
THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")

Command = list[str | Path]


@dataclass
class Contender:
    """One way of running the workloads, and the best times that it has given."""

    name: str
    threads: int
    command: Command
    variables: dict[str, str] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    peak_mib: float = 0

    def measure(self, arguments: list[str]) -> None:
        print(f"running {self.name}, threads: {self.threads}", file=sys.stderr)
        variables = {**os.environ, **dict.fromkeys(THREAD_VARIABLES, str(self.threads))}
        variables.pop("TRITON_INTERPRET", None)
        output, peak_mib = run_measured([*self.command, *arguments], variables | self.variables)
        self.peak_mib = max(self.peak_mib, peak_mib)
        for figures in map(json.loads, output.splitlines()):
            workload = figures["name"]
            if not figures.get("correct", True):
                sys.exit(f"{self.name} gave a wrong result for {workload}")
            seconds = figures.get("kernel_s", figures["native_s"])
            self.seconds[workload] = min(seconds, self.seconds.get(workload, seconds))


def run_measured(command: Command, variables: dict[str, str]) -> tuple[str, float]:
    """The command's output and its peak resident memory in MiB."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(command, env=variables, stdout=output, stderr=errors)
        limit = threading.Timer(LIMIT_S, process.kill)
        limit.daemon = True
        limit.start()
        _, status, usage = os.wait4(process.pid, 0)
        limit.cancel()
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            line = " ".join(map(str, command))
            said = output.read() + errors.read()
            sys.exit(f"{said}{line}: status {process.returncode} (limit: {LIMIT_S} s)")
        return output.read(), usage.ru_maxrss / 1024


@dataclass(frozen=True)
class Suite:
    """A script of workloads, and what tilesan is set beside on it. Each makes one table."""

    script: Path
    framework: str
    packages: tuple[str, ...]
    size_option: str
    size: int  # at a scale of 1
    interpreters: dict[str, tuple[list[str], dict[str, str]]]  # arguments and variables
    arguments: tuple[str, ...] = ()
    # XLA has no setting for its threads, so every contender is held to as many cores.
    is_pinned: bool = False

    def launcher(self, threads: int) -> Command:
        cores = sorted(os.sched_getaffinity(0))[:threads]
        return ["taskset", "--cpu-list", ",".join(map(str, cores))] if self.is_pinned else []

    def native(self, threads: int) -> Contender:
        command: Command = [*self.launcher(threads), sys.executable, self.script, "--native"]
        return Contender(self.framework, threads, command)

    def interpreter(self, name: str, threads: int) -> Contender:
        arguments, variables = self.interpreters[name]
        command: Command = [*self.launcher(threads), sys.executable, self.script, "--repeats", "1"]
        return Contender(name, threads, [*command, *arguments], variables)

    def checked(self, name: str, folder: Path | None, threads: int) -> Contender:
        command: Command = [*self.launcher(threads), *tilesan(folder, threads), self.script]
        return Contender(name, threads, command, selecting(folder))


TRITON = Suite(
    Path(__file__).with_name("triton_workloads.py"),
    "PyTorch",
    ("torch", "triton"),
    "--size",
    992,
    {"interpreter": ([], {"TRITON_INTERPRET": "1"})},
)
PALLAS = Suite(
    Path(__file__).with_name("pallas_workloads.py"),
    "JAX",
    ("jax",),
    "--scale",
    1,
    {mode: (["--interpret", mode], {}) for mode in ("hlo", "tpu", "tpu-races")},
    is_pinned=True,
)
RING = replace(PALLAS, interpreters={}, arguments=("--devices", "64", "all_gather"))
SUITES = {"triton": TRITON, "pallas": PALLAS, "ring": RING}


def selecting(folder: Path | None) -> dict[str, str]:
    """The variables that choose the tilesan in `folder`, or else the installed one."""
    return {"PYTHONPATH": str(folder)} if folder else {}


def command_in(folder: Path | None) -> Path:
    return (folder / "bin" if folder else Path(sys.executable).parent) / "tilesan"


def has_option(folder: Path | None, option: str) -> bool:
    usage, _ = run_measured([command_in(folder), "run", "--help"], os.environ | selecting(folder))
    return option in usage


def tilesan(folder: Path | None, threads: int) -> Command:
    """The command that runs a script with every check on."""
    # A commit that has no such option has no check that is off.
    checks = ["--checks", "all"] if has_option(folder, "--checks") else []
    return [command_in(folder), "run", "--threads", str(threads), *checks]
