"""Time tilesan, and print tables in Markdown.

With no arguments but --rounds, --tilelens and --plot, it is set beside its peers on everything.
With BASE, that commit is built in a temporary folder and set beside NEW, or else beside the
installed tilesan. The other options also time tilesan alone, in a table for each suite.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path
from statistics import geometric_mean

import latencies
import peers
from contenders import (
    HERE,
    LAUNCHES,
    PYTHON,
    SUITES,
    TRITON,
    Command,
    Contender,
    Failed,
    Suite,
    checking_all,
    execute,
    take_turns,
    tilelens,
    triton_size,
)
from tables import Row, describe_machine, number, print_table

ROOT = HERE.parent
HAS_JAX = find_spec("jax") is not None
MOST_SCALED_THREADS = 16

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
    if not execute(probe, {"PYTHONPATH": str(folder)}).output.startswith(str(folder)):
        sys.exit("an editable install of tilesan hides the builds: pip uninstall tilesan")
    return commit[:7], folder


def show_all(rounds: int, installed: Path | None, plot: Path | None, folder: Path) -> None:
    start, peer = time.monotonic(), tilelens(installed) if installed else None
    triton = peers.measure_triton(rounds, peer)
    pallas = peers.measure_pallas(rounds) if HAS_JAX else []
    rows, failures = latencies.table(peer, HAS_JAX, folder)
    print_table(peers.table(triton, pallas))
    print_table(rows)
    print(f"\n{describe_machine([*TRITON.packages, *['jax'] * HAS_JAX])}.")
    if installed:
        versions = {each.name: each.version for each in distributions(path=[str(installed)])}
        print(f"TileLens {versions['tilelens']}, on Triton {versions['triton']}.")
    print(f"The run took {time.monotonic() - start:.0f} s.")
    if plot:
        from plot import draw  # only this needs Matplotlib

        draw(triton, pallas, plot)
        print(f"The plot is {plot}.")
    if failures:
        raise Failed("\n".join(map(str, failures)))


def row(label: str, contender: Contender, figures: list[float]) -> Row:
    cells = map(number, (*figures, geometric_mean(figures)))
    return [label, str(contender.threads), *cells, f"{contender.peak_mib:.0f}"]


def show_suite(suite: Suite, builds: list[Build], args: argparse.Namespace) -> None:
    groups = [
        [suite.under(checking_all(n, *each), n, args.scale, *args.only) for each in builds]
        for n in args.threads
    ]
    take_turns([contender for group in groups for contender in group], args.rounds)
    names = list(groups[0][0].runs)
    rows = [["", "threads", *names, "geomean", "peak MiB"]]
    for group in groups:
        base, new = group[0], group[-1]
        for each in group:
            label = each.tool.name
            rows.append(row(f"{label}, ms", each, [each.figure(name) * 1000 for name in names]))
            rows.append(row(f"{label} ÷ native", each, [each.ratio(name) for name in names]))
        if new is not base:
            change = [new.figure(name) / base.figure(name) for name in names]
            rows.append(row(f"{new.tool.name} ÷ {base.tool.name}", new, change))
    print_table(rows)
    print(f"\n{suite.script.name} at scale {args.scale}; {describe_machine(suite.packages)}.")


def show_scaling(suite: Suite, args: argparse.Namespace) -> None:
    timed = LAUNCHES if suite is TRITON else suite
    contenders = [timed.under(checking_all(n), n, args.scale, *args.only) for n in args.threads]
    take_turns(contenders, args.rounds)
    first, *others = contenders
    rows = [["Workload", f"ms on {first.threads}", *(f"gain on {x.threads}" for x in others)]]
    for name in first.runs:
        gains = [first.figure(name) / each.figure(name) for each in others]
        rows.append([f"`{name}`", *map(number, (first.figure(name) * 1000, *gains))])
    print_table(rows)
    print(f"\n{suite.script.name} at scale {args.scale}; {describe_machine(suite.packages)}.")


def show_tracing(name: str, args: argparse.Namespace) -> None:
    words = [name, "--scale", str(args.scale), "--rounds", str(args.rounds), *args.only]
    rows = [["Workload", "threads", "untraced, ms", "traced, ms", "ratio", "events", "KiB"]]
    for count in args.threads:
        script: Command = [HERE / "tracing.py", *words, "--threads", str(count)]
        for workload, (run,) in (
            Contender(PYTHON, count, script, name != "triton").run().runs.items()
        ):
            plain, traced = run["untraced_s"] * 1000, run["traced_s"] * 1000
            sizes = f"{run['events']:,.0f}", number(run["bytes"] / 1024)
            figures = map(number, (plain, traced, traced / plain))
            rows.append([f"`{workload}`", str(count), *figures, *sizes])
    print_table(rows)
    machine = describe_machine(SUITES[name].packages)
    print(f"\nA launch with ten programs traced, at scale {args.scale}; {machine}.")


def show_memory(threads: list[int], workloads: list[str], size: int) -> None:
    listing: Command = [TRITON.script, "--native", "--size", "16", "--repeats", "1"]
    workloads = workloads or list(Contender(PYTHON, 1, listing).run().runs)
    rows = [["MiB", "threads", *workloads]]
    for count in threads:
        command = [*checking_all(count).command, HERE / "memory.py"]
        print(f"tilesan, threads: {count}", file=sys.stderr)
        figures = [json.loads(execute([*command, name, str(size)]).output) for name in workloads]
        if len(rows) == 1:
            rows.append(["tensors", "", *(f"{each['tensors_mib']:.0f}" for each in figures)])
        rows.append(["tilesan", str(count), *(f"{each['growth_mib']:.1f}" for each in figures)])
    print_table(rows)
    print(f"\n{describe_machine(TRITON.packages)}.")


def positive(word: str) -> int:
    if not word.isdecimal() or int(word) == 0:
        raise argparse.ArgumentTypeError(f"{word} is not a positive integer")
    return int(word)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("base", nargs="?", metavar="BASE")
    parser.add_argument("new", nargs="?", metavar="NEW")
    parser.add_argument("--rounds", type=positive, default=3, help="the median counts")
    parser.add_argument("--tilelens", type=Path, metavar="FOLDER", help="where it is installed")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="an .svg or a .png to draw")
    parser.add_argument("--threads", type=positive, nargs="+", metavar="N", help="(default: 1 2)")
    parser.add_argument("--suite", nargs="+", choices=SUITES, help="(default: all)")
    parser.add_argument(
        "--only", nargs="+", default=[], metavar="WORKLOAD", help="of one suite (default: triton)"
    )
    parser.add_argument("--scale", type=positive, help="multiplies the workloads' sizes")
    modes = parser.add_mutually_exclusive_group()
    modes.add_argument("--memory", action="store_true", help="measure memory, not time")
    modes.add_argument("--scaling", action="store_true", help="on 1, 2, 4, 8 and 16 threads")
    modes.add_argument("--tracing", action="store_true", help="with and without --trace")
    args = parser.parse_args()
    narrowing = ("base", "threads", "suite", "only", "scale", "memory", "scaling", "tracing")
    args.shows_all = not any(getattr(args, name) for name in narrowing)
    usual = ["triton", "pallas"] if args.scaling or args.tracing else list(SUITES)
    args.suite = args.suite or (["triton"] if args.only or args.memory or not HAS_JAX else usual)
    most = min(len(os.sched_getaffinity(0)), MOST_SCALED_THREADS) if args.scaling else 2
    args.threads = args.threads or [1 << power for power in range(most.bit_length())]
    args.scale = args.scale or 1
    if args.only and args.suite not in (["triton"], ["pallas"]):
        parser.error("--only takes the workloads of one suite, triton or pallas")
    if args.base and (args.memory or args.scaling or args.tracing):
        parser.error("--memory, --scaling and --tracing measure the installed tilesan alone")
    if args.tracing and "ring" in args.suite:
        parser.error("--tracing measures the triton and pallas suites")
    if args.memory and args.suite != ["triton"]:
        parser.error("--memory measures the triton suite alone")
    if args.tilelens and not (args.tilelens / "tilelens").is_dir():
        parser.error(f"TileLens is not installed in {args.tilelens}")
    return args


def main(folder: Path) -> None:
    args = parse()
    os.environ["TILESAN_CACHE"] = str(folder / "kernels")
    if args.shows_all:
        show_all(args.rounds, args.tilelens, args.plot, folder)
    elif args.memory:
        show_memory(args.threads, args.only, triton_size(args.scale))
    elif args.tracing:
        for name in args.suite:
            show_tracing(name, args)
    elif args.scaling:
        for name in args.suite:
            show_scaling(SUITES[name], args)
    else:
        commits = [resolve(commit) for commit in (args.base, args.new) if commit]
        built = [build(commit, folder / str(i)) for i, commit in enumerate(commits)]
        for name in args.suite:
            show_suite(SUITES[name], [*built, ("tilesan", None)][:2], args)


if __name__ == "__main__":
    try:
        with tempfile.TemporaryDirectory() as temporary:
            main(Path(temporary))
    except Failed as failure:
        sys.exit(str(failure))
