"""tilesan.padding, against walking the tiles; and pad_for_tiles in each framework."""

import itertools
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from tilesan import pad_for_tiles, padding


def walked(size, block, begin, end):
    return max([size, *(start + block for start in range(begin, end, block))]) - size


def test_against_walking_the_tiles():
    for size, block in itertools.product(range(26), (1, 2, 3, 4, 7, 8, 16, 32)):
        for end in range(size + 1):
            needs = [walked(size, block, begin, end) for begin in range(size + 3)]
            assert [padding(size, block, begin, end) for begin in range(size + 3)] == needs
            assert padding(size, block, None, end) == max(needs)


def test_defaults():
    assert (padding(128, 16), padding(100, 16)) == (0, 12)
    assert (padding(128, 16, begin=3), padding(128, 16, begin=None)) == (3, 15)


def test_huge_numbers():
    most = 2**63 - 1
    assert padding(most, 2**62) == 1
    assert padding(most, most, most - 1) == padding(most, most, None) == most - 1
    assert padding(most, most, None, 5) == 4


def test_integers_of_other_types():
    amount = padding(np.uint8(250), np.int8(100), jnp.int32(3), np.array(250))
    assert amount == 53 and type(amount) is int


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ((128, 16, 0, 129), ValueError, "end=129 is beyond size=128"),
        ((128, 16, None, 129), ValueError, "beyond"),
        ((128, 16, 200, 129), ValueError, "beyond"),
        ((128, 0), ValueError, "block must be at least 1"),
        ((-1, 16), ValueError, "size must be at least 0"),
        ((128, 16, -1), ValueError, "begin must be at least 0"),
        ((128, 16, 0, -1), ValueError, "end must be at least 0"),
        ((2**64 + 8, 16), ValueError, "size does not fit"),
        ((128.0, 16), TypeError, "size must be an integer, not float"),
        ((128, None), TypeError, "block must be"),
        ((128, 16, True), TypeError, "begin must be"),
        ((128, 16, 0, "8"), TypeError, "end must be"),
    ],
)
def test_refusals(arguments, error, words):
    with pytest.raises(error, match=words):
        padding(*arguments)


@pytest.fixture(params=["numpy", "jax.numpy", "torch"])
def convert(request):
    return pytest.importorskip(request.param).asarray


def test_arrays_get_zeros_at_the_end(convert):
    values = np.arange(1, 61, dtype=np.int16).reshape(2, 6, 5)
    array = convert(values)
    for axis, begin, widths in [
        (1, 0, (0, 2, 0)),
        (-1, 2, (0, 0, 1)),
        (-3, None, (3, 0, 0)),
        (1, convert(np.array(3)), (0, 1, 0)),
    ]:
        padded = pad_for_tiles(array, axis, 4, begin)
        assert (type(padded), padded.dtype) == (type(array), array.dtype)
        np.testing.assert_array_equal(padded, np.pad(values, [(0, each) for each in widths]))
    assert pad_for_tiles(array, 1, 4, 2) is array
    with pytest.raises(ValueError, match=r"shape \(2, 6, 5\) has no axis 3"):
        pad_for_tiles(array, 3, 4)


def test_a_traced_begin_is_unknown():
    x = jnp.ones((128, 2), jnp.bfloat16)
    assert jax.jit(lambda x: pad_for_tiles(x, 0, 16, 3))(x).shape == (131, 2)
    assert jax.jit(lambda x, begin: pad_for_tiles(x, 0, 16, begin))(x, 3).shape == (143, 2)


def test_gradients_pass_through():
    gradient = jax.grad(lambda x: (pad_for_tiles(x, 0, 4) * jnp.arange(4)).sum())(jnp.ones(3))
    assert gradient.tolist() == [0, 1, 2]


def test_no_framework_is_imported():
    script = """
import sys, tilesan
try:
    tilesan.pad_for_tiles([1, 2, 3], 0, 2)
except TypeError as error:
    print(error, tilesan.Mesh({"x": 2}).groups("x"), {"jax", "numpy", "torch"} & set(sys.modules))
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed == "expected a JAX, NumPy or PyTorch array, not list [[0, 1]] set()\n"
