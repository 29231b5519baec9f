"""The accesses in a kernel's source that no specialisation of it has compiled.

A branch on a constant is gone before there is any IR, so only the source shows what it skipped.
"""

import ast
import functools
import re
import warnings
from collections.abc import Iterator

from tilesan import _sources

_LANGUAGES = ("tl", "gl", "ttgl", "pl", "plgpu", "pltpu", "plt", "pltriton")
_JIT = re.compile(r"(triton|gluon)\.jit\b")

# A line, a column and an operation.
Access = tuple[int, int, str]


def accesses_in(path: str, compiled: frozenset[int]) -> list[Access]:
    """Of the functions that have an access on one of the `compiled` lines, and of their helpers."""
    return _accesses(_sources.text(path), compiled)


# The JSON report is written anew at each finding.
@functools.lru_cache(4096)
def _accesses(source: str, compiled: frozenset[int]) -> list[Access]:
    functions = _functions(source)
    helpers = {each.name: each for each in functions if _is_jit(each)}
    pending = {function for line in compiled if (function := _innermost(functions, line))}
    seen, found = set(), set()
    while pending:
        seen.add(function := pending.pop())
        for lines, node in _parts(function):
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
                pending |= {helpers.get(node.func.id, function)} - seen
            elif compiled.isdisjoint(lines) and (operation := _operation(node, function)):
                found.add((node.lineno, node.col_offset + 1, operation))
    return sorted(found)


@functools.lru_cache(16)
def _functions(source: str) -> list[ast.FunctionDef]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            pending: list[ast.AST] = [ast.parse(source)]
    except (SyntaxError, ValueError, RecursionError):
        return []
    # Expressions hold no function, and are most of a file.
    for node in pending:
        pending += [each for each in ast.iter_child_nodes(node) if not isinstance(each, ast.expr)]
    return [node for node in pending if isinstance(node, ast.FunctionDef)]


def _lines(node: ast.stmt | ast.expr) -> range:
    return range(node.lineno, (node.end_lineno or node.lineno) + 1)


def _innermost(functions: list[ast.FunctionDef], line: int) -> ast.FunctionDef | None:
    return next((each for each in reversed(functions) if line in _lines(each)), None)


def _is_jit(function: ast.FunctionDef) -> bool:
    return any(_JIT.match(ast.unparse(each)) for each in function.decorator_list)


def _parts(node: ast.AST) -> Iterator[tuple[range, ast.expr]]:
    """Its calls and subscripts, each with the lines of its statement or of its block's header.

    Compilers differ in which of those lines they give.
    """
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.expr) or (
            isinstance(child, ast.stmt) and not hasattr(child, "body")
        ):
            for part in ast.walk(child):
                if isinstance(part, (ast.Call, ast.Subscript)):
                    yield _lines(child), part
        else:
            yield from _parts(child)


def _operation(node: ast.expr, function: ast.FunctionDef) -> str | None:
    if isinstance(node, ast.Subscript):
        if not _is_of_ref(node, function):
            return None
        return "store" if isinstance(node.ctx, ast.Store) else "load"
    if not isinstance(node, ast.Call) or not isinstance(node.func, ast.Attribute):
        return None
    name = "atomic" if node.func.attr.startswith("atomic_") else node.func.attr
    if name not in ("load", "store", "atomic"):
        return None
    return name if ast.unparse(node.func.value) in _LANGUAGES or _is_jit(function) else None


def _is_of_ref(node: ast.Subscript, function: ast.FunctionDef) -> bool:
    """By Pallas's custom, a parameter named `..._ref`. A lone index may pick from a tuple."""
    parameters = (each.arg for each in ast.walk(function.args) if isinstance(each, ast.arg))
    name = node.value.id if isinstance(node.value, ast.Name) else ""
    index = node.slice
    is_sliced = isinstance(index, (ast.Slice, ast.Tuple, ast.Call)) or ast.unparse(index) == "..."
    return name.endswith("_ref") and is_sliced and name in parameters
