"""Autotuning that checks every config a GPU might pick, and keeps the results of one launch."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import FunctionType
from typing import Any, NamedTuple

from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime.errors import OutOfResources

from tilesan import _session
from tilesan._arguments import Storage, View
from tilesan._errors import Unsupported
from tilesan._triton.arguments import flatten, view_of

# The failures for which Triton passes over a config.
_UNUSABLE = (CompileTimeAssertionFailure, OutOfResources)
_MOST_CALLS_REMEMBERED = 4096

_pruning = threading.RLock()
os.register_at_fork(after_in_child=_pruning._at_fork_reinit)  # type: ignore[attr-defined]


class Trial:
    """Kernels write to copies, so other threads never see it. What hooks can see is restored."""

    def __init__(self, in_place: bool = False) -> None:
        self.in_place = in_place
        self._snapshot: Any = None
        self._launches: list[object] = []

    def repeats(self, launch: object) -> bool:
        """Whether an equal launch has been tried on the same inputs, which a hook might change."""
        if self._snapshot is not None:
            return False
        if launch in self._launches:
            return True
        self._launches.append(launch)
        return False

    def save(self, storage: Storage) -> None:
        if self._snapshot is None:
            self._snapshot = sys.modules["tilesan._torch.tensors"].Snapshot()
        self._snapshot.save(storage)

    def restore(self) -> None:
        if self._snapshot is not None:
            self._snapshot.restore()


class _Current(threading.local):
    """What a launch needs to know about the autotuners that it is inside."""

    trial: Trial | None = None
    tuned: tuple[str, ...] = ()


current = _Current()


class _Call(NamedTuple):
    tuner: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def named(self, config: Any = None) -> dict[str, Any]:
        positional = dict(zip(self.tuner.arg_names, self.args, strict=False))
        return {**positional, **self.kwargs, **(config.all_kwargs() if config else {})}

    def launch(self, config: Any, trial: Trial | None = None) -> Any:
        conflicts = self.kwargs.keys() & config.kwargs.keys()
        if conflicts:
            raise ValueError(f"Conflicting meta-parameters: {', '.join(sorted(conflicts))}")
        with launching(self.tuner, config, trial):
            # A config's num_warps and the like override the call's, as in Triton's benchmarks.
            return self.tuner.fn.run(*self.args, **{**self.kwargs, **config.all_kwargs()})


@contextmanager
def launching(tuner: Any, config: Any, trial: Trial | None = None) -> Iterator[None]:
    outer = current.trial, current.tuned
    current.trial = trial or current.trial
    current.tuned += _telling_names(config, tuner.configs)
    try:
        yield
    finally:
        current.trial, current.tuned = outer


def run(tuner: Any, *args: Any, **kwargs: Any) -> Any:
    call = _Call(tuner, args, kwargs)
    config = tuner.best_config = choose(tuner, args, kwargs, tuner.cache)
    if config.pre_hook is not None:
        config.pre_hook(call.named(config))
    return call.launch(config)


def skip_disk_cache(tuner: Any, key: Any, configs: Any, benchmark: Callable[[], None]) -> bool:
    benchmark()
    return False


def choose(tuner: Any, args: tuple[Any, ...], kwargs: dict[str, Any], cache: Any) -> Any:
    """Check the configs that this call might get, and return the one to keep."""
    if len(tuner.configs) == 1:
        return tuner.configs[0]
    call, session = _Call(tuner, args, kwargs), _session.opened[-1]
    named = call.named()
    key = _tuning_key(tuner, named)
    candidates = vars(tuner).setdefault("_tilesan_candidates", {})
    # A GPU prunes, benchmarks and runs the tuner's hooks only for a new key. Later calls get
    # whichever config won, so with other sizes any of the first call's candidates may run.
    benchmarks = key not in cache
    if benchmarks:
        candidates[key] = _prune(call)
    elif cache[key] not in candidates.get(key, ()):
        return cache[key]  # the script put it there
    configs = candidates[key]

    checked = session.tuned.setdefault(tuner, {})
    shape = key, _fingerprint(tuple(named.items()))
    config = None if benchmarks else checked.get(shape)
    if config is None:
        if len(configs) == 1:
            config = configs[0]
        elif session.options.autotune == "first":
            config = _first_that_compiles(call, configs)
        else:
            config = _try_all(call, configs, benchmarks)
        if len(checked) >= _MOST_CALLS_REMEMBERED:
            checked.clear()
        checked[shape] = config
    if benchmarks:
        cache[key] = config
        tuner.bench_time = 0.0
        tuner.configs_timings = {each: [1.0 + (each is not config)] * 3 for each in configs}
        tuner.pre_hook(call.named(config), reset_only=True)
    return config


def _tuning_key(tuner: Any, named: dict[str, Any]) -> tuple[Any, ...]:
    """Equal for two calls when Triton's own key is."""
    values = [named[name] for name in tuner.keys if name in named]
    arguments = [value for name, value in named.items() if name in tuner.arg_names]
    return (*values, *[str(value.dtype) for value in arguments if hasattr(value, "dtype")])


