"""Makes JAX, on the CPU, pass for a TPU whose Pallas kernels the library runs."""

from contextlib import ExitStack

import jax

from tilesan import _session
from tilesan._jax import axes, devices, executing, fragments, lowering


def install(undo: ExitStack) -> None:
    # What JAX has traced or compiled on one side of a session's edge must not serve on the other.
    jax.clear_caches()
    undo.callback(jax.clear_caches)
    for part in (devices, lowering, executing, axes, fragments):
        part.install(undo)
    _follow_breakpoints(undo)


def _follow_breakpoints(undo: ExitStack) -> None:
    """Kernels are traced with probes for as long as the options have breakpoints."""
    probes, is_probing = undo.enter_context(ExitStack()), False

    def follow() -> None:
        nonlocal is_probing
        if is_probing == bool(_session.options().breaks):
            return
        is_probing = not is_probing
        probes.close()
        if is_probing:
            from tilesan._jax import probing

            probing.install(probes)

    _session.option_watchers.append(follow)
    undo.callback(_session.option_watchers.remove, follow)
    follow()
