"""Writing a file whole or not at all, and leaving its link, its owner and its mode as they were."""

import errno
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO


def is_stream(path: str) -> bool:
    """Whether it is a device, a pipe or our own output: to be added to, and not replaced."""
    try:
        mode = os.stat(path).st_mode
    except FileNotFoundError:
        return False
    return not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)) or _own_output(path) is not None


def write_whole(path: str, contents: str | bytes) -> None:
    """Raises an OSError that names `path`."""
    data = contents.encode("utf-8", "backslashreplace") if isinstance(contents, str) else contents
    if is_stream(path):
        with _naming(path), _stream(path) as stream:
            stream.write(data)
    else:
        with whole(path) as draft, open(draft, "wb") as file:
            file.write(data)


@contextmanager
def whole(path: str) -> Iterator[str]:
    """Gives an empty file to fill, which takes the place of `path` unless the block raises."""
    with _naming(path), (_relaying if is_stream(path) else _replacing)(path) as draft:
        yield draft


def check_writable(path: str) -> None:
    """Raises OSError now for a file that is written later. It leaves the file as it is."""
    if not is_stream(path):
        with _naming(path), _draft_for(os.path.realpath(path)):
            pass


@contextmanager
def _naming(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), path) from None


@contextmanager
def _replacing(path: str) -> Iterator[str]:
    target = os.path.realpath(path)
    with _draft_for(target) as draft:
        yield draft
        os.replace(draft, target)


@contextmanager
def _draft_for(target: str) -> Iterator[str]:
    # Renaming would not ask whether the file may be written.
    if os.path.isdir(target) or (os.path.exists(target) and not os.access(target, os.W_OK)):
        cause = errno.EISDIR if os.path.isdir(target) else errno.EACCES
        raise OSError(cause, os.strerror(cause))
    draft = os.path.join(os.path.dirname(target), f".tilesan-{os.urandom(8).hex()}")
    try:
        # Not every file system has owners and modes, and only root may give a file away.
        with open(draft, "xb") as file, suppress(OSError):
            old = os.stat(target)
            os.fchmod(file.fileno(), old.st_mode & 0o777 | stat.S_IWUSR)
            os.fchown(file.fileno(), -1, old.st_gid)
            os.fchown(file.fileno(), old.st_uid, -1)
        yield draft
    finally:
        with suppress(OSError):
            os.unlink(draft)


@contextmanager
def _relaying(path: str) -> Iterator[str]:
    with tempfile.NamedTemporaryFile(prefix="tilesan-") as draft:
        yield draft.name
        with open(draft.name, "rb") as filled, _stream(path) as stream:
            shutil.copyfileobj(filled, stream)


def _stream(path: str) -> BinaryIO:
    with suppress(Exception):
        sys.stdout.flush()
    # Opening our own output again would give it a second position in the file.
    descriptor = _own_output(path)
    return open(descriptor or path, "wb", closefd=not descriptor)


def _own_output(path: str) -> int | None:
    for descriptor in (1, 2):
        with suppress(OSError):
            if os.path.samestat(os.stat(path), os.fstat(descriptor)):
                return descriptor
    return None
