"""The `tilesan` command."""

import argparse
import os
import signal
import sys
from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any, NoReturn

from tilesan import _checking, _core, _launch, _script, _session, _settings
from tilesan._console import Console
from tilesan._options import FLAGS, arguments
from tilesan._session import Session

_USAGE = """%(prog)s [OPTIONS] SCRIPT.py [ARG ...]
       %(prog)s [OPTIONS] -m MODULE [ARG ...]"""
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


def _parsers() -> tuple[argparse.ArgumentParser, argparse.ArgumentParser]:
    top = argparse.ArgumentParser(prog="tilesan", description="A sanitizer for tile kernels.")
    purpose = "run a Python script, with its kernels checked on the CPU"
    run = top.add_subparsers(dest="command", required=True).add_parser(
        "run", help=purpose, description=purpose, usage=_USAGE, epilog=_STATUSES, allow_abbrev=False
    )
    for flag, name, keywords in arguments():
        run.add_argument(flag, dest=name, **keywords)
    for parser in (top, run):
        parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    return top, run


def _split(words: list[str]) -> tuple[list[str], list[str]]:
    """Our words and the script's, which argparse must not see: it would take some for its own."""
    end = 1
    while end < len(words) and words[end].startswith("-") and not words[end].startswith("-m"):
        if words[end] == "--":
            return words[:end], words[end:]
        option = FLAGS.get(words[end])
        end += 2 if option is not None and option.metadata.get("action") != "store_true" else 1
    return words[:end], words[end:]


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


def main(argv: Sequence[str] | None = None) -> Any:
    """Returns what to pass to sys.exit."""
    top, parser = _parsers()
    ours, theirs = _split(list(sys.argv[1:] if argv is None else argv))
    parsed = top.parse_args(ours)
    given = {each.name: getattr(parsed, each.name) for each in FLAGS.values()}
    try:
        options = _settings.resolve(
            {name: each for name, each in given.items() if each is not None}
        )
    except ValueError as error:
        parser.error(str(error))
    script = _prepare(theirs, parser)
    session = Session(options, Console.original_stderr(), shows_raised=True)
    try:
        _checking.begin(session)
    except OSError as error:
        parser.exit(
            2, f"tilesan: cannot write the report to {error.filename!r}: {error.strerror}\n"
        )
    run = _Run(session)
    run.watch_exits()

    ending = _script.execute(script)
    status = run.finish()
    if isinstance(ending, KeyboardInterrupt) and status != _core.FOUND_ERROR:
        # It has been shown. Python shuts down, then ends by SIGINT so that the shell can tell.
        sys.excepthook = lambda *_: None
        raise ending
    if status or ending is None:
        return status
    return ending.code if isinstance(ending, SystemExit) else 1
