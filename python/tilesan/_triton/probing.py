"""Runs Triton's front end again for the debugger, with a probe at each statement and assignment.

Triton's own names for values miss aliases, tuples and constexprs, so its scope is read instead. A
probe is a call, which takes values of any type, of a function that is only declared.
"""

import ast
import functools
import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout
from typing import Any

import triton.language as tl
from triton._C.libtriton import ir
from triton.compiler import CompilationError
from triton.compiler.code_generator import CodeGenerator

from tilesan import _generated
from tilesan._debug import pointers, values
from tilesan._debug.outline import (
    Call,
    Function,
    Outline,
    Part,
    Probe,
    Probed,
    Show,
    Statement,
    Variable,
    lines_of,
)
from tilesan._debug.places import Place
from tilesan._errors import Unsupported
from tilesan._kernel import Kernel
from tilesan._patching import replace
from tilesan._triton import frontend

_DTYPES = {
    "int1": "bool",
    "fp8e4nv": "float8_e4m3fn",
    "fp8e5": "float8_e5m2",
    "bf16": "bfloat16",
    **{f"fp{bits}": f"float{bits}" for bits in (16, 32, 64)},
}
_MEMORIES = ("shared_memory_descriptor", "tensor_memory_descriptor")


def _dtype(dtype: Any) -> str:
    return "uint64" if dtype.is_ptr() else _DTYPES.get(dtype.name, dtype.name)


