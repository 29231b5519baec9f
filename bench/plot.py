"""The table of workloads as a picture."""

from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from peers import SCALES, Measured, Workload

OURS = "#0072b2"
# The label, colour and marker of each series.
INTERPRETERS = {
    "Triton": ("Triton's interpreter", "#d55e00", "s"),
    "hlo": ("JAX, interpret=True", "#e69f00", "D"),
    "tpu": ("JAX's TPU interpreter", "#cc79a7", "P"),
    "tpu-races": ("the same, with races", "#555555", "X"),
}
Style = tuple[str, str, str]


def _series(axes: Any, figures: list[Measured | None], style: Style, shift: float = 0) -> Line2D:
    """Returns its entry for the legend. An arrow marks a launch that was stopped."""
    label, colour, marker = style
    for row, each in enumerate(figures):
        if each is not None:
            axes.plot(each.value, row + shift, ">" if each.is_floor else marker, color=colour, ms=5)
    return Line2D([], [], label=label, color=colour, marker=marker, linestyle="", ms=5)


def _finish(axes: Any, rows: list[str], title: str, unit: str, legend: list[Line2D]) -> None:
    axes.set(xscale="log", xlabel=unit, ylim=(len(rows) - 0.4, -0.6))
    axes.set_title(title, loc="left", fontweight="bold")
    axes.set_yticks(range(len(rows)), rows)
    axes.xaxis.set_major_formatter(lambda value, _: f"{value:,g}")
    axes.tick_params(which="both", length=0)
    axes.grid(color="#e6e6e6")
    axes.spines[:].set_visible(False)
    legend.append(Line2D([], [], label="stopped there", color="#999999", marker=">", linestyle=""))
    axes.legend(
        handles=legend, loc="upper center", bbox_to_anchor=(0.45, -0.1), ncols=2, frameon=False
    )


def _every_check(axes: Any, triton: list[Workload], pallas: list[Workload]) -> None:
    both = triton + pallas
    axes.axvline(1, color="#333333", linewidth=0.8)
    legend = [_series(axes, [Measured(each.ratio) for each in both], ("tilesan", OURS, "o"))]
    for name, style in INTERPRETERS.items():
        if any(figures := [each.interpreters.get(name) for each in both]):
            legend.append(_series(axes, figures, style))
    rows = [each.name for each in triton] + [f"Pallas {each.name}" for each in pallas]
    _finish(axes, rows, "With every check on", "multiple of the native time", legend)


def _addresses(axes: Any, triton: list[Workload]) -> None:
    legend = []
    for label, colour, times in (
        ("tilesan", OURS, [each.addresses_ms for each in triton]),
        ("TileLens", "#009e73", [each.tilelens_ms for each in triton]),
    ):
        for scale, marker, shift in zip(SCALES, "os", (-0.12, 0.12), strict=True):
            style = f"{label}, scale {scale}", colour, marker
            legend.append(_series(axes, [each.get(scale) for each in times], style, shift))
    rows = [each.name + " *" * (None in each.tilelens_ms.values()) for each in triton]
    note = " (* TileLens fails)" * any(row.endswith("*") for row in rows)
    _finish(axes, rows, "Addresses only", f"milliseconds{note}", legend)


def draw(triton: list[Workload], pallas: list[Workload], path: Path) -> None:
    with matplotlib.rc_context({"font.size": 9, "svg.fonttype": "none", "svg.hashsalt": "tilesan"}):
        figure = Figure(figsize=(10, 5.6), layout="constrained")
        left, right = figure.subplots(1, 2)
        _every_check(left, triton, pallas)
        _addresses(right, triton)
        path.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
