"""Fixtures for the tests of single accesses, above all tensors that lie between sentinels."""

import math

import numpy as np
import pytest
import torch

MARGIN = 1024
SENTINEL = 0x5A


class Guarded:
    """Makes storages that lie side by side in one block of sentinel bytes."""

    def __init__(self):
        self._block = np.full(1 << 16, SENTINEL, np.uint8)  # a tensor would be a storage of it all
        self._spans = []

    def zeros(self, *shape, dtype=torch.float32, gap=MARGIN):
        """By default it is aligned, and far from the one before."""
        start = (self._spans[-1].stop if self._spans else 0) + gap
        start += -(self._block.ctypes.data + start) % 64 if gap else 0
        self._spans.append(slice(start, start + math.prod(shape) * dtype.itemsize))
        self._block[self._spans[-1]] = 0
        return torch.from_numpy(self._block[self._spans[-1]]).view(dtype).view(shape)

    def has_sentinels(self):
        block = self._block.copy()
        for span in self._spans:
            block[span] = SENTINEL
        return bool((block == SENTINEL).all())


@pytest.fixture
def memory():
    guarded = Guarded()
    yield guarded
    assert guarded.has_sentinels(), "a byte outside the tensors has changed"


@pytest.fixture(params=["load", "store", "atomic"])
def how(request):
    return request.param


@pytest.fixture
def sink():
    return torch.zeros(1)
