"""Kernels from a few lines of text, for tables of cases."""

import linecache
from itertools import count
from textwrap import indent

import triton
import triton.language as tl
from triton.language.extra import libdevice

FILES = (f"<snippet {number}>" for number in count())
HEADER = """\
@triton.jit
def larger(a, b):
    if a > b:
        b = a
    return b


@triton.jit
def kernel(x_ptr, out_ptr, n):
    i = tl.arange(0, 16)
    square = i[:, None] * 16 + i[None, :]
"""


def kernel_of(body):
    """Statements are separated by `; `, and each gets a line."""
    source = HEADER + indent(body.replace("; ", "\n"), "    ") + "\n"
    file = next(FILES)
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    names = dict(__name__=__name__, triton=triton, tl=tl, libdevice=libdevice)
    exec(compile(source, file, "exec"), names)
    return names["kernel"]


def statement_at(line):
    """Counts from 0."""
    return line - HEADER.count("\n") - 1
