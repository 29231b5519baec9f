"""Time the workloads under tilesan, beside native PyTorch or JAX, and print a table for each suite.

With no commit, the installed tilesan is set beside the interpreters. With BASE, that commit is
built in a temporary folder and set beside NEW, or else beside the installed tilesan. With --memory,
the table gives the memory that the installed tilesan needs for each Triton launch instead.
"""

import argparse
import json
import os
import platform
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path
from statistics import geometric_mean

from contenders import SUITES, TRITON, Command, Contender, Suite, has_option, run_measured, tilesan

ROOT = Path(__file__).resolve().parents[1]
MEMORY = ROOT / "bench" / "memory.py"

Build = tuple[str, Path | None]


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


def describe_machine(suite: Suite) -> str:
    facts = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.partition(": ")[2] for line in facts if line.startswith("model name"))
    packages = ", ".join(f"{package} {version(package)}" for package in suite.packages)
    return (
        f"{next(models, platform.machine())}, {len(os.sched_getaffinity(0))} cores; "
        f"Python {platform.python_version()}, {packages}"
    )


def compare(
    suite: Suite, builds: list[Build], threads: list[int], arguments: list[str], rounds: int
) -> None:
    groups = [[suite.native(n), *(suite.checked(*each, n) for each in builds)] for n in threads]
    # Taking turns spreads the machine's slow moments over all of them.
    for _ in range(rounds):
        for group in groups:
            for contender in group:
                contender.measure(arguments)
    if len(builds) == 1:
        # Triton's has one thread, and JAX's want all. They are too slow for more than one turn.
        group, count = (groups[0], 1) if suite is TRITON else (groups[-1], threads[-1])
        for name in suite.interpreters:
            group.append(suite.interpreter(name, count))
            group[-1].measure(arguments)
    rows = [["", "threads", *groups[0][0].seconds, "geomean", "peak MiB"]]
    for native, *others in groups:
        rows += [time_row(native), *(ratio_row(other, native) for other in others)]
        if len(builds) == 2:
            rows.append(ratio_row(others[1], others[0]))
    print(f"\n{' '.join([suite.script.name, *arguments])}\n{describe_machine(suite)}\n")
    print_table(rows)


def show_memory(threads: list[int], workloads: list[str], size: int) -> None:
    if not workloads:
        listing: Command = [*TRITON.native(1).command, "--size", "16", "--repeats", "1"]
        lines = run_measured(listing, dict(os.environ))[0].splitlines()
        workloads = [json.loads(line)["name"] for line in lines]
    rows = [["MiB", "threads", *workloads]]
    for count in threads:
        command = [*tilesan(None, count), MEMORY]
        print(f"running tilesan, threads: {count}", file=sys.stderr)
        figures = [
            json.loads(run_measured([*command, workload, str(size)], dict(os.environ))[0])
            for workload in workloads
        ]
        if len(rows) == 1:
            rows.append(["tensors", "", *(f"{each['tensors_mib']:.0f}" for each in figures)])
        rows.append(["tilesan", str(count), *(f"{each['growth_mib']:.1f}" for each in figures)])
    print(f"\n{describe_machine(TRITON)}\n")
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
    parser.add_argument("--suite", nargs="+", choices=SUITES, help="(default: all)")
    parser.add_argument(
        "--only", nargs="+", default=[], metavar="WORKLOAD", help="of one suite (default: triton)"
    )
    parser.add_argument("--scale", type=positive, default=1, help="multiplies the workloads' sizes")
    parser.add_argument("--memory", action="store_true", help="measure memory, not time")
    args = parser.parse_args()
    names = args.suite or (["triton"] if args.only or args.memory else list(SUITES))
    if args.only and names not in (["triton"], ["pallas"]):
        parser.error("--only takes the workloads of one suite, triton or pallas")
    if args.memory:
        if args.base or names != ["triton"]:
            parser.error("--memory measures the installed tilesan on the triton suite alone")
        show_memory(args.threads, args.only, TRITON.size * args.scale)
        return
    commits = [resolve(commit) for commit in (args.base, args.new) if commit]
    with tempfile.TemporaryDirectory() as folder:
        built = [build(commit, Path(folder, str(i))) for i, commit in enumerate(commits)]
        builds: list[Build] = [*built, ("tilesan", None)][:2]
        for name in names:
            suite = SUITES[name]
            if suite is not TRITON and not all(has_option(at, "--devices") for _, at in builds):
                print(f"leaving out {name}: a commit is older than Pallas", file=sys.stderr)
                continue
            size = [suite.size_option, str(suite.size * args.scale)]
            compare(suite, builds, args.threads, [*size, *suite.arguments, *args.only], args.rounds)


if __name__ == "__main__":
    main()
