"""The options of `tilesan run` and `tilesan.checking()`, each declared once."""

import copy
import functools
import os
from collections.abc import Iterable
from dataclasses import Field, dataclass, field, fields
from typing import Any

from tilesan import _core, _kinds, _targets

_MOST_THREADS = 1024
_MOST_RESIDENT = 16_384
_MOST_DEVICES = 1024
_GREATEST_SEED = 2**63 - 1
_ORDERS = {"forward": _core.FORWARD, "reverse": _core.REVERSE}
_CHOICES = {
    "autotune": ("all", "first"),
    "out_of_bounds_reads": ("raise", "uninitialized"),
    "uninitialized_memory": ("nan", "zero"),
}


def _option(default: Any, help: str, output: bool = False, **command_line: Any) -> Any:
    """An `output` is one that only the process with the whole report acts on."""
    return field(default=default, metadata={"help": help, "output": output, **command_line})


def _schedule_number(schedule: Any) -> int:
    if isinstance(schedule, str) and schedule in _ORDERS:
        return _ORDERS[schedule]
    seed = int(schedule) if isinstance(schedule, str) and schedule.isdecimal() else schedule
    if type(seed) is int and 0 <= seed <= _GREATEST_SEED:
        return seed
    raise ValueError(
        f"schedule must be 'forward', 'reverse' or a seed from 0 to 2^63 - 1, not {schedule!r}"
    )


@dataclass(frozen=True, kw_only=True)
class Options:
    """A field's metadata holds the keywords of its command-line argument."""

    json: str | os.PathLike[str] | None = _option(  # noqa: RUF009
        None, "write the report to FILE, however the script ends", output=True, metavar="FILE"
    )
    strict: bool = _option(False, "make warnings fail the run", action="store_true")
    keep_going: bool = _option(False, "drop a bad access and go on", action="store_true")
    threads: int | None = _option(
        None, "run each launch on N threads (default: one per processor)", metavar="N", type=int
    )
    autotune: str = _option(
        "all",
        "check every autotune config, or only the first (default: all)",
        choices=_CHOICES["autotune"],
    )
    checks: str | Iterable[str] | None = _option(
        None,
        f"look for these kinds, separated by commas: {', '.join(_kinds.KINDS)}, all, or default "
        "(all but nan); no-KIND and +KIND change the default",
        metavar="KINDS",
        action="append",
    )
    schedule: str | int = _option(
        "forward",
        "start programs in this order: forward (the default), reverse, or shuffled by a seed",
        metavar="ORDER",
    )
    resident: int | None = _option(
        None, "let N programs be live at once (default: 4224, as on an H100)", metavar="N", type=int
    )
    target: str = _option(
        _targets.DEFAULT,
        f"check Pallas kernels for this chip: {', '.join(_targets.NAMES)} (default: v5e)",
        metavar="CHIP",
    )
    devices: int | None = _option(
        None,
        "give JAX N devices (default: as many as the script asks for, or one)",
        metavar="N",
        type=int,
    )
    out_of_bounds_reads: str = _option(
        "raise",
        "refuse a Pallas read that leaves its ref (the default), or give it undefined lanes",
        choices=_CHOICES["out_of_bounds_reads"],
    )
    uninitialized_memory: str = _option(
        "nan",
        "what the undefined lanes of a Pallas kernel hold (default: nan)",
        choices=_CHOICES["uninitialized_memory"],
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
        limits = {"threads": _MOST_THREADS, "resident": _MOST_RESIDENT, "devices": _MOST_DEVICES}
        for name, most in limits.items():
            count = getattr(self, name)
            if count is not None and not (type(count) is int and 1 <= count <= most):
                raise ValueError(f"{name} must be from 1 to {most}, not {count!r}")
        for name, (one, other) in _CHOICES.items():
            if (choice := getattr(self, name)) not in (one, other):
                raise ValueError(f"{name} must be {one!r} or {other!r}, not {choice!r}")
        object.__setattr__(self, "target", _targets.canonical(self.target))
        _schedule_number(self.schedule)
        # An iterator can be read only once, and cannot be sent to a child.
        kinds = _kinds.DEFAULT if self.checks is None else _kinds.select(self.checks)
        object.__setattr__(self, "checks", kinds)

    def without_outputs(self) -> "Options":
        options = copy.copy(self)
        vars(options).update({o.name: o.default for o in fields(self) if o.metadata["output"]})
        return options

    @functools.cached_property
    def kinds(self) -> frozenset[str]:
        return frozenset(self.checks or ())

    @functools.cached_property
    def settings(self) -> tuple[_core.Setting, ...]:
        """What each launch is told: only what differs from the library's defaults."""
        values_and_defaults = {
            _core.THREADS: (self.threads or 0, 0),
            _core.KEEP_GOING: (int(self.keep_going), 0),
            _core.CHECKS: (_kinds.bits(self.kinds), _kinds.bits(_kinds.DEFAULT)),
            _core.SCHEDULE: (_schedule_number(self.schedule), _core.FORWARD),
            _core.RESIDENT: (self.resident or 0, 0),
        }
        return tuple(
            (option, value)
            for option, (value, default) in values_and_defaults.items()
            if value != default
        )

    @functools.cached_property
    def pallas_settings(self) -> tuple[_core.Setting, ...]:
        switches = {
            _core.READS_OUTSIDE: self.out_of_bounds_reads == "uninitialized",
            _core.ZERO_FILL: self.uninitialized_memory == "zero",
        }
        return self.settings + tuple((option, 1) for option, is_on in switches.items() if is_on)


FLAGS = {"--" + option.name.replace("_", "-"): option for option in fields(Options)}


def argument_keywords(option: Field[Any]) -> dict[str, Any]:
    return {key: value for key, value in option.metadata.items() if key != "output"}
