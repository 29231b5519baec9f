"""Where entries, the summary and the progress line are shown."""

import io
import os
import sys
from contextlib import suppress
from typing import TextIO

_ERASE_LINE = "\r\x1b[K"


def printable(text: str) -> str:
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


class Console:
    """Writes to `stream`, or else to whatever sys.stderr is at the time."""

    def __init__(self, stream: TextIO | None = None) -> None:
        self._stream = stream
        self._showing_progress = False

    @classmethod
    def original_stderr(cls) -> "Console":
        """A console that the script cannot redirect or close."""
        if sys.__stderr__ is None:
            return cls()
        encoding = sys.__stderr__.encoding
        # Never closed: a late daemon thread may still have something to say.
        # Unbuffered: a buffer refuses the signal handler that interrupts it, and loses the summary.
        raw = io.FileIO(os.dup(2), "w", closefd=False)
        return cls(io.TextIOWrapper(raw, encoding, "backslashreplace", write_through=True))

    @property
    def is_terminal(self) -> bool:
        try:
            return (self._stream or sys.stderr).isatty() and os.environ.get("TERM") != "dumb"
        except (AttributeError, ValueError):
            return False

    @property
    def colour(self) -> bool:
        return self.is_terminal and not os.environ.get("NO_COLOR")

    def identity(self) -> tuple[int, int] | None:
        """Equal, in any process, for consoles that lead to one place."""
        try:
            status = os.fstat((self._stream or sys.stderr).fileno())
        except (AttributeError, OSError, ValueError):
            return None
        return status.st_dev, status.st_ino

    def write(self, text: str) -> None:
        self.clear_progress()
        # Keeps the order of the two streams when both lead to one place.
        with suppress(Exception):
            sys.stdout.flush()
        self._emit(text)

    def show_progress(self, text: str) -> None:
        if not self.is_terminal:
            return
        columns = 0
        with suppress(OSError, ValueError):
            columns = os.get_terminal_size((self._stream or sys.stderr).fileno()).columns
        printable = "".join(character for character in text if character.isprintable())
        self._showing_progress = True
        self._emit(_ERASE_LINE + printable[: (columns or 80) - 1])

    def clear_progress(self) -> None:
        if self._showing_progress:
            self._showing_progress = False
            self._emit(_ERASE_LINE)

    def _emit(self, text: str) -> None:
        # A broken stream must not hide the exception, the JSON or the exit status.
        with suppress(AttributeError, OSError, RuntimeError, ValueError):
            stream = self._stream or sys.stderr
            stream.write(text)
            stream.flush()
