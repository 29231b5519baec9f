"""Running one launch in the library, and telling the sessions and the script how it went."""

import functools
import math
import operator
import os
import struct
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, NamedTuple, NoReturn

from tilesan import _core, _session, _skipped
from tilesan._arguments import Argument, Storage, Trial, View, Writer
from tilesan._console import Console
from tilesan._core import Status, allocated, take_text
from tilesan._errors import KernelFault, UncheckedKernel, Unsupported, fault
from tilesan._kernel import Kernel
from tilesan._ledger import Addition, Ledger, Refusal, parse
from tilesan._paths import Site, user_site

if TYPE_CHECKING:
    from tilesan._trace.keeper import Keeper

SLICE_MILLISECONDS = 50
QUIET_SECONDS = 1.0

# Set to end the launches of all threads, as Ctrl-C reaches only the main one.
interrupted = threading.Event()

# The launches that have begun and are in no report yet, by their handles.
unfinished: dict[int, tuple[str, Site]] = {}
os.register_at_fork(after_in_child=unfinished.clear)


class Request(NamedTuple):
    kernel: Kernel
    grid: tuple[int, int, int]
    config: bytes
    # How the kernel would be compiled.
    settings: tuple[_core.Setting, ...]
    arguments: list[Argument]
    # The storages that an address may point into, besides those of the arguments.
    reachable: Sequence[Storage]


def run(request: Request, trial: Trial | None) -> None:
    storages, are_on_host = [], True
    for _, value in request.arguments:
        if type(value) is View:
            storages.append(value.storage)
            are_on_host &= value.storage.on_host
    if request.reachable:
        passed = {(each.address, each.size) for each in storages}
        others = [each for each in request.reachable if (each.address, each.size) not in passed]
        request = request._replace(reachable=others)
        storages += others
        are_on_host &= all(each.on_host for each in others)
    if not storages or (trial is None and are_on_host):
        _execute(request, storages, _own_memory, prints=trial is None)
        return

    from tilesan._torch.mirror import mirrored

    real = [each for each in storages if each.has_memory]
    written = _written(request, real)
    if trial is not None and trial.in_place:
        for storage in written:
            trial.save(storage)
    with mirrored(real, written, discard=trial is not None and not trial.in_place) as memory:
        _execute(request, storages, memory, prints=trial is None)


def refuse(kernel: str, reason: str, site: Site | None = None) -> NoReturn:
    """Report a launch that cannot be checked, and raise."""
    raise failure(Refusal(kernel, site or user_site(), reason), Status.UNCHECKED) from None


def abandon_unfinished() -> None:
    """The process is about to end: what is still running has not been checked."""
    for kernel, site in list(unfinished.values()):
        _session.record(Refusal(kernel, site, "the process ended during the launch"))
    unfinished.clear()


_own_memory: Callable[[Storage], int] = operator.attrgetter("address")


def _written(request: Request, storages: list[Storage]) -> list[Storage]:
    """Asked of a launch that never runs, and so needs no host memory."""
    launch = allocated(_core.launch_create(request.kernel.handle, *request.grid))
    try:
        _add_arguments(launch, request, _own_memory)
        return [each for each in storages if _core.launch_may_write(launch, each.address)]
    finally:
        _core.launch_destroy(launch)


def _execute(
    request: Request, storages: list[Storage], memory: Callable[[Storage], int], prints: bool
) -> None:
    sessions, site = _session.opened, user_site(own_frames=3)
    options = sessions[-1].options
    launch = allocated(_core.launch_create(request.kernel.handle, *request.grid))
    try:
        unfinished[launch] = request.kernel.name, site
        for option, value in options.settings + request.settings:
            _core.launch_set(launch, option, value)
        if options.waivers and (waived := request.kernel.waived(options.waivers)):
            _core.launch_waive(launch, waived, len(waived))
        if os.environ.get("TILESAN_DENSE") == "1":
            _core.launch_set(launch, _core.DENSE, 1)
        _core.launch_describe(launch, request.config or None, *site)
        _add_arguments(launch, request, memory)
        for storage in storages:
            if (allocated_at := storage.allocated_at) and allocated_at.file:
                _core.launch_add_allocation(launch, memory(storage), *allocated_at)
        if options.addresses_only:
            with _withholding(launch, storages, memory, marks=prints):
                finish(launch, request.kernel, request.grid, sessions[0].console, prints)
        else:
            finish(launch, request.kernel, request.grid, sessions[0].console, prints)
            for storage in storages:
                if storage.allocated_at and _core.launch_may_write(launch, memory(storage)):
                    writer = Writer(request.kernel.name, site, storage.allocated_at)
                    storage.owner._tilesan_writer = writer
    finally:
        unfinished.pop(launch, None)
        _core.launch_destroy(launch)


