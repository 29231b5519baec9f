"""`tilesan show`."""

import importlib.util
import os
import sys
import webbrowser
from pathlib import Path

from tilesan._console import printable
from tilesan._files import is_stream, write_whole
from tilesan._html import page
from tilesan._options import Options
from tilesan._trace import load_trace

_SIGNATURE = b'<meta name="generator" content="tilesan">'
# Without one of these, `webbrowser` would start a text browser, which cannot run the page.
_DESKTOP = ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")


def show(trace: str, html: str | None) -> None:
    """Raises ValueError for a bad trace or name, and OSError if the page cannot be written."""
    if importlib.util.find_spec("numpy") is None:
        raise ValueError("show reads the trace with NumPy: install numpy")
    try:
        data = load_trace(trace)._data
    except OSError as error:
        raise ValueError(f"cannot open {trace!r}: {error.strerror}") from None
    except ModuleNotFoundError as error:
        raise ValueError(f"reading a trace needs {error.name}: install it") from None
    path = str(Options(html=_beside(trace) if html is None else html).html)
    if os.path.exists(path) and os.path.samefile(path, trace):
        raise ValueError(f"the page would overwrite the trace: {path}")
    write_whole(path, page(data))
    if not is_stream(path):
        print(f"tilesan: wrote the page to {printable(os.path.abspath(path))}", file=sys.stderr)
    if html is None and sys.stderr.isatty() and any(map(os.environ.get, _DESKTOP)):
        webbrowser.open(Path(path).absolute().as_uri())


def _beside(trace: str) -> str:
    """The user did not choose this name, so only an earlier page is replaced."""
    path = os.path.splitext(trace)[0] + ".html"
    if os.path.isfile(path):
        with open(path, "rb") as file:
            if _SIGNATURE not in file.read(1024):
                raise ValueError(f"{path} is not a page of tilesan's: name another with --html")
    return path
