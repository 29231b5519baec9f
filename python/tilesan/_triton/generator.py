"""Running Triton's code generator, for IR from before any pass and in MLIR's generic form."""

import inspect
import os
from contextlib import ExitStack
from typing import Any

from triton._C.libtriton import ir
from triton.compiler import CompilationError
from triton.compiler.code_generator import CodeGenerator
from triton.compiler.compiler import filter_traceback

from tilesan._patching import replace
from tilesan._triton import hints

_NO_LINES = "TRITON_DISABLE_LINE_INFO"
_KNOWS_COLUMNS = "begin_col" in inspect.signature(CodeGenerator).parameters
_real_visit = CodeGenerator.visit


def _indentation(generator: Any) -> int:
    state = vars(generator)
    if "_tilesan_indentation" not in state:
        lines = (line for line in generator.jit_fn.raw_src if line.lstrip().startswith("def "))
        line = next(lines, "")
        state["_tilesan_indentation"] = len(line) - len(line.lstrip())
    return int(state["_tilesan_indentation"])


def _visit(generator: Any, node: Any) -> Any:
    """Give each operation the line and 1-based column of its own node, as Triton 3.8 does.

    Before that, columns count from 0 in the dedented source, and a node's location stays in
    force after it has been visited, so a call is blamed on its last argument.
    """
    if not hasattr(node, "col_offset"):
        return _real_visit(generator, node)
    outer, column = generator.builder.get_loc(), node.col_offset
    node.col_offset += _indentation(generator) + 1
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


def generate(source: Any, target: Any, backend: Any, parsed: Any) -> str:
    with ExitStack() as undo:
        if _NO_LINES in os.environ:
            undo.callback(os.environ.__setitem__, _NO_LINES, os.environ.pop(_NO_LINES))
        if not _KNOWS_COLUMNS:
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
