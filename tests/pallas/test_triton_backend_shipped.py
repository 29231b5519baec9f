"""The kernels for Pallas's Triton back end that JAX ships, for as long as it does."""

import importlib

import jax
import jax.numpy as jnp
import numpy as np
import pytest

pytest.importorskip("jax.experimental.pallas.ops.gpu.attention")
pytestmark = [
    pytest.mark.usefixtures("clean"),
    pytest.mark.filterwarnings("ignore::DeprecationWarning"),
]


def shipped(name):
    return importlib.import_module(f"jax.experimental.pallas.ops.gpu.{name}")


def normals(*shapes):
    generator = np.random.default_rng(0)
    return [generator.standard_normal(shape, np.float32) for shape in shapes]


def with_gradients(function):
    def both(*arguments):
        result, pull_back = jax.vjp(function, *arguments)
        return result, pull_back(jnp.cos(jnp.arange(result.size)).reshape(result.shape))

    return both


def agree(kernel, reference, arguments, tolerance):
    results, expected = jax.jit(lambda *given: (kernel(*given), reference(*given)))(*arguments)
    for result, wanted in zip(jax.tree.leaves(results), jax.tree.leaves(expected), strict=True):
        np.testing.assert_allclose(result, wanted, atol=tolerance)


def attend(q, k, v, mask):
    """The axes are the batch, the sequence, the heads and the features."""
    weights = jax.nn.softmax(jnp.where(mask, jnp.einsum("bqhd,bkhd->bhqk", q, k) / 4, -1e9))
    return jnp.einsum("bhqk,bkhd->bqhd", weights, v)


def decode(q, k, v, lengths):
    k, v = (jnp.repeat(each, q.shape[1] // each.shape[2], axis=2) for each in (k, v))
    return attend(q[:, None], k, v, jnp.arange(k.shape[1]) < lengths[:, None, None, None])[:, 0]


def test_attention_forward_and_backward():
    attention = shipped("attention")
    segments = (np.arange(32, dtype=np.int32) // 20)[None]
    mask = np.tri(32, dtype=bool) & (segments == segments.T)
    sizes = attention.BlockSizes(*[16] * 6)
    agree(
        with_gradients(lambda *qkv: attention.mha(*qkv, segments, 0.25, True, sizes)),
        with_gradients(lambda *qkv: attend(*qkv, mask)),
        normals(*[(1, 32, 2, 24)] * 3),
        2e-2,
    )


def test_decode_attention():
    gqa, lengths = shipped("decode_attention").gqa, np.array([64, 21], np.int32)
    agree(
        lambda *qkv: gqa(*qkv, kv_seq_len=lengths, block_k=16, k_splits=2),
        lambda *qkv: decode(*qkv, lengths),
        normals((2, 6, 16), (2, 64, 2, 16), (2, 64, 2, 16)),
        1e-2,
    )


def test_paged_attention():
    paged = shipped("paged_attention").paged_attention
    tables, lengths = np.array([[5, 0, 3, 1], [2, 4, 0, 0]], np.int32), np.array([30, 11], np.int32)

    def unpaged(pages):
        return pages[:, tables].reshape(2, 2, 32, 16).transpose(1, 2, 0, 3)

    agree(
        lambda q, k, v: paged(q / 4, k, v, tables, lengths, pages_per_compute_block=2, k_splits=2),
        lambda q, k, v: decode(q, unpaged(k), unpaged(v), lengths),
        normals((2, 4, 16), (2, 6, 8, 16), (2, 6, 8, 16)),
        1e-2,
    )


@pytest.mark.parametrize("name", ["layer_norm", "rms_norm"])
def test_norms_forward_and_backward(name):
    def reference(x, weight, bias):
        x = x - x.mean(-1, keepdims=True) if name == "layer_norm" else x
        return x / jnp.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * weight + bias

    kernel = with_gradients(getattr(shipped(name), name))
    agree(kernel, with_gradients(reference), normals((2, 3, 150), (150,), (150,)), 1e-4)


def test_softmax():
    agree(shipped("softmax").softmax, jax.nn.softmax, normals((2, 3, 37)), 1e-6)
