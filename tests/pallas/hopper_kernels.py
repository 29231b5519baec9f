"""Two pipelined matmuls for Hopper. `without` names a wait, a fence or a barrier to leave out.

Run on an H100, this prints the digest that test_mosaic_hopper.py holds.
"""

import hashlib

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu

TILE, STEPS, SLOTS = 64, 4, 2
SWIZZLED = (plgpu.TilingTransform((8, TILE)), plgpu.SwizzleTransform(128))


def tiles(*leading):
    return plgpu.SMEM((*leading, TILE, TILE), jnp.float16, transforms=SWIZZLED)


def tile(index):
    return pl.ds(index * TILE, TILE)


def pipelined(a, b, without=None):
    """Each block makes a row of tiles, and fetches two steps ahead."""

    def kernel(a_gmem, b_gmem, out_gmem, a_smem, b_smem, out_smem, loaded):
        row = tile(jax.lax.axis_index("rows"))

        @pl.loop(0, b.shape[1] // TILE)
        def _(column):
            def fetch(step):
                slot = jax.lax.rem(step, SLOTS)
                ready = loaded.at[slot]
                plgpu.copy_gmem_to_smem(a_gmem.at[row, tile(step)], a_smem.at[slot], ready)
                plgpu.copy_gmem_to_smem(b_gmem.at[tile(step), tile(column)], b_smem.at[slot], ready)

            def multiply(acc):
                @pl.loop(0, STEPS)
                def _(step):
                    slot = jax.lax.rem(step, SLOTS)
                    if without != "wait for the load":
                        plgpu.barrier_wait(loaded.at[slot])
                    plgpu.wgmma(acc, a_smem.at[slot], b_smem.at[slot])
                    if without != "wait for the product":
                        plgpu.wgmma_wait(0)
                    pl.when(step + SLOTS < STEPS)(lambda: fetch(step + SLOTS))

                return acc[...]

            pl.loop(0, SLOTS)(fetch)
            product = pl.run_scoped(multiply, plgpu.ACC((TILE, TILE), jnp.float32))
            if without != "wait for the buffer":
                plgpu.wait_smem_to_gmem(0, wait_read_only=True)
            out_smem[...] = product.astype(jnp.float16)
            if without != "fence":
                plgpu.commit_smem()
            plgpu.copy_smem_to_gmem(out_smem, out_gmem.at[row, tile(column)])

        if without != "wait for the store":
            plgpu.wait_smem_to_gmem(0)

    return plgpu.kernel(
        kernel,
        out_type=jax.ShapeDtypeStruct((a.shape[0], b.shape[1]), jnp.float16),
        scratch_types=[
            tiles(SLOTS),
            tiles(SLOTS),
            tiles(),
            plgpu.Barrier(num_arrivals=2, num_barriers=SLOTS),
        ],
        grid=(a.shape[0] // TILE,),
        grid_names=("rows",),
    )(a, b)


def specialized(a, b, without=None):
    """In each of two blocks, one thread fetches and two multiply. The blocks share their `b`."""

    def kernel(a_gmem, b_gmem, out_gmem, a_smem, b_smem, out_smem, loaded, consumed):
        row, thread = tile(jax.lax.axis_index("rows")), jax.lax.axis_index("thread")

        @pl.when(thread == 2)
        def _():
            @pl.loop(0, STEPS)
            def _(step):
                slot = jax.lax.rem(step, SLOTS)
                ready = loaded.at[slot]
                if without != "wait for the slot":
                    pl.when(step >= SLOTS)(lambda: plgpu.barrier_wait(consumed.at[slot]))
                plgpu.copy_gmem_to_smem(a_gmem.at[row, tile(step)], a_smem.at[slot], ready)
                for half in range(2):
                    source, target = b_gmem.at[tile(step), tile(half)], b_smem.at[slot, half]
                    plgpu.copy_gmem_to_smem(source, target, ready, collective_axes="rows")

        def multiply(acc):
            @pl.loop(0, STEPS)
            def _(step):
                slot = jax.lax.rem(step, SLOTS)
                if without != "wait for the load":
                    plgpu.barrier_wait(loaded.at[slot])
                plgpu.wgmma(acc, a_smem.at[slot], b_smem.at[slot, thread])
                if without != "wait for the product":
                    plgpu.wgmma_wait(0)
                if without != "release of the slot":
                    pl.when(step + SLOTS < STEPS)(lambda: plgpu.barrier_arrive(consumed.at[slot]))

            return acc[...]

        @pl.when(thread < 2)
        def _():
            product = pl.run_scoped(multiply, plgpu.ACC((TILE, TILE), jnp.float32))
            out_smem[thread] = product.astype(jnp.float16)
            if without != "fence":
                plgpu.commit_smem()
            plgpu.copy_smem_to_gmem(out_smem.at[thread], out_gmem.at[row, tile(thread)])
            if without != "wait for the store":
                plgpu.wait_smem_to_gmem(0)

    consumed = plgpu.ClusterBarrier(collective_axes=("rows",), num_arrivals=2, num_barriers=SLOTS)
    if without == "barrier between the blocks":
        consumed = plgpu.Barrier(num_arrivals=2, num_barriers=SLOTS)
    return plgpu.kernel(
        kernel,
        out_type=jax.ShapeDtypeStruct((2 * TILE, 2 * TILE), jnp.float16),
        scratch_types=[
            tiles(SLOTS),
            tiles(SLOTS, 2),
            tiles(2),
            plgpu.Barrier(num_arrivals=3, num_barriers=SLOTS),
            consumed,
        ],
        cluster=(2,),
        cluster_names=("rows",),
        num_threads=3,
        thread_name="thread",
    )(a, b)


def factors():
    """Their sums are exact in any order, and are rounded only as they become float16."""
    numbers = np.arange(2 * 2 * TILE * STEPS * TILE, dtype=np.uint64) ** 2 * 2654435761 >> 9
    a, b = ((numbers % 127).astype(np.float16) / 16 - 4).reshape(2, 2 * TILE, STEPS * TILE)
    return a, np.ascontiguousarray(b.T)


def digest(array):
    return hashlib.sha256(np.asarray(array).tobytes()).hexdigest()[:32]


if __name__ == "__main__":
    for matmul in (pipelined, specialized):
        print(jax.devices()[0].device_kind, matmul.__name__, digest(matmul(*factors())))
