"""The function that is swept: loading it, and writing a test that calls it."""

import importlib
import importlib.machinery
import importlib.util
import keyword
import os
import re
import sys
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from tilesan import _kinds
from tilesan._options import FLAGS
from tilesan._sweep import weightless
from tilesan._sweep.space import literal

# They say where the report goes or how launches are watched, and not what a test would find.
_NOT_FOR_A_TEST = {"programs", "trace_limit", "capture", "break_", "threads"} | {
    option.name for option in FLAGS.values() if option.metadata.get("output")
}
_MODULE_IN_LITERAL = re.compile(r"([a-z_]\w*)\.[\w.]+")


class Target(NamedTuple):
    function: Callable[..., object]
    name: str
    # The lines by which a test gets it.
    imports: tuple[str, ...]

    @classmethod
    def of(cls, function: Callable[..., object]) -> "Target":
        if not callable(function):
            raise TypeError(f"a function is needed to sweep, not {function!r}")
        name, module = getattr(function, "__name__", ""), getattr(function, "__module__", "")
        if module != "__main__" and getattr(sys.modules.get(module), name, None) is function:
            return cls(function, name, (f"from {module} import {name}",))
        return cls(function, name if name.isidentifier() else "function", ())

    def test(self, arguments: Mapping[str, Any], given: Mapping[str, Any], is_fake: bool) -> str:
        options = {name: each for name, each in given.items() if name not in _NOT_FOR_A_TEST}
        options |= {"addresses_only": True} if is_fake else {}
        named = (_MODULE_IN_LITERAL.fullmatch(literal(each)) for each in arguments.values())
        modules = {"tilesan", *(match[1] for match in named if match)}
        imports = [f"import {module}" for module in sorted(modules)]
        imports += [weightless.IMPORT] * is_fake + list(self.imports)
        numbers = [f"{name}_{each}" for name, each in arguments.items() if type(each) is int]
        title = re.sub(r"\W", "_", "_".join(["test", self.name, *numbers]))
        checking = f"tilesan.checking({_keywords(options)}) as report"
        call = [f"{self.name}({_keywords(arguments)})"]
        if is_fake:
            call = [f"with {weightless.CONTEXT}:", "    " + call[0]]
        body = [f"with {checking}:", *("    " + line for line in call)]
        body.append("assert report.exit_status == 0, str(report)")
        return "\n".join(
            [*imports, "", "", f"def {title}():", *("    " + line for line in body), ""]
        )


def _keywords(values: Mapping[str, Any]) -> str:
    values = {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in values.items()}
    return ", ".join(f"{name}={literal(value)}" for name, value in values.items())


class NotFound(ValueError):
    pass


def load(text: str) -> Target:
    """From FILE.py:FUNCTION or MODULE:FUNCTION. Raises NotFound, or whatever the import does."""
    place, _, name = text.rpartition(":")
    place = place.removesuffix(":")  # as pytest writes it
    if not place or not all(map(str.isidentifier, name.split("."))):
        raise NotFound(f"{text!r} is not of the form FILE.py:FUNCTION")
    is_file = place.endswith(".py") or os.sep in place
    module, function = _import_file(place) if is_file else (place, _import_module(place))
    for part in name.split("."):
        if not hasattr(function, part):
            own = [each for each in dir(function) if callable(getattr(function, each, None))]
            nearest = f"; the nearest is {_kinds.nearest(part, own)!r}" if own else ""
            raise NotFound(f"{place} has no function {part!r}{nearest}")
        function = getattr(function, part)
    if not callable(function):
        raise NotFound(f"{text} is not a function")
    top = name.partition(".")[0]
    if module is None:
        return Target(
            function, name, ("import runpy", "", f"{top} = runpy.run_path({place!r})[{top!r}]")
        )
    return Target(function, name, (f"from {module} import {top}",))


def _import_module(name: str) -> Any:
    sys.path.insert(0, os.getcwd())
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if error.name and f"{name}.".startswith(f"{error.name}."):
            raise NotFound(f"there is no module {name!r}") from None
        raise


def _import_file(path: str) -> tuple[str | None, Any]:
    """Not as `__main__`. Also gives the name that imports it, if there is one."""
    if not os.path.isfile(path):
        raise NotFound(f"there is no file {path!r}")
    folder, file = os.path.split(absolute := os.path.abspath(path))
    parts = [file.removesuffix(".py")]
    while os.path.isfile(os.path.join(folder, "__init__.py")) and folder != os.sep:
        folder, package = os.path.split(folder)
        parts.insert(0, package)
    sys.path.insert(0, folder)
    sys.argv = [path]
    is_named = all(part.isidentifier() and not keyword.iskeyword(part) for part in parts)
    if is_named and file.endswith(".py") and parts[0] not in sys.modules:
        return ".".join(parts), importlib.import_module(".".join(parts))
    loader = importlib.machinery.SourceFileLoader("_swept", absolute)
    spec = importlib.machinery.ModuleSpec(loader.name, loader, origin=absolute)
    spec.has_location = True
    module = sys.modules[loader.name] = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    return None, module
