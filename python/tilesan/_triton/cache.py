"""Keeping the front end's text on disk, as it takes longer to make than most launches take."""

import copy
import functools
import glob
import hashlib
import os
import sys
import types
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any

import triton
from triton._C import libtriton

from tilesan import _store
from tilesan._cuda import hardware
from tilesan._patching import replace
from tilesan._triton import fingerprint

# Ours that decide a text or its key.
_OWN_FILES = ("cache.py", "fingerprint.py", "frontend.py", "generator.py", "hints.py")
# Autotuners try many values of these, which few kernels' texts depend on.
_TUNED = ("num_warps", "num_stages", "maxnreg")
_FRONT_END = {
    "triton.compiler.code_generator": "CodeGenerator",
    "triton.language.core": "tensor",
    "triton.language.semantic": "TritonSemantic",
}


def _sources(folder: str) -> Iterator[str]:
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(set(folders) - {"__pycache__", "include"})
        yield from (os.path.join(parent, name) for name in sorted(files) if name.endswith(".py"))


@functools.cache
def _installation() -> bytes | None:
    """By contents, so that a cache stays good when the same packages are installed again."""
    folder = triton.__path__[0]
    # Triton's library is too large to read, but its installer recorded a hash of it.
    records = sorted(glob.glob(f"{glob.escape(os.path.dirname(folder))}/*triton*.dist-info/RECORD"))
    own = [os.path.join(os.path.dirname(__file__), name) for name in _OWN_FILES]
    try:
        library = os.stat(libtriton.__file__)
        stamp = sys.version, folder, library.st_size, None if records else library.st_mtime_ns
        digest = hashlib.sha256(ascii(stamp).encode())
        for path in (*own, *records, *_sources(folder)):
            with open(path, "rb") as file:
                digest.update(file.read())
    except OSError:
        return None
    return digest.digest()


def _patches() -> list[Any]:
    """The methods that other packages have put into the front end."""
    return [
        (name, method)
        for module, owner in _FRONT_END.items()
        for name, method in vars(getattr(sys.modules.get(module), owner, object)).items()
        if type(method) is types.FunctionType and not fingerprint.has_settled_code(method)
    ]


def _key(source: Any, target: Any, options: Any) -> bytes | None:
    if (installation := _installation()) is None:
        return None
    environment = sorted(
        (name, os.environ[name])
        for name in os.environ
        if name.startswith("TRITON_") and not name.endswith(("_DIR", "_HOME"))
    )
    knobs = vars(triton.knobs.language), triton.knobs.compilation.allow_non_constexpr_globals
    targets = target, hardware.current().name
    others = {name: value for name, value in vars(options).items() if name not in _TUNED}
    return fingerprint.digest(installation, environment, knobs, targets, _patches(), others, source)


def _noting_reads(options: Any, notes: list[object]) -> Any:
    """A copy that tells whether a tuned option was looked at."""

    def read(instance: Any, name: str) -> Any:
        if name in _TUNED or name == "__dict__":
            notes.append(name)
        return object.__getattribute__(instance, name)

    twin = copy.copy(options)
    kind = type(type(options).__name__, (type(options),), {"__getattribute__": read})
    object.__setattr__(twin, "__class__", kind)
    return twin


def _note_warnings(undo: ExitStack, notes: list[object]) -> None:
    real_warn, real_warn_explicit = warnings.warn, warnings.warn_explicit

    def warn(
        message: Any, category: Any = None, stacklevel: int = 1, *more: Any, **named: Any
    ) -> None:
        notes.append(message)
        real_warn(message, category, stacklevel + 1, *more, **named)

    def warn_explicit(*args: Any, **kwargs: Any) -> None:
        notes.append(args)
        real_warn_explicit(*args, **kwargs)

    replace(undo, warnings, "warn", warn)
    replace(undo, warnings, "warn_explicit", warn_explicit)
    replace(undo, triton.language.core, "warn", warn)


def text_of(source: Any, target: Any, options: Any, generate: Callable[[Any], str]) -> str:
    """What `generate` makes of the options. It always runs for a kernel that warns or prints."""
    root = _store.folder()
    if root is None or (general := _key(source, target, options)) is None:
        return generate(options)
    tuned = [getattr(options, name, None) for name in _TUNED]
    particular = hashlib.sha256(general + ascii(tuned).encode()).digest()
    if not triton.knobs.compilation.always_compile and (
        text := _store.read(root, general) or _store.read(root, particular)
    ):
        return text
    warned: list[object] = []
    looked_at: list[object] = []
    with ExitStack() as undo:
        _note_warnings(undo, warned)
        text = generate(_noting_reads(options, looked_at))
    if not warned:
        _store.write(root, particular if looked_at else general, text)
    return text
