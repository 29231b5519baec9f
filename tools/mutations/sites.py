"""The places in a module where a fault can be planted, and the source with one planted."""

import ast
import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass

# A node of the source, and what takes its place.
_Edit = tuple[ast.expr, ast.expr]

# Where `mask` stands among the positional arguments.
_MASK_POSITIONS = {"load": 1, "store": 2} | {
    f"atomic_{operation}": 2 for operation in ("add", "and", "max", "min", "or", "xchg", "xor")
}
_MASKING = ("mask", "other", "boundary_check", "padding_option")
_LOOSER: dict[type, type] = {ast.Lt: ast.LtE, ast.Gt: ast.GtE}
_UNFILLED = {"zeros": "empty", "zeros_like": "empty_like", "new_zeros": "new_empty"}


@dataclass(frozen=True)
class Site:
    kind: str
    function: ast.FunctionDef
    old: ast.expr
    new: ast.expr

    @property
    def key(self) -> tuple[str, int, int]:
        return self.kind, self.old.lineno, self.old.col_offset

    def planted_in(self, source: str) -> str:
        """Every line keeps its number."""
        lines, old = source.encode().splitlines(keepends=True), self.old
        last = old.end_lineno or old.lineno
        before = b"".join(lines[: old.lineno - 1]) + lines[old.lineno - 1][: old.col_offset]
        after = lines[last - 1][old.end_col_offset :] + b"".join(lines[last:])
        padding = "\n" * (last - old.lineno)
        return f"{before.decode()}({ast.unparse(self.new)}{padding}){after.decode()}"


def _names(*nodes: ast.AST) -> list[ast.Name]:
    return [name for node in nodes for name in ast.walk(node) if isinstance(name, ast.Name)]


def _operation(node: ast.AST) -> str:
    """`load` for `tl.load(...)`."""
    called = ast.unparse(node.func) if isinstance(node, ast.Call) else ""
    return called.removeprefix("tl.") if called.startswith("tl.") else ""


def _accesses(function: ast.FunctionDef) -> Iterator[ast.Call]:
    for node in ast.walk(function):
        if isinstance(node, ast.Call) and _operation(node) in _MASK_POSITIONS:
            yield node


def _masks(access: ast.Call) -> list[ast.expr]:
    positional = access.args[_MASK_POSITIONS[_operation(access)] :][:1]
    return positional + [each.value for each in access.keywords if each.arg == "mask"]


def _dropped_masks(function: ast.FunctionDef) -> Iterator[_Edit]:
    for access in _accesses(function):
        if _masks(access) or any(each.arg == "boundary_check" for each in access.keywords):
            arguments = access.args[: _MASK_POSITIONS[_operation(access)]]
            keywords = [each for each in access.keywords if each.arg not in _MASKING]
            yield access, ast.Call(access.func, arguments, keywords)


def _loosened_bounds(function: ast.FunctionDef) -> Iterator[_Edit]:
    assignments = [node for node in ast.walk(function) if isinstance(node, ast.Assign)]
    masks = [mask for access in _accesses(function) for mask in _masks(access)]
    for mask in masks:  # The list grows by what its masks are made of.
        used = {name.id for name in _names(mask)}
        for each in assignments:
            if each.value not in masks and used & {name.id for name in _names(*each.targets)}:
                masks.append(each.value)
    for node in dict.fromkeys(node for mask in masks for node in ast.walk(mask)):
        if isinstance(node, ast.Compare) and len(node.ops) == 1 and type(node.ops[0]) in _LOOSER:
            yield node, ast.Compare(node.left, [_LOOSER[type(node.ops[0])]()], node.comparators)


def _swapped_strides(function: ast.FunctionDef) -> Iterator[_Edit]:
    sums = [node for node in ast.walk(function) if isinstance(node, ast.BinOp)]
    inner = {part for node in sums for part in ast.walk(node) if part is not node}
    for node in (node for node in sums if node not in inner):
        swapped = copy.deepcopy(node)
        strides = [name for name in _names(swapped) if "stride" in name.id.lower()]
        strides.sort(key=lambda name: (name.lineno, name.col_offset))
        if len(strides) >= 2 and strides[-2].id != strides[-1].id:
            strides[-2].id, strides[-1].id = strides[-1].id, strides[-2].id
            yield node, swapped


def _plain_stores(function: ast.FunctionDef) -> Iterator[_Edit]:
    """Only where the atomic's result is not used, as a store has none."""
    statements = [node.value for node in ast.walk(function) if isinstance(node, ast.Expr)]
    for access in _accesses(function):
        if access in statements and _operation(access).startswith("atomic_"):
            operands = access.args[:2] + [k.value for k in access.keywords if k.arg == "val"]
            store = ast.Attribute(ast.Name("tl"), "store")
            yield access, ast.Call(store, operands + _masks(access), [])


def _unfilled_tensors(function: ast.FunctionDef) -> Iterator[_Edit]:
    """Only those that the function hands to a kernel."""
    calls = [node for node in ast.walk(function) if isinstance(node, ast.Call)]
    launches = [call for call in calls if isinstance(call.func, ast.Subscript)]
    passed = {name.id for name in _names(*launches)}
    for node in ast.walk(function):
        if isinstance(node, ast.Assign) and passed & {name.id for name in _names(*node.targets)}:
            for part in ast.walk(node.value):
                if isinstance(part, ast.Attribute) and part.attr in _UNFILLED:
                    yield part, ast.Attribute(part.value, _UNFILLED[part.attr])


_MUTATORS: dict[str, Callable[[ast.FunctionDef], Iterator[_Edit]]] = {
    "mask": _dropped_masks,
    "bound": _loosened_bounds,
    "stride": _swapped_strides,
    "atomic": _plain_stores,
    "empty": _unfilled_tensors,
}
KINDS = tuple(_MUTATORS)


def is_kernel(function: ast.FunctionDef) -> bool:
    return any("jit" in ast.unparse(decorator) for decorator in function.decorator_list)


def find(source: str) -> list[Site]:
    functions = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef)]
    sites = [
        Site(kind, function, old, new)
        for function in functions
        for kind, mutator in _MUTATORS.items()
        if is_kernel(function) != (kind == "empty")
        for old, new in mutator(function)
    ]
    # A site in a nested function is met twice, and the innermost function comes last.
    return [site for _, site in sorted({site.key: site for site in sites}.items())]
