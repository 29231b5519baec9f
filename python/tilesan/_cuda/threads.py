"""Turning the mode on in other threads. Its stack is thread-local, so each must do so itself."""

import ctypes
import sys
import threading
from collections import deque
from contextlib import ExitStack
from itertools import chain, repeat, takewhile
from typing import Any

from tilesan._cuda import mode
from tilesan._cuda.callers import pretence
from tilesan._patching import replace

_local = threading.local()


class _Membership:
    """Leaves the mode when its thread ends. Left to PyTorch, that can hang the process's exit."""

    def __init__(self) -> None:
        self._thread = threading.get_ident()

    def __del__(self, current: Any = threading.get_ident, exiting: Any = sys.is_finalizing) -> None:
        # After a fork, the surviving thread finalizes the others' locals.
        if current() == self._thread and not exiting():
            mode.leave()


def _join() -> None:
    if pretence.active and mode.enter() and not hasattr(_local, "membership"):
        _local.membership = _Membership()


def _join_once(*event: Any) -> int:
    sys.setprofile(None)
    _join()
    return 0


_POINTER = ctypes.c_void_p
_JOIN_ONCE = ctypes.PYFUNCTYPE(ctypes.c_int, _POINTER, _POINTER, ctypes.c_int, _POINTER)(_join_once)


def _python_api(name: str, arity: int) -> Any:
    return ctypes.PYFUNCTYPE(_POINTER, *[_POINTER] * arity)((name, ctypes.pythonapi))


def _recruit_running_threads() -> None:
    """Have each thread join at its next call or return, from a profile function that runs once."""
    if sys.version_info >= (3, 12):
        sys._setprofileallthreads(_join_once)  # type: ignore[attr-defined, unused-ignore]
        return
    # The same through the C API. The iterators do the whole walk inside one call into C, so no
    # thread can end, and free its state, part way.
    states: list[int] = []
    interpreter = _python_api("PyInterpreterState_Get", 0)()
    first = map(_python_api("PyInterpreterState_ThreadHead", 1), [interpreter])
    rest = map(_python_api("PyThreadState_Next", 1), states)
    collect = map(states.append, takewhile(bool, chain(first, rest)))
    hook = map(_python_api("_PyEval_SetProfile", 3), states, repeat(_JOIN_ONCE), repeat(None))
    deque(chain(collect, hook), maxlen=0)


def install(undo: ExitStack) -> None:
    real_bootstrap = vars(threading.Thread)["_bootstrap_inner"]

    def bootstrap(thread: threading.Thread) -> None:
        _join()
        real_bootstrap(thread)

    replace(undo, threading.Thread, "_bootstrap_inner", bootstrap)
    # A profiler that is running would be displaced.
    if threading.active_count() > 1 and sys.getprofile() is None:
        _recruit_running_threads()