def _element(dtype: Any) -> tuple[str, int]:
    return _dtype(dtype), 8 if dtype.is_ptr() else max(dtype.primitive_bitwidth // 8, 1)


def _window(block: Any) -> Show:
    return pointers.descriptor(*_element(block.element_ty), tuple(map(int, block.shape)))


def _leaf(value: Any) -> Show | None:
    """Of a value whose `handle` has all that there is to show."""
    kind = type(value).__name__
    if isinstance(value, tl.tensor) and value.dtype.is_ptr():
        element = value.dtype.element_ty
        return _window(element) if element.is_block() else pointers.tile(*_element(element))
    if isinstance(value, tl.tensor) or kind in _MEMORIES:
        return values.array(_dtype(value.dtype))
    if kind in ("tensor_descriptor", "tensor_descriptor_base"):
        return _window(value.type.block_type)
    return None


def _describe(value: Any, handles: list[Any]) -> Show:
    if isinstance(value, tl.constexpr):
        return _describe(value.value, handles)
    if isinstance(value, tl.tuple):
        items = [_describe(each, handles) for each in value.values]
        fields = value.type.fields
        return values.named_tuple("Tuple", fields, items) if fields else values.sequence(items)
    if not isinstance(value, tl.core.base_value):
        return values.constant(value)
    if (show := _leaf(value)) is not None:
        handles.append(value.handle)
        return show
    kind = type(value)
    if not getattr(kind, "__triton_aggregate__", False):
        return values.constant(values.Unshown(kind.__name__))
    fields = {name: _describe(getattr(value, name), handles) for name, _ in value.type.fields}
    return values.record(kind.__name__, fields)


def _is_same(a: Any, b: Any) -> bool:
    """Triton 3.6 copies its scope for each branch."""
    if isinstance(a, tl.tensor) and isinstance(b, tl.tensor):
        return bool(a.handle.id() == b.handle.id() and a.type == b.type)
    return a is b


def _is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


class _Prober:
    """Writes the probes of one function, for its code generator."""

    def __init__(self, generator: Any, outline: Outline, wanted: Sequence[Place]) -> None:
        self._generator, self._outline = generator, outline
        self._definition = generator.jit_fn.parse().body[0]
        code, offset = generator.jit_fn.fn.__code__, generator.begin_line
        self._function = Function(
            generator.file_name,
            code.co_name,
            code.co_firstlineno,
            generator.function_name,
            generator.jit_fn.get_capture_scope(),
        )
        lines = range(offset + 1, offset + self._definition.end_lineno + 1)
        self._insists = any(p.line in lines and p.is_in(generator.file_name) for p in wanted)
        # For each unfinished block, the values that its probes have kept so far.
        self._scopes: list[dict[str, Any]] = []
        self._statements: list[ast.stmt] = []

    def block(self, statements: Sequence[ast.stmt], visit: Any) -> None:
        parent = self._statements[-1] if self._statements else None
        self._scopes.append(dict(self._scopes[-1]) if self._scopes else {})
        if parent is None:
            self._emit(Call(self._function))
        self._keep_changes()
        if parent is None:
            self._arrive(self._definition)
        for statement in statements:
            self._statement(statement, visit)
            if isinstance(statement, ast.Return):
                break
        else:
            if parent is None:
                self._leave(statements[-1])
            elif isinstance(parent, ast.For | ast.While):
                self._arrive(parent)
        self._scopes.pop()

    def visited(self, node: ast.AST) -> None:
        """A function ends only after the calls in what it returns."""
        current = self._statements[-1] if self._statements else None
        if isinstance(current, ast.Return) and node is current.value:
            self._leave(current)

    def _statement(self, statement: ast.stmt, visit: Any) -> None:
        if not _is_docstring(statement):
            self._arrive(statement)
        if isinstance(statement, ast.Return) and statement.value is None:
            self._leave(statement)
        self._statements.append(statement)
        visit(self._generator, [statement])
        self._statements.pop()
        if isinstance(statement, ast.For) and isinstance(statement.target, ast.Name):
            # Triton leaves a placeholder there. The last turn's value is still kept.
            self._scopes[-1][statement.target.id] = self._generator.lscope.get(statement.target.id)
        if not isinstance(statement, ast.Return):
            self._keep_changes()

    def _arrive(self, statement: ast.stmt, returns: bool = False) -> None:
        lines = lines_of(statement, self._generator.begin_line)
        self._emit(Statement(self._function, lines, returns))

    def _leave(self, last: ast.stmt) -> None:
        self._arrive(last, returns=True)
        self._emit(Call(self._function, is_over=True))

    def _keep_changes(self) -> None:
        kept = self._scopes[-1]
        for name, value in self._generator.lscope.items():
            if name in kept and _is_same(kept[name], value):
                continue
            kept[name] = value
            handles: list[Any] = []
            variable = Variable(self._function, name, _describe(value, handles))
            for index in range(len(handles) or 1):
                self._emit(Part(variable, index), handles[index : index + 1])

    def _emit(self, probe: Probe, handles: Sequence[Any] = ()) -> None:
        builder, module = self._generator.builder, self._generator.module
        types = [handle.get_type() for handle in handles]
        name = "tilesan_probe_" + "".join(map(str, types)).encode().hex()
        if not module.has_function(name):
            # The generator's own builder would put it into the block at hand.
            apart, signature = (
                ir.builder(self._generator.context),
                builder.get_function_ty(types, []),
            )
            module.push_back(
                apart.get_or_insert_function(module, name, signature, "private", False)
            )
        call = builder.call(module.get_function(name), list(handles))
        numbers = (*self._outline.number(probe), self._insists)
        for key, number in zip(("slot", "tag", "insists"), numbers, strict=True):
            call.set_attr(f"tilesan.{key}", builder.get_int32_attr(int(number)))


@contextmanager
def _probing(outline: Outline, wanted: Sequence[Place]) -> Iterator[None]:
    real_block, real_visit = CodeGenerator.visit_compound_statement, CodeGenerator.visit_Return

    def visit_block(generator: Any, statements: Any) -> None:
        state, path = vars(generator), generator.file_name
        if path.startswith(frontend.LIBRARY_PATH) or _generated.is_compilers(path):
            real_block(generator, statements)
            return
        if "_tilesan_prober" not in state:
            state["_tilesan_prober"] = _Prober(generator, outline, wanted)
        if statements:
            state["_tilesan_prober"].block(statements, real_block)

    def visit_return(generator: Any, node: ast.Return) -> None:
        prober, visit = vars(generator).get("_tilesan_prober"), generator.visit

        def visit_and_tell(inner: ast.AST) -> Any:
            value = visit(inner)
            if prober is not None and inner is not None:
                prober.visited(inner)
            return value

        with ExitStack() as undo:
            replace(undo, generator, "visit", visit_and_tell)
            real_visit(generator, node)

    # The kernel has printed and warned once already.
    with ExitStack() as undo, redirect_stdout(io.StringIO()), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        replace(undo, CodeGenerator, "visit_compound_statement", visit_block)
        replace(undo, CodeGenerator, "visit_Return", visit_return)
        yield


def _probe(source: Any, target: Any, options: dict[str, Any], wanted: Sequence[Place]) -> Probed:
    outline = Outline()
    try:
        text, _ = frontend.translate(source, target, options, _probing(outline, wanted))
    except (CompilationError, RuntimeError) as error:
        cause: BaseException = error
        while cause.__cause__ is not None:
            cause = cause.__cause__
        reason = getattr(cause, "error_message", None) or cause
        raise Unsupported(f"Triton refuses it with probes: {reason}") from error
    name, text = _generated.relocate(source.fn.fn.__code__.co_filename, source.name, text)
    return Probed(Kernel(name, text, frontend.LIBRARY_PATH), outline)


class Specialised(Kernel):
    """A kernel that several sources may share, with the twin of one: their constexprs differ."""

    def __init__(self, shared: Kernel, source: Any, target: Any, options: dict[str, Any]) -> None:
        vars(self).update(vars(shared))
        self._owner = shared
        self.probe = functools.partial(_probe, source, target, options)

    def __del__(self, destroy: Any = None) -> None:
        """The handle is the owner's."""
