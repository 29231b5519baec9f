"""Every workload under tilesan and under its peers: the table of docs/performance.md."""

from dataclasses import dataclass, field
from statistics import geometric_mean
from typing import NamedTuple

from contenders import (
    INTERPRETER,
    LAUNCHES,
    PALLAS,
    PYTHON,
    TRITON,
    Contender,
    Suite,
    Tool,
    checking_all,
    take_turns,
    tilesan,
)
from tables import Row, number

THREADS = 2
SCALES = (1, 10)
JAX_MODES = ("hlo", "tpu", "tpu-races")
# For one launch.
INTERPRETER_LIMIT_S, TILELENS_LIMIT_S = 12, 4
# The workloads of the first release have a mean of their own.
FIRST_TRITON = 8


class Measured(NamedTuple):
    value: float
    is_floor: bool = False  # it was stopped at the limit

    def __str__(self) -> str:
        return "> " * self.is_floor + number(self.value)


@dataclass
class Workload:
    name: str
    native_ms: float
    # Multiples of the native time on as many threads.
    ratio: float
    ratio_alone: float
    speedup: float
    # None where a tool fails.
    interpreters: dict[str, Measured | None] = field(default_factory=dict)
    addresses_ms: dict[int, Measured | None] = field(default_factory=dict)
    tilelens_ms: dict[int, Measured | None] = field(default_factory=dict)


def _launch_time(contender: Contender, workload: str, unit_ms: float = 1) -> Measured | None:
    (run,) = contender.runs[workload]
    if "error" in run:
        return None
    is_floor = "over_s" in run
    return Measured(run["over_s" if is_floor else "kernel_s"] * 1000 / unit_ms, is_floor)


def _under_tilesan(suite: Suite, rounds: int) -> list[Workload]:
    alone, together = (suite.under(checking_all(count), count) for count in (1, THREADS))
    take_turns([alone, together], rounds)
    return [
        Workload(
            name,
            together.figure(name, "native_s") * 1000,
            together.ratio(name),
            alone.ratio(name),
            alone.figure(name) / together.figure(name),
        )
        for name in together.runs
    ]


def _add_tilelens(workloads: list[Workload], tilelens: Tool, scale: int) -> None:
    arguments = "--limit", str(TILELENS_LIMIT_S), *(each.name for each in workloads)
    contender = LAUNCHES.under(tilelens, THREADS, scale, *arguments).run()
    for each in workloads:
        each.tilelens_ms[scale] = _launch_time(contender, each.name)


def measure_triton(rounds: int, tilelens: Tool | None) -> list[Workload]:
    workloads = _under_tilesan(TRITON, rounds)
    once = "--repeats", "1", "--limit", str(INTERPRETER_LIMIT_S)
    interpreter = LAUNCHES.under(INTERPRETER, THREADS, 1, *once).run()
    for each in workloads:
        each.interpreters["Triton"] = _launch_time(interpreter, each.name, each.native_ms)
    addresses = tilesan("--addresses-only", "--threads", str(THREADS), name="--addresses-only")
    limit = "--limit", str(TILELENS_LIMIT_S)
    for scale in SCALES:
        ours = LAUNCHES.under(addresses, THREADS, scale, *limit).run()
        for each in workloads:
            each.addresses_ms[scale] = _launch_time(ours, each.name)
        # TileLens keeps the tensors of every launch, so a process gets only a few large ones.
        count = len(workloads) if scale == 1 else 4
        for start in range(0, len(workloads), count):
            if tilelens:
                _add_tilelens(workloads[start : start + count], tilelens, scale)
    return workloads


def measure_pallas(rounds: int) -> list[Workload]:
    workloads = _under_tilesan(PALLAS, rounds)
    for mode in JAX_MODES:
        interpreter = PALLAS.under(PYTHON, THREADS, 1, "--repeats", "1", "--interpret", mode).run()
        for each in workloads:
            each.interpreters[mode] = _launch_time(interpreter, each.name, each.native_ms)
    return workloads


def _cell(figures: list[Measured | None]) -> str:
    return " / ".join("fails" if each is None else str(each) for each in figures)


def _row(each: Workload) -> Row:
    numbers = each.native_ms, each.ratio, each.ratio_alone, each.speedup
    peers = each.interpreters, each.addresses_ms, each.tilelens_ms
    return [f"`{each.name}`", *map(number, numbers), *(_cell([*peer.values()]) for peer in peers)]


def _mean(figures: list[Measured | None]) -> Measured | None:
    known = [each for each in figures if each is not None]
    if len(known) < len(figures):
        return None
    return Measured(geometric_mean(each.value for each in known), any(x.is_floor for x in known))


def _mean_row(label: str, workloads: list[Workload]) -> Row:
    columns = zip(*((x.ratio, x.ratio_alone, x.speedup) for x in workloads), strict=True)
    modes = workloads[0].interpreters
    interpreters = [_mean([each.interpreters[mode] for each in workloads]) for mode in modes]
    means = [f"**{number(geometric_mean(column))}**" for column in columns]
    return [f"**{label}**", "", *means, _cell(interpreters)]


def table(triton: list[Workload], pallas: list[Workload]) -> list[Row]:
    scales = " / ".join(map(str, SCALES))
    rows = [
        [
            "Workload",
            "Native, ms",
            "tilesan ÷ native",
            "The same on one thread",
            "Gain from a second thread",
            "Interpreters ÷ native",
            f"`--addresses-only`, ms at scale {scales}",
            f"TileLens, ms at scale {scales}",
        ],
        *map(_row, triton),
        _mean_row(f"Triton, mean of the first {FIRST_TRITON}", triton[:FIRST_TRITON]),
        _mean_row(f"Triton, mean of all {len(triton)}", triton),
    ]
    return [*rows, *map(_row, pallas), _mean_row("Pallas, mean", pallas)] if pallas else rows
