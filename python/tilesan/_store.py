"""Texts kept on disk under a digest, for other processes to find. Any of them may be lost."""

import hashlib
import os
import re
import zlib
from contextlib import suppress

_FORMAT = b"tilesan-cache 1 "
_MOST_BYTES = 256 << 20
# Each folder keeps to its share, so a write looks at few files and needs no lock.
_FOLDERS = 64
_OURS = re.compile(r"[0-9a-f]{64}(\.[0-9a-f]{16})?")


def folder() -> str | None:
    """None if the cache is turned off, or has nowhere to go."""
    chosen = os.environ.get("TILESAN_CACHE")
    if chosen:
        return None if chosen.lower() in ("off", "0") else os.path.expanduser(chosen)
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.path.join(caches, "tilesan") if os.path.isabs(caches) else None


def _path(root: str, key: bytes) -> str:
    return os.path.join(root, f"{key[0] % _FOLDERS:02x}", key.hex())


def _header(key: bytes, packed: bytes) -> bytes:
    return _FORMAT + hashlib.sha256(key + packed).hexdigest().encode()


def read(root: str, key: bytes) -> str | None:
    path = _path(root, key)
    try:
        with open(path, "rb") as file:
            header, _, packed = file.read().partition(b"\n")
        if header != _header(key, packed):
            return None
        with suppress(OSError):
            os.utime(path)
        return zlib.decompress(packed).decode("utf-8", "surrogatepass")
    except (OSError, ValueError, zlib.error):
        return None


def write(root: str, key: bytes, text: str) -> None:
    path = _path(root, key)
    draft = f"{path}.{os.urandom(8).hex()}"
    try:
        packed = zlib.compress(text.encode("utf-8", "surrogatepass"), 1)
        os.makedirs(root, 0o700, exist_ok=True)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(draft, "xb") as file:
            file.write(_header(key, packed) + b"\n" + packed)
        os.replace(draft, path)
        _trim(os.path.dirname(path))
    except (OSError, MemoryError):
        with suppress(OSError):
            os.unlink(draft)


def _trim(part: str) -> None:
    """Remove what was used longest ago, and the drafts of killed processes with it."""
    files = []
    with os.scandir(part) as entries:
        for entry in entries:
            with suppress(FileNotFoundError):
                if _OURS.fullmatch(entry.name):
                    status = entry.stat()
                    files.append((status.st_mtime_ns, status.st_size, entry.path))
    room = _MOST_BYTES // _FOLDERS
    for _, size, path in sorted(files, reverse=True):
        room -= size
        if room < 0:
            with suppress(FileNotFoundError):
                os.unlink(path)
