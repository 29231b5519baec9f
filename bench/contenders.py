"""The ways of running a script of workloads: under tilesan, in an interpreter, under TileLens."""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

HERE = Path(__file__).resolve().parent
LIMIT_S = 600
THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")

Command = list[str | Path]
# One line of a script's output.
Figures = dict[str, Any]


class Failed(Exception):
    """A command ended badly, or gave a wrong result."""


class Finished(NamedTuple):
    output: str
    seconds: float
    peak_mib: float


def execute(command: Command, variables: dict[str, str] | None = None, status: int = 0) -> Finished:
    inherited = {name: value for name, value in os.environ.items() if name != "TRITON_INTERPRET"}
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(
            command, env=inherited | (variables or {}), stdout=output, stderr=errors
        )
        limit = threading.Timer(LIMIT_S, process.kill)
        limit.daemon = True
        limit.start()
        _, ending, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        limit.cancel()
        process.returncode = os.waitstatus_to_exitcode(ending)
        output.seek(0)
        errors.seek(0)
        if process.returncode != status:
            line = " ".join(map(str, command))
            said = output.read() + errors.read()
            raise Failed(f"{said}{line}: status {process.returncode} (limit: {LIMIT_S} s)")
        return Finished(output.read(), seconds, usage.ru_maxrss / 1024)


class Tool(NamedTuple):
    """What is put before a script to run it."""

    name: str
    command: Command
    variables: dict[str, str]


PYTHON = Tool("python", [sys.executable], {})
INTERPRETER = Tool("Triton's interpreter", [sys.executable], {"TRITON_INTERPRET": "1"})


def _looking_in(*folders: Path) -> dict[str, str]:
    paths = [*map(str, folders), os.environ.get("PYTHONPATH", "")]
    return {"PYTHONPATH": os.pathsep.join(filter(None, paths))}


def tilesan(*options: str, name: str = "tilesan", folder: Path | None = None) -> Tool:
    """The one that is installed in `folder`, or else the environment's."""
    command: Command = [sys.executable, "-m", "tilesan", "run", *options]
    return Tool(name, command, _looking_in(folder) if folder else {})


def checking_all(threads: int, name: str = "tilesan", folder: Path | None = None) -> Tool:
    return tilesan("--checks", "all", "--threads", str(threads), name=name, folder=folder)


def tilelens(folder: Path) -> Tool:
    """Its symbolic sanitizer, which does not put a script's folder on the path."""
    command: Command = [sys.executable, folder / "bin" / "tile-sanitizer"]
    return Tool("TileLens", command, _looking_in(folder, HERE))


@dataclass
class Contender:
    """A tool on a script, and the figures of each of its runs."""

    tool: Tool
    threads: int
    script: Command
    # XLA has no setting for its threads, so it is held to as many cores.
    is_pinned: bool = False
    runs: dict[str, list[Figures]] = field(default_factory=lambda: defaultdict(list))
    peak_mib: float = 0

    def run(self) -> "Contender":
        words = " ".join(word.name if isinstance(word, Path) else word for word in self.script)
        print(f"{self.tool.name}, threads: {self.threads}: {words}", file=sys.stderr)
        cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[: self.threads]))
        launcher: Command = ["taskset", "--cpu-list", cores] if self.is_pinned else []
        variables = dict.fromkeys(THREAD_VARIABLES, str(self.threads)) | self.tool.variables
        finished = execute([*launcher, *self.tool.command, *self.script], variables)
        self.peak_mib = max(self.peak_mib, finished.peak_mib)
        for figures in map(json.loads, finished.output.splitlines()):
            if not figures.get("correct", True):
                raise Failed(f"{self.tool.name} gave a wrong result for {figures['name']}")
            self.runs[figures["name"]].append(figures)
        return self

    def figure(self, workload: str, key: str = "kernel_s") -> float:
        if stray := [run for run in self.runs[workload] if key not in run]:
            raise Failed(f"{self.tool.name} gave no time: {stray[0]}")
        return float(median(run[key] for run in self.runs[workload]))

    def ratio(self, workload: str) -> float:
        """Each run's kernel is held to the native time from the same process."""
        return float(median(run["kernel_s"] / run["native_s"] for run in self.runs[workload]))


def take_turns(contenders: list[Contender], rounds: int) -> None:
    """That spreads the machine's slow moments over all of them."""
    for _ in range(rounds):
        for contender in contenders:
            contender.run()


@dataclass(frozen=True)
class Suite:
    script: Path
    packages: tuple[str, ...]
    arguments: tuple[str, ...] = ()

    def under(self, tool: Tool, threads: int, scale: int = 1, *more: str) -> Contender:
        is_jax = "jax" in self.packages
        size = ["--scale", str(scale)] if is_jax else ["--size", str(triton_size(scale))]
        return Contender(tool, threads, [self.script, *size, *self.arguments, *more], is_jax)


def triton_size(scale: int) -> int:
    """Of the last of three repeats, which step down by 16."""
    return 1024 * scale - 32


TRITON = Suite(HERE / "triton_workloads.py", ("torch", "triton"))
LAUNCHES = replace(TRITON, script=HERE / "launches.py")
PALLAS = Suite(HERE / "pallas_workloads.py", ("jax",))
RING = replace(PALLAS, arguments=("--devices", "64", "all_gather"))
SUITES = {"triton": TRITON, "pallas": PALLAS, "ring": RING}
