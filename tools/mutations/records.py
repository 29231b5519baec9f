"""Jobs and their results, as files with a JSON object on each line."""

import json
from pathlib import Path
from typing import Any

Record = dict[str, Any]

_VERSION = 1


def name(job: Record) -> str:
    if "module" not in job:
        return str(job["test"])
    kind, line, column = job["site"]
    return f"{job['module']}:{line}:{column}:{kind}"


def line(record: Record) -> str:
    return json.dumps({"version": _VERSION, **record}) + "\n"


def read(path: Path) -> list[Record]:
    records = [json.loads(text) for text in path.read_text().splitlines()]
    if any(record.pop("version", None) != _VERSION for record in records):
        raise ValueError(f"{path} is not of version {_VERSION}")
    return records
