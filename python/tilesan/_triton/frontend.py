"""Getting a kernel's IR: from the cache, or else from Triton's front end."""

import os
import threading
from contextlib import nullcontext
from typing import Any

import triton
from triton.compiler import make_backend

from tilesan import _session
from tilesan._triton import cache

LIBRARY_PATH = os.path.join(os.path.dirname(triton.__file__), "")

# Device asserts exist only with debug on, and the overflow asserts would fire on intended wraps.
_OVERRIDES = {"debug": True, "sanitize_overflow": False, "instrumentation_mode": ""}

_translating = _session.held_over_forks(threading.RLock())


def quiet_backend(backend: Any) -> Any:
    """Make `backend` keep quiet about the default of FP fusion, which only real compiles use."""
    parse_options = backend.parse_options

    def parse_quietly(options: dict[str, Any]) -> Any:
        if options.get("enable_fp_fusion") is None:
            options = {**options, "enable_fp_fusion": triton.knobs.language.default_fp_fusion}
        return parse_options(options)

    backend.parse_options = parse_quietly
    return backend


def translate(
    source: Any, target: Any, options: dict[str, Any], changes: Any = None
) -> tuple[str, Any]:
    """The IR of an ASTSource, and the options as Triton completes them.

    `changes` is a context in which the front end gives another text, which is not for the cache.
    """
    backend = quiet_backend(make_backend(target))
    parsed = backend.parse_options({**options, **_OVERRIDES})

    def generate(settled: Any) -> str:
        from tilesan._triton import generator  # Triton's brings in all of Gluon

        return generator.generate(source, target, backend, settled)

    with _translating, changes or nullcontext():
        text = generate(parsed) if changes else cache.text_of(source, target, parsed, generate)
    return text, backend.parse_options(options)


def is_generic(text: str) -> bool:
    return '"builtin.module"' in text
