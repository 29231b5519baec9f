"""Five ordinary Pallas TPU workloads, timed the same way under any tool.

    python pallas_workloads.py [--interpret MODE] [--scale N] [--repeats N] [--devices N] [NAME ...]

Prints one JSON line a workload: `kernel_s` (best launch, compile excluded), `native_s`
(the same result from unchecked, jitted JAX on the same devices) and `correct`. Each repeat
has new data, so that no tool can answer from a cache of verdicts; the shapes stay, because
a new shape is a new compilation. A workload that cannot run prints `error` and null times.

MODE is `none` (no `interpret=` argument at all: needs a TPU, or a tool that stands in for
one), `hlo`, `tpu` or `tpu-races` (JAX's own interpreters). `--devices` is the length of
all_gather's ring; the shards shrink so that the results stay the same size.
"""

import argparse
import functools
import json
import sys
import time

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu
from jax.sharding import Mesh, NamedSharding, PartitionSpec

MODES = {
    "none": {},
    "hlo": {"interpret": True},
    "tpu": {"interpret": pltpu.InterpretParams()},
    "tpu-races": {"interpret": pltpu.InterpretParams(detect_races=True)},
}


def normal(rng, *shape):
    return jnp.asarray(rng.standard_normal(shape, dtype=np.float32))


def semantics(*kinds):
    return pltpu.CompilerParams(dimension_semantics=kinds)


def add_kernel(x, y, out):
    out[...] = x[...] + y[...]


