"""The options of `tilesan run` and `tilesan.checking()`, each declared once."""

import copy
import functools
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any

from tilesan import _core, _kinds, _targets
from tilesan._project import Project

if TYPE_CHECKING:
    from tilesan._waivers import Waivers

_MOST_THREADS = 1024
_MOST_RESIDENT = 16_384
_MOST_DEVICES = 1024
_USUAL_PROGRAMS = "10"
_MOST_TRACE_MIB = 2000
_GREATEST_SEED = 2**63 - 1
_ORDERS = {"forward": _core.FORWARD, "reverse": _core.REVERSE}
_CHOICES = {
    "autotune": ("all", "first"),
    "out_of_bounds_reads": ("raise", "uninitialized"),
    "uninitialized_memory": ("nan", "zero"),
}
_FILES = {
    "json": "JSON report",
    "sarif": "SARIF report",
    "trace": "trace",
    "html": "page",
    "write_baseline": "baseline",
    "capture": None,
    "baseline": None,
    "config": None,
}
_INPUTS = {".py": "a script", ".ipynb": "a notebook", ".toml": "settings"}

Path = str | os.PathLike[str] | None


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

    json: Path = _option(  # noqa: RUF009
        None, "write the report to FILE, however the script ends", output=True, metavar="FILE"
    )
    sarif: Path = _option(  # noqa: RUF009
        None, "write it to FILE as SARIF 2.1.0, for a pull request", output=True, metavar="FILE"
    )
    trace: Path = _option(  # noqa: RUF009
        None,
        "record the accesses, copies, waits and dots of some programs in FILE",
        output=True,
        metavar="FILE",
    )
    html: Path = _option(  # noqa: RUF009
        None,
        "write the report to FILE as one page, with pictures of what those programs did",
        output=True,
        metavar="FILE",
    )
    programs: str | int | Iterable[Any] = _option(
        _USUAL_PROGRAMS,
        "trace these programs, and any that a finding names: a count, spread over the grid "
        "(default: 10), all, or a list such as 0,5-7,last or '(3,0,0)'; all are checked",
        metavar="WHICH",
        action="append",
    )
    trace_limit: float = _option(
        64, "keep the trace under MIB mebibytes (default: 64)", metavar="MIB", type=float
    )
    capture: Path = _option(  # noqa: RUF009
        None, "save each faulty launch in DIR, for tilesan-replay", metavar="DIR"
    )
    coverage: bool = _option(
        False,
        "list every access that never ran, or never had a lane masked off",
        output=True,
        action="store_true",
    )
    baseline: Path = _option(  # noqa: RUF009
        None, "let the findings in FILE pass, so that only new ones fail", metavar="FILE"
    )
    write_baseline: Path = _option(  # noqa: RUF009
        None, "let every finding pass, and write them to FILE", output=True, metavar="FILE"
    )
    config: Path = _option(  # noqa: RUF009
        None, "read [tool.tilesan] from FILE (default: the nearest pyproject.toml)", metavar="FILE"
    )
    strict: bool = _option(False, "make warnings fail the run", action="store_true")
    keep_going: bool = _option(False, "drop a bad access and go on", action="store_true")
    addresses_only: bool = _option(
        False,
        "run only what feeds addresses, masks and branches: results are not computed, and meta "
        "and fake tensors work",
        action="store_true",
    )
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

    break_: str | Iterable[str] | None = _option(
        None,
        "open pdb in a kernel: at FILE:LINE, at FILE:LINE@PROGRAM, or at an `error`",
        metavar="WHERE",
        action="append",
    )

    # These two have no flag: _settings.resolve() works them out.
    project: Project = Project(os.sep)  # noqa: RUF009
    waivers: "Waivers | None" = None
    # The session has no outputs, but hands its launches to one that writes a trace.
    traces_for_others: bool = False

    def __post_init__(self) -> None:
        self._check_files()
        self._check_tracing()
        if self.capture is not None:
            # The script may change its folder.
            object.__setattr__(self, "capture", os.path.abspath(self.capture))
        for name in (*_CHOICES, "schedule"):
            if isinstance(word := getattr(self, name), str):
                object.__setattr__(self, name, word.lower())
        for name in ("coverage", "strict", "keep_going", "addresses_only"):
            if getattr(self, name) not in (True, False):
                raise TypeError(f"{name} must be True or False, not {getattr(self, name)!r}")
        limits = {"threads": _MOST_THREADS, "resident": _MOST_RESIDENT, "devices": _MOST_DEVICES}
        for name, most in limits.items():
            count = getattr(self, name)
            if count is not None and not (type(count) is int and 1 <= count <= most):
                hint = ", which is text" * isinstance(count, str)
                raise ValueError(f"{name} must be from 1 to {most}, not {count!r}{hint}")
        for name, (one, other) in _CHOICES.items():
            if (choice := getattr(self, name)) not in (one, other):
                raise ValueError(f"{name} must be {one!r} or {other!r}, not {choice!r}")
        object.__setattr__(self, "target", _targets.canonical(self.target))
        if self.break_ is not None:
            from tilesan._debug import places

            object.__setattr__(self, "break_", places.checked(self.break_))
        _schedule_number(self.schedule)
        # An iterator can be read only once, and cannot be sent to a child.
        kinds = _kinds.DEFAULT if self.checks is None else _kinds.select(self.checks)
        object.__setattr__(self, "checks", kinds or "no-all")

    def _check_files(self) -> None:
        users: dict[str, str] = {}
        for name, written in _FILES.items():
            if (path := getattr(self, name)) is None:
                continue
            if not isinstance(path, (str, os.PathLike)):
                raise TypeError(f"{name} must be a path, not {path!r}")
            if not (path := os.fspath(path)) or "\0" in path:
                raise ValueError(f"{name} must be a path, not {path!r}")
            if written and path == "-":
                object.__setattr__(self, name, path := "/dev/stdout")
            real = os.path.realpath(path)
            is_device = path.startswith("/dev/") and not path.startswith("/dev/shm/")
            for ending in (os.path.splitext(each)[1].lower() for each in (path, real)):
                # As in `--json train.py data.txt`, where the report's name was left out.
                if written and ending in _INPUTS and not is_device:
                    raise ValueError(f"the {written} would overwrite {_INPUTS[ending]}: {path}")
            other = users.setdefault(real, name)
            if other not in (name, "write_baseline") and not is_device:
                raise ValueError(f"{other} and {name} are the same file: {path}")

    def _check_tracing(self) -> None:
        limit = self.trace_limit
        if type(limit) not in (int, float) or not 0 < limit <= _MOST_TRACE_MIB:
            raise ValueError(
                f"trace_limit must be above 0 and at most {_MOST_TRACE_MIB} (MiB), not {limit!r}"
            )
        if self.programs is None:
            object.__setattr__(self, "programs", _USUAL_PROGRAMS)
        elif self.programs is not _USUAL_PROGRAMS:
            from tilesan._trace.programs import as_text

            object.__setattr__(self, "programs", as_text(self.programs))

    def check_script(self, script: str) -> None:
        """Raises ValueError if an output would take its place."""
        for name, written in _FILES.items():
            path = getattr(self, name)
            if written and path and os.path.realpath(path) == os.path.realpath(script):
                raise ValueError(f"the {written} would overwrite the script: {path}")

    def without_outputs(self) -> "Options":
        options = copy.copy(self)
        vars(options).update({o.name: o.default for o in fields(self) if o.metadata.get("output")})
        vars(options).update(traces_for_others=self.is_traced)
        return options

    def wants(self, kind: str, kernel: str | None, path: str, line: int, name: str = "") -> bool:
        """Whether to report an error that is met while a kernel is traced."""
        return kind in self.kinds and not (
            self.waivers and self.waivers.excuses(kind, kernel, path, line, name)
        )

    @property
    def chosen_programs(self) -> str | None:
        """None unless the user has chosen some."""
        return None if self.programs == _USUAL_PROGRAMS else str(self.programs)

    @property
    def is_traced(self) -> bool:
        return self.trace is not None or self.html is not None or self.traces_for_others

    @property
    def follows_launches(self) -> bool:
        """Whether Pallas launches too must go through `_launch.finish`, in the caller's thread."""
        return self.is_traced or self.capture is not None or bool(self.breaks)

    @functools.cached_property
    def breaks(self) -> tuple[str, ...]:
        return () if self.addresses_only else tuple(self.break_ or ())

    @functools.cached_property
    def kinds(self) -> frozenset[str]:
        return _kinds.select(self.checks or "default")

    @functools.cached_property
    def settings(self) -> tuple[_core.Setting, ...]:
        """What each launch is told: only what differs from the library's defaults."""
        values_and_defaults = {
            _core.THREADS: (self.threads or 0, 0),
            _core.KEEP_GOING: (int(self.keep_going), 0),
            _core.ADDRESSES_ONLY: (int(self.addresses_only), 0),
            _core.CHECKS: (_kinds.bits(self.kinds), _kinds.bits(_kinds.DEFAULT)),
            _core.SCHEDULE: (_schedule_number(self.schedule), _core.FORWARD),
            _core.RESIDENT: (self.resident or 0, 0),
            _core.RECORD: (int(self.capture is not None or bool(self.breaks)), 0),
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


FLAGS = {
    "--" + each.name.rstrip("_").replace("_", "-"): each
    for each in fields(Options)
    if each.metadata
}


def arguments() -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Each flag, its option and its keywords for argparse. One that is not given is None."""
    for flag, option in FLAGS.items():
        keywords = {key: value for key, value in option.metadata.items() if key != "output"}
        if "choices" in keywords:
            keywords["type"] = str.lower
        yield flag, option.name, {**keywords, "default": None}
        if keywords.get("action") == "store_true":
            undo = {"action": "store_false", "help": f"undo `{flag[2:]} = true` in the settings"}
            yield "--no-" + flag[2:], option.name, {**undo, "default": None}
