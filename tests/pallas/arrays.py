"""Runs a function of arrays as a kernel, to compare it with plain JAX."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import pallas as pl

from kit import silent

# What a TPU refuses varies with the version of JAX, and has a meaning all the same.
ANY_OPERATION = {"checks": "no-lowering,no-tile-alignment"}


def as_kernel(function):
    """The function gives a dictionary of arrays."""

    def launch(*arguments):
        def kernel(*refs):
            *inputs, outputs = refs[: len(arguments) + 1]
            for name, value in function(*(ref[...] for ref in inputs)).items():
                outputs[name][...] = value

        shapes = jax.eval_shape(function, *arguments)
        return pl.pallas_call(kernel, out_shape=(shapes,))(*arguments)[0]

    return jax.jit(launch)


def computed(function, *arguments):
    return silent(as_kernel(function), *arguments, **ANY_OPERATION)


def comparable(array):
    array = np.asarray(array)
    is_float = jnp.issubdtype(array.dtype, jnp.floating)
    return array.astype(np.float64 if is_float else np.uint64 if array.dtype.kind == "u" else int)


def assert_same(actual, expected, rtol=0, atol=0):
    assert sorted(actual) == sorted(expected)
    for name, array in actual.items():
        assert (array.dtype, array.shape) == (expected[name].dtype, expected[name].shape), name
        ours, theirs = comparable(array), comparable(expected[name])
        if ours.dtype == np.float64 and (rtol or atol):
            np.testing.assert_allclose(ours, theirs, rtol, atol, err_msg=name)
        else:
            np.testing.assert_array_equal(ours, theirs, err_msg=name)


def agrees(function, *arguments, **tolerances):
    plain = jax.jit(function).lower(*arguments).compile({"xla_backend_optimization_level": 0})
    assert_same(computed(function, *arguments), plain(*arguments), **tolerances)


def pairs(values, dtype):
    """Two arrays that meet each value with each."""
    return tuple(np.meshgrid(*[np.array(values).astype(dtype)] * 2))


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)
