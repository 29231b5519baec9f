"""What the tools made of each mutant, as a table and a list of misses."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from mutations import records, sites
from mutations.records import Record

# The files that each study's folder holds, as NAME.jsonl. Only some mutants need be in the last.
_TOOLS = ("tilesan", "gpu", "memcheck", "initcheck")


@dataclass(frozen=True)
class _Mutant:
    name: str
    kind: str
    # Its test is sound with no fault planted, and the fault compiles.
    is_valid: bool
    is_flagged: bool
    breaks_test: bool
    # Of the findings that the test does not get with no fault planted.
    severities: frozenset[str]


def _judge(job: Record, results: dict[str, dict[str, Record]]) -> _Mutant:
    name = records.name(job)
    tools = _TOOLS if name in results["initcheck"] else _TOOLS[:-1]
    planted = {tool: results[tool][name] for tool in tools}
    plain = {tool: results[tool][job["test"]] for tool in tools}
    is_sound = all(run["outcome"] == "passed" and not run.get("errors") for run in plain.values())
    compiles = all(run["outcome"] != "did not compile" for run in planted.values())
    known, found = plain["tilesan"].get("findings", []), planted["tilesan"].get("findings", [])
    return _Mutant(
        name,
        kind=job["site"][0],
        is_valid=is_sound and compiles,
        is_flagged=any(run.get("errors") for run in planted.values()),
        breaks_test=planted["gpu"]["outcome"] != "passed",
        severities=frozenset(finding[0] for finding in found if finding not in known),
    )


def _mutants(folder: Path) -> Iterator[_Mutant]:
    results = {
        tool: {records.name(run): run for run in records.read(folder / f"{tool}.jsonl")}
        for tool in _TOOLS
    }
    return (_judge(job, results) for job in records.read(folder / "plan.jsonl") if "module" in job)


_COLUMNS: dict[str, Callable[[_Mutant], object]] = {
    "Mutants": lambda mutant: True,
    "Reported": lambda mutant: mutant.severities,
    "As errors": lambda mutant: "error" in mutant.severities,
    "Flagged by compute-sanitizer": lambda mutant: mutant.is_flagged,
    "Of those, reported": lambda mutant: mutant.is_flagged and mutant.severities,
    "Break the test": lambda mutant: mutant.breaks_test,
    "And are reported": lambda mutant: mutant.breaks_test and mutant.severities,
}


def lines(folders: list[Path]) -> Iterator[str]:
    mutants = [mutant for folder in folders for mutant in _mutants(folder)]
    valid = [mutant for mutant in mutants if mutant.is_valid]
    yield f"| Kind | {' | '.join(_COLUMNS)} |"
    yield "| --- " * (len(_COLUMNS) + 1) + "|"
    for kind in (*sites.KINDS, "all"):
        row = [mutant for mutant in valid if kind in (mutant.kind, "all")]
        counts = (sum(bool(holds(mutant)) for mutant in row) for holds in _COLUMNS.values())
        yield f"| {kind} | {' | '.join(map(str, counts))} |"
    for mutant in mutants:
        if not mutant.is_valid:
            yield f"left out: {mutant.name}"
        elif mutant.is_flagged and not mutant.severities:
            yield f"missed, though flagged: {mutant.name}"
        elif mutant.breaks_test and not mutant.severities:
            yield f"missed, though it breaks its test: {mutant.name}"
