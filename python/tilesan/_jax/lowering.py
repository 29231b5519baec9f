"""Lowers a Pallas kernel, on the CPU, to a call of the library's handler."""

import functools
import math
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any

import jax
import numpy as np
from jax._src import core, sharding_impls
from jax._src.interpreters import mlir
from jax._src.lib.mlir import ir
from jax._src.lib.mlir.dialects import hlo
from jax._src.pallas.mpmd import mpmd_map_p
from jax._src.pallas.pallas_call import pallas_call_p
from jax._src.state.types import AbstractLinVal

from tilesan import _core, _launch, _session, _targets
from tilesan._errors import KernelFault, Unsupported
from tilesan._jax import (
    devices,
    frames,
    lint,
    modules,
    mosaic,
    packed,
    printer,
    printer_names,
    provenance,
    triton,
    xla,
)
from tilesan._kernel import Kernel
from tilesan._paths import Site, report_name, user_site

Params = Mapping[str, Any]

_PRINTERS: dict[Any, Callable[[Params, Sequence[Any], Params], str]] = {
    pallas_call_p: printer.print_pallas_call,
    mpmd_map_p: printer.print_mpmd_map,
}


def install(undo: ExitStack) -> None:
    xla.register()
    for primitive in _PRINTERS:
        lower_on_cpu(undo, primitive, _lower)


def lower_on_cpu(undo: ExitStack, primitive: Any, rule: Callable[..., Any]) -> None:
    rules = mlir._platform_specific_lowerings["cpu"]
    if primitive in rules:
        undo.callback(rules.__setitem__, primitive, rules[primitive])
    else:
        undo.callback(rules.pop, primitive)
    if primitive not in mlir._uncacheable_primitives:
        undo.callback(mlir._uncacheable_primitives.discard, primitive)
    # A cached lowering would not know its line.
    mlir.register_lowering(primitive, rule, platform="cpu", cacheable=False)


def _body(params: Params) -> Any:
    return params["jaxpr"] if "jaxpr" in params else params["jaxprs"][0]


def _mesh(context: Any) -> list[tuple[str, int]]:
    axes = context.module_context.axis_context
    if not isinstance(axes, sharding_impls.SPMDAxisContext) or not axes.manual_axes:
        return []
    if automatic := [name for name in axes.mesh.axis_names if name not in axes.manual_axes]:
        raise Unsupported(
            f"its shard_map leaves the axis `{automatic[0]}` automatic, which a TPU refuses too"
        )
    return [(str(name), size) for name, size in axes.mesh.shape_tuple]


def _switches(interpret: Any) -> tuple[int, ...]:
    """What a script asks of JAX's interpreter, it asks of us."""
    wishes = {
        _core.READS_OUTSIDE: getattr(interpret, "out_of_bounds_reads", None) == "uninitialized",
        _core.ZERO_FILL: getattr(interpret, "uninitialized_memory", None) == "zero",
    }
    return tuple(option for option, is_on in wishes.items() if is_on)


def _mosaic_text(context: Any, params: Params, at: list[frames.Frame], mesh: list[Any]) -> str:
    printed, facts = mosaic.Printed(params, context.avals_in), {"at": at, "mesh": mesh or None}
    if mosaic.lacks_call(params):
        message = "`pl.pallas_call` no longer lowers to Mosaic GPU; use `plgpu.kernel`"
        return printed.text({**facts, "refusal": {"message": message, "at": at}})
    text = printed.text(facts)
    with devices.posing_as(printed.gpu):
        refusal = lint.refusal(context, params, text, at, lint.MOSAIC_GPU)
    return text if refusal is None else printed.text({**facts, "refusal": refusal})


def _triton_text(context: Any, params: Params, at: list[frames.Frame], mesh: list[Any]) -> str:
    print_with = functools.partial(triton.text, params, context.avals_in)
    facts: dict[str, Any] = {"at": at, "mesh": mesh or None}
    text = print_with(facts)
    refusal = lint.refusal(context, params, text, at, triton.BACK_END)
    return text if refusal is None else print_with({**facts, "refusal": refusal})


