"""The file of findings that a project already knows of, which therefore fail no run."""

import json
import os
from typing import Any, NamedTuple

from tilesan import _kinds, _statements
from tilesan._files import write_whole
from tilesan._paths import full_path
from tilesan._project import Project
from tilesan._statements import Anchor

VERSION = 1
_MAKER = "--write-baseline (under pytest, --tilesan-write-baseline)"


class Place(NamedTuple):
    file: str
    anchor: Anchor

    def bare(self) -> "Place":
        return Place(self.file, self.anchor.bare())


class Known(NamedTuple):
    """A finding, less all that changes with the checkout, the inputs or the lines around it."""

    kind: str
    severity: str
    kernel: str
    argument: str
    # A race has two, sorted, as either access may come first.
    places: tuple[Place, ...]

    @classmethod
    def of(cls, finding: Any, project: Project) -> "Known":
        places = []
        for at in (finding, finding.get("rival")):
            if at and at["file"]:
                path = full_path(at["file"])
                places.append(Place(project.name(path), _statements.anchor_at(path, at["line"])))
        names = (finding[key] or "" for key in ("kind", "severity", "kernel", "argument"))
        kind, severity, kernel, argument = names
        return cls(kind, severity, kernel, argument, tuple(sorted(places, key=Place.bare)))

    def bare(self) -> "Known":
        return self._replace(places=tuple(map(Place.bare, self.places)))


def read(path: str) -> list[Known]:
    """Raises ValueError if it is not a baseline."""
    try:
        with open(path, "rb") as file:
            document = json.loads(file.read(), object_hook=_with_lower_keys)
    except OSError as error:
        advice = f"; {_MAKER} makes one" * isinstance(error, FileNotFoundError)
        raise ValueError(f"cannot read the baseline {path}: {error.strerror}{advice}") from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"the baseline {path} is not JSON: {error}") from None
    if not isinstance(document, dict) or not isinstance(document.get("baseline"), list):
        raise ValueError(f"{path} is not a baseline, which {_MAKER} makes")
    if (version := document.get("version")) != VERSION:
        raise ValueError(f"the baseline {path} is of version {version!r}, and we read {VERSION}")
    entries = []
    for number, entry in enumerate(document["baseline"], 1):
        try:
            entries.append(_known(entry))
        except ValueError as error:
            raise ValueError(f"{path}: entry {number}: {error}") from None
    return entries


def _with_lower_keys(item: dict[str, Any]) -> dict[str, Any]:
    return {key.lower(): value for key, value in item.items()}


def _field(item: Any, key: str, kind: type) -> Any:
    if not isinstance(item, dict) or type(item.get(key)) is not kind:
        raise ValueError(f"{key!r} is missing, or is no {kind.__name__}")
    return item[key]


def _known(entry: Any) -> Known:
    kind, severity, kernel, argument = (_field(entry, key, str) for key in Known._fields[:4])
    kind, severity = kind.lower(), severity.lower()
    if _kinds.named([kind]) != {kind}:
        raise ValueError(f"the kind must be that of one finding, not {kind!r}")
    if severity not in ("error", "warning"):
        raise ValueError(f"the severity must be 'error' or 'warning', not {severity!r}")
    places = [
        Place(
            _field(at, "file", str),
            Anchor(
                _field(at, "function", str), _field(at, "code", str), _field(at, "occurrence", int)
            ),
        )
        for at in _field(entry, "places", list)
    ]
    if len(places) > 2:
        raise ValueError("it has more than two places")
    return Known(kind, severity, kernel, argument, tuple(places))


def _is_still_there(place: Place, project: Project) -> bool:
    if place.file.startswith(("site-packages/", "<")):
        return True
    return _statements.lines_of(os.path.join(project.root, place.file), place.anchor) is not None


def write(path: str, report: Any, project: Project) -> int:
    """Keeps what the file says of kernels that were not launched. Returns how many it holds."""
    launched = {each.kernel for each in report.kernels}
    entries = [
        known
        for known in (read(path) if has_contents(path) else ())
        if known.kernel not in launched and all(_is_still_there(at, project) for at in known.places)
    ]
    entries += [Known.of(finding, project) for finding in (*report.findings, *report.baselined)]
    distinct = {known.bare(): known for known in entries}
    items = [
        {
            **known._asdict(),
            "places": [{"file": at.file, **at.anchor._asdict()} for at in known.places],
        }
        for known in sorted(distinct.values(), key=lambda known: (known.places, known))
    ]
    write_whole(path, json.dumps({"version": VERSION, "baseline": items}, indent=1) + "\n")
    return len(items)


def has_contents(path: str) -> bool:
    return os.path.exists(path) and os.path.getsize(path) > 0
