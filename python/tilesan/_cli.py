"""The `tilesan` command."""

import argparse
import os
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from types import FrameType
from typing import Any, NoReturn

from tilesan import _checking, _core, _heap, _launch, _script, _session, _settings
from tilesan._console import Console
from tilesan._options import FLAGS, arguments
from tilesan._patching import once_imported
from tilesan._session import Session
from tilesan._sweep.budget import BUDGET_SECONDS

_USAGE = """%(prog)s [OPTIONS] SCRIPT.py [ARG ...]
       %(prog)s [OPTIONS] -m MODULE [ARG ...]"""
_SWEEP_USAGE = "%(prog)s [OPTIONS] FILE.py:FUNCTION NAME=LOW..HIGH [NAME=VALUES ...]"
_STATUSES = (
    "The exit status is 86 if an error was found, else 87 if a launch could not be checked, "
    "else the script's own."
)


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> NoReturn:
        from importlib import metadata  # slow to import

        try:
            print("tilesan", metadata.version("tilesan"))
        except metadata.PackageNotFoundError:
            print("tilesan (not installed, so of no known version)")
        parser.exit()


def _parsers() -> tuple[argparse.ArgumentParser, ...]:
    top = argparse.ArgumentParser(prog="tilesan", description="A sanitizer for tile kernels.")
    add = top.add_subparsers(dest="command", required=True).add_parser
    purpose = "run a Python script, with its kernels checked on the CPU"
    run = add(
        "run", help=purpose, description=purpose, usage=_USAGE, epilog=_STATUSES, allow_abbrev=False
    )
    purpose = "call a function over many sizes, and find the smallest at which its kernels fail"
    sweep = add("sweep", help=purpose, description=purpose, usage=_SWEEP_USAGE, allow_abbrev=False)
    sweep.add_argument("function", metavar="FILE.py:FUNCTION", help="it makes arrays and launches")
    sweep.add_argument(
        "ranges",
        nargs="*",
        metavar="NAME=VALUES",
        help="as in n=1..2^31+1, d=16..256:16, causal=True,False or heads=8",
    )
    sweep.add_argument(
        "--budget",
        type=float,
        default=BUDGET_SECONDS,
        metavar="SECONDS",
        help="stop after so long (default: %(default)g)",
    )
    purpose = "make the visual report of a trace, and open it"
    show = add("show", help=purpose, description=purpose, allow_abbrev=False)
    show.add_argument("trace", metavar="TRACE", help="a file that --trace wrote")
    show.add_argument(
        "-o",
        "--html",
        metavar="FILE",
        help="only write the page, to FILE (default: beside the trace, ending in .html)",
    )
    for parser in (run, sweep):
        for flag, name, keywords in arguments():
            parser.add_argument(flag, dest=name, **keywords)
    for parser in (top, run):
        parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    return top, run, sweep, show


def _given(parsed: argparse.Namespace) -> dict[str, Any]:
    values = {each.name: getattr(parsed, each.name) for each in FLAGS.values()}
    return {name: value for name, value in values.items() if value is not None}


def _cannot_write(parser: argparse.ArgumentParser, error: OSError) -> NoReturn:
    parser.exit(2, f"tilesan: cannot write the report to {error.filename!r}: {error.strerror}\n")


def _sweep_command(parser: argparse.ArgumentParser, words: list[str]) -> int:
    from tilesan._sweep.command import from_command_line

    parsed = parser.parse_intermixed_args(words)
    try:
        return from_command_line(parsed.function, parsed.ranges, _given(parsed), parsed.budget)
    except ValueError as error:
        parser.error(str(error))
    except OSError as error:
        _cannot_write(parser, error)
    except KeyboardInterrupt:
        # What was tried has been shown. Python ends by SIGINT so that the shell can tell.
        sys.excepthook = lambda *_: None
        raise


def _show_command(parser: argparse.ArgumentParser, words: list[str]) -> int:
    from tilesan._html.command import show

    parsed = parser.parse_args(words)
    try:
        show(parsed.trace, parsed.html)
    except ValueError as error:
        parser.exit(2, f"tilesan: {error}\n")
    except OSError as error:
        _cannot_write(parser, error)
    return 0


def _split(words: list[str]) -> tuple[list[str], list[str]]:
    """Our words and the script's, which argparse must not see: it would take some for its own."""
    end = 1
    while end < len(words) and words[end].startswith("-") and not words[end].startswith("-m"):
        if words[end] == "--":
            return words[:end], words[end:]
        option = FLAGS.get(words[end])
        end += 2 if option is not None and option.metadata.get("action") != "store_true" else 1
    return words[:end], words[end:]