def _text(context: Any, params: Params, at: list[frames.Frame], mesh: list[Any]) -> str:
    if not all(core.is_constant_shape(aval.shape) for aval in context.avals_in):
        raise Unsupported("its shapes are symbolic")
    if any(isinstance(aval, AbstractLinVal) for aval in context.avals_in):
        raise Unsupported("pinned buffers are not supported")
    if mosaic.claims(params):
        return _mosaic_text(context, params, at, mesh)
    if triton.claims(params):
        return _triton_text(context, params, at, mesh)
    if _targets.is_gpu(_session.options().target):
        raise Unsupported("Pallas kernels for a GPU are not supported")
    if back_end := provenance.gpu_back_end(_body(params)):
        raise Unsupported(f"Pallas's `{back_end}` back end is not supported")
    facts: dict[str, Any] = {"at": at, "mesh": mesh or None, "target": devices.target_facts()}
    facts["retiles_few_rows"] = lint.retiles_few_rows() or None
    print_with = functools.partial(_PRINTERS[context.primitive], params, context.avals_in)
    text = print_with(facts)
    refusal = lint.refusal(context, params, text, at)
    return text if refusal is None else print_with({**facts, "refusal": refusal})


def _capture(context: Any, params: Params) -> modules.Call:
    if generated := provenance.generated_kernel(_body(params)):
        params = {**params, "name": generated}
    name = printer_names.of_kernel(params["name"], _body(params))
    at = frames.user_frames(context.traceback)[:1]  # The rest are not in the kernel.
    site = Site(report_name(at[0][0]), at[0][1]) if at else Site(None, 0)
    try:
        mesh = _mesh(context)
        text = _text(context, params, at, mesh)
        kernel = Kernel(name, text)
    except Unsupported as obstacle:
        _launch.refuse(name, str(obstacle), site if at else user_site())
    except MemoryError:
        _launch.refuse(name, "out of memory", site if at else user_site())
    except KernelFault:
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        # JAX's private structures change from one version to the next.
        reason = f"tilesan cannot read it in JAX {jax.__version__}: {error!r}"
        _launch.refuse(name, reason, site if at else user_site())
    count = math.prod(size for _, size in mesh)
    communicates = count > 1 and ('"dma_start"' in text or '"semaphore_signal"' in text)
    switches = _switches(params["interpret"])
    return modules.Call(kernel, site, count, communicates, switches)


def _capture_with_twin(context: Any, params: Params) -> modules.Call:
    """The kernel without the debugger's probes, which can make the one with them."""
    from tilesan._jax import probed_jaxprs, probing

    def text_of(probed: Params) -> str:
        return _text(context, probed, frames.user_frames(context.traceback)[:1], _mesh(context))

    with probing.paused():
        plain = probed_jaxprs.without_probes(params)
        call = _capture(context, plain)
        if plain is not params:
            is_mosaic = mosaic.claims(plain)
            call.kernel.probe = probed_jaxprs.prober(call.kernel.name, params, is_mosaic, text_of)
    return call


def _aliases(params: Params) -> dict[int, int]:
    bounds = params["grid_mapping"].num_dynamic_grid_bounds if "grid_mapping" in params else 0
    return {bounds + given: made for given, made in dict(params["input_output_aliases"]).items()}


def _has_side_effects(params: Params) -> bool:
    wish = getattr(params["compiler_params"], "has_side_effects", False)
    return wish is True or getattr(wish, "name", None) == "SIDE_EFFECTING"


def _row_major(types: Sequence[Any]) -> list[list[int]]:
    return [list(reversed(range(ir.RankedTensorType(each).rank))) for each in types]


def _lower(context: Any, *operands: Any, **params: Any) -> Sequence[Any]:
    # It is loaded with the first breakpoint, and a jaxpr may outlive the last.
    may_have_probes = "tilesan._jax.probing" in sys.modules
    call = (_capture_with_twin if may_have_probes else _capture)(context, params)
    module = modules.find(context.module_context.keepalives)
    if module is None:
        module = modules.Module()
        context.module_context.add_keepalive(module)
    numbers = {"call": len(module.calls), "module": module.id}
    module.calls.append(call)

    arguments = [packed.widen(operand) for operand in operands]
    if call.devices > 1:
        arguments.append(hlo.partition_id())
    types = [mlir.aval_to_ir_type(context.module_context, aval) for aval in context.avals_out]
    wide_types = [packed.wide_type(each) for each in types]
    results = mlir.custom_call(
        xla.TARGET,
        result_types=wide_types,
        operands=arguments,
        backend_config={name: mlir.ir_attribute(np.int64(n)) for name, n in numbers.items()},
        api_version=4,
        has_side_effect=_has_side_effects(params) or not types,
        operand_output_aliases=_aliases(params),
        operand_layouts=_row_major([argument.type for argument in arguments]),
        result_layouts=_row_major(wide_types),
    ).results
    # A call that asks for JAX's TPU interpreter has that interpreter's ordered effect.
    context.set_tokens_out(context.tokens_in)
    return [packed.narrow(result, each) for result, each in zip(results, types, strict=True)]
