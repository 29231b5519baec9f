"""Run by a Python that a checked process has started, before its script. It joins the sessions.

That Python may be of any version, and need not have tilesan installed. One that would not
import this file is given it as its script, with the invitation and the rest of its command.
"""

import contextlib
import importlib.util
import os
import posix
import sys

_FOLDER = os.path.dirname(__file__)


def _leave_no_trace() -> None:
    sys.path[:] = [each for each in sys.path if each != _FOLDER]
    first, separator, rest = os.environ.get("PYTHONPATH", "").partition(os.pathsep)
    if first == _FOLDER and separator:
        os.environ["PYTHONPATH"] = rest
    elif first == _FOLDER:
        del os.environ["PYTHONPATH"]


def _load_and_accept(invitation: str) -> None:
    path = os.path.join(os.path.dirname(_FOLDER), "__init__.py")
    spec = importlib.util.spec_from_file_location("tilesan", path)
    assert spec is not None and spec.loader is not None
    package = sys.modules["tilesan"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)
    importlib.import_module("tilesan._subprocesses").accept(invitation)


def _join(invitation: str) -> bool:
    try:
        _load_and_accept(invitation)
    except Exception as error:
        sys.modules.pop("tilesan", None)
        print("tilesan: this process is NOT CHECKED:", sys.executable, repr(error), file=sys.stderr)
        return False
    return True


def _stand_in(invitation: str, python: str, *words: str) -> None:
    """`python` is the command up to its script, as JSON."""
    run = None
    if _join(invitation):
        script = importlib.import_module("tilesan._script")
        prepare = {"-c": script.prepare_code, "-m": script.prepare_module}.get(words[0])
        first, *arguments = words[1:] if prepare else words
        with contextlib.suppress(OSError):
            run = (prepare or script.prepare_script)(first, arguments)
    if run is None:
        # Python itself runs it, or says why it cannot. `os.execv` would lead back here.
        command = importlib.import_module("json").loads(python)
        posix.execv(
            importlib.import_module("shutil").which(command[0]) or sys.executable,
            [*command, *words],
        )
    run()


def _run_the_users_own() -> None:
    ours = sys.modules.pop("sitecustomize")
    if importlib.util.find_spec("sitecustomize") is None:
        sys.modules["sitecustomize"] = ours
    else:
        importlib.import_module("sitecustomize")


if __name__ == "__main__":
    _stand_in(*sys.argv[1:])
else:
    _leave_no_trace()
    if "TILESAN_INVITATION" in os.environ:
        _join(os.environ.pop("TILESAN_INVITATION"))
    _run_the_users_own()
