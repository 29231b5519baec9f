"""Opening a session, with the frameworks hooked for as long as any session is open."""

import importlib
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from tilesan import _session, _settings
from tilesan._console import Console
from tilesan._patching import once_imported
from tilesan._report import Report
from tilesan._session import Session

_switching = _session.held_over_forks(threading.RLock())
_hooks = ExitStack()

# When the module on the left has been imported, the `install` of the one on the right is called.
_HOOKED = {
    "torch": "tilesan._torch",
    "triton.knobs": "tilesan._triton.interpreter",
    "triton": "tilesan._triton.capture",
    "torch._dynamo": "tilesan._torch.dynamo",
    "torch._inductor.config": "tilesan._inductor.settings",
    "torch._inductor.runtime.triton_heuristics": "tilesan._inductor.launches",
    "torch._inductor.compile_fx": "tilesan._inductor.compiling",
    "jax": "tilesan._jax.capture",
    "helion": "tilesan._helion",
    "multiprocessing.spawn": "tilesan._spawning",
    "os": "tilesan._subprocesses",
}


def _hook(framework: str, installer: str) -> None:
    once_imported(_hooks, framework, lambda: importlib.import_module(installer).install(_hooks))


def begin(session: Session) -> None:
    with _switching:
        if session.options.breaks:
            from tilesan._debug import debugger

            session.debugger = debugger.for_session(session)
        session.open()
        try:
            if len(_session.opened) == 1:
                for framework, installer in _HOOKED.items():
                    _hook(framework, installer)
            _session.announce_options()
        except BaseException:
            end(session)
            raise


def end(session: Session) -> None:
    with _switching:
        if _session.opened == (session,):
            _hooks.close()
        try:
            session.close()
        finally:
            _session.announce_options()


@contextmanager
def checking(**options: Any) -> Iterator[Report]:
    """Check every kernel that the process launches until the block ends.

    The options are those of `tilesan run`, such as `keep_going=True` for `--keep-going`, and they
    override `[tool.tilesan]`. Blocks nest: every open report gets a launch, and the innermost
    options apply.
    """
    session = Session(_settings.resolve(options, outer=_session.outer_options()), Console())
    begin(session)
    try:
        yield Report(session)
    finally:
        end(session)
