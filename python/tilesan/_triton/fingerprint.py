"""A digest of all that Triton's front end can reach from some values.

Triton's own key will not do: it leaves out file names, the lines of callees, a global that is a
dtype or is read through a module, and the types of constants. This one errs the other way. It takes
in more than is used, and gives up on any object whose whole state it cannot see.
"""

import ast
import enum
import functools
import hashlib
import marshal
import opcode
import os
import sys
import types
from collections import namedtuple
from collections.abc import Iterable
from typing import Any

import triton
import triton.language as tl
from triton.runtime.jit import JITCallable

_PLAIN = (type(None), type(...), type(NotImplemented), bool, int, float, str, bytes, range, slice)
_MOST_VALUES = 20_000
# What these hold is settled by the versions, which the key has already.
_OWN_PACKAGES = ("triton", "tilesan")
_OWN_FOLDERS = tuple(os.path.join(sys.modules[name].__path__[0], "") for name in _OWN_PACKAGES)
_PURE_MODULES = (
    *("_operator", "abc", "builtins", "collections", "contextlib", "copy", "dataclasses", "enum"),
    *("functools", "itertools", "math", "operator", "typing"),
)
_IMPURE_BUILTINS = {"__import__", "eval", "exec", "globals", "hash", "id", "input", "open", "print"}
# With these, code can read an attribute that it does not name.
_REFLECTIVE = {"__dict__", "__getattribute__", "attrgetter", "dir", "getattr", "hasattr", "vars"}
_FIELD = type(vars(namedtuple("Pair", "first"))["first"])
_ACCESSORS = (types.GetSetDescriptorType, types.MemberDescriptorType)


class Opaque(Exception):
    """Something can be reached that may differ between two runs without the digest showing it."""


@functools.lru_cache(maxsize=4096)
def _names_in_source(source: str) -> tuple[list[str], set[str], set[str]]:
    """The names that are read, those that are assigned, and the attributes."""
    read, assigned, attributes = set[str](), set[str](), set[str]()
    for node in ast.walk(ast.parse(source)):
        if type(node) is ast.Name:
            (read if type(node.ctx) is ast.Load else assigned).add(node.id)
        elif type(node) is ast.arg:
            assigned.add(node.arg)
        elif type(node) is ast.Attribute:
            attributes.add(node.attr)
    return sorted(read), assigned, attributes


@functools.lru_cache(maxsize=4096)
def _names_in_code(code: types.CodeType) -> list[str]:
    if opcode.opmap["IMPORT_NAME"] in code.co_code[::2]:
        raise Opaque
    inner = [each for each in code.co_consts if isinstance(each, types.CodeType)]
    return sorted(set(code.co_names).union(*map(_names_in_code, inner)))


def _is_settled(module: str | None) -> bool:
    return module in _PURE_MODULES or str(module).partition(".")[0] in _OWN_PACKAGES


def _is_settled_name(value: Any) -> bool:
    module, name = getattr(value, "__module__", None), getattr(value, "__name__", "")
    return _is_settled(module) and vars(sys.modules[str(module)]).get(name) is value


def has_settled_code(function: types.FunctionType) -> bool:
    in_library = function.__globals__.get("__name__") in _PURE_MODULES
    return in_library or function.__code__.co_filename.startswith(_OWN_FOLDERS)


def _is_as_shipped(value: Any) -> bool:
    """Whether it is a function that its module has by that name, and wraps nothing foreign."""
    inner = value.fn if isinstance(value, triton.JITFunction) else value
    while type(inner) is types.FunctionType and has_settled_code(inner):
        if not hasattr(inner, "__wrapped__"):
            return _is_settled_name(value)
        inner = inner.__wrapped__
    return False


def _keeps_all_in_dict(kind: type) -> bool:
    members = [vars(base) for base in kind.__mro__[:-1]]
    return all(
        not each.get("__slots__") and isinstance(each.get("__new__"), staticmethod | None)
        for each in members
    )


def _added_to_enum(value: Any) -> list[tuple[str, Any]]:
    """What an enumeration or a member holds, less what Python keeps there for itself."""
    return [
        (name, held)
        for name, held in vars(value).items()
        if not name.endswith("_") or isinstance(held, types.FunctionType | classmethod)
    ]