def add(scale, mode):
    # The last row of blocks is partial, which is legal.
    shape = (4096 * scale - 24, 1024)
    block = pl.BlockSpec((64, 256), lambda i, j: (i, j))
    launch = pl.pallas_call(
        add_kernel,
        out_shape=jax.ShapeDtypeStruct(shape, jnp.float32),
        grid=(pl.cdiv(shape[0], 64), shape[1] // 256),
        in_specs=[block, block],
        out_specs=block,
        compiler_params=semantics("parallel", "parallel"),
        **mode,
    )
    return lambda rng: (normal(rng, *shape), normal(rng, *shape)), launch, jnp.add


def matmul_kernel(a, b, out, total):
    @pl.when(pl.program_id(2) == 0)
    def _():
        total[...] = jnp.zeros_like(total)

    total[...] += jnp.dot(a[...], b[...], precision="highest")

    @pl.when(pl.program_id(2) == pl.num_programs(2) - 1)
    def _():
        out[...] = total[...]


def matmul(scale, mode):
    m, n, k, tile = 512 * scale, 1024, 1024, 128
    launch = pl.pallas_call(
        matmul_kernel,
        out_shape=jax.ShapeDtypeStruct((m, n), jnp.float32),
        grid=(m // tile, n // tile, k // tile),
        in_specs=[
            pl.BlockSpec((tile, tile), lambda i, j, step: (i, step)),
            pl.BlockSpec((tile, tile), lambda i, j, step: (step, j)),
        ],
        out_specs=pl.BlockSpec((tile, tile), lambda i, j, step: (i, j)),
        scratch_shapes=[pltpu.VMEM((tile, tile), jnp.float32)],
        compiler_params=semantics("parallel", "parallel", "arbitrary"),
        **mode,
    )
    return (
        lambda rng: (normal(rng, m, k), normal(rng, k, n)),
        launch,
        lambda a, b: jnp.dot(a, b, precision="highest"),
    )


def attention_kernel(q, k, v, out, peak, norm, total):
    row_tile, col_tile = pl.program_id(1), pl.program_id(2)
    tile, dim = q.shape

    @pl.when(col_tile == 0)
    def _():
        peak[...] = jnp.full_like(peak, -jnp.inf)
        norm[...] = jnp.zeros_like(norm)
        total[...] = jnp.zeros_like(total)

    @pl.when(col_tile <= row_tile)
    def _():
        score = jnp.einsum("qd,kd->qk", q[...], k[...], precision="highest") * dim**-0.5
        row = row_tile * tile + lax.broadcasted_iota(jnp.int32, score.shape, 0)
        col = col_tile * tile + lax.broadcasted_iota(jnp.int32, score.shape, 1)
        score = jnp.where(row >= col, score, -jnp.inf)
        before = peak[...]
        higher = jnp.maximum(before, score.max(axis=1, keepdims=True))
        weight = jnp.exp(score - higher)
        decay = jnp.exp(before - higher)
        norm[...] = norm[...] * decay + weight.sum(axis=1, keepdims=True)
        total[...] = total[...] * decay + jnp.dot(weight, v[...], precision="highest")
        peak[...] = higher

    @pl.when(col_tile == pl.num_programs(2) - 1)
    def _():
        out[...] = total[...] / norm[...]


def attention(scale, mode):
    heads, length, dim, tile = 3 * scale, 1024, 128, 128
    rows = pl.BlockSpec((None, tile, dim), lambda h, i, j: (h, i, 0))
    cols = pl.BlockSpec((None, tile, dim), lambda h, i, j: (h, j, 0))
    launch = pl.pallas_call(
        attention_kernel,
        out_shape=jax.ShapeDtypeStruct((heads, length, dim), jnp.float32),
        grid=(heads, length // tile, length // tile),
        in_specs=[rows, cols, cols],
        out_specs=rows,
        scratch_shapes=[pltpu.VMEM((tile, width), jnp.float32) for width in (1, 1, dim)],
        compiler_params=semantics("parallel", "parallel", "arbitrary"),
        **mode,
    )

    def native(q, k, v):
        score = jnp.einsum("hqd,hkd->hqk", q, k, precision="highest") * dim**-0.5
        score = jnp.where(jnp.tri(length, dtype=bool), score, -jnp.inf)
        return jnp.einsum("hqk,hkd->hqd", jax.nn.softmax(score), v, precision="highest")

    return lambda rng: tuple(normal(rng, 3, heads, length, dim)), launch, native


def double_buffer_kernel(x, out, inbox, outbox, arrived, departed):
    rows = inbox.shape[1]
    chunks = x.shape[0] // rows

    def fetch(i):
        chunk = x.at[pl.ds(pl.multiple_of(i * rows, rows), rows)]
        return pltpu.make_async_copy(chunk, inbox.at[i % 2], arrived.at[i % 2])

    def flush(i):
        chunk = out.at[pl.ds(pl.multiple_of(i * rows, rows), rows)]
        return pltpu.make_async_copy(outbox.at[i % 2], chunk, departed.at[i % 2])

    fetch(0).start()

    @pl.loop(0, chunks)
    def _(i):
        pl.when(i + 1 < chunks)(lambda: fetch(i + 1).start())
        fetch(i).wait()
        pl.when(i >= 2)(lambda: flush(i - 2).wait())
        outbox[i % 2] = inbox[i % 2] * 2.0 + 1.0
        flush(i).start()

    flush(chunks - 2).wait()
    flush(chunks - 1).wait()


def double_buffer(scale, mode):
    shape = (12288 * scale, 512)
    launch = pl.pallas_call(
        double_buffer_kernel,
        out_shape=jax.ShapeDtypeStruct(shape, jnp.float32),
        in_specs=[pl.BlockSpec(memory_space=pl.ANY)],
        out_specs=pl.BlockSpec(memory_space=pl.ANY),
        scratch_shapes=[pltpu.VMEM((2, 32, 512), jnp.float32)] * 2
        + [pltpu.SemaphoreType.DMA((2,))] * 2,
        **mode,
    )
    return lambda rng: (normal(rng, *shape),), launch, lambda x: x * 2.0 + 1.0


def all_gather_kernel(x, out, copied, sent, *arrived, rows, handshake):
    me, devices = lax.axis_index("ring"), lax.axis_size("ring")
    left, right = (me + devices - 1) % devices, (me + 1) % devices
    chunks = x.shape[0] // rows

    if handshake:
        # Write to no neighbour before it has entered the kernel.
        barrier = pltpu.get_barrier_semaphore()
        for peer in (left, right):
            pl.semaphore_signal(barrier, device_id=peer)
        pl.semaphore_wait(barrier, 2)

    def forward(hop, i):
        piece = out.at[(me + devices - hop) % devices, pl.ds(pl.multiple_of(i * rows, rows), rows)]
        # One semaphore a hop: the left neighbour may be a hop or two ahead.
        return pltpu.make_async_remote_copy(piece, piece, sent, arrived[hop], device_id=right)

    pltpu.async_copy(x, out.at[me], copied).wait()
    for hop in range(devices - 1):
        pl.loop(0, chunks)(lambda i, hop=hop: forward(hop, i).start())
        pl.loop(0, chunks)(lambda i, hop=hop: forward(hop, i).wait())


def all_gather(scale, mode, devices=4):
    chunks, rows, width = pl.cdiv(1024 * scale, devices**2), 16, 256
    mesh = Mesh(np.array(jax.devices()[:devices]), ("ring",))
    split = PartitionSpec("ring")
    # The HLO interpreter has no barrier semaphore; it moves all devices in lockstep.
    handshake = mode != MODES["hlo"]
    gather = pl.pallas_call(
        functools.partial(all_gather_kernel, rows=rows, handshake=handshake),
        out_shape=jax.ShapeDtypeStruct((devices, chunks * rows, width), jnp.float32),
        in_specs=[pl.BlockSpec(memory_space=pl.ANY)],
        out_specs=pl.BlockSpec(memory_space=pl.ANY),
        scratch_shapes=[pltpu.SemaphoreType.DMA] * (2 + devices - 1),
        compiler_params=pltpu.CompilerParams(collective_id=0),
        **mode,
    )

    def per_device(f):
        # Every device's copy is kept in the result, so every copy is compared.
        return jax.shard_map(f, mesh=mesh, in_specs=split, out_specs=split, check_vma=False)

    def inputs(rng):
        x = normal(rng, devices * chunks * rows, width)
        return (jax.device_put(x, NamedSharding(mesh, split)),)

    return inputs, per_device(gather), per_device(lambda x: lax.all_gather(x, "ring"))


WORKLOADS = {f.__name__: f for f in (add, matmul, attention, double_buffer, all_gather)}


def timed(action, args):
    jax.block_until_ready(args)
    start = time.perf_counter()
    result = jax.block_until_ready(action(*args))
    return time.perf_counter() - start, result


def measure(build, mode, scale, repeats):
    rng = np.random.default_rng(0)
    inputs, launch, native = build(scale, mode)
    sample = inputs(rng)
    launch, native = (jax.jit(f).lower(*sample).compile() for f in (launch, native))
    kernel_s, native_s, correct = [], [], True
    for _ in range(repeats):
        args = inputs(rng)
        seconds, out = timed(launch, args)
        kernel_s.append(seconds)
        timed(native, args)
        seconds, expected = timed(native, args)
        native_s.append(seconds)
        correct &= np.allclose(np.asarray(out), np.asarray(expected), rtol=1e-3, atol=1e-3)
    return {"kernel_s": min(kernel_s), "native_s": min(native_s), "correct": correct}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", default=list(WORKLOADS))
    parser.add_argument("--interpret", choices=MODES, default="none")
    parser.add_argument("--scale", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--devices", type=int, default=4)
    args = parser.parse_args()
    WORKLOADS["all_gather"] = functools.partial(all_gather, devices=args.devices)
    # Spare devices bring spare XLA threads. With none, on a two-core machine,
    # JAX's TPU interpreter hangs in all_gather: every thread is inside a callback.
    jax.config.update("jax_num_cpu_devices", 2 * args.devices)
    failed = False
    for name in args.names:
        try:
            figures = measure(WORKLOADS[name], MODES[args.interpret], args.scale, args.repeats)
        except Exception as error:
            why = f"{type(error).__name__}: {error}".splitlines()[0]
            figures = {"kernel_s": None, "native_s": None, "correct": False, "error": why}
        failed |= not figures["correct"]
        print(json.dumps({"name": name, **figures}), flush=True)
    sys.exit(failed)
