"""The times that have no native one to go by: a small launch, the start, huge launches, a sweep."""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from contenders import HERE, INTERPRETER, PYTHON, Command, Contender, Failed, Tool, execute, tilesan
from tables import Row, number

STARTS = 5
IMPORTS = {
    "PyTorch and Triton": "import torch, triton, triton.language",
    "JAX and Pallas": "import jax, jax.experimental.pallas.tpu",
}
FOUND_ERROR = 86
SWEPT, SMALLEST_FAULT = ("n=1..5000", "d=16..256"), "scale(n=513, d=16)"


def _small_launch(tilelens: Tool | None, folder: Path) -> Iterator[Row]:
    ours = tilesan("--checks", "all")._replace(variables={"TILESAN_CACHE": str(folder / "cache")})
    tools = [ours, ours, INTERPRETER, *filter(None, [tilelens])]
    cold, *others = (Contender(tool, 1, [HERE / "one_program.py"]).run() for tool in tools)
    warm = [number(each.figure("add", "warm_s") * 1e6) for each in others]
    yield ["A warm launch of one program, µs", *warm]
    first = [number(each.figure("add", "first_s") * 1e3) for each in (cold, *others)]
    yield ["The first launch, ms (with an empty cache)", f"{first[1]} ({first[0]})", *first[2:]]


def _added_to_start(framework: str, peers: list[Tool], folder: Path) -> Iterator[Row]:
    script = folder / "start.py"
    script.write_text(IMPORTS[framework])
    tools = [PYTHON, tilesan("--checks", "all"), *peers]
    turns = [
        [execute([*tool.command, script], tool.variables).seconds for tool in tools]
        for _ in range(STARTS)
    ]
    plain, *others = map(min, zip(*turns, strict=True))
    ours, *theirs = (number(seconds - plain) for seconds in others)
    yield [f"Added to a script that imports {framework}, s", ours, "", *theirs]


def _production_sizes() -> Iterator[Row]:
    runs = Contender(PYTHON, 2, [HERE / "production_sizes.py"]).run().runs
    for name, (run,) in runs.items():
        warm, first = (number(run[key] * 1000) for key in ("kernel_s", "first_s"))
        label = f"`--addresses-only` on the large `{name}`: ms (the first time), added MiB"
        yield [label, f"{warm} ({first}), {run['added_mib']:.0f}"]


def _sweep(language: str) -> Iterator[Row]:
    target = f"{HERE / f'sweep_{language.lower()}.py'}:scale"
    command: Command = [sys.executable, "-m", "tilesan", "sweep", target, *SWEPT]
    found = execute(command, status=FOUND_ERROR)
    if SMALLEST_FAULT not in found.output:
        raise Failed(f"{found.output}the sweep should have found {SMALLEST_FAULT}")
    yield [f"`tilesan sweep` finds `n = 4 * BLOCK + 1` in {language}, s", number(found.seconds)]


def table(tilelens: Tool | None, has_jax: bool, folder: Path) -> tuple[list[Row], list[Failed]]:
    """A part that fails is left out, so that the others are still shown."""
    triton, jax = IMPORTS
    parts: list[Callable[[], Iterator[Row]]] = [
        lambda: _small_launch(tilelens, folder),
        lambda: _added_to_start(triton, [tilelens] if tilelens else [], folder),
        *[lambda: _added_to_start(jax, [], folder)] * has_jax,
        _production_sizes,
        lambda: _sweep("Triton"),
        *[lambda: _sweep("Pallas")] * has_jax,
    ]
    rows, failures = [["", "tilesan", "Triton's interpreter", "TileLens"]], []
    for part in parts:
        try:
            rows += part()
        except Failed as failure:
            failures.append(failure)
    return rows, failures