def _unrecognized(words: list[str]) -> str:
    import difflib

    nearest = difflib.get_close_matches(words[0].partition("=")[0], FLAGS, 1, cutoff=0.75)
    hint = f"; the nearest option is {nearest[0]}" if nearest else ""
    return f"unrecognized arguments: {' '.join(words)}{hint}"


def _prepare(words: list[str], parser: argparse.ArgumentParser) -> Callable[[], object]:
    is_module = bool(words) and words[0].startswith("-m")
    if words and words[0] in ("-m", "--"):
        words = words[1:]
    elif is_module:
        words = [words[0].removeprefix("-m"), *words[1:]]
    if not words:
        parser.error("-m needs a module" if is_module else "give a script, or -m and a module")
    if is_module:
        return _script.prepare_module(words[0], words[1:])
    try:
        return _script.prepare_script(words[0], words[1:])
    except OSError as error:
        parser.exit(2, f"tilesan: cannot open {words[0]!r}: {error.strerror}\n")


class _Run:
    """Ends the session once, whichever way the process ends."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._status: int | None = None
        self._real_exit = os._exit

    def watch_exits(self) -> None:
        os._exit = self._exit
        if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            signal.signal(signal.SIGTERM, self._terminate)
            os.register_at_fork(after_in_child=self._stop_watching)

    def finish(self) -> int:
        """Write the report, and return 86, 87 or 0. A child leaves all that to its parent."""
        session = self._session
        if session.in_child:
            return 0
        with _session.lock:
            if self._status is None:
                _launch.abandon_unfinished()
                self._status = session.exit_status()
                try:
                    session.publish()
                except OSError as error:
                    session.console.write(f"tilesan: cannot write the report: {error}\n")
                except MemoryError:
                    session.console.write("tilesan: cannot write the report: out of memory\n")
                with suppress(MemoryError):
                    session.console.write(session.summary(session.console.colour))
            return self._status

    def _exit(self, status: int) -> NoReturn:
        self._real_exit(self.finish() or status)

    def _terminate(self, number: int, frame: FrameType | None) -> None:
        if self.finish() == _core.FOUND_ERROR:
            self._real_exit(_core.FOUND_ERROR)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    def _stop_watching(self) -> None:
        if signal.getsignal(signal.SIGTERM) == self._terminate:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _lasting(status: int) -> int:
    """Python would exit with 120 instead, if what is left of its output cannot be written."""
    for stream in (sys.stdout, sys.stderr) if status else ():
        try:
            stream.flush()
        except OSError:
            with suppress(OSError), open(os.devnull, "wb") as sink:
                os.dup2(sink.fileno(), stream.fileno())
        except (AttributeError, ValueError):
            pass  # it is closed, or gone
    return status


def main(argv: Sequence[str] | None = None) -> Any:
    """Returns what to pass to sys.exit."""
    top, parser, sweep, show = _parsers()
    words = list(sys.argv[1:] if argv is None else argv)
    if words[:1] == ["sweep"]:
        return _lasting(_sweep_command(sweep, words[1:]))
    if words[:1] == ["show"]:
        return _lasting(_show_command(show, words[1:]))
    if words[:1] == ["replay"]:
        top.error("a capture is replayed by a program of its own: tilesan-replay FILE")
    ours, theirs = _split(words)
    parsed, unknown = top.parse_known_args(ours)
    if unknown:
        parser.error(_unrecognized(unknown))
    try:
        options = _settings.resolve(_given(parsed))
    except ValueError as error:
        parser.error(str(error))
    if parsed.programs and not (options.is_traced or options.breaks):
        print(
            "tilesan: --programs has no effect without --trace, --html or --break", file=sys.stderr
        )
    script = _prepare(theirs, parser)
    try:
        options.check_script(sys.argv[0])
    except ValueError as error:
        parser.error(str(error))
    session = Session(options, Console.original_stderr(), shows_raised=True)
    try:
        _checking.begin(session)
    except OSError as error:
        _cannot_write(parser, error)
    run = _Run(session)
    run.watch_exits()

    with ExitStack() as undo:
        once_imported(undo, "jax", _heap.share_among_threads)
        ending = _script.execute(script)
    status = _lasting(run.finish())
    if isinstance(ending, KeyboardInterrupt) and status != _core.FOUND_ERROR:
        # It has been shown. Python shuts down, then ends by SIGINT so that the shell can tell.
        sys.excepthook = lambda *_: None
        raise ending
    if status or ending is None:
        return status
    return ending.code if isinstance(ending, SystemExit) else 1
