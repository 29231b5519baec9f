"""Tells which kernels are for Pallas's Triton back end, and prints them."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

from tilesan import _session, _targets
from tilesan._jax import lint, printer, provenance

Params = Mapping[str, Any]

_PACKAGE = "jax._src.pallas.triton."


def claims(params: Params) -> bool:
    """Of a kernel that is not for Mosaic GPU."""
    if "grid_mapping" not in params:
        return False
    if params["compiler_params"] is not None:
        return type(params["compiler_params"]).__module__.startswith(_PACKAGE)
    return (
        _targets.is_gpu(_session.options().target)
        or provenance.gpu_back_end(params["jaxpr"]) == "triton"
    )


def _gpu() -> _targets.Gpu:
    return _targets.gpu(_session.options().target)


def _masks_overhang() -> bool:
    """Whether this JAX computes a mask for a partial block along with its offsets."""
    from jax._src.pallas.triton import lowering

    result = inspect.signature(lowering._compute_offsets_from_indices).return_annotation
    return str(result).startswith("tuple")


def text(params: Params, avals_in: Sequence[Any], facts: Params) -> str:
    known = {
        "back_end": "triton",
        "target": {"name": _gpu().name},
        "masks_overhang": _masks_overhang() or None,
        "semantics": ["arbitrary"] * len(params["grid_mapping"].grid),
    }
    bare = {**params, "compiler_params": None}
    return printer.print_pallas_call(bare, avals_in, {**known, **facts})


def _lower(context: Any, *_: Any, **params: Any) -> None:
    """Only as far as Triton's IR: JAX's own rule may go on to compile that, which takes CUDA."""
    from jax._src.pallas.triton import lowering

    major, minor = _gpu().capability
    lowering.lower_jaxpr_to_triton_module(
        params["jaxpr"],
        params["grid_mapping"],
        "cuda",
        10 * major + minor,
        mlir_ctx=context.module_context,
    )


BACK_END = lint.BackEnd("Triton", "cuda", lint.folder("triton"), "lower_jaxpr_to_triton_ir", _lower)
