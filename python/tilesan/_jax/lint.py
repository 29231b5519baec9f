"""Runs JAX's own lowering for the target, which needs none, to hear if it refuses a kernel."""

import functools
import itertools
import os
import re
import traceback
import warnings
from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any, NamedTuple

from jax._src import core
from jax._src.interpreters import mlir
from jax._src.lib.mlir import ir
from jax._src.lib.mlir.dialects import func

from tilesan import _session
from tilesan._errors import KernelFault
from tilesan._jax import frames

Params = Mapping[str, Any]
Refusal = dict[str, Any]


class BackEnd(NamedTuple):
    name: str
    platform: str
    folder: str  # of its code
    walker: str  # the function there that lowers one equation after another
    rule: Callable[..., Any] | None = None  # to call in the place of JAX's own


def folder(name: str) -> str:
    return os.path.join(frames.JAX_INTERNALS, "pallas", name, "")


TPU = BackEnd("TPU", "tpu", folder("mosaic"), "jaxpr_subcomp")
MOSAIC_GPU = BackEnd("Mosaic GPU", "cuda", folder("mosaic_gpu"), "lower_jaxpr_to_mosaic_gpu")

# These speak of the machine, or of how we call JAX, and not of the kernel.
_NOT_REFUSALS = (ImportError, OSError, MemoryError, RecursionError, AttributeError)
_OF_THE_SET_UP = re.compile(r"libtpu|Unsupported TPU device kind|install jaxlib", re.IGNORECASE)
_WRAPPERS = ("LoweringException", "LoweringError")
_MOST_VERDICTS = 256
_LONGEST_MESSAGE = 600

# JAX lowers an eager call anew each time.
_verdicts: dict[tuple[str, ...], Refusal | None] = {}


def refusal(
    context: Any, params: Params, text: str, at: list[frames.Frame], back_end: BackEnd = TPU
) -> Refusal | None:
    """`text` is the kernel as printed, and `at` its launch."""
    # JAX has no lowering for the debugger's probes, and has judged the kernel without them.
    if '"tilesan_probe"' in text:
        return None
    # The text does not show what such a body builds.
    if '"inline_mgpu' in text:
        return _judge(context, params, at, back_end)
    devices = getattr(context.module_context.axis_context, "num_devices", None)
    key = (text, repr(params["compiler_params"]), repr(devices), repr(context.avals_in))
    try:
        return _verdicts[key]
    except KeyError:
        verdict = _judge(context, params, at, back_end)
    if len(_verdicts) >= _MOST_VERDICTS:
        _verdicts.clear()
    _verdicts[key] = verdict
    return verdict


def _judge(
    context: Any, params: Params, at: list[frames.Frame], back_end: BackEnd
) -> Refusal | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            _lower(context, {**params, "interpret": False, "debug": False}, back_end)
    except KernelFault:
        raise
    except Exception as error:
        # With verbose errors on, JAX wraps the cause and gives it a made-up traceback.
        is_wrapped = type(error).__name__ in _WRAPPERS and error.__cause__
        cause = error.__cause__ if is_wrapped and error.__cause__ else error
        if _is_refusal(cause, back_end):
            return {"message": _message(cause), "at": _blamed(cause, back_end) or at}
        if _session.opened:
            _session.opened[0].console.write(
                f"tilesan: JAX's {back_end.name} lowering cannot run here, so `lowering` is not "
                f"looked for in one kernel: {type(cause).__name__}: {_message(cause)}\n"
            )
    return None


def _lower(context: Any, params: Params, back_end: BackEnd) -> None:
    outer, platform = context.module_context, back_end.platform
    scratch = mlir.ModuleContext(
        platforms=(platform,),
        # With none, JAX would take the target's software for the oldest, and refuse what is newer.
        backend=SimpleNamespace(platform=platform, platform_version="", runtime_type=""),
        axis_context=outer.axis_context,
        keepalives=[],
        channel_iterator=itertools.count(1),
        host_callbacks=[],
        lowering_parameters=outer.lowering_parameters,
    )
    inner = context.replace(module_context=scratch, platforms=None, const_lowering={})
    with scratch.context, ir.Location.unknown():
        types = [mlir.aval_to_ir_type(scratch, aval) for aval in context.avals_in]
        block = func.FuncOp("lint", (types, []), ip=scratch.ip).add_entry_block()
        with ir.InsertionPoint(block):
            rule = back_end.rule or mlir._lowerings[context.primitive].rule
            rule(inner, *block.arguments, **params)


def _python_frames(error: BaseException) -> list[Any]:
    return [frame for frame, _ in traceback.walk_tb(error.__traceback__)]


def _is_refusal(error: BaseException, back_end: BackEnd) -> bool:
    if isinstance(error, _NOT_REFUSALS) or _OF_THE_SET_UP.search(str(error)):
        return False
    return any(
        each.f_code.co_filename.startswith(back_end.folder) for each in _python_frames(error)
    )


def _message(error: BaseException) -> str:
    text = " ".join(str(error).split("\n\n")[0].split())
    # A fault that MLIR's verifier finds is the kernel's, though JAX words it as its own.
    text = re.sub(r"^Pallas encountered an internal verification error.*?Error details: ", "", text)
    text = re.sub(r"\s*(Please file an issue|see current operation).*", "", text)
    # JAX prints variables by their addresses, which differ from run to run.
    text = re.sub(r"Var\(id=\d+\):| at 0x[0-9a-f]+", "", text)
    if len(text) > _LONGEST_MESSAGE:
        text = text[:_LONGEST_MESSAGE] + " ..."
    return text or f"{type(error).__name__} in JAX's lowering"


def _is_jaxlib(frame: Any) -> bool:
    return str(frame.f_globals.get("__name__")).startswith("jaxlib.")


def _blamed(error: BaseException, back_end: BackEnd) -> list[frames.Frame]:
    """The lines of the equations that were being lowered, innermost first."""
    at: list[frames.Frame] = []
    for frame in reversed(_python_frames(error)):
        code = frame.f_code
        if code.co_filename.startswith(back_end.folder) and code.co_name == back_end.walker:
            equation = frame.f_locals.get("eqn")
            if isinstance(equation, core.JaxprEqn):
                at += frames.user_frames(equation.source_info.traceback)
        elif frames.is_users(code.co_filename) and frame.f_lineno and not _is_jaxlib(frame):
            # JAX makes these up from the location of an operation that fails verification.
            at.append((code.co_filename, frame.f_lineno, 0))
    return at


@functools.cache
def retiles_few_rows() -> bool:
    """Whether this JAX lets a TPU's block have 1, 2 or 4 rows."""
    from jax._src.pallas.mosaic import lowering

    return "is_libtpu_at_least" in lowering._check_block_mappings.__code__.co_names
