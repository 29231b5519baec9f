"""Traces: what sampled programs did. The rest of this package is imported only when it is used."""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tilesan._trace.reading import Trace


def load_trace(path: "str | os.PathLike[str]") -> "Trace":
    """Open a file that `--trace` wrote. Its events and their lanes are NumPy arrays.

    Raises OSError if the file cannot be read, and ValueError if it is no trace, is damaged, or is
    of a later version.
    """
    from tilesan._trace.reading import read

    with open(os.fspath(path), "rb") as file:
        return read(file.read(), os.fsdecode(path))


load_trace.__module__ = "tilesan"
