"""Runs a `tilesan` or `pytest` command in this process, which has imported the frameworks."""

import atexit
import io
import linecache
import os
import subprocess
import sys
import threading
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import NamedTuple

import pytest

from tilesan import _checking, _cli, _heap, _paths, _session
from tilesan._console import Console


class Outcome(NamedTuple):
    status: int
    # Both streams, and what was typed, as a terminal would show them.
    text: str


class _Keyboard(io.StringIO):
    def readline(self, *_):
        line = super().readline()
        sys.stdout.write(line)
        return line


def run(*words, typed=""):
    if words[0] == "tilesan-replay":
        done = subprocess.run(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        return Outcome(done.returncode, done.stdout)
    screen = io.StringIO()
    with _own_process() as patch, redirect_stdout(screen), redirect_stderr(screen):
        patch.setattr(sys, "stdin", _Keyboard(typed))
        try:
            status = {"tilesan": _cli.main, "pytest": _pytest}[words[0]](list(words[1:]))
        except SystemExit as ending:
            status = ending.code
    return Outcome(int(status or 0), screen.getvalue())


def _pytest(words):
    # Each worker would import the frameworks again.
    workers = ["-n0"] * ("-n" in words)
    plugins = ["-pno:cacheprovider", "-pno:unraisableexception"]  # the last collects all garbage
    return pytest.main([*words, *workers, *plugins, "--capture=sys"])


@contextmanager
def _own_process():
    """Undoes, or leaves out, what a command does to a process that is about to end."""
    sessions, modules, start = _session.opened, set(sys.modules), _paths.start()
    folder = os.path.join(os.getcwd(), "")
    with pytest.MonkeyPatch.context() as patch:
        for owner, name in (
            (threading, "_shutdown"),
            (atexit, "_run_exitfuncs"),
            (_heap, "share_among_threads"),
            (_cli._Run, "watch_exits"),
        ):
            patch.setattr(owner, name, lambda *_: None)
        for outer in sessions:
            # It would print in the command's place, and only what is new to it.
            patch.setattr(outer, "is_quiet", True)
        patch.setattr(Console, "original_stderr", Console)
        patch.setattr(threading, "excepthook", threading.excepthook)
        patch.setattr(sys, "excepthook", sys.__excepthook__)
        patch.setattr(sys, "dont_write_bytecode", True)
        patch.setattr(sys, "argv", sys.argv)
        patch.setattr(sys, "path", [*sys.path])
        patch.setitem(sys.modules, "__main__", sys.modules["__main__"])
        patch.setenv("COLUMNS", "80")
        _paths.start_at(folder)
        linecache.checkcache()
        try:
            yield patch
        finally:
            for session in reversed(_session.opened[len(sessions) :]):
                session.in_child = True  # so that it does not write its report again
                _checking.end(session)
            _paths.start_at(start)
            for name in sys.modules.keys() - modules:
                if str(vars(sys.modules[name]).get("__file__")).startswith(folder):
                    del sys.modules[name]
