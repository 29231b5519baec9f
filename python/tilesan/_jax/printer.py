"""Prints a Pallas kernel as the text that the library imports.

Captures store this text, so the library must go on reading every form that was ever printed.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from jax._src.pallas import core as pallas_core
from jax._src.pallas.mosaic import core as tpu_core

from tilesan._errors import Unsupported
from tilesan._jax import frames, printer_names
from tilesan._jax.printer_equations import RegionPrinter
from tilesan._jax.printer_syntax import Verbatim, dictionary, physical

Params = Mapping[str, Any]


def _fact(value: Any) -> Any:
    if isinstance(value, Mapping):
        return Verbatim(dictionary({name: _fact(item) for name, item in value.items()}))
    return value


def _buffers(avals: Sequence[Any]) -> list[Any]:
    return [_fact({"dtype": dtype, "shape": shape}) for shape, dtype in map(physical, avals)]


def root(
    regions: Sequence[str], params: Params, avals_in: Sequence[Any], attributes: Params
) -> str:
    root = {"operands": _buffers(avals_in), "results": _buffers(params["out_avals"])}
    limit = getattr(params["compiler_params"], "vmem_limit_bytes", None)
    known = {**root, "vmem_limit_bytes": limit, **attributes}
    printed = dictionary({name: _fact(value) for name, value in known.items() if value is not None})
    body = ",\n".join(regions)
    return f'"kernel"() ({body}) {printed} : () -> ()\n'


def _require_tpu(params: Params) -> None:
    options = params["compiler_params"]
    if options is not None and not isinstance(options, tpu_core.CompilerParams):
        backend = type(options).__module__.split(".")[-2]
        raise Unsupported(f"Pallas's `{backend}` back end is not supported")
    _require_tensor_core(getattr(options, "kernel_type", None))


def _require_tensor_core(core_type: Any) -> None:
    if core_type not in (None, tpu_core.CoreType.TC):
        raise Unsupported("SparseCore kernels are not supported")


def _key_axes(mapping: Any) -> tuple[int, ...]:
    """A block of PRNG keys holds every word of each."""
    return physical(mapping.array_aval)[0][len(mapping.array_aval.shape) :]


def place_of_index_map(mapping: Any) -> list[frames.Frame]:
    """Empty unless the user wrote it."""
    source = mapping.index_map_jaxpr.jaxpr.debug_info
    is_users = source.func_lineno and frames.is_users(source.func_filename)
    return [(source.func_filename, source.func_lineno, 0)] if is_users else []


def _block(mapping: Any) -> Any:
    block = {
        "origin": mapping.origin,
        "shape": [*mapping.block_shape, *map(pallas_core.Blocked, _key_axes(mapping))],
        "trivial": mapping.has_trivial_window(),
    }
    for name in ("buffer_count", "revisit"):
        value = getattr(mapping.pipeline_mode, name, None)
        if value is not None:
            block[name] = max(value) if isinstance(value, tuple) else value
    if at := place_of_index_map(mapping):
        block["at"] = at
    return _fact(block)


def _semantics(params: Params) -> list[Any]:
    mapping = params["grid_mapping"]
    given = iter(getattr(params["compiler_params"], "dimension_semantics", None) or ())
    return [
        "parallel" if axis in mapping.vmapped_dims else next(given, "arbitrary")
        for axis in range(len(mapping.grid))
    ]


def _grid_names(mapping: Any) -> list[str | None]:
    """For every axis of the grid, though JAX names only those that the user gave."""
    names = list(mapping.grid_names or ())
    if len(names) < len(mapping.grid):
        given = iter(names)
        axes = range(len(mapping.grid))
        names = [None if axis in mapping.vmapped_dims else next(given, None) for axis in axes]
    return [None if name is None else str(name) for name in names]


def print_pallas_call(params: Params, avals_in: Sequence[Any], facts: Params) -> str:
    _require_tpu(params)
    jaxpr, mapping = params["jaxpr"], params["grid_mapping"]
    printer = RegionPrinter()
    regions = [printer.region(jaxpr)]
    for block in mapping.block_mappings:
        regions.append(printer.region(block.index_map_jaxpr, zeros=len(_key_axes(block))))
    fallbacks = printer_names.numbered(
        prefetch=mapping.num_index_operands,
        input=mapping.num_inputs,
        output=mapping.num_outputs,
        scratch=mapping.num_scratch_operands,
    )
    bounds = mapping.num_dynamic_grid_bounds
    attributes = {
        "name": printer_names.of_kernel(params["name"], jaxpr),
        "names": printer_names.of_arguments(jaxpr, fallbacks),
        "aliases": [[bounds + given, made] for given, made in params["input_output_aliases"]],
        "grid": [None if pallas_core.is_dynamic_dim(size) else size for size in mapping.grid],
        "grid_names": _grid_names(mapping),
        "vmapped_dims": mapping.vmapped_dims,
        "semantics": _semantics(params),
        "prefetch": mapping.num_index_operands,
        "blocks": [_block(block) for block in mapping.block_mappings],
    }
    return root(regions, params, avals_in, {**attributes, **facts})


def print_mpmd_map(params: Params, avals_in: Sequence[Any], facts: Params) -> str:
    _require_tpu(params)
    for mesh in params["meshes"]:
        if not hasattr(mesh, "core_type"):
            raise Unsupported("Pallas's `mosaic_gpu` back end is not supported")
        _require_tensor_core(mesh.core_type)
    if len(params["meshes"]) != 1 or len(params["meshes"][0].shape) != 1:
        raise Unsupported("a kernel over several meshes, or axes, of cores is not supported")
    (jaxpr,) = params["jaxprs"]
    ((axis, cores),) = params["meshes"][0].shape.items()
    inputs, outputs = len(avals_in), len(params["out_avals"])
    scratch = len(jaxpr.invars) - inputs - outputs
    fallbacks = printer_names.numbered(input=inputs, output=outputs, scratch=scratch)
    attributes = {
        "name": printer_names.of_kernel(params["name"], jaxpr),
        "names": printer_names.of_arguments(jaxpr, fallbacks),
        "aliases": list(params["input_output_aliases"].items()),
        "core_axis": str(axis),
        "cores": cores,
    }
    return root([RegionPrinter().region(jaxpr)], params, avals_in, {**attributes, **facts})