class _Walk:
    def __init__(self) -> None:
        self.parts: list[object] = []
        # Holds each object, so that its id is not given to another.
        self._seen: dict[int, tuple[int, object]] = {}
        # Modules and kernels can be passed about, so any attribute named may be read from any.
        self._namespaces: list[tuple[Any, set[str]]] = []
        self._attributes: set[str] = set()

    def add(self, value: Any) -> None:
        kind = type(value)
        if len(self.parts) > _MOST_VALUES:
            raise Opaque
        if kind in _PLAIN:
            self.parts.append(value)
        elif kind in (tuple, list):
            self._add_all(kind.__name__, value)
        elif id(value) in self._seen:
            self.parts.append(["again", self._seen[id(value)][0]])
        else:
            self._seen[id(value)] = len(self._seen), value
            self._add_object(value, kind)

    def add_named_attributes(self) -> None:
        before = None
        while before != len(self.parts):
            before = len(self.parts)
            for space, done in self._namespaces:
                if isinstance(space, types.ModuleType) and self._hides_attributes(space):
                    raise Opaque
                members = vars(space)
                for name in sorted(members.keys() & self._attributes - done):
                    done.add(name)
                    self._add_all(space.__name__, (name, members[name]))

    def _hides_attributes(self, module: types.ModuleType) -> bool:
        computes_them = type(module) is not types.ModuleType or "__getattr__" in vars(module)
        is_searched = not self._attributes.isdisjoint(_REFLECTIVE)
        return (computes_them or is_searched) and not _is_settled(module.__name__)

    def _add_all(self, label: str, values: Iterable[Any]) -> None:
        self.parts.append([label])
        for value in values:
            self.add(value)
        self.parts.append([])

    def _add_object(self, value: Any, kind: type) -> None:
        if value is tl.static_print or getattr(value, "__wrapped__", None) is tl.static_print:
            raise Opaque  # it should print in every run
        if kind is tl.dtype or _is_as_shipped(value):
            self.parts.append([value.__module__, getattr(value, "__name__", None) or value.name])
        elif isinstance(value, types.ModuleType):
            self.parts.append(["module", value.__name__])
            if value.__name__ not in _PURE_MODULES:
                self._namespaces.append((value, set()))
        elif isinstance(value, JITCallable) and hasattr(value, "fn"):
            self._add_jit_function(value)
        elif kind is types.FunctionType:
            self._add_function(value)
        elif callable(value) and _is_settled_name(value):
            if value.__module__ == "builtins" and value.__name__ in _IMPURE_BUILTINS:
                raise Opaque
            self.parts.append([value.__module__, value.__name__])
        elif value is tuple.__new__:
            self.parts.append(["tuple.__new__"])
        elif isinstance(value, type):
            self._add_class(value)
        elif kind in (staticmethod, classmethod):
            self._add_all(kind.__name__, [value.__func__])
        elif kind is property:
            self._add_all("property", [value.fget, value.fset])
        elif kind is dict:
            self._add_all("dict", value.items())
        elif kind in (set, frozenset):
            self._add_all("set", sorted(value))
        elif isinstance(value, enum.Enum) and not _is_settled(kind.__module__):
            self._add_all("member", [kind, value.name, value.value, *_added_to_enum(value)])
        elif isinstance(value, tuple):
            self._add_all("tuple", [kind, *value, getattr(value, "__dict__", None)])
        elif self._is_spelt_by_repr(value, kind):
            self.parts.append([repr(value)])
        elif _keeps_all_in_dict(kind):
            self._add_all("object", [kind, *vars(value).items()])
        else:
            raise Opaque

    @staticmethod
    def _is_spelt_by_repr(value: Any, kind: type) -> bool:
        return (
            hasattr(kind, "__members__")
            or kind in (_FIELD, types.GenericAlias, types.UnionType)
            or kind.__module__ == "typing"
            or (kind.__module__, kind.__name__) == ("torch", "dtype")
        ) and "at 0x" not in repr(value)

    def _add_jit_function(self, function: Any) -> None:
        code = function.fn.__code__
        place = [code.co_filename, function.starting_line_number, function._fn_name]
        settings = [getattr(function, name, None) for name in ("noinline", "debug", "_repr")]
        texts = function.src, "".join(function.raw_src)
        self._add_all("jit", [type(function), *place, *texts, *settings])
        if has_settled_code(function.fn):
            self._add_function(function.fn)
            return
        self._namespaces.append((function, set()))
        if not isinstance(function, triton.JITFunction):
            self.add(function.fn)  # Python runs it
            return
        self.add([function.fn.__defaults__, function.fn.__kwdefaults__])
        read, assigned, attributes = _names_in_source(function.src)
        self._attributes |= attributes | _REFLECTIVE.intersection(read)
        scope = function.get_capture_scope()
        for name in read:
            if name in scope and (name not in assigned or _may_show_through(scope[name])):
                self.add((name, scope[name]))

    def _add_function(self, function: Any) -> None:
        code = function.__code__
        cells = [cell.cell_contents for cell in function.__closure__ or ()]
        values = [function.__name__, function.__defaults__, function.__kwdefaults__, *cells]
        if has_settled_code(function):
            self._add_all("own", [code.co_filename, code.co_firstlineno, *values])
            return
        # Later versions of the format depend on which strings are shared.
        self._add_all("function", [marshal.dumps(code, 2), *values, *vars(function).items()])
        names = _names_in_code(code)
        self._attributes.update(names)
        for name in names:
            if name in function.__globals__:
                self.add((name, function.__globals__[name]))
            elif name in _IMPURE_BUILTINS:
                raise Opaque

    def _add_class(self, kind: type) -> None:
        if hasattr(kind, "__members__") and _is_settled(kind.__module__):
            self._add_all("enum", [kind.__module__, kind.__qualname__])
            return
        self._add_all("class", [kind.__module__, kind.__qualname__, type(kind), *kind.__bases__])
        if issubclass(kind, enum.Enum):
            self._add_all("enum", [*kind.__members__.items(), *_added_to_enum(kind)])
            return
        for name, member in vars(kind).items():
            # The rest of what Python itself puts there follows from what is taken in.
            is_pythons = name.startswith(("__", "_abc_")) and name != "__annotations__"
            if callable(member) or not (is_pythons or type(member) in _ACCESSORS):
                self.add((name, member))


def _may_show_through(value: Any) -> bool:
    """Triton reads a global when a local of its name is assigned only in a branch not taken."""
    kinds = tl.constexpr | tl.dtype | JITCallable | types.ModuleType | type | None
    return isinstance(value, kinds) or triton.knobs.compilation.allow_non_constexpr_globals


def digest(*values: Any) -> bytes | None:
    """None if the values, or what they lead to, cannot be pinned down."""
    walk = _Walk()
    try:
        walk.add(values)
        walk.add_named_attributes()
    except Exception:  # any object of the user's may be met, and may raise when it is looked at
        return None
    return hashlib.sha256(ascii(walk.parts).encode()).digest()
