"""The options of a run: those that were given, over those of `[tool.tilesan]`."""

import codecs
import dataclasses
import importlib.util
import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from tilesan import _kinds
from tilesan._options import FLAGS, Options
from tilesan._project import Project, folders_above

if TYPE_CHECKING:
    from tilesan._waivers import Suppression, Waivers

_OPTIONS = {option.name for option in FLAGS.values()}
# As a setting, `write-baseline` would pass every run.
_ONLY_GIVEN = ("config", "write-baseline", "break")
_KEYS = [flag[2:] for flag in FLAGS if flag[2:] not in _ONLY_GIVEN] + ["suppress"]
_PATHS = ("json", "sarif", "trace", "html", "capture", "baseline")
_RULE_KEYS = ("kind", "kernel", "path", "reason")
# Most files fail this, and are then neither parsed nor blamed for their syntax.
_MAY_HAVE_TABLE = re.compile(r"""tool["'\s]*(?:\.["'\s]*|[\]=].*)tilesan""", re.DOTALL | re.I)
_BOOLEAN = re.compile(r"(?<==)[ \t]*(?:true|false)(?=[ \t]*(?:[#,}]|$))", re.MULTILINE | re.I)


def resolve(
    given: Mapping[str, Any], start: str | None = None, outer: Options | None = None
) -> Options:
    """Raises ValueError, or TypeError for what was given.

    `outer` are the options of an enclosing session. That one writes the settings' outputs, and what
    it excuses stays excused, unless this is another project.
    """
    given = {"break_" if name == "break" else name: each for name, each in given.items()}
    for name in given.keys() - _OPTIONS:
        nearest = _kinds.nearest(name, _OPTIONS)
        raise TypeError(f"there is no option {name!r}; the nearest is {nearest!r}")
    # An iterator among them can be read only once.
    checked = Options(**given)
    given = {name: getattr(checked, name) for name in given}
    path, table, project = _find(checked.config, start or _working_folder())
    with _blaming(f"{path}: [tool.tilesan]"):
        settings = _options_in(table, project)
        suppressions = _suppressions(table.get("suppress", []))
    if outer is not None:
        settings = dataclasses.replace(settings.without_outputs(), break_=outer.break_)
        if outer.capture and not given.get("capture"):
            given = {**given, "capture": outer.capture}
    options = dataclasses.replace(settings, **given, project=project, traces_for_others=False)
    if options.capture is not None:
        _check_folder(os.fspath(options.capture))
    if given.get("break_") and options.addresses_only:
        raise ValueError("break needs the kernel's values, which addresses-only does not compute")
    if options.break_ and importlib.util.find_spec("numpy") is None:
        raise ValueError("break shows values as NumPy arrays: install numpy")
    is_own = given.keys() & {"config", "baseline", "write_baseline"}
    if outer is not None and not is_own and (project == outer.project or not table):
        return dataclasses.replace(options, waivers=outer.waivers)
    return dataclasses.replace(options, waivers=_waivers(options, suppressions))


def _check_folder(path: str) -> None:
    """It is made only when there is something to put in it, which would be late to complain."""
    nearest = next(filter(os.path.lexists, (path, *folders_above(os.path.dirname(path)))))
    if not os.path.isdir(nearest):
        raise ValueError(f"cannot save captures in {path}: {nearest} is not a folder")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise ValueError(f"cannot save captures in {path}: {nearest} cannot be written to")


def _working_folder() -> str:
    try:
        return os.getcwd()
    except OSError:
        return os.sep


@contextmanager
def _blaming(place: str) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        raise ValueError(f"{place}: {error}") from None


def _find(config: Any, start: str) -> tuple[str, dict[str, Any], Project]:
    if config is None:
        for folder in folders_above(start):
            path = os.path.join(folder, "pyproject.toml")
            if os.path.isfile(path) and (table := _table_in(path)) is not None:
                return path, table, Project(folder)
    elif (path := os.fspath(config)) != os.devnull:
        if (table := _table_in(path)) is None:
            raise ValueError(f"{path} has no [tool.tilesan] table")
        return path, table, Project(os.path.realpath(os.path.dirname(path)))
    return "", {}, Project.around(start)


