"""Running a script or a module as the `python` command would."""

import atexit
import builtins
import importlib.machinery
import os
import pkgutil
import runpy
import sys
import threading
from collections.abc import Callable
from types import ModuleType, TracebackType
from typing import Any

from tilesan import _launch
from tilesan._errors import KernelFault, UncheckedKernel

_OWN_FILES = os.path.join(os.path.dirname(__file__), "")


def prepare_module(name: str, arguments: list[str]) -> Callable[[], object]:
    _become_main(["-m", *arguments], os.getcwd())
    return lambda: runpy._run_module_as_main(name)  # type: ignore[attr-defined]


def prepare_code(code: str, arguments: list[str]) -> Callable[[], object]:
    main = _become_main(["-c", *arguments], "")
    return lambda: exec(compile(code, "<string>", "exec", dont_inherit=True), vars(main))


def prepare_script(path: str, arguments: list[str]) -> Callable[[], object]:
    """Raises OSError if the script cannot be read."""
    absolute = os.path.join(os.getcwd(), path)
    if pkgutil.get_importer(absolute) is not None:
        # A folder or a zip file, with a __main__.py inside.
        _become_main([path, *arguments], None)
        sys.path.insert(0, absolute)
        return lambda: runpy._run_module_as_main("__main__", False)  # type: ignore[attr-defined]
    with open(path, "rb") as file:
        source = file.read()
    main = _become_main([path, *arguments], os.path.dirname(os.path.realpath(path)))
    loader = importlib.machinery.SourceFileLoader("__main__", absolute)
    vars(main).update(__file__=absolute, __cached__=None, __loader__=loader)
    return lambda: exec(compile(source, absolute, "exec", dont_inherit=True), vars(main))


def _become_main(argv: list[str], folder: str | None) -> ModuleType:
    sys.argv = argv
    # Python has put the folder of the `tilesan` command there, unless told to put none.
    if not (sys.flags.isolated or getattr(sys.flags, "safe_path", False)):
        sys.path[:1] = [] if folder is None else [folder]
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main).update(__builtins__=builtins, __annotations__={})
    return main


def execute(script: Callable[[], object]) -> BaseException | None:
    """Run it, its threads and its exit handlers. Return the exception that ended it, if any."""
    real_thread_hook = threading.excepthook

    def thread_hook(failure: Any) -> None:
        tidy(failure.exc_value)
        trace = failure.exc_value and failure.exc_value.__traceback__
        real_thread_hook(
            type(failure)((failure.exc_type, failure.exc_value, trace, failure.thread))
        )

    threading.excepthook = thread_hook
    ending = None
    try:
        script()
    except BaseException as error:
        ending = error
    if ending is not None:
        _show(ending)
    try:
        threading._shutdown()  # type: ignore[attr-defined]
    except KeyboardInterrupt as error:
        ending = error
        _show(ending)
    atexit._run_exitfuncs()
    return ending


def _show(ending: BaseException) -> None:
    if isinstance(ending, KeyboardInterrupt):
        _launch.interrupted.set()
    if not isinstance(ending, SystemExit):
        tidy(ending)
        sys.excepthook(type(ending), ending, ending.__traceback__)
    elif not isinstance(ending.code, (int, type(None))):
        print(ending.code, file=sys.stderr)
        ending.code = 1


def tidy(first: BaseException | None) -> None:
    """Take our frames out of the tracebacks, and the reports that were printed out of the texts."""
    pending, seen = [first], set()
    while pending:
        error = pending.pop()
        if not isinstance(error, BaseException) or id(error) in seen:
            continue
        seen.add(id(error))
        error.__traceback__ = _without_own_frames(error.__traceback__)
        if isinstance(error, (KernelFault, UncheckedKernel)):
            error.args = ("see the report above",)
        pending += [error.__cause__, error.__context__]
        if isinstance(error, getattr(builtins, "BaseExceptionGroup", ())):
            pending += error.exceptions  # type: ignore[attr-defined]


def _without_own_frames(trace: TracebackType | None) -> TracebackType | None:
    kept = []
    while trace is not None:
        if not trace.tb_frame.f_code.co_filename.startswith(_OWN_FILES):
            kept.append(trace)
        trace = trace.tb_next
    for entry in reversed(kept):
        entry.tb_next, trace = trace, entry
    return trace
