"""What compiling gives while a session is open: a kernel whose launches run in the library."""

import functools
import hashlib
import math
import operator
import weakref
from collections import namedtuple
from types import SimpleNamespace
from typing import Any

import triton
from triton.compiler import ASTSource, CompiledKernel

from tilesan import _core, _generated, _launch, _session
from tilesan._core import encode
from tilesan._errors import Unsupported
from tilesan._kernel import Kernel
from tilesan._triton import arguments, autotune, config, driver, frontend, hints

_real_compile = triton.compiler.compile
_MOST_ALONG_Y_OR_Z = 65_535
# From 3.9 on, the compiler puts a barrier before each release and after each acquire, and a fence
# between a write to shared memory and an asynchronous read.
_ADDS_FENCES = tuple(map(int, triton.__version__.split(".")[:2])) >= (3, 9)
# A function's configs often have one text, which is then imported once.
_imported = weakref.WeakValueDictionary[tuple[int, str, bytes], Kernel]()


def _settings(warps: int) -> tuple[_core.Setting, ...]:
    """Only what differs from the library's defaults."""
    settings = [] if warps == _core.DEFAULT_WARPS else [(_core.WARPS, warps)]
    if _ADDS_FENCES:
        settings += [(_core.FENCED_ATOMICS, 1), (_core.FENCED_WRITES, 1)]
    return tuple(settings)


@functools.cache
def _metadata_type(fields: tuple[str, ...]) -> Any:
    return namedtuple("KernelMetadata", fields)


def _symbol(source: Any) -> str:
    """The name of the compiled kernel, which `triton.jit(repr=...)` may choose."""
    names = source.fn.arg_names
    constants = {names[at[0]]: value for at, value in source.constants.items() if len(at) == 1}
    name = source.fn.repr(SimpleNamespace(constants=constants, signature=source.signature))
    return str(name).rpartition(".")[2]


class CheckedKernel(CompiledKernel):  # type: ignore[misc]
    """Inherits `__getitem__` and `launch_metadata`."""

    module = function = packed_metadata = None
    # Only a real compile knows these. Scripts divide by them to work out an occupancy.
    n_regs, n_spills, n_max_threads = 32, 0, 1024
    _SHARED_BYTES = 1024

    def __init__(self, source: Any, target: Any, options: dict[str, Any]) -> None:
        text, parsed = frontend.translate(source, target, options)
        self.src, self.name, self.hash = source, _symbol(source), source.hash()
        self.metadata_group: dict[str, str] = {}
        self._options, self._given = vars(parsed), dict(options)
        facts = {"name": self.name, "hash": self.hash, "target": target}
        facts |= {**self._options, "shared": self._SHARED_BYTES}
        self.metadata = _metadata_type(tuple(facts))(**facts)
        self._parameters = arguments.Parameters(source)
        path = source.fn.fn.__code__.co_filename
        self._constants = _generated.config_of(path) or config.declared_constants(source)
        self._config = encode(config.describe(self._constants))
        self._settings = _settings(operator.index(parsed.num_warps))
        name, text = _generated.relocate(path, source.name, text)
        digest = hashlib.sha256(encode(text)).digest()
        key = id(source.fn), name, digest
        self._imported = _imported.get(key) or Kernel(name, text, frontend.LIBRARY_PATH)
        _imported[key] = self._imported
        if autotune.current.trial is not None and not _core.kernel_fits(self._imported.handle):
            # A GPU's autotuner passes over such a config, and never looks at the numbers.
            raise triton.OutOfResources(0, 0, "on-chip memory")
        # The number of warps decides only how far a false hint misleads the compiler.
        settings = self._settings if hints.are_marked_in(text) else None
        self._behaviour = digest, settings, self._constants
        self._obstacle = None
        if not frontend.is_generic(text):
            self._obstacle = f"Triton {triton.__version__} did not print its IR in the generic form"
        elif self._options.get("ir_override"):
            self._obstacle = "`ir_override` replaces its code"

    @functools.cached_property
    def asm(self) -> Any:
        """The real compiler's output, which needs no GPU but takes a second."""
        return _real_compile(self.src, target=self.metadata.target, options=self._options).asm

    @functools.cached_property
    def _on_gpu(self) -> Any:
        kernel = _real_compile(self.src, options={**self._options, "arch": None})
        kernel._init_handles()
        return kernel

    @functools.cached_property
    def _debugged(self) -> Kernel:
        from tilesan._triton import probing

        return probing.Specialised(self._imported, self.src, self.metadata.target, self._given)

    def _init_handles(self) -> None:
        pass

    def run(
        self,
        x: Any,
        y: Any,
        z: Any,
        stream: Any,
        function: Any,
        packed_metadata: Any,
        launch_metadata: Any,
        enter_hook: Any,
        exit_hook: Any,
        *values: Any,
    ) -> None:
        if not _session.opened:
            # The script kept this kernel past the end of its session.
            real, hooks = self._on_gpu, (launch_metadata, enter_hook, exit_hook)
            real.run(x, y, z, stream, real.function, real.packed_metadata, *hooks, *values)
            return
        grid = operator.index(x), operator.index(y), operator.index(z)
        if enter_hook is not None:
            enter_hook(launch_metadata)
        try:
            self._check(grid, values)
        except Unsupported as obstacle:
            _launch.refuse(self.name, str(obstacle))
        except MemoryError:
            _launch.refuse(self.name, "out of memory")
        if exit_hook is not None:
            exit_hook(launch_metadata)

    def _check(self, grid: tuple[int, int, int], values: tuple[Any, ...]) -> None:
        if self._obstacle is not None:
            raise Unsupported(self._obstacle)
        if math.prod(grid) <= 0:
            grid = 0, 0, 0  # Triton launches nothing, and so CUDA refuses nothing
        if max(grid[1:]) > _MOST_ALONG_Y_OR_Z:
            limit = f"at most {_MOST_ALONG_Y_OR_Z:,} programs along y and z"
            raise Unsupported(f"a GPU would refuse the grid {grid}: CUDA allows {limit}")
        flat = self._parameters.read(values)
        reachable = arguments.reachable(flat, self._imported.casts_addresses)
        trial, tuned = autotune.current.trial, autotune.current.tuned
        if trial is not None and trial.repeats((grid, self._behaviour, flat)):
            return
        label = self._config
        if tuned:
            options = {name: str(self._options[name]) for name in tuned if name in self._options}
            label = encode(config.describe(self._constants | options, tuned))
        kernel = self._debugged if _session.options().breaks else self._imported
        request = _launch.Request(kernel, grid, label, self._settings, flat, reachable)
        _launch.run(request, trial)


def compile(src: Any, target: Any = None, options: Any = None, _env_vars: Any = None) -> Any:
    """Stands in for `triton.compile`, and may be kept by a module that imported it meanwhile."""
    if not _session.opened or not isinstance(src, ASTSource):
        return _real_compile(src, target, options, _env_vars)
    try:
        return CheckedKernel(src, target or driver.current_target(), options or {})
    except MemoryError:
        _launch.refuse(src.name, "out of memory")


def checked_run(real: Any) -> Any:
    """The `run` of a kernel that the real compiler made, before the session or from a file."""
    if not isinstance(real.src, ASTSource):
        return lambda *_: _launch.refuse(real.name, "it was compiled from a file of IR")
    if "_tilesan_twin" not in vars(real):
        options = {
            name: tuple(value) if isinstance(value, list) else value
            for name, value in real.metadata._asdict().items()
        }
        real._tilesan_twin = CheckedKernel(real.src, real.metadata.target, options)
    return real._tilesan_twin.run
