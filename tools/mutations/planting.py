"""Planting a fault in a module that is already imported, so that no file changes."""

import gc
import inspect
import textwrap
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

from triton import JITFunction

from mutations import sites


def _kernel_behind(wrapper: Any) -> Any:
    while wrapper is not None and not isinstance(wrapper, JITFunction):
        wrapper = getattr(wrapper, "__dict__", {}).get("fn")
    return wrapper


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def plant(module: ModuleType, key: tuple[str, int, int]) -> None:
    source = inspect.getsource(module)
    site = {site.key: site for site in sites.find(source)}[key]
    source, function = site.planted_in(source), site.function
    if sites.is_kernel(function):
        lines = source.splitlines(keepends=True)[function.lineno - 1 : function.end_lineno]
        kernel = _kernel_behind(vars(module)[function.name])
        kernel._unsafe_update_src(textwrap.dedent("".join(lines)))
        # A kernel's hash covers those that it calls.
        for caller in filter(None, map(_kernel_behind, vars(module).values())):
            caller.hash = None
        return
    compiled = compile(source, inspect.getfile(module), "exec", dont_inherit=True)
    codes = {(code.co_name, code.co_firstlineno): code for code in _codes(compiled)}
    for each in gc.get_referrers(vars(module)):
        if isinstance(each, FunctionType):
            old = each.__code__
            each.__code__ = codes.get((old.co_name, old.co_firstlineno), old)
