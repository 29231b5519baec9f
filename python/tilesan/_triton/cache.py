"""Keeping the front end's text on disk, as it takes longer to make than most launches take."""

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
from triton.compiler.code_generator import CodeGenerator
from triton.language.semantic import TritonSemantic

from tilesan import _store
from tilesan._patching import replace
from tilesan._triton import driver, fingerprint

# Ours that decide a text or its key.
_OWN_FILES = ("cache.py", "fingerprint.py", "frontend.py", "hints.py")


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
        for owner in (CodeGenerator, TritonSemantic, triton.language.tensor)
        for name, method in vars(owner).items()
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
    targets = target, driver.current_target()
    return fingerprint.digest(
        installation, environment, knobs, targets, _patches(), options, source
    )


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


def text_of(source: Any, target: Any, options: Any, generate: Callable[[], str]) -> str:
    """What `generate` gives. It runs every time for a kernel that warns as it is compiled."""
    root = _store.folder()
    if root is None or (key := _key(source, target, options)) is None:
        return generate()
    if not triton.knobs.compilation.always_compile and (text := _store.read(root, key)):
        return text
    warned: list[object] = []
    with ExitStack() as undo:
        _note_warnings(undo, warned)
        text = generate()
    if not warned:
        _store.write(root, key, text)
    return text