def _prune(call: _Call) -> list[Any]:
    with _pruning:
        call.tuner.nargs = dict(zip(call.tuner.arg_names, call.args, strict=False))
        configs = list(call.tuner.prune_configs(call.kwargs))
        call.tuner.nargs = None
    if not configs:
        raise ValueError("no autotune config is left after pruning")
    return configs


def _first_that_compiles(call: _Call, configs: list[Any]) -> Any:
    compile_only = call._replace(kwargs={**call.kwargs, "warmup": True})
    for config in configs:
        trial = Trial()
        try:
            _run_pre_hook(call, config, trial)
            compile_only.launch(config, trial)
        except _UNUSABLE:
            continue
        finally:
            trial.restore()
        return config
    return configs[0]


def _try_all(call: _Call, configs: list[Any], with_hooks: bool) -> Any:
    """Launch each config on the same inputs, and return the first that compiles."""
    tuner, usable = call.tuner, []
    # The script's own post_hook may look at the results.
    trial = Trial(in_place=with_hooks and tuner.user_defined_post_hook)
    if with_hooks and (tuner.user_defined_pre_hook or tuner.user_defined_post_hook):
        _save_arguments(call, trial)
    for config in configs:
        try:
            _run_pre_hook(call, config, trial)
            if with_hooks:
                _launch_with_hooks(call, config, trial)
            else:
                call.launch(config, trial)
            usable.append(config)
        except _UNUSABLE:
            continue
        finally:
            trial.restore()
    # If none compiles, the launch that follows says why.
    return (usable or configs)[0]


def _launch_with_hooks(call: _Call, config: Any, trial: Trial) -> None:
    named = call.named(config)
    call.tuner.pre_hook(named)
    try:
        call.launch(config, trial)
    except Exception as error:
        call.tuner.post_hook(named, exception=error)
        raise
    call.tuner.post_hook(named, exception=None)


def _run_pre_hook(call: _Call, config: Any, trial: Trial) -> None:
    if config.pre_hook is not None:
        _save_arguments(call, trial)
        config.pre_hook(call.named(config))


def _save_arguments(call: _Call, trial: Trial) -> None:
    """There is no telling what the script's own hook will change."""
    for _, _, value in flatten("", tuple(call.named().values())):
        view = _view(value.base if _is_descriptor(value) else value)
        if view is not None:
            trial.save(view.storage)


def _is_descriptor(value: Any) -> bool:
    return hasattr(value, "block_shape") and hasattr(value, "base")


def _view(value: Any) -> View | None:
    # A tensor that has no memory is for the launch to refuse.
    with suppress(Unsupported):
        return view_of(value, b"")
    return None


def _fingerprint(value: Any) -> Any:
    """Equal for two arguments that differ at most in where their tensors are and what they hold."""
    if value is None or isinstance(value, (int, str)):
        return value
    if isinstance(value, (tuple, list)):
        return tuple(map(_fingerprint, value))
    if (view := _view(value)) is not None:
        return view.storage.size, view.offset, view.dtype, tuple(view.shape), view.strides
    if _is_descriptor(value):
        return _fingerprint((value.base, value.shape, value.strides, value.padding))
    if isinstance(value, FunctionType):
        # A grid function is made anew by each call of the function around it.
        return value.__code__, _sizes(_outer_values(value))
    return repr(value)


def _outer_values(function: FunctionType) -> tuple[Any, ...]:
    values = [function.__defaults__, *map(function.__globals__.get, function.__code__.co_names)]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not assigned yet
            values.append(cell.cell_contents)
    return tuple(values)


def _sizes(value: Any) -> Any:
    """What a grid may be computed from."""
    if isinstance(value, int):
        return value
    if isinstance(value, (tuple, list)):
        return tuple(map(_sizes, value))
    view = _view(value)
    return view and tuple(view.shape)


def _telling_names(config: Any, configs: list[Any]) -> tuple[str, ...]:
    """The config's values, and the options in which it differs from others with those values."""
    options = config.all_kwargs()
    twins = [other.all_kwargs() for other in configs if other.kwargs == config.kwargs]
    differing = [name for name in options if any(t.get(name) != options[name] for t in twins)]
    return (*config.kwargs, *differing)
