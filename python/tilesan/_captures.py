"""Saving faulty launches, for `tilesan-replay`."""

import ctypes
import hashlib
import os
import re
import shlex
import weakref
from typing import Any

from tilesan import _core, _paths, _session
from tilesan._children import identity
from tilesan._console import printable
from tilesan._files import whole
from tilesan._ledger import Ledger, parse
from tilesan._session import Session

_LONGEST_KERNEL_NAME = 64

# The faults that each session has a file for, or has said that it cannot have one for.
_met: weakref.WeakKeyDictionary[Session, set[Any]] = weakref.WeakKeyDictionary()


def save(launch: int) -> None:
    """Put a launch that has ended in each folder that lacks one of its faults."""
    try:
        _save(launch)
    except MemoryError:
        _session.remark("tilesan: cannot save a launch: out of memory\n")


def _save(launch: int) -> None:
    alone = Ledger()
    alone.add(launch)
    if not alone.count(_core.ENTRIES):
        return
    document = parse(alone.json())
    faults = {
        (*identity(section, item), *item.get("rival", {}).values()): item
        for section in ("findings", "unchecked")
        for item in document[section]
    }
    with _session.lock:
        # Of the sessions that share a folder, the outermost lasts longest.
        owners = {each.options.capture: each for each in reversed(_session.opened)}
        for folder, session in owners.items():
            met = _met.setdefault(session, set())
            new = [item for fault, item in faults.items() if fault not in met]
            if folder is not None and new:
                met.update(faults)
                strict = session.options.strict
                path = os.path.join(folder, _name(new, alone.entries(), strict))
                _session.remark(_written(launch, new[0].kernel, path, strict))


def _name(faults: list[Any], entries: list[str], strict: bool) -> str:
    """Two launches, in any processes, share a name only if they give the same report."""
    fault = next((each for each in faults if each.get("severity") == "error"), faults[-1])
    kernel = re.sub(r"\W", "_", fault.kernel, flags=re.ASCII)[:_LONGEST_KERNEL_NAME]
    digest = hashlib.sha256(ascii((entries, strict)).encode()).hexdigest()
    return f"{kernel or '_'}-{fault.get('kind', 'unchecked')}-{digest[:12]}.tscap"


def _written(launch: int, kernel: str, path: str, strict: bool) -> str:
    """Write the file, and say how that went."""
    subject = f"the launch of `{printable(kernel)}`"
    length, refusal = ctypes.c_size_t(), ctypes.c_char_p()
    data = _core.launch_capture(launch, strict, ctypes.byref(length), ctypes.byref(refusal))
    if not data:
        return f"tilesan: cannot save {subject}: {(refusal.value or b'').decode()}\n"
    try:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with whole(path) as draft, open(draft, "wb") as file:
            file.write((ctypes.c_char * length.value).from_address(data))
    except OSError as error:
        return f"tilesan: cannot save {subject} to {_shown(path)}: {error.strerror}\n"
    finally:
        _core.free(data)
    return f"tilesan: saved {subject}; to run it again: tilesan-replay {_shown(path)}\n"


def _shown(path: str) -> str:
    """As it would be typed where the run began."""
    name = path.removeprefix(_paths.start() or "")
    return printable(shlex.quote(os.curdir + os.sep + name if name.startswith("-") else name))