def _table_in(path: str) -> dict[str, Any] | None:
    try:
        with open(path, "rb") as file:
            data = file.read()
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    # A stray byte is most likely in a comment or an author's name.
    text = data.decode("utf-16" if is_wide else "utf-8-sig", "replace")
    if not _MAY_HAVE_TABLE.search(text):
        return None
    with _blaming(path):
        tools = _values_of("tool", _parse(text))
        tables = [table for each in tools for table in _values_of("tilesan", each)]
        if not all(isinstance(table, dict) for table in tables):
            raise ValueError("tool.tilesan must be a table, written [tool.tilesan]")
        return _with_lower_keys(*tables) if tables else None


def _parse(text: str) -> dict[str, Any]:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    text = re.sub(r"\r+\n?", "\n", text)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        # `True`, as Python spells it.
        return tomllib.loads(_BOOLEAN.sub(lambda word: word[0].lower(), text))


def _values_of(name: str, table: Any) -> list[Any]:
    items = table.items() if isinstance(table, dict) else ()
    return [value for key, value in items if key.lower() == name]


def _with_lower_keys(*tables: dict[str, Any]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for table in tables:
        for key, value in table.items():
            if (earlier := merged.get(key.lower())) is None:
                merged[key.lower()] = value
            elif key.lower() == "suppress" and type(earlier) is type(value) is list:
                earlier += value
            else:
                raise ValueError(f"{key.lower()!r} is set twice")
    return merged


def _check_key(key: str, keys: Any) -> None:
    if key not in keys:
        raise ValueError(f"there is no key {key!r}; the nearest is {_kinds.nearest(key, keys)!r}")


def _options_in(table: dict[str, Any], project: Project) -> Options:
    values: dict[str, Any] = {}
    for key, value in table.items():
        name = key.replace("-", "_")
        if (spelling := key.replace("_", "-")) in _ONLY_GIVEN:
            raise ValueError(f"{key!r} is not a setting: give --{spelling} on the command line")
        _check_key(spelling if spelling in _KEYS else key, _KEYS)
        if name in values:
            raise ValueError(f"{spelling!r} is set twice")
        if name in _PATHS and isinstance(value, str) and value:
            value = os.path.join(project.root, value)
        values[name] = value
    values.pop("suppress", None)
    return Options(**values)


def _suppressions(rules: Any) -> list["Suppression"]:
    if not isinstance(rules, list) or not all(isinstance(rule, dict) for rule in rules):
        raise ValueError(
            "suppress must be a list of tables, each written [[tool.tilesan.suppress]]"
        )
    found = []
    for number, rule in enumerate(rules, 1):
        with _blaming(f"suppression {number}"):
            found.append(_suppression(_with_lower_keys(rule)))
    return found


def _suppression(rule: dict[str, Any]) -> "Suppression":
    from tilesan._waivers import Suppression, path_pattern

    for key in rule:
        _check_key(key, _RULE_KEYS)
    kinds, kernels, paths = (_words(rule, key) for key in _RULE_KEYS[:3])
    if not (kinds or kernels or paths):
        raise ValueError("it needs a kind, a kernel or a path")
    return Suppression(_kinds.named(kinds or ["all"]), kernels, list(map(path_pattern, paths)))


def _words(rule: dict[str, Any], key: str) -> list[str]:
    if key not in rule:
        return []
    words = rule[key] if isinstance(rule[key], list) else [rule[key]]
    # An empty one would stand for everything.
    if not words or not all(isinstance(word, str) and word.strip() for word in words):
        raise ValueError(f"{key} must be a name or a list of names, not {rule[key]!r}")
    return words


def _waivers(options: Options, suppressions: list["Suppression"]) -> "Waivers | None":
    if not suppressions and options.baseline is None and options.write_baseline is None:
        return None
    from tilesan import _baseline
    from tilesan._waivers import Waivers

    if options.write_baseline is None:
        known = [] if options.baseline is None else _baseline.read(os.fspath(options.baseline))
        return Waivers(options.project, suppressions, known)
    if _baseline.has_contents(path := os.fspath(options.write_baseline)):
        _baseline.read(path)  # lest something else be overwritten
    return Waivers(options.project, suppressions, None)
