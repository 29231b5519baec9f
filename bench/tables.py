"""Printing figures as Markdown."""

import os
import platform
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

Row = list[str]


def number(value: float) -> str:
    """To about three figures."""
    return f"{value:,.{2 if value < 10 else 1 if value < 100 else 0}f}"


def print_table(rows: list[Row]) -> None:
    """The first row is the head. Short rows are filled out."""
    rows = [row + [""] * (len(rows[0]) - len(row)) for row in rows]
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    print()
    for label, *cells in (rows[0], rule, *rows[1:]):
        padded = [label.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]
        print(f"| {' | '.join(padded)} |", flush=True)


def describe_machine(packages: Iterable[str]) -> str:
    facts = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.partition(": ")[2] for line in facts if line.startswith("model name"))
    versions = ", ".join(f"{package} {version(package)}" for package in packages)
    return (
        f"{next(models, platform.machine())}, {len(os.sched_getaffinity(0))} cores; "
        f"Python {platform.python_version()}, {versions}"
    )
