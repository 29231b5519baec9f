"""Types at the debugger's prompt."""

import builtins
import contextlib
import inspect
import io
import linecache
import sys
from types import SimpleNamespace

import pytest

import tilesan

# Notes the stop's line and variables in the session's `stops`.
LOOK = "look()"


def line_of(function, text):
    """Where `text` first stands in the function, as a breakpoint."""
    code = inspect.unwrap(getattr(function, "fn", function)).__code__
    lines = enumerate(linecache.getlines(code.co_filename), 1)
    number = next(n for n, line in lines if n >= code.co_firstlineno and text in line)
    return f"{code.co_filename}:{number}"


@contextlib.contextmanager
def debugging(where, *typed, **options):
    """Gives `stops`, what `keep(x)` has `kept`, the `report`, and then the `out` and `err`."""
    session = SimpleNamespace(stops=[], kept=[])

    def look():
        frame = sys._getframe(1)
        while frame.f_code.co_name != "default":
            frame = frame.f_back
        frame = frame.f_locals["self"].curframe
        source = linecache.getline(frame.f_code.co_filename, frame.f_lineno).strip()
        position = {name: frame.f_globals.get(name) for name in ("program", "device", "thread")}
        session.stops.append(SimpleNamespace(**position | frame.f_locals, source=source))

    out, err = io.StringIO(), io.StringIO()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "stdin", io.StringIO("".join(f"{line}\n" for line in typed)))
        patch.setattr(builtins, "look", look, raising=False)
        patch.setattr(builtins, "keep", session.kept.append, raising=False)
        try:
            with (
                contextlib.redirect_stdout(out),
                contextlib.redirect_stderr(err),
                tilesan.checking(break_=where, **options) as session.report,
            ):
                yield session
        finally:
            session.out, session.err = out.getvalue(), err.getvalue()
            print(session.out, session.err)


def at_each(count):
    return (LOOK, "c") * count
