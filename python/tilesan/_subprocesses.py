"""Carrying the open sessions into any Python that the script starts, however indirectly.

A new program's environment leads Python to `_startup/sitecustomize.py`. Ours stays as it was.
A Python that would ignore that is given the file to run.
"""

import base64
import functools
import inspect
import json
import os
import pickle
import shlex
import sys
import warnings
import zlib
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from typing import Any

from tilesan import _commands, _spawning
from tilesan._children import PICKLE_PROTOCOL
from tilesan._patching import once_imported, replace

_STARTUP = os.path.join(os.path.dirname(os.path.abspath(__file__)), "_startup")
_STAND_IN = os.path.join(_STARTUP, "sitecustomize.py")
_VARIABLE = "TILESAN_INVITATION"
_INLINE = "inline:"


def accept(invitation: str) -> None:
    if invitation.startswith(_INLINE):
        pickle.loads(zlib.decompress(base64.b64decode(invitation.removeprefix(_INLINE))))
        return
    # The file is gone once the session has closed.
    with suppress(FileNotFoundError), open(invitation, "rb") as file:
        pickle.load(file)


def _invitation() -> str | None:
    """The path of a file, as a baseline makes it long; on a full disk, its contents."""
    if not (each := _spawning.invitations()):
        return None
    data = pickle.dumps(each, PICKLE_PROTOCOL)
    return each[0].mailbox.leave(data) or _INLINE + base64.b64encode(zlib.compress(data)).decode()


def _additions(search_path: str | None) -> dict[str, str]:
    if (invitation := _invitation()) is None:
        return {}
    if search_path is None:
        search_path = _STARTUP
    elif search_path.split(os.pathsep)[0] != _STARTUP:
        search_path = _STARTUP + os.pathsep + search_path
    return {_VARIABLE: invitation, "PYTHONPATH": search_path}


def _inviting(environment: Mapping[Any, Any] | None) -> Mapping[Any, Any] | None:
    # Of two spellings of a name, as text and as bytes, a program would see only one.
    given = os.environ if environment is None else environment
    names = {os.fsdecode(name): value for name, value in given.items()}
    search_path = names.get("PYTHONPATH")
    additions = _additions(os.fsdecode(search_path) if search_path else None)
    return names | additions if additions else environment


def _warn_if_it_escapes(line: str) -> None:
    if _commands.escapes(line) and _spawning.invitations():
        warnings.warn(
            f"tilesan: a Python in this command is NOT CHECKED, as it will not get PYTHONPATH; "
            f"start it directly, or with `tilesan run`: {line!r}",
            RuntimeWarning,
            stacklevel=4,
        )


def _invite(command: Any, environment: Any, is_direct: bool = True) -> tuple[Any, Any]:
    """What to start in their place. Only a direct command names its program first."""
    try:
        words = list(map(os.fsdecode, command if isinstance(command, (list, tuple)) else [command]))
    except TypeError:
        return command, _inviting(environment)
    if _STAND_IN in words:
        return command, environment
    if is_direct and (parts := _commands.split(words)) and (invitation := _invitation()):
        python, script = parts
        return [*python, _STAND_IN, invitation, json.dumps(python), *script], environment
    _warn_if_it_escapes(" ".join(words))
    return command, _inviting(environment)


def _hook_popen(undo: ExitStack) -> None:
    popen = sys.modules["subprocess"].Popen
    real = popen.__init__
    names = list(inspect.signature(real).parameters)[1:]

    @functools.wraps(real)
    def start(self: Any, *args: Any, **kwargs: Any) -> None:
        given = dict(zip(names, args, strict=False), **kwargs)
        if "args" not in given or len(given) != len(args) + len(kwargs):
            real(self, *args, **kwargs)  # to raise its own TypeError
            return
        command, is_direct = given["args"], not (given.get("shell") or given.get("executable"))
        given["args"], given["env"] = _invite(command, given.get("env"), is_direct)
        real(self, **given)
        self.args = command

    replace(undo, popen, "__init__", start)


def _with_environment_third(real: Any) -> Any:
    @functools.wraps(real)
    def start(path: Any, argv: Any, env: Any, **options: Any) -> Any:
        return real(path, *_invite(argv, env), **options)

    return start


def install(undo: ExitStack) -> None:
    once_imported(undo, "subprocess", lambda: _hook_popen(undo))
    # The rest of os.exec* and os.spawn* call these.
    for name in ("execve", "posix_spawn", "posix_spawnp"):
        replace(undo, os, name, _with_environment_third(getattr(os, name)))
    replace(undo, os, "execv", lambda path, argv: os.execve(path, argv, os.environ))

    real_system = os.system

    def system(command: Any) -> int:
        _warn_if_it_escapes(os.fsdecode(command))
        additions = _additions(os.environ.get("PYTHONPATH") or None).items()
        exports = "".join(f"export {name}={shlex.quote(value)}; " for name, value in additions)
        return real_system(exports + os.fsdecode(command))

    replace(undo, os, "system", system)
