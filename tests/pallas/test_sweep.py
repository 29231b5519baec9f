"""`tilesan.sweep()` on Pallas."""

import numpy as np
from jax.experimental import pallas as pl

import tilesan
from kit import like


def copy(x_ref, out_ref):
    out_ref[...] = x_ref[...]


def wrapper(n, block=24):
    spec = pl.BlockSpec((block, 128), lambda i: (i, 0))
    steps = pl.cdiv(n, block) + (n == 4 * block + 1)
    call = pl.pallas_call(copy, like(n, 128), grid=(steps,), in_specs=[spec], out_specs=spec)
    call(np.ones((n, 128), np.float32))


def test_one_past_four_blocks_is_found_in_few_calls():
    result = tilesan.sweep(wrapper, n=(1, 5000))
    assert result.failure == {"n": 97} and len(result.calls) < 20
    assert [finding.kind for finding in result.findings] == ["out-of-bounds"]


def test_a_call_that_is_too_large_is_unchecked():
    result = tilesan.sweep(wrapper, n=[8, 2**31])
    assert [call.outcome for call in result.calls] == ["clean", "unchecked"]
    assert result.exit_status == 87
