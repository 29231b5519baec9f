"""The report as SARIF 2.1.0, which code hosts show on a pull request."""

import functools
import hashlib
import json
import os
import re
from collections import Counter
from importlib import metadata
from typing import Any
from urllib.parse import quote

from tilesan import _sources
from tilesan._baseline import Known
from tilesan._ledger import Record
from tilesan._paths import full_path
from tilesan._project import Project

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_ROOT = "%SRCROOT%"
_FINGERPRINT = "tilesan/v1"
_RULES = {
    "out-of-view": "An access stays in its storage, but leaves the tensor that was passed.",
    "out-of-bounds": "An access leaves the storage or the ref that it was derived from.",
    "overflow": "An integer wrapped on its way to an address.",
    "assertion": "A device assertion or an assumption is false.",
    "race": "The same bytes are touched in no fixed order, and one access writes.",
    "uninitialized": "A value that was never written is used.",
    "deadlock": "Every live program waits for ever.",
    "misaligned": "An access, a descriptor or a hint breaks its alignment.",
    "nan": "A NaN is stored.",
    "tile-alignment": "A slice, a block shape or a copy breaks the layout's tiling.",
    "unbound-axis": "An axis name is not in the mesh.",
    "semaphore-leak": "A signal or a copy is never awaited.",
    "output-revisit": "An output block comes back after it was written out.",
    "capacity": "The kernel needs more on-chip memory than the target has.",
    "lowering": "JAX would refuse the kernel for the target.",
    "unchecked": "A launch could not be run to its end, so nothing is known of it.",
}
_WARNING_RULES = ("out-of-view", "unchecked")
_LINK = re.compile(r"\[([^\]]*)\](?=\()")


def text(report: Any, project: Project) -> str:
    unchecked = [
        Record(entry, kind="unchecked", severity="warning", message=entry.reason, argument=None)
        for entry in report.unchecked
    ]
    # Workers finish in any order.
    entries = sorted(
        (*report.findings, *unchecked),
        key=lambda each: (each.file or "", each.line, each.column, each.kind, each.kernel or ""),
    )
    earlier: Counter[str] = Counter()
    invocation = {
        "executionSuccessful": True,
        # A code host refuses a result that has no place.
        "toolExecutionNotifications": [
            {"level": entry.severity, "message": _message(entry)}
            for entry in entries
            if not entry.file
        ]
        + [
            {
                "level": "note",
                "message": _plain(f"no `{each.kind}` check of `{each.kernel}`: {each.reason}"),
            }
            for each in report.omitted
        ],
    }
    run = {
        "tool": {"driver": _driver()},
        "invocations": [invocation],
        "originalUriBaseIds": {_ROOT: {"uri": _uri(os.path.join(project.repository(), ""))}},
        "columnKind": "unicodeCodePoints",
        "results": [_result(entry, project, earlier) for entry in entries if entry.file],
        "properties": {
            "launches": report.launches,
            "silenced": report.silenced,
            "baselined": len(report.baselined),
        },
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=1) + "\n"


@functools.cache
def _driver() -> dict[str, Any]:
    rules = [
        {
            "id": kind,
            "name": kind.title().replace("-", ""),
            "shortDescription": {"text": meaning},
            "fullDescription": {"text": meaning},
            "help": {"text": f"{meaning} Run the same command on any CPU for the full report."},
            "defaultConfiguration": {"level": "warning" if kind in _WARNING_RULES else "error"},
        }
        for kind, meaning in _RULES.items()
    ]
    try:
        return {"name": "tilesan", "version": metadata.version("tilesan"), "rules": rules}
    except metadata.PackageNotFoundError:
        return {"name": "tilesan", "rules": rules}


def _result(entry: Any, project: Project, earlier: Counter[str]) -> dict[str, Any]:
    digest = hashlib.sha256(json.dumps(Known.of(entry, project).bare()).encode()).hexdigest()[:32]
    earlier[digest] += 1
    related = list(entry.related)
    own = [at for at in (entry, *related) if project.name_in_repository(full_path(at.file))]
    # A pull request can show only the repository's lines, such as the one that launches a library.
    shown = own[0] if own else entry
    if shown is not entry:
        related.insert(0, Record(entry, message="the fault is here"))
    location = _location(shown, project)
    if entry.kernel:
        location["logicalLocations"] = [{"name": entry.kernel, "kind": "function"}]
    return {
        "ruleId": entry.kind,
        "ruleIndex": list(_RULES).index(entry.kind),
        "level": entry.severity,
        "message": _message(entry),
        "locations": [location],
        "relatedLocations": [
            {"id": number, **_location(at, project), "message": _plain(at.message or "here")}
            for number, at in enumerate(related, 1)
        ],
        "partialFingerprints": {_FINGERPRINT: f"{digest}:{earlier[digest]}"},
        "occurrenceCount": max(entry.count, 1),
    }


def _message(entry: Any) -> dict[str, str]:
    kernel = entry.kernel and f"in kernel `{entry.kernel}`"
    where = ", ".join(filter(None, (kernel, entry.config)))
    parts = (entry.message, *map(entry.get, ("detail", "note", "advice")), where)
    return _plain("; ".join(filter(None, parts)))


def _plain(words: str) -> dict[str, str]:
    """In a message, braces would mark a placeholder, and `[a](b)` a link."""
    return {"text": _LINK.sub(r"\\[\1\\]", words).replace("{", "{{").replace("}", "}}")}


def _uri(path: str) -> str:
    return "file://" * os.path.isabs(path) + quote(os.fsencode(path))


def _location(at: Any, project: Project) -> dict[str, Any]:
    path = full_path(at.file)
    name = project.name_in_repository(path)
    physical: dict[str, Any] = {
        "artifactLocation": {"uri": _uri(name), "uriBaseId": _ROOT} if name else {"uri": _uri(path)}
    }
    if at.line:
        physical["region"] = {"startLine": at.line}
    if at.get("column") and 0 < at.line <= len(lines := _sources.lines(path)):
        # Our columns count bytes.
        before = (
            lines[at.line - 1].encode(errors="replace")[: at.column - 1].decode(errors="ignore")
        )
        physical["region"]["startColumn"] = len(before) + 1
    return {"physicalLocation": physical}
