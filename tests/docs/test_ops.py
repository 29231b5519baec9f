import ops
import pytest
import torch


@pytest.mark.parametrize("n", [1, 32, 100, 101, 128])
def test_copy(n):
    ops.check(n)


def test_softmax():
    for n in range(1, 13):
        ops.softmax[(1,)](torch.ones(n, device="cuda"), n, BLOCK=16)
