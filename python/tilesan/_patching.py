"""Changes to other packages that an ExitStack can take back."""

import importlib.machinery
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from types import ModuleType
from typing import Any


def replace(undo: ExitStack, owner: Any, name: str, value: Any) -> None:
    if name in vars(owner):
        undo.callback(setattr, owner, name, vars(owner)[name])
    else:
        undo.callback(delattr, owner, name)
    setattr(owner, name, value)


class _Loader:
    """Stands in for a module's loader until the module runs."""

    def __init__(self, real: Any, loaded: Callable[[], None]) -> None:
        self._real, self._loaded = real, loaded

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._real
        self._real.exec_module(module)
        self._loaded()


class _Finder:
    def __init__(self, name: str, action: Callable[[], None]) -> None:
        self._name, self._action = name, action
        self._waiting = True

    def find_spec(
        self, name: str, path: Any = None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name != self._name or not self._waiting:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                # A folder that merely has the name is found as a package with no loader.
                if spec.loader is not None:
                    spec.loader = _Loader(spec.loader, self._loaded)  # type: ignore[assignment]
                return spec
        return None

    def _loaded(self) -> None:
        # Staying in sys.meta_path: another thread may be walking that list.
        if self._waiting:
            self._waiting = False
            self._action()

    def remove(self) -> None:
        self._waiting = False
        with suppress(ValueError):
            sys.meta_path.remove(self)


def once_imported(undo: ExitStack, name: str, action: Callable[[], None]) -> None:
    """Call `action` as soon as that module has been imported, which may be now."""
    if getattr(sys.modules.get(name), "__file__", None) is not None:
        action()
        return
    finder = _Finder(name, action)
    sys.meta_path.insert(0, finder)
    undo.callback(finder.remove)
