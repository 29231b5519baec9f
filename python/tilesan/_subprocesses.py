"""Carrying the open sessions into any Python that the script starts, however indirectly.

A new program's environment leads Python to `_startup/sitecustomize.py`. Ours stays as it was.
"""

import functools
import inspect
import os
import pickle
import shlex
import sys
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from typing import Any

from tilesan import _spawning
from tilesan._patching import once_imported, replace

_STARTUP = os.path.join(os.path.dirname(os.path.abspath(__file__)), "_startup")
_VARIABLE = "TILESAN_INVITATION"
# The newest that every supported Python reads.
_PROTOCOL = 5


def accept(path: str) -> None:
    # The file is gone once the session has closed.
    with suppress(FileNotFoundError), open(path, "rb") as file:
        pickle.load(file)


def _additions(search_path: str | None) -> dict[str, str]:
    invitations = _spawning.invitations()
    path = invitations and invitations[0].mailbox.leave(pickle.dumps(invitations, _PROTOCOL))
    if not path:
        return {}
    if search_path is None:
        search_path = _STARTUP
    elif search_path.split(os.pathsep)[0] != _STARTUP:
        search_path = _STARTUP + os.pathsep + search_path
    return {_VARIABLE: path, "PYTHONPATH": search_path}


def _inviting(environment: Mapping[Any, Any] | None) -> Mapping[Any, Any] | None:
    # Of two spellings of a name, as text and as bytes, a program would see only one.
    given = os.environ if environment is None else environment
    names = {os.fsdecode(name): value for name, value in given.items()}
    search_path = names.get("PYTHONPATH")
    additions = _additions(os.fsdecode(search_path) if search_path else None)
    return names | additions if additions else environment


def _hook_popen(undo: ExitStack) -> None:
    popen = sys.modules["subprocess"].Popen
    real = popen.__init__
    position = list(inspect.signature(real).parameters).index("env")

    @functools.wraps(real)
    def start(*args: Any, **kwargs: Any) -> None:
        if len(args) > position:
            args = (*args[:position], _inviting(args[position]), *args[position + 1 :])
        else:
            kwargs["env"] = _inviting(kwargs.get("env"))
        real(*args, **kwargs)

    replace(undo, popen, "__init__", start)


def _with_environment_third(real: Any) -> Any:
    @functools.wraps(real)
    def start(path: Any, argv: Any, env: Any, **options: Any) -> Any:
        return real(path, argv, _inviting(env), **options)

    return start


def install(undo: ExitStack) -> None:
    once_imported(undo, "subprocess", lambda: _hook_popen(undo))
    # The rest of os.exec* and os.spawn* call these.
    for name in ("execve", "posix_spawn", "posix_spawnp"):
        replace(undo, os, name, _with_environment_third(getattr(os, name)))
    replace(undo, os, "execv", lambda path, argv: os.execve(path, argv, os.environ))

    real_system = os.system

    def system(command: Any) -> int:
        additions = _additions(os.environ.get("PYTHONPATH") or None).items()
        exports = "".join(f"export {name}={shlex.quote(value)}; " for name, value in additions)
        return real_system(exports + os.fsdecode(command))

    replace(undo, os, "system", system)
