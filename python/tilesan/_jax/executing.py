"""Makes a computation that holds kernels synchronous, so that its caller hears of their faults.

XLA would report a fault late or never, with the wrong type, and could leave devices waiting.
"""

from contextlib import ExitStack
from typing import Any, NamedTuple

from jax._src.interpreters import pxla

from tilesan._jax import modules
from tilesan._jax.watching import Watch
from tilesan._patching import replace


class _Results(NamedTuple):
    """XLA's, but for the token, which they give up only once."""

    real: Any
    token: Any

    def consume_token(self) -> Any:
        return self.token

    def __getattr__(self, name: str) -> Any:
        return getattr(self.real, name)


def _patience(call: Any) -> int:
    """How many kernel calls are skipped after a fault before XLA is told: see TsXlaRun."""
    if len(call.xla_executable.local_devices()) > 1:
        return 1_000_000
    # An error of XLA's would destroy the script's refs, and the token that orders its callbacks.
    return 1000 if call.mut or call.ordered_effects else 0


class _Executable:
    def __init__(self, call: Any, module: modules.Module) -> None:
        self._real, self._module = call.xla_executable, module
        self._patience, self._has_callbacks = _patience(call), call.has_host_callbacks

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def execute_sharded(self, arguments: Any, **_: Any) -> _Results:
        def execute() -> _Results:
            results = self._real.execute_sharded(arguments, with_tokens=True)
            token = results.consume_token()
            token.block_until_ready()
            return _Results(results, token)

        return Watch.current().follow(self._module, execute, self._patience, self._has_callbacks)


class _WatchedCall(pxla.ExecuteReplicated):  # type: ignore[misc]
    __slots__ = ()

    def __call__(self, *arguments: Any) -> Any:
        # A fault waits until JAX has put the results into the refs whose buffers it gave away.
        with Watch():
            return super().__call__(*arguments)


def install(undo: ExitStack) -> None:
    real_build = pxla.UnloadedMeshExecutable.build_unsafe_call

    def build_unsafe_call(unloaded: Any) -> Any:
        call = real_build(unloaded)
        if (module := modules.find(call.keepalive)) is not None:
            call.__class__ = _WatchedCall
            call.xla_executable = _Executable(call, module)
            # Or else JAX would make later calls from C++, past us.
            call.has_unordered_effects = True
        return call

    replace(undo, pxla.UnloadedMeshExecutable, "build_unsafe_call", build_unsafe_call)
