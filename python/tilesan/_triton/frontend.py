"""Getting a kernel's IR from Triton's front end: before any pass, and in MLIR's generic form."""

import functools
import os
import threading
from contextlib import ExitStack
from typing import Any

import triton
from triton._C.libtriton import ir
from triton.compiler import CompilationError, make_backend
from triton.compiler.code_generator import CodeGenerator
from triton.compiler.compiler import filter_traceback

from tilesan._patching import replace
from tilesan._triton import cache, hints

LIBRARY_PATH = os.path.join(os.path.dirname(triton.__file__), "")

_NO_LINES = "TRITON_DISABLE_LINE_INFO"
# Device asserts exist only with debug on, and the overflow asserts would fire on intended wraps.
_OVERRIDES = {"debug": True, "sanitize_overflow": False, "instrumentation_mode": ""}

_real_visit = CodeGenerator.visit
_translating = threading.RLock()
os.register_at_fork(after_in_child=_translating._at_fork_reinit)  # type: ignore[attr-defined]


def quiet_backend(backend: Any) -> Any:
    """Make `backend` keep quiet about the default of FP fusion, which only real compiles use."""
    parse_options = backend.parse_options

    def parse_quietly(options: dict[str, Any]) -> Any:
        if options.get("enable_fp_fusion") is None:
            options = {**options, "enable_fp_fusion": triton.knobs.language.default_fp_fusion}
        return parse_options(options)

    backend.parse_options = parse_quietly
    return backend


def _indentation(function: Any) -> int:
    lines = (line for line in function.raw_src if line.lstrip().startswith("def "))
    line = next(lines, "")
    return len(line) - len(line.lstrip())


def _visit(generator: Any, node: Any) -> Any:
    """Give each operation the line and 1-based column of its own node, as Triton 3.8 does.

    Before that, columns count from 0 in the dedented source, and a node's location stays in
    force after it has been visited, so a call is blamed on its last argument.
    """
    if hasattr(generator, "begin_col") or not hasattr(node, "col_offset"):
        return _real_visit(generator, node)
    outer, column = generator.builder.get_loc(), node.col_offset
    node.col_offset += _indentation(generator.jit_fn) + 1
    try:
        return _real_visit(generator, node)
    except CompilationError as error:
        if error.node is node:
            node.col_offset = column
            error.message = error._format_message()
        raise
    finally:
        node.col_offset = column
        generator.builder.set_loc(outer)


def _generate(source: Any, target: Any, backend: Any, parsed: Any) -> str:
    with ExitStack() as undo:
        if _NO_LINES in os.environ:
            undo.callback(os.environ.__setitem__, _NO_LINES, os.environ.pop(_NO_LINES))
        replace(undo, CodeGenerator, "visit", _visit)
        hints.mark(undo)
        context = ir.context()
        ir.load_dialects(context)
        backend.load_dialects(context)
        implementation = backend.get_codegen_implementation(parsed)
        try:
            module = source.make_ir(
                target, parsed, implementation, backend.get_module_map(), context
            )
        except Exception as error:
            filter_traceback(error)
            raise
        module.context = context
        # There is no switch for the generic form, but MLIR uses it for a module that fails
        # verification, as one with an attribute of no dialect does.
        module.set_attr("generic", ir.builder(context).get_int32_attr(1))
        return str(module.str())


def translate(source: Any, target: Any, options: dict[str, Any]) -> tuple[str, Any]:
    """The IR of an ASTSource, and the options as Triton completes them."""
    backend = quiet_backend(make_backend(target))
    parsed = backend.parse_options({**options, **_OVERRIDES})
    generate = functools.partial(_generate, source, target, backend)
    with _translating:
        text = cache.text_of(source, target, parsed, generate)
    return text, backend.parse_options(options)


def is_generic(text: str) -> bool:
    return '"builtin.module"' in text
