"""The TPU kernels that come with JAX give right results, with nothing found or unchecked."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental.pallas import tpu as pltpu
from jax.experimental.pallas.ops.tpu import (
    all_gather,
    flash_attention,
    megablox,
    paged_attention,
    ragged_paged_attention,
    splash_attention,
)
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

import tilesan

DEPTH = 128
SCALE = DEPTH**-0.5


def normals(*shapes, dtype=np.float32):
    rng = np.random.default_rng(0)
    return [rng.standard_normal(shape, np.float32).astype(dtype) for shape in shapes]


def attention(q, k, v, mask=True):
    """Over the last two axes."""
    return jax.nn.softmax(jnp.where(mask, q @ k.swapaxes(-1, -2), -jnp.inf)) @ v


def assert_close(actual, expected):
    """To within what the matrix unit loses, which rounds its inputs to bfloat16."""
    for ours, theirs in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        ours, theirs = np.asarray(ours, np.float32), np.asarray(theirs, np.float32)
        np.testing.assert_allclose(ours, theirs, atol=0.02 * np.abs(theirs).max())


def assert_close_both_ways(kernel, reference, *inputs):
    def forward_and_backward(function, *inputs):
        result, pull_back = jax.vjp(function, *inputs)
        return result, pull_back(*normals(result.shape))

    both = jax.jit(forward_and_backward, static_argnums=0)
    assert_close(both(kernel, *inputs), both(reference, *inputs))


def test_flash_attention(clean):
    segments = (np.arange(256) >= 100).astype(np.int32)
    ids = flash_attention.SegmentIds(segments[None], segments[None])
    mask = np.tri(256, dtype=bool) & (segments[:, None] == segments)
    assert_close_both_ways(
        functools.partial(
            flash_attention.flash_attention, segment_ids=ids, causal=True, sm_scale=SCALE
        ),
        lambda q, k, v: attention(q * SCALE, k, v, mask),
        *normals(*[(1, 2, 256, DEPTH)] * 3),
    )
    assert clean.launches == 3


@pytest.mark.parametrize("is_fused", [False, True])
def test_splash_attention(is_fused, clean):
    window = splash_attention.LocalMask((384, 384), window_size=(100, 0), offset=0)
    sizes = dict.fromkeys(("block_q", "block_kv", "block_q_dkv", "block_kv_dkv"), 128)
    sizes |= {"use_fused_bwd_kernel": True} if is_fused else {"block_q_dq": 128, "block_kv_dq": 128}
    kernel = splash_attention.make_splash_mha_single_device(
        splash_attention.MultiHeadMask([window] * 2),
        block_sizes=splash_attention.BlockSizes(**sizes),
    )
    assert_close_both_ways(
        lambda q, k, v: kernel(q * SCALE, k, v),
        lambda q, k, v: attention(q * SCALE, k, v, window[:, :]),
        *normals(*[(2, 384, DEPTH)] * 3),
    )
    assert clean.launches == (2 if is_fused else 3)


@pytest.mark.parametrize(("target", "megacore_mode"), [("v5e", None), ("v4", "kv_head")])
def test_paged_attention(target, megacore_mode):
    lengths, pages = np.int32([37, 5, 64]), np.int32(np.arange(12)[::-1].reshape(3, 4))
    q, k, v = normals((3, 16, DEPTH), *[(2, 12, 16, DEPTH)] * 2)
    with tilesan.checking(target=target) as report:
        result = paged_attention.paged_attention(
            q * SCALE, k, v, lengths, pages, pages_per_compute_block=2, megacore_mode=megacore_mode
        )
    assert (report.launches, report.findings) == (1, [])
    k, v = (each[:, pages].reshape(2, 3, 64, DEPTH).swapaxes(0, 1) for each in (k, v))
    mask = np.arange(64) < lengths[:, None, None, None]
    assert_close(result, attention(q.reshape(3, 2, 8, -1) * SCALE, k, v, mask).reshape(q.shape))


@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16])
def test_ragged_paged_attention(dtype, clean):
    lengths, starts = np.int32([50, 9, 33, 0]), np.int32([0, 20, 21, 27, 0])
    pages = np.int32(np.arange(16)[::-1].reshape(4, 4))
    q, cache = normals((32, 4, DEPTH), (16, 16, 4, DEPTH), dtype=dtype)
    result = ragged_paged_attention.ragged_paged_attention(
        *(q, cache, lengths, pages, starts, np.int32([3])),
        sm_scale=SCALE,
        num_kv_pages_per_block=2,
        num_queries_per_block=16,
    )
    for start, end, length, own in zip(starts[:3], starts[1:], lengths, pages, strict=False):
        heads = cache[own].reshape(-1, 4, DEPTH)[:length].swapaxes(0, 1).astype(np.float32)
        k, v = np.repeat(heads[0::2], 2, 0), np.repeat(heads[1::2], 2, 0)
        mask = np.tri(end - start, length, length - (end - start), dtype=bool)
        expected = attention(q[start:end].swapaxes(0, 1).astype(np.float32) * SCALE, k, v, mask)
        assert_close(np.asarray(result)[start:end], expected.swapaxes(0, 1))


def test_megablox(clean):
    """The backward pass is a transposed `gmm` and a `tgmm`."""
    sizes = np.int32([100, 0, 28, 128])
    groups = np.repeat(np.arange(4), sizes)
    assert_close_both_ways(
        lambda x, weights: megablox.gmm(x, weights, sizes),
        lambda x, weights: (x @ weights)[groups, np.arange(256)],
        *normals((256, 192), (4, 192, 320)),
    )
    assert clean.launches == 3


@pytest.mark.parametrize("memory_space", [pltpu.VMEM, pltpu.HBM], ids=["vmem", "hbm"])
def test_all_gather(memory_space, clean):
    mesh = Mesh(np.reshape(jax.devices(), (2, 4)), ("x", "y"))
    (x,) = normals((4 * 16, 128))
    sharded = jax.device_put(x, NamedSharding(mesh, P("y")))
    result = all_gather.all_gather(sharded, mesh=mesh, axis_name="y", memory_space=memory_space)
    for shard in result.addressable_shards:
        np.testing.assert_array_equal(shard.data, x)
