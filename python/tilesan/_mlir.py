"""What both front ends need to write of MLIR's syntax."""

import functools
import re

from tilesan._core import encode

_UNPRINTABLE = re.compile(rb'[^ -~]|["\\]')


@functools.lru_cache(maxsize=4096)
def string(text: str) -> str:
    escaped = _UNPRINTABLE.sub(lambda byte: b"\\%02X" % byte[0][0], encode(text))
    return f'"{escaped.decode()}"'
