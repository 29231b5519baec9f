"""Tells which kernels are for Mosaic GPU, and prints them."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from jax._src import config
from jax._src.pallas import core as pallas_core

from tilesan import _session, _targets
from tilesan._errors import Unsupported
from tilesan._jax import mosaic_parameters, printer, printer_names, provenance
from tilesan._jax.printer_equations import RegionPrinter

Params = Mapping[str, Any]

_PACKAGE = "jax._src.pallas.mosaic_gpu."
_OF_BLACKWELL = ("!tmem<", '"try_cluster_cancel"')
_TOO_LARGE = re.compile(r"exceeds available shared memory: smem_bytes=(\d+)")


def _is_its(value: Any) -> bool:
    return type(value).__module__.startswith(_PACKAGE)


def claims(params: Params) -> bool:
    if "meshes" in params:
        return any(map(_is_its, params["meshes"]))
    if params["compiler_params"] is not None:
        return _is_its(params["compiler_params"])
    if back_end := provenance.gpu_back_end(params["jaxpr"]):
        return back_end == "mosaic_gpu"
    choice = getattr(config, "jax_pallas_use_mosaic_gpu", None)
    return _targets.is_gpu(_session.options().target) and bool(getattr(choice, "value", False))


def gpu_for(text: str) -> _targets.Gpu:
    """Unless a GPU is asked for, the first that can run the printed kernel."""
    target = _session.options().target
    if not _targets.is_gpu(target) and any(mark in text for mark in _OF_BLACKWELL):
        return _targets.gpu("b200")
    return _targets.gpu(target)


def _axes(names: Sequence[Any], sizes: Sequence[Any]) -> list[Any]:
    if any(pallas_core.is_dynamic_dim(size) for size in sizes):
        raise Unsupported("Mosaic GPU takes no grid of a dynamic size")
    pairs = zip(names, sizes, strict=True)
    return [[None if name is None else str(name), size] for name, size in pairs]


def _over_mesh(params: Params, inputs: int) -> tuple[Any, Params]:
    if len(params["meshes"]) != 1 or not hasattr(params["meshes"][0], "grid"):
        raise Unsupported("a Mosaic GPU kernel must be over one `plgpu.Mesh`")
    (mesh,), (jaxpr,) = params["meshes"], params["jaxprs"]
    fallbacks = printer_names.numbered(input=inputs, output=len(params["out_avals"]))
    if len(jaxpr.invars) != len(fallbacks):
        raise Unsupported("scratch memory for a `plgpu.Mesh` must come from `run_scoped`")
    has_threads = mesh.num_threads is not None
    return jaxpr, {
        "names": printer_names.of_leading_arguments(jaxpr, fallbacks),
        "aliases": list(params["input_output_aliases"].items()),
        "grid_axes": _axes(mesh.grid_names, mesh.grid),
        "cluster_axes": _axes(mesh.cluster_names, mesh.cluster),
        "thread_axes": _axes([mesh.thread_name], [mesh.num_threads]) if has_threads else [],
    }


def _over_grid(params: Params) -> tuple[Any, Params]:
    from tilesan._jax import mosaic_pipeline

    mapping = params["grid_mapping"]
    if mapping.vmapped_dims or mapping.num_index_operands:
        raise Unsupported("Mosaic GPU's `pallas_call` takes no vmap and no scalar prefetch")
    axes = _axes(mapping.grid_names or [None] * len(mapping.grid), mapping.grid)
    fallbacks = printer_names.numbered(
        input=mapping.num_inputs, output=mapping.num_outputs, scratch=mapping.num_scratch_operands
    )
    return mosaic_pipeline.pipelined(params), {
        "names": printer_names.of_arguments(params["jaxpr"], fallbacks),
        "aliases": list(params["input_output_aliases"]),
        "index_maps": [printer.place_of_index_map(block) for block in mapping.block_mappings],
        "grid_axes": axes,
        "cluster_axes": [],
        "thread_axes": [],
        "sequential": mosaic_pipeline.sequential_axes(params),
    }


def _semantics(params: Params) -> Any:
    from jax._src.pallas.mosaic_gpu.core import CompilerParams

    return (params["compiler_params"] or CompilerParams()).lowering_semantics.name


def lacks_call(params: Params) -> bool:
    """Newer JAX has no `pallas_call` for Mosaic GPU."""
    from jax._src.pallas.mosaic_gpu import pallas_call_registration

    return "grid_mapping" in params and not hasattr(
        pallas_call_registration, "pallas_call_lowering"
    )


class Printed:
    """A kernel whose root still takes facts."""

    def __init__(self, params: Params, avals_in: Sequence[Any]) -> None:
        is_call = "grid_mapping" in params
        jaxpr, known = _over_grid(params) if is_call else _over_mesh(params, len(avals_in))
        self._params, self._avals_in = params, avals_in
        self._region = RegionPrinter(mosaic_parameters.parameters_of).region(jaxpr)
        self.gpu = gpu_for(self._region)
        name = printer_names.of_kernel(params["name"], params["jaxpr"] if is_call else jaxpr)
        target = {"name": self.gpu.name}
        self._known = {
            "name": name,
            "target": target,
            "is_shipped": provenance.is_shipped(jaxpr),
            "lowering_semantics": _semantics(params),
            **known,
        }

    def text(self, facts: Params) -> str:
        counted = _TOO_LARGE.search(facts.get("refusal", {}).get("message", ""))
        known = {**self._known, **facts, "shared_bytes": counted and int(counted[1])}
        return printer.root([self._region], self._params, self._avals_in, known)
