"""Makes JAX's CPU devices look like the target's, to the script and to Pallas.

The rest of JAX still sees a CPU, and so compiles everything but the kernels for one.
"""

import functools
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from types import FrameType, ModuleType, SimpleNamespace
from typing import Any

import jax
from jax._src import compiler, config, mesh, xla_bridge
from jax._src.lax.control_flow import conditionals
from jax._src.lib import xla_client
from jax.experimental.pallas import tpu as pltpu

from tilesan import _session, _targets
from tilesan._errors import Unsupported
from tilesan._patching import once_imported, replace

_SEES_THE_TARGET = ("jax._src.pallas.", "jax._src.tpu_info", "jax._src.test_util")
# XLA knows these only when it compiles for a TPU.
_TPU_OPTIONS = ("xla_tpu_", "xla_jf_", "xla_mosaic_", "xla_msa_", "xla_sc_")
_PALLAS = ("jax.experimental.pallas", "jax.pallas")
_FOR_GPUS = tuple(f"{at}.{name}" for at in _PALLAS for name in ("mosaic_gpu", "triton", "ops.gpu"))
_FOR_TPUS = tuple(f"{at}.tpu" for at in _PALLAS)
_CUDA_VERSION = 13000
_SHARED_BYTES = 227 << 10
_ASKS_FOR_CUDA = "jax.experimental.pallas.ops.gpu.attention_mgpu"

_posed: ContextVar[_targets.Gpu | None] = ContextVar("posed", default=None)


def _chip() -> _targets.Tpu:
    return _targets.tpu(_session.options().target)


def _gpu() -> _targets.Gpu:
    return _posed.get() or _targets.gpu(_session.options().target)


@contextmanager
def posing_as(gpu: _targets.Gpu) -> Iterator[None]:
    """Whatever the target is."""
    token = _posed.set(gpu)
    try:
        yield
    finally:
        _posed.reset(token)


def _imports(frame: FrameType, names: tuple[str, ...]) -> bool:
    modules = (each for each in list(frame.f_globals.values()) if isinstance(each, ModuleType))
    return any(module.__name__.startswith(names) for module in modules)


def _expects_gpu(frame: FrameType | None) -> bool:
    """The code that asks has Pallas for a GPU among its globals, and not Pallas for a TPU."""
    while frame and str(frame.f_globals.get("__name__")).startswith(("tilesan.", "jax._src.")):
        frame = frame.f_back
    return frame is not None and _imports(frame, _FOR_GPUS) and not _imports(frame, _FOR_TPUS)


def _is_gpu() -> bool:
    target = _session.options().target
    if _posed.get() or _targets.is_gpu(target):
        return True
    return target == _targets.DEFAULT and _expects_gpu(sys._getframe(1))


def _of_gpu(name: str, answer: Callable[[_targets.Gpu], Any]) -> Callable[[Any], Any]:
    def read(_: Any) -> Any:
        if not _is_gpu():
            raise AttributeError(name)
        return answer(_gpu())

    return read


def _platform() -> str:
    return "gpu" if _is_gpu() else "tpu"


def _target_platforms() -> tuple[str, ...]:
    return ("cuda", "gpu") if _is_gpu() else ("tpu",)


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


def _sees_the_target(frame: FrameType | None) -> bool:
    module = frame.f_globals.get("__name__") if frame else None
    if not isinstance(module, str):
        return True
    return module.startswith(_SEES_THE_TARGET) or not module.startswith(("jax._src.", "jaxlib."))


def _disguise(undo: ExitStack, owner: type, answers: dict[str, Callable[[Any], Any]]) -> None:
    real_platform = vars(owner)["platform"].__get__

    def disguised(name: str, real: Any) -> property:
        def read(device: Any) -> Any:
            if _sees_the_target(sys._getframe(1)) and real_platform(device) == "cpu":
                return answers[name](device)
            if real is None:
                raise AttributeError(name)
            return real.__get__(device)

        return property(read, getattr(real, "__set__", None))

    for name in answers:
        replace(undo, owner, name, disguised(name, vars(owner).get(name)))


def _disguise_devices(undo: ExitStack) -> None:
    answers: dict[str, Callable[[Any], Any]] = {
        "platform": lambda _: _platform(),
        "device_kind": lambda _: (_gpu() if _is_gpu() else _chip()).device_kind,
        "num_cores": lambda _: _chip().cores,
    }
    position = {"coords": lambda device: [device.id, 0, 0], "core_on_chip": lambda _: 0}
    of_gpus = {
        "shared_memory_per_block_optin": _of_gpu("shared_memory", lambda _: _SHARED_BYTES),
        "core_count": _of_gpu("core_count", lambda gpu: gpu.multiprocessors),
        "compute_capability": _of_gpu(
            "compute_capability", lambda gpu: "{}.{}".format(*gpu.capability)
        ),
    }
    _disguise(undo, xla_client.Device, answers | position | of_gpus)
    _disguise(undo, mesh.AbstractDevice, answers)
    _disguise(undo, xla_client.Client, {"platform": answers["platform"]})
    replace(undo, jax, "default_backend", functools.wraps(jax.default_backend)(lambda: _platform()))


def _pretend_cuda(undo: ExitStack) -> None:
    """JAX's attention kernels ask for its version."""

    def patch() -> None:
        module = sys.modules[_ASKS_FOR_CUDA]
        if getattr(module, "cuda_versions", True) is None:
            versions = SimpleNamespace(cuda_runtime_get_version=lambda: _CUDA_VERSION)
            replace(undo, module, "cuda_versions", versions)

    once_imported(undo, _ASKS_FOR_CUDA, patch)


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
        return real_find("cpu" if platform in (None, *_target_platforms()) else platform)

    replace(undo, xla_bridge, "backends", backends)
    replace(undo, xla_bridge, "_get_backend_uncached", find)


def _device_count() -> int | None:
    counts = (session.options.devices for session in reversed(_session.opened))
    return next(filter(None, counts), None)


def _drop_tpu_compiler_options(undo: ExitStack) -> None:
    real = compiler.get_compile_options

    def get_compile_options(*arguments: Any, **options: Any) -> Any:
        if given := options.get("env_options_overrides"):
            kept = {name: given[name] for name in given if not name.startswith(_TPU_OPTIONS)}
            options["env_options_overrides"] = kept
        return real(*arguments, **options)

    replace(undo, compiler, "get_compile_options", get_compile_options)


def _branch(platforms: Sequence[Sequence[str] | None]) -> int:
    """The target's; else the default; else another accelerator's, whose kernels must be seen."""

    def rank(names: Sequence[str] | None) -> int:
        if names is None:
            return 1
        return 0 if set(names) & set(_target_platforms()) else 3 if "cpu" in names else 2

    return min(range(len(platforms)), key=lambda index: rank(platforms[index]))


def _take_target_branches(undo: ExitStack) -> None:
    primitive = conditionals.platform_index_p
    real_bind = primitive.bind

    def bind(*, platforms: Any) -> Any:
        caller = sys._getframe(1)
        if caller.f_code.co_name == "platform_dependent" and _sees_the_target(caller.f_back):
            return _branch(platforms)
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
    _pretend_cuda(undo)
    _choose_back_end(undo)
    _drop_tpu_compiler_options(undo)
    _take_target_branches(undo)
    _follow_options(undo)
