"""Wraps the body of a `pallas_call` in the pipeline that JAX gives it for Mosaic GPU."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import jax
from jax._src import core, source_info_util
from jax._src.pallas.mosaic_gpu import core as gpu_core
from jax._src.pallas.mosaic_gpu.pipeline import emit_pipeline
from jax._src.state.types import TransformedRef
from jax.experimental import pallas as pl

# Runs `jaxpr` on refs, at the indices of the sequential axes. It is only ever printed.
_step_p = core.Primitive("pipeline_step")
_step_p.multiple_results = True
_step_p.def_abstract_eval(lambda *_, **__: ())


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class _Static:
    """A transform that is no tree of JAX's."""

    transform: Any


class _Allocation:
    """Asks `run_scoped` for a ref of exactly this type."""

    def __init__(self, aval: Any) -> None:
        self._aval = aval

    def get_ref_aval(self) -> Any:
        return self._aval


def sequential_axes(params: Mapping[str, Any]) -> list[int]:
    semantics = getattr(params["compiler_params"], "dimension_semantics", None) or ()
    return [axis for axis, meaning in enumerate(semantics) if meaning != "parallel"]


def _on_every_axis(rank: int, axes: Sequence[int], indices: Sequence[Any]) -> list[Any]:
    given = dict(zip(axes, indices, strict=False))
    return [given.get(axis) for axis in range(rank)]


def _spec(block: Any, rank: int, axes: Sequence[int]) -> Any:
    closed = block.index_map_jaxpr

    def index_map(*indices: Any) -> Any:
        known = enumerate(_on_every_axis(rank, axes, indices))
        ids = [pl.program_id(axis) if index is None else index for axis, index in known]
        return core.eval_jaxpr(closed.jaxpr, closed.consts, *ids)

    return gpu_core.BlockSpec(
        block.block_shape,
        index_map,
        memory_space=(
            getattr(block, "transformed_block_aval", None) or block.block_aval
        ).memory_space,
        transforms=getattr(block, "transforms", ()),
    )


def _as_stored(ref: Any, spec: Any) -> tuple[Any, tuple[Any, ...]]:
    """The body undoes its block's transforms itself."""
    if not isinstance(ref, TransformedRef):
        return ref, ()
    return ref.ref, (*ref.transforms, *(_Static(each) for each in spec.transforms))


@contextmanager
def _own_tracebacks() -> Iterator[None]:
    """While JAX lowers, it would give every new equation the traceback of the call."""
    holder = source_info_util._source_info_context
    outer, holder.context = holder.context, source_info_util.new_source_info()
    try:
        yield
    finally:
        holder.context = outer


def pipelined(params: Mapping[str, Any]) -> Any:
    """A jaxpr over whole arrays in global memory."""
    body, mapping = params["jaxpr"], params["grid_mapping"]
    blocks, rank, axes = mapping.block_mappings, len(mapping.grid), sequential_axes(params)
    specs = [_spec(block, rank, axes) for block in blocks]

    def run(arrays: Sequence[Any], scratch: Sequence[Any]) -> None:
        def step(indices: Sequence[Any], *buffers: Any) -> None:
            refs = [_as_stored(*pair) for pair in zip(buffers, specs, strict=True)]
            refs += [(ref, ()) for ref in scratch]
            leaves, tree = jax.tree.flatten((refs, _on_every_axis(rank, axes, indices)))
            _step_p.bind(*leaves, jaxpr=body, tree=tree)

        emit_pipeline(
            step,
            grid=tuple(mapping.grid[axis] for axis in axes),
            in_specs=specs[: mapping.num_inputs],
            out_specs=specs[mapping.num_inputs :],
            max_concurrent_steps=getattr(params["compiler_params"], "max_concurrent_steps", 1),
        )(*arrays)

    def kernel(*arrays: Any) -> None:
        scratch = [_Allocation(each.aval) for each in body.invars[mapping.slice_scratch_ops]]
        pl.run_scoped(lambda *refs: run(arrays, refs), *scratch)

    types = [block.array_aval for block in blocks]
    refs = [gpu_core.GMEM(each.shape, each.dtype).get_ref_aval() for each in types]
    with mapping.trace_env(), _own_tracebacks():
        return jax.make_jaxpr(kernel)(*refs)
