"""The words of the summary that ends a run of pytest."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from tilesan import _coverage
from tilesan._console import printable

_MOST_KERNELS = 10

# Its text, and pytest's names for its colours.
Line = tuple[str, dict[str, bool]]


@dataclass
class Sighting:
    """One entry of the report."""

    text: str
    # The tests that met it, in order. None stands for all that is outside them.
    tests: dict[str | None, None] = field(default_factory=dict)
    # Whether a test's failure has shown it in full.
    is_shown: bool = False


@dataclass
class Notes:
    """What the JSON report does not hold."""

    sightings: dict[Any, Sighting] = field(default_factory=dict)
    remarks: dict[str, None] = field(default_factory=dict)
    expected: int = 0
    opted_out: int = 0


def lines(document: Any, notes: Notes, verbosity: int, all_coverage: bool) -> list[Line]:
    text = [line for sighting in notes.sightings.values() for line in _entry(sighting)]
    text += [line for omission in document.omitted for line in _omission(omission)]
    text += [remark.rstrip("\n") for remark in notes.remarks] + [""] * bool(notes.remarks)
    text += _kernels(document, verbosity) + _coverage.lines(document, all_coverage)
    return [(line, {}) for line in text] + [_total(document, notes)]


def _counted(count: int, noun: str, ending: str = "s") -> str:
    return f"{count} {noun}{'' if count == 1 else ending}"


def _entry(sighting: Sighting) -> list[str]:
    text = [line for line in sighting.text.split("\n") if line and not line.startswith("  met ")]
    first, *others = sighting.tests
    where = "outside any test" if first is None else f"in {printable(first)}"
    more = f", and in {_counted(len(others), 'other test')}" if others else ""
    return [*(text[:2] if sighting.is_shown else text), f"  met {where}{more}", ""]


def _omission(omission: Any) -> list[str]:
    where = f"{omission.file}:{omission.line}, kernel `{omission.kernel}`"
    return [f"note: {omission.reason}", f"  --> {printable(where)}", ""]


def _kernels(document: Any, verbosity: int) -> list[str]:
    columns: dict[str, Counter[str]] = {
        name: Counter() for name in ("checked", "unchecked", "errors", "warnings")
    }
    for kernel in document.kernels:
        columns["checked"][kernel.kernel] += kernel.launches
    for entry in document.unchecked:
        columns["unchecked"][entry.kernel] += entry.count
    for finding in document.findings:
        columns[finding.severity + "s"][finding.kernel or "?"] += 1
    checked, *troubles = columns.values()
    names = sorted(
        set().union(*columns.values()),
        key=lambda name: (not any(name in each for each in troubles), -checked[name], name),
    )
    if not names or verbosity < 0:
        return []
    troubled = len(set().union(*troubles))
    shown = names if verbosity > 0 else names[: max(_MOST_KERNELS, troubled)]
    rows = ["  ".join(columns) + "  kernel"]
    for name in shown:
        counts = [f"{counts[name]:{len(title)}}" for title, counts in columns.items()]
        rows.append("  ".join([*counts, printable(name)]))
    if len(shown) < len(names):
        rows.append(f"and {_counted(len(names) - len(shown), 'more kernel')}, which -v lists")
    return rows


def _total(document: Any, notes: Notes) -> Line:
    severities = Counter(finding.severity for finding in document.findings)
    unchecked = sum(entry.count for entry in document.unchecked)
    without_races = sum(omission.count for omission in document.omitted)
    launches = _counted(document.launches, "launch", "es")
    kernels = _counted(len(document.kernels), "kernel")
    is_clean = bool(document.launches) and not severities and not unchecked
    words = {
        f"{launches} of {kernels} checked": document.launches,
        "NO KERNEL LAUNCH WAS CHECKED": not document.launches,
        f"{document.addresses_only} for addresses only": document.addresses_only,
        f"{without_races} not for races": without_races,
        f"{unchecked} unchecked": unchecked,
        _counted(severities["error"], "error"): severities["error"],
        _counted(severities["warning"], "warning"): severities["warning"],
        f"no {'new ' if document.baselined else 'other ' * bool(notes.expected)}findings": is_clean,
        f"{len(document.baselined)} in the baseline": document.baselined,
        f"{document.silenced} silenced": document.silenced,
        f"{_counted(notes.opted_out, 'test')} opted out": notes.opted_out,
    }
    parts = [text for text, applies in words.items() if applies]
    if notes.expected:
        parts.insert(1, _counted(notes.expected, "expected fault"))
    colour = "green" if is_clean else "red" if severities["error"] or unchecked else "yellow"
    return "tilesan: " + ", ".join(parts), {colour: True, "bold": True}
