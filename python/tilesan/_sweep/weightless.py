"""Calling a function at sizes for which there is no memory."""

import resource
from collections.abc import Iterator
from contextlib import contextmanager

_SPARE_BYTES = 1 << 31
# The same in the words of a test.
IMPORT = "from torch._subclasses import FakeTensorMode"
CONTEXT = "FakeTensorMode(allow_non_fake_inputs=True)"


@contextmanager
def tensors() -> Iterator[None]:
    """PyTorch's hold no data. What NumPy or Python would allocate at such a size fails instead."""
    from torch._subclasses import FakeTensorMode

    with FakeTensorMode(allow_non_fake_inputs=True), _little_more_memory():
        yield


@contextmanager
def _little_more_memory() -> Iterator[None]:
    limits = resource.getrlimit(resource.RLIMIT_DATA)
    with open("/proc/self/statm") as file:
        most = int(file.read().split()[5]) * resource.getpagesize() + _SPARE_BYTES
    if limits[0] == resource.RLIM_INFINITY or most < limits[0]:
        resource.setrlimit(resource.RLIMIT_DATA, (most, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, limits)
