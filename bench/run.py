"""Time the workloads under tilesan, beside native PyTorch, and print one table.

With no commit, the installed tilesan is set beside Triton's interpreter. With BASE, that commit is
built in a temporary folder and set beside NEW, or else beside the installed tilesan. With --memory,
the table gives the memory that the installed tilesan needs for each launch instead.
"""

import argparse
import json
import os
import platform
import subprocess
import sys
import tempfile
import threading
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from statistics import geometric_mean

ROOT = Path(__file__).resolve().parents[1]
WORKLOADS = ROOT / "bench" / "triton_workloads.py"
MEMORY = ROOT / "bench" / "memory.py"
SIZE = 992  # at a scale of 1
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
            sys.exit(f"{errors.read()}{line}: status {process.returncode} (limit: {LIMIT_S} s)")
        return output.read(), usage.ru_maxrss / 1024


def native(threads: int) -> Contender:
    return Contender("PyTorch", threads, [sys.executable, WORKLOADS, "--native"])


def interpreter() -> Contender:
    command: Command = [sys.executable, WORKLOADS, "--repeats", "1"]
    return Contender("interpreter", 1, command, {"TRITON_INTERPRET": "1"})


def tilesan(name: str, folder: Path | None, threads: int, script: Path = WORKLOADS) -> Contender:
    """The tilesan that is in `folder`, or else the installed one, with every check on."""
    scripts = folder / "bin" if folder else Path(sys.executable).parent
    command: Command = [scripts / "tilesan", "run", "--threads", str(threads)]
    variables = {"PYTHONPATH": str(folder)} if folder else {}
    # A commit that has no such option has no check that is off.
    if "--checks" in run_measured([*command, "--help"], os.environ | variables)[0]:
        command += ["--checks", "all"]
    return Contender(name, threads, [*command, script], variables)


def resolve(commit: str) -> str:
    command = ["git", "-C", str(ROOT), "rev-parse", "--quiet", "--verify", commit + "^{commit}"]
    found = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    return found.stdout.strip() or sys.exit(f"no such commit: {commit}")


def build(commit: str, folder: Path) -> tuple[str, Path]:
    print(f"building {commit[:7]}", file=sys.stderr)
    source = f"git+{ROOT.as_uri()}@{commit}"
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--target", str(folder), source]
    if subprocess.run(command, check=False).returncode:
        sys.exit(f"{commit[:7]} does not build")
    probe: Command = [sys.executable, "-c", "import tilesan; print(tilesan.__file__)"]
    imported, _ = run_measured(probe, {**os.environ, "PYTHONPATH": str(folder)})
    if not imported.startswith(str(folder)):
        sys.exit("an editable install of tilesan hides the builds: pip uninstall tilesan")
    return commit[:7], folder


def ratio_row(ours: Contender, theirs: Contender) -> list[str]:
    ratios = [ours.seconds[workload] / seconds for workload, seconds in theirs.seconds.items()]
    cells = [f"{r:.2f}" if r < 100 else f"{r:.0f}" for r in (*ratios, geometric_mean(ratios))]
    return row(f"{ours.name} / {theirs.name}", ours, cells)


def time_row(contender: Contender) -> list[str]:
    times = [seconds * 1000 for seconds in contender.seconds.values()]
    cells = [f"{ms:.2f}" for ms in (*times, geometric_mean(times))]
    return row(f"{contender.name}, ms", contender, cells)


def row(label: str, contender: Contender, cells: list[str]) -> list[str]:
    return [label, str(contender.threads), *cells, f"{contender.peak_mib:.0f}"]


def print_table(rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    for label, *cells in (rows[0], rule, *rows[1:]):
        padded = [label.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]
        print(f"| {' | '.join(padded)} |")


def describe_machine() -> str:
    facts = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.partition(": ")[2] for line in facts if line.startswith("model name"))
    return (
        f"{next(models, platform.machine())}, {len(os.sched_getaffinity(0))} cores; "
        f"Python {platform.python_version()}, torch {version('torch')}, Triton {version('triton')}"
    )


def compare(
    builds: list[tuple[str, Path | None]], threads: list[int], arguments: list[str], rounds: int
) -> None:
    groups = [[native(n), *(tilesan(name, at, n) for name, at in builds)] for n in threads]
    # Taking turns spreads the machine's slow moments over all of them.
    for _ in range(rounds):
        for group in groups:
            for contender in group:
                contender.measure(arguments)
    if len(builds) == 1:
        # It has one thread, and is too slow to be given more than one turn.
        groups[0].append(interpreter())
        groups[0][-1].measure(arguments)
    rows = [["", "threads", *groups[0][0].seconds, "geomean", "peak MiB"]]
    for pytorch, *others in groups:
        rows += [time_row(pytorch), *(ratio_row(other, pytorch) for other in others)]
        if len(builds) == 2:
            rows.append(ratio_row(others[1], others[0]))
    print(f"\n{describe_machine()}\n")
    print_table(rows)


def show_memory(threads: list[int], workloads: list[str], size: int) -> None:
    if not workloads:
        listing: Command = [*native(1).command, "--size", "16", "--repeats", "1"]
        lines = run_measured(listing, dict(os.environ))[0].splitlines()
        workloads = [json.loads(line)["name"] for line in lines]
    rows = [["MiB", "threads", *workloads]]
    for count in threads:
        command = tilesan("tilesan", None, count, MEMORY).command
        print(f"running tilesan, threads: {count}", file=sys.stderr)
        figures = [
            json.loads(run_measured([*command, workload, str(size)], dict(os.environ))[0])
            for workload in workloads
        ]
        if len(rows) == 1:
            rows.append(["tensors", "", *(f"{each['tensors_mib']:.0f}" for each in figures)])
        rows.append(["tilesan", str(count), *(f"{each['growth_mib']:.1f}" for each in figures)])
    print(f"\n{describe_machine()}\n")
    print_table(rows)


def positive(word: str) -> int:
    if not word.isdecimal() or int(word) == 0:
        raise argparse.ArgumentTypeError(f"{word} is not a positive integer")
    return int(word)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("base", nargs="?", metavar="BASE")
    parser.add_argument("new", nargs="?", metavar="NEW")
    parser.add_argument("--rounds", type=positive, default=3, help="the best time counts")
    parser.add_argument("--threads", type=positive, nargs="+", default=[1, 2], metavar="N")
    parser.add_argument("--only", nargs="+", default=[], metavar="WORKLOAD")
    parser.add_argument("--scale", type=positive, default=1, help="multiplies the workloads' sizes")
    parser.add_argument("--memory", action="store_true", help="measure memory, not time")
    args = parser.parse_args()
    size = SIZE * args.scale
    if args.memory:
        if args.base:
            parser.error("--memory measures the installed tilesan, and takes no commit")
        show_memory(args.threads, args.only, size)
        return
    arguments = ["--size", str(size), *args.only]
    commits = [resolve(commit) for commit in (args.base, args.new) if commit]
    with tempfile.TemporaryDirectory() as folder:
        builds = [build(commit, Path(folder, str(i))) for i, commit in enumerate(commits)]
        compare([*builds, ("tilesan", None)][:2], args.threads, arguments, args.rounds)


if __name__ == "__main__":
    main()
