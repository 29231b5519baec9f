"""The Mosaic GPU kernels that come with JAX give right results, with nothing found or unchecked."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental.pallas.ops.gpu import (
    attention_mgpu,
    blackwell_matmul_mgpu,
    blackwell_ragged_dot_mgpu,
    hopper_matmul_mgpu,
    hopper_mixed_type_matmul_mgpu,
    ragged_dot_mgpu,
    transposed_ragged_dot_mgpu,
)

pytestmark = pytest.mark.usefixtures("clean")

BLOCKS = {"block_m": 64, "block_n": 64, "block_k": 64, "max_concurrent_steps": 2, "grid_block_n": 1}


def small(*shapes, dtype=np.float16):
    """Their products are exact."""
    rng = np.random.default_rng(0)
    return [rng.integers(-2, 3, shape).astype(dtype) for shape in shapes]


def product(a, b):
    return a.astype(np.float32) @ b.astype(np.float32)


def groups(sizes):
    ends = np.cumsum(sizes)
    return [slice(end - size, end) for size, end in zip(sizes, ends, strict=True)]


def ragged_product(a, b, sizes):
    return np.concatenate([product(a[rows], b[i]) for i, rows in enumerate(groups(sizes))])


def test_hopper_matmul():
    a, b, c = small((128, 192), (192, 256), (128, 256))
    along = hopper_matmul_mgpu.MatmulDimension.M
    config = hopper_matmul_mgpu.TuningConfig(64, 128, 64, 2, cluster_dimension=along)
    result = hopper_matmul_mgpu.matmul(a, b, c, config)
    np.testing.assert_array_equal(result, product(a, b) + c)


def test_hopper_mixed_type_matmul():
    (a,), (b,) = small((64, 384), dtype=np.int8), small((384, 128))
    config = hopper_mixed_type_matmul_mgpu.TuningConfig(64, 64, 128, 2)
    result = hopper_mixed_type_matmul_mgpu.mixed_matmul_kernel(
        a, b, out_dtype=jnp.float16, config=config
    )
    np.testing.assert_array_equal(result, product(a, b))


@pytest.mark.parametrize("collective", [False, True])
def test_blackwell_matmul(collective):
    a, b = small((256, 192), (192, 384))
    config = blackwell_matmul_mgpu.TuningConfig(128, 64, 64, 2, collective)
    np.testing.assert_array_equal(blackwell_matmul_mgpu.matmul_kernel(a, b, config), product(a, b))


def test_ragged_dot():
    (a, b), sizes = small((128, 192), (3, 192, 64)), np.array([37, 0, 91], np.int32)
    result = ragged_dot_mgpu.ragged_dot(a, b, group_sizes=sizes, **BLOCKS)
    np.testing.assert_array_equal(result, ragged_product(a, b, sizes))


def test_transposed_ragged_dot():
    (a, b), sizes = small((256, 64), (256, 64)), np.array([37, 0, 219], np.int32)
    result = transposed_ragged_dot_mgpu.transposed_ragged_dot(a, b, group_sizes=sizes, **BLOCKS)
    np.testing.assert_array_equal(result, [product(a[rows].T, b[rows]) for rows in groups(sizes)])


def test_blackwell_ragged_dot():
    (a, b), sizes = small((256, 192), (2, 192, 128)), np.array([37, 219], np.int32)
    along = blackwell_matmul_mgpu.MatmulDimension.N
    config = blackwell_ragged_dot_mgpu.TuningConfig(128, 64, 64, 2, True, 1, along)
    result = blackwell_ragged_dot_mgpu.ragged_dot_kernel(a, b, sizes, config)
    np.testing.assert_array_equal(result, ragged_product(a, b, sizes))


def heads(count):
    normals = np.random.default_rng(0).standard_normal((count, 1, 256, 1, 64), np.float32)
    return (normals / 2).astype(np.float16)


def assert_close(actual, expected):
    np.testing.assert_allclose(np.float32(actual), np.float32(expected), atol=4e-3, rtol=1e-2)


@pytest.mark.parametrize(
    ("attention", "causal"),
    [(attention_mgpu.attention, True), (attention_mgpu.attention_with_pipeline_emitter, False)],
    ids=["causal", "pipelined"],
)
def test_attention(attention, causal):
    config = attention_mgpu.TuningConfig(64, 64, 3, causal=causal)
    expected = attention_mgpu.attention_reference(*heads(3), causal=causal)
    assert_close(attention(*heads(3), config), expected)


def test_attention_backward():
    *inputs, cotangent = heads(4)
    backward = dict.fromkeys(["block_q_dkv", "block_kv_dkv", "block_q_dq", "block_kv_dq"], 64)
    config = attention_mgpu.TuningConfig(64, 64, 2, **backward)
    result, ours = jax.vjp(functools.partial(attention_mgpu.attention, config=config), *inputs)
    expected, theirs = jax.vjp(attention_mgpu.attention_reference, *inputs)
    assert_close([result, *ours(cotangent)], [expected, *theirs(np.float32(cotangent))])
