"""Makes JAX's CPU devices look like the target's, to the script and to Pallas.

The rest of JAX still sees a CPU, and so compiles everything but the kernels for one.
"""

import functools
import sys
from collections.abc import Callable
from contextlib import ExitStack
from types import FrameType
from typing import Any

import jax
from jax._src import config, mesh, xla_bridge
from jax._src.lax.control_flow import conditionals
from jax._src.lib import xla_client
from jax.experimental.pallas import tpu as pltpu

from tilesan import _session, _targets
from tilesan._launch import Unsupported
from tilesan._patching import replace

_SEES_THE_TPU = ("jax._src.pallas.", "jax._src.tpu_info", "jax._src.test_util")


def _chip() -> _targets.Tpu:
    return _targets.tpu(_session.options().target)


def target_facts() -> dict[str, Any]:
    chip = _chip()
    try:
        info = pltpu.get_tpu_info()
    except ValueError as error:
        raise Unsupported(f"this version of JAX does not know the TPU {chip.name}") from error
    return {
        "name": chip.name,
        "cores": chip.cores,
        "vmem_bytes": info.vmem_capacity_bytes,
        "smem_bytes": info.smem_capacity_bytes,
    }


def _sees_the_tpu(frame: FrameType | None) -> bool:
    module = frame.f_globals.get("__name__") if frame else None
    if not isinstance(module, str):
        return True
    return module.startswith(_SEES_THE_TPU) or not module.startswith(("jax._src.", "jaxlib."))


def _disguise(
    undo: ExitStack, owner: type, answers: dict[str, Callable[[Any], Any]], is_cpu: Any
) -> None:
    def disguised(name: str, real: Any) -> property:
        def read(device: Any) -> Any:
            if _sees_the_tpu(sys._getframe(1)) and is_cpu(device):
                return answers[name](device)
            if real is None:
                raise AttributeError(name)
            return real.__get__(device)

        return property(read, getattr(real, "__set__", None))

    for name in answers:
        replace(undo, owner, name, disguised(name, vars(owner).get(name)))


def _disguise_devices(undo: ExitStack) -> None:
    answers: dict[str, Callable[[Any], Any]] = {
        "platform": lambda _: "tpu",
        "device_kind": lambda _: _chip().device_kind,
        "num_cores": lambda _: _chip().cores,
    }
    position = {"coords": lambda device: [device.id, 0, 0], "core_on_chip": lambda _: 0}
    for owner, more in ((xla_client.Device, position), (mesh.AbstractDevice, {})):
        platform = vars(owner)["platform"].__get__
        _disguise(undo, owner, answers | more, lambda each, read=platform: read(each) == "cpu")
    replace(undo, jax, "default_backend", functools.wraps(jax.default_backend)(lambda: "tpu"))


def _choose_back_end(undo: ExitStack) -> None:
    real_backends, real_find = xla_bridge.backends, xla_bridge._get_backend_uncached

    def backends() -> Any:
        if xla_bridge._backends:
            return real_backends()
        if (count := _device_count()) is not None:
            config.config.update("jax_num_cpu_devices", count)
        asked = config.jax_platforms.value
        config.config.update("jax_platforms", "cpu" if asked else asked)
        try:
            return real_backends()
        finally:
            config.config.update("jax_platforms", asked)

    def find(platform: Any = None) -> Any:
        return real_find("cpu" if platform in (None, "tpu") else platform)

    replace(undo, xla_bridge, "backends", backends)
    replace(undo, xla_bridge, "_get_backend_uncached", find)


def _device_count() -> int | None:
    counts = (session.options.devices for session in reversed(_session.opened))
    return next(filter(None, counts), None)


def _take_tpu_branches(undo: ExitStack) -> None:
    primitive = conditionals.platform_index_p
    real_bind = primitive.bind

    def bind(*, platforms: Any) -> Any:
        caller = sys._getframe(1)
        if caller.f_code.co_name == "platform_dependent" and _sees_the_tpu(caller.f_back):
            for index, names in enumerate(platforms):
                if names is None or "tpu" in names:
                    return index
        return real_bind(platforms=platforms)

    replace(undo, primitive, "bind", bind)


def _follow_options(undo: ExitStack) -> None:
    target = _session.options().target

    def follow() -> None:
        nonlocal target
        if target != _session.options().target:
            target = _session.options().target
            jax.clear_caches()
        wanted = _device_count()
        if wanted and xla_bridge._backends and wanted != (count := xla_bridge.device_count()):
            raise ValueError(
                f"devices={wanted} comes too late: JAX has already started, with {count}. "
                "Ask for them before JAX first computes or lists its devices"
            )

    _session.option_watchers.append(follow)
    undo.callback(_session.option_watchers.remove, follow)


def install(undo: ExitStack) -> None:
    _disguise_devices(undo)
    _choose_back_end(undo)
    _take_tpu_branches(undo)
    _follow_options(undo)
