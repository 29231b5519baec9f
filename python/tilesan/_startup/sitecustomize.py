"""Run by a Python that a checked process has started, before its script. It joins the sessions.

That Python may be of any version, and need not have tilesan installed.
"""

import importlib.util
import os
import sys

_FOLDER = os.path.dirname(__file__)


def _leave_no_trace() -> None:
    sys.path[:] = [each for each in sys.path if each != _FOLDER]
    first, separator, rest = os.environ.get("PYTHONPATH", "").partition(os.pathsep)
    if first == _FOLDER and separator:
        os.environ["PYTHONPATH"] = rest
    elif first == _FOLDER:
        del os.environ["PYTHONPATH"]


def _join(invitation: str) -> None:
    path = os.path.join(os.path.dirname(_FOLDER), "__init__.py")
    spec = importlib.util.spec_from_file_location("tilesan", path)
    assert spec is not None and spec.loader is not None
    package = sys.modules["tilesan"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)
    importlib.import_module("tilesan._subprocesses").accept(invitation)


def _run_the_users_own() -> None:
    ours = sys.modules.pop("sitecustomize")
    if importlib.util.find_spec("sitecustomize") is None:
        sys.modules["sitecustomize"] = ours
    else:
        importlib.import_module("sitecustomize")


_leave_no_trace()
try:
    if "TILESAN_INVITATION" in os.environ:
        _join(os.environ.pop("TILESAN_INVITATION"))
except Exception as error:
    sys.modules.pop("tilesan", None)
    print("tilesan: this process is NOT CHECKED:", sys.executable, repr(error), file=sys.stderr)
_run_the_users_own()
