"""The options of `tilesan run` and `tilesan.checking()`, each declared once."""

import os
from dataclasses import dataclass, field
from typing import Any

_MOST_THREADS = 1024
_AUTOTUNE = ("all", "first")


def _option(default: Any, help: str, **command_line: Any) -> Any:
    return field(default=default, metadata={"help": help, **command_line})


@dataclass(frozen=True, kw_only=True)
class Options:
    """A field's metadata holds the keywords of its command-line argument."""

    json: str | os.PathLike[str] | None = _option(  # noqa: RUF009
        None, "write the report to FILE, however the script ends", metavar="FILE"
    )
    strict: bool = _option(False, "make warnings fail the run", action="store_true")
    keep_going: bool = _option(False, "drop a bad access and go on", action="store_true")
    threads: int | None = _option(
        None, "run each launch on N threads (default: one per processor)", metavar="N", type=int
    )
    autotune: str = _option(
        "all", "check every autotune config, or only the first (default: all)", choices=_AUTOTUNE
    )

    def __post_init__(self) -> None:
        if not isinstance(self.json, (str, os.PathLike, type(None))):
            raise TypeError(f"json must be a path, not {self.json!r}")
        if self.json is not None and os.fspath(self.json).endswith(".py"):
            # As in `--json train.py data.txt`, where the report's name was left out.
            raise ValueError(f"the JSON report would overwrite a script: {os.fspath(self.json)}")
        for name in ("strict", "keep_going"):
            if getattr(self, name) not in (True, False):
                raise TypeError(f"{name} must be True or False, not {getattr(self, name)!r}")
        threads = self.threads
        if threads is not None and not (type(threads) is int and 1 <= threads <= _MOST_THREADS):
            raise ValueError(f"threads must be from 1 to {_MOST_THREADS}, not {threads!r}")
        if self.autotune not in _AUTOTUNE:
            raise ValueError(f"autotune must be 'all' or 'first', not {self.autotune!r}")
