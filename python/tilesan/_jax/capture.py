"""Makes JAX, on the CPU, pass for a TPU whose Pallas kernels the library runs."""

from contextlib import ExitStack

import jax

from tilesan._jax import axes, devices, executing, fragments, lowering


def install(undo: ExitStack) -> None:
    # What JAX has traced or compiled on one side of a session's edge must not serve on the other.
    jax.clear_caches()
    undo.callback(jax.clear_caches)
    for part in (devices, lowering, executing, axes, fragments):
        part.install(undo)
