"""How much a run has proved: the accesses that never ran, and the masks that never masked."""

from collections import defaultdict
from typing import Any

from tilesan._console import printable
from tilesan._ledger import Record
from tilesan._paths import full_path

_MOST_SHOWN = 3
_GAPS = {"never_ran": "never ran", "never_masked": "never masked a lane off"}


def of(report: Any) -> Record:
    """The report's `coverage`, from its `accesses` and from the source of their kernels."""
    lines = defaultdict(set)
    for access in report.accesses:
        lines[access.file].add(access.line)
    accesses = list(report.accesses)
    for file, compiled in lines.items():
        from tilesan._uncompiled import accesses_in

        accesses += [
            Record(file=file, line=line, column=column, operation=operation, ran=False, masked=None)
            for line, column, operation in accesses_in(full_path(file), frozenset(compiled))
        ]
    accesses.sort(key=_place_of)
    masks = [access for access in accesses if access.ran and access.masked is not None]
    return Record(
        accesses=len(accesses),
        masks=len(masks),
        never_ran=[_brief(access) for access in accesses if not access.ran],
        never_masked=[_brief(access) for access in masks if not access.masked],
    )


_PLACE = ("file", "line", "column", "operation")


def _place_of(access: Any) -> tuple[Any, ...]:
    return tuple(access[key] for key in _PLACE)


def _brief(access: Any) -> Record:
    return Record(zip(_PLACE, _place_of(access), strict=True))


def merge(merged: list[Any], accesses: list[Any]) -> None:
    known = {_place_of(access): access for access in merged} if accesses else {}
    for access in accesses:
        first = known.get(_place_of(access))
        if first is None:
            merged.append(access)
            continue
        first["ran"] |= access["ran"]
        if access["masked"] is not None:
            first["masked"] = first["masked"] or access["masked"]


def lines(report: Any, in_full: bool) -> list[str]:
    """Unless `in_full`, only a run with gaps and with no error has any."""
    if not in_full and any(finding.severity == "error" for finding in report.findings):
        return []
    coverage = of(report)
    if not (in_full or coverage.never_ran or coverage.never_masked):
        return []
    ran = coverage.accesses - len(coverage.never_ran)
    text = [f"coverage: {ran} of {coverage.accesses} memory accesses ran"]
    if coverage.masks:
        masked = coverage.masks - len(coverage.never_masked)
        text[0] += f", and {masked} of {coverage.masks} masks turned a lane off"
    for key, words in _GAPS.items():
        if in_full:
            text += [f"  {_at(access)}: {access.operation} {words}" for access in coverage[key]]
        elif places := list(dict.fromkeys(map(_at, coverage[key]))):
            more = f" and {len(places) - _MOST_SHOWN} more" * (len(places) > _MOST_SHOWN)
            text.append(f"  {words}: {', '.join(places[:_MOST_SHOWN])}{more}")
    return list(dict.fromkeys(text))


def _at(access: Any) -> str:
    return f"{printable(access.file)}:{access.line}"