@contextmanager
def _withholding(
    launch: int, storages: list[Storage], memory: Callable[[Storage], int], marks: bool
) -> Iterator[None]:
    """Tell the launch which data is not there, and then note what it has left uncomputed."""
    if obstacle := _skipped.obstacle():
        raise Unsupported(obstacle)
    for storage in storages:
        if not storage.has_memory or _skipped.is_marked(storage.owner):
            _core.launch_withhold(launch, memory(storage), storage.has_memory)
    try:
        yield
    finally:
        for storage in storages if marks else ():
            if storage.has_memory and _core.launch_skipped(launch, memory(storage)):
                _skipped.mark(storage.owner)


@functools.cache
def _packer(rank: int) -> Callable[..., bytes]:
    return struct.Struct(f"{rank}q").pack


def _add_arguments(launch: int, request: Request, memory: Callable[[Storage], int]) -> None:
    for name, value in request.arguments:
        if type(value) is View:
            storage, offset, dtype, element_bytes, shape, strides = value
            pack = _packer(len(shape))
            _core.launch_add_tensor(
                launch,
                name,
                memory(storage),
                storage.size,
                storage.address,
                offset,
                dtype,
                element_bytes,
                len(shape),
                pack(*shape),
                pack(*strides),
            )
        elif type(value) is float:
            _core.launch_add_float(launch, name, value)
        else:
            _core.launch_add_integer(launch, name, value)
    for storage in request.reachable:
        _core.launch_add_storage(launch, memory(storage), storage.size, storage.address)


def finish(
    launch: int, kernel: Kernel, grid: Sequence[int] | None, console: Console, prints: bool
) -> None:
    """Run it to its end and report it. A Pallas launch, which has its own grid, gives none."""
    start = time.monotonic()
    if keepers := _session.keepers():
        keepers[-1].begin(launch)
    debugger = _session.debugger()
    try:
        if debugger:
            debugger.before(launch, kernel)
            start = time.monotonic()
        while True:
            status = _core.launch_run(launch, SLICE_MILLISECONDS)
            if output := _core.launch_take_output(launch):
                text = take_text(output)
                if prints:
                    console.clear_progress()
                    print(text, end="")
            if status != Status.RUNNING:
                break
            if interrupted.is_set():
                raise KeyboardInterrupt
            seconds = time.monotonic() - start
            if seconds > QUIET_SECONDS:
                what = f"of {math.prod(grid):,} programs" if grid else "grid steps"
                done = f"{_core.launch_progress(launch):,} {what}"
                console.show_progress(f"tilesan: `{kernel.name}`: {done}, {seconds:.0f} s")
    except BaseException:
        _keep_trace(keepers, launch, kernel, prints)
        _session.record(launch)
        raise
    finally:
        console.clear_progress()
    if keepers:
        _keep_trace(keepers, launch, kernel, prints)
    try:
        if status != Status.FINISHED:
            raise failure(launch, status) from None
        _session.record(launch)
    finally:
        # After the report, which then survives whatever becomes of this.
        if _session.options().capture:
            from tilesan import _captures

            _captures.save(launch)
        if debugger:
            debugger.after(launch, kernel, is_raised=status != Status.FINISHED)


def _keep_trace(keepers: list["Keeper"], launch: int, kernel: Kernel, prints: bool) -> None:
    with _session.lock:
        for keeper in keepers:
            with suppress(MemoryError):  # The launch then counts as dropped.
                keeper.add(launch, kernel.name, kernel.files, is_trial=not prints)


def _is_error(entry: str) -> bool:
    return entry.startswith("error")


def _is_unchecked(entry: str) -> bool:
    return not entry.startswith(("error", "warning"))


def failure(launch: Addition, status: int) -> KernelFault | UncheckedKernel:
    """Report a launch that did not finish, and return the exception that says so."""
    is_raised = _is_error if status == Status.FAULT else _is_unchecked
    _session.record(launch, is_raised)
    # A session may have met this fault before, and would then describe that launch instead.
    alone = Ledger()
    alone.add(launch)
    text = "".join(filter(is_raised, alone.entries())).rstrip("\n")
    if status == Status.FAULT:
        errors = [each for each in parse(alone.json()).findings if each.severity == "error"]
        return fault(text, errors[-1])
    return UncheckedKernel(text)
