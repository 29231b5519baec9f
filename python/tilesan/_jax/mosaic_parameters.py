"""The parameters of Mosaic GPU's equations. Each ref is named, and has its transforms with it."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
from jax._src import dtypes

from tilesan._jax import printer_layouts, printer_parameters, unions
from tilesan._jax.printer_parameters import Parameters
from tilesan._jax.printer_syntax import Verbatim, axis_names, dictionary, operand

_AXES = ("collective_axes", "collective_axis", "cluster_dim", "grid_names")


def _record(**fields: Any) -> Verbatim:
    return Verbatim(dictionary(fields))


def _columns(layout: Any, shape: Sequence[int], dtype: Any) -> int:
    """Of tensor memory, where leading axes lie side by side."""
    *batch, rows, columns = shape
    for size in batch:
        columns *= size
    return int(layout.cols_in_shape((rows, columns), dtypes.itemsize_bits(dtype)))


class _StandIn(Verbatim):
    def __init__(self, index: int, aval: Any) -> None:
        super().__init__(operand(index).text)
        self.aval = aval


def _member(member: Any, offset: int) -> Verbatim:
    layout = getattr(member, "layout", None)
    return _record(
        type="ExtractAliasedRef",
        dtype=member.dtype,
        shape=member.shape,
        offset=offset,
        columns=layout and _columns(layout, member.shape, member.dtype),
    )


def _transform(given: Any, base: Any) -> Any:
    given = getattr(given, "transform", given)
    kind = type(given).__name__
    if kind == "ExtractAliasedRef":
        if union := unions.layout_of(base.aval):
            return _member(given.transform_type(base.aval), union.offsets[given.idx])
        return _member(given, given.offset)
    if kind == "ClusterRefTransform":
        return _record(type=kind, axes=axis_names(given.dims), indices=given.idxs)
    return given


def described_ref(base: Any, transforms: Sequence[Any]) -> Verbatim:
    return _record(ref=base, transforms=[_transform(each, base) for each in transforms])


def stand_ins(equation: Any) -> Iterator[Verbatim]:
    return (_StandIn(index, atom.aval) for index, atom in enumerate(equation.invars))


def _unflatten(tree: Any, operands: Iterator[Verbatim]) -> Any:
    return tree.unflatten([next(operands) for _ in range(tree.num_leaves)])


def _with_refs(**trees: str | None) -> Callable[[Any], Parameters]:
    """For a primitive whose operands are these, the leaves of their trees, and then a predicate.

    An operand that is never a ref has no tree. One that is not `_is_given` is not there.
    """

    def describe(equation: Any) -> Parameters:
        params, operands = dict(equation.params), stand_ins(equation)
        bases = {name: next(operands) for name in trees if _is_given(name, params)}
        for name, base in bases.items():
            if (key := trees[name]) is None:
                params[name] = base
            else:
                tree = params[key]
                params[name] = described_ref(
                    base, _unflatten(tree, operands) if tree is not None else ()
                )
        for key in filter(None, trees.values()):
            del params[key]
        if params.get("has_user_predicate"):
            params["predicate"] = next(operands)
        return params

    return describe


def _is_given(name: str, params: Parameters) -> bool:
    if name == "barrier":
        return bool(params.get("has_barrier", params.get("arrive", True)))
    if name in ("a_scale", "b_scale"):
        return bool(params["scaled"])
    return name != "a_sparse_metadata" or bool(params["sparse"])


def _tensor_product(equation: Any) -> Parameters:
    refs = ("barrier", "a_scale", "b_scale", "a_sparse_metadata")
    trees = {name: f"{name}_transforms_tree" for name in ("acc", "a", "b", *refs)}
    first = {name: trees[name] for name in ("acc", "a", "b")}
    return _with_refs(**first, accumulate=None, **{name: trees[name] for name in refs})(equation)


def _atomic(equation: Any) -> Parameters:
    base, transforms, value = _unflatten(equation.params["args_tree"], stand_ins(equation))
    return {
        "ref": described_ref(base, transforms),
        "value": value,
        "op": equation.params["atomic_type"],
    }


def _wait(equation: Any) -> Parameters:
    return {"n": operand(0), **equation.params} if equation.invars else dict(equation.params)


def _tile(transforms: Sequence[Any]) -> Sequence[int] | None:
    """None if there are no transforms; empty unless they only tile and swizzle."""
    moves = [each for each in transforms if type(each).__name__ != "SwizzleTransform"]
    if [type(each).__name__ for each in moves] == ["TilingTransform"]:
        return tuple(moves[0].tiling)
    return () if transforms else None


def _allocation(aval: Any, transforms: Sequence[Any]) -> Verbatim:
    if union := unions.layout_of(aval):
        columns = union.memory.shape[-1] if _is_tensor(aval) else None
        tile = () if any(transforms) else None
        return _record(groups=[], tile=tile, leader_tracked=False, columns=columns)
    dtype, layout = aval.dtype, getattr(aval, "layout", None) if _is_tensor(aval) else None
    groups = getattr(dtype, "collective_axes", ())
    return _record(
        arrivals=getattr(dtype, "num_arrivals", None),
        groups=[[str(name) for name in jax.tree.leaves(group)] for group in groups],
        tile=_tile(transforms),
        leader_tracked=getattr(dtype, "leader_tracked", False),
        columns=layout and _columns(layout, aval.shape, dtype),
    )


def _is_tensor(aval: Any) -> bool:
    return getattr(aval.memory_space, "name", None) == "TMEM"


def _scope(equation: Any) -> Parameters:
    parameters = printer_parameters.parameters_of(equation)
    jaxpr = equation.params["jaxpr"]
    made = [*jaxpr.constvars, *jaxpr.invars][len(equation.invars) :]
    transforms = parameters.pop("ref_transforms", None) or [()] * len(made)
    allocations = [_allocation(v.aval, each) for v, each in zip(made, transforms, strict=True)]
    return {**parameters, "allocations": allocations}


def _warps(equation: Any) -> Parameters:
    params = equation.params
    (mesh,) = params.get("meshes") or (params["mesh"],)
    (jaxpr,) = params.get("jaxprs") or (params["jaxpr"],)
    axis = getattr(mesh, "axis_name", None)
    return {"jaxpr": jaxpr, "warp_axis": None if axis is None else str(axis)}


def _inline(equation: Any) -> Parameters:
    """JAX's own scheduling loop has fences in PTX, which only order a read before a write."""
    function = equation.params["mgpu_fn"]
    is_ptx = getattr(function, "__module__", "") == "jax._src.pallas.mosaic_gpu.helpers"
    cells = (function.__closure__ or ()) if is_ptx else ()
    code = [str(cell.cell_contents) for cell in cells]
    is_fence = len(code) == 1 and code[0].startswith("fence.proxy.async::generic.")
    return {"is_own_fence": is_fence}


def _step(equation: Any) -> Parameters:
    refs, indices = _unflatten(equation.params["tree"], stand_ins(equation))
    described = [described_ref(base, transforms) for base, transforms in refs]
    return {"jaxpr": equation.params["jaxpr"], "refs": described, "indices": indices}


_READ = _with_refs(ref="tree")
_WRITE = _with_refs(ref="tree", value=None)
_BARRIER = _with_refs(barrier="transforms_treedef")
_TO_TENSOR = _with_refs(source="smem_tree", target="tmem_tree")
_COPY = {"source": "src_transforms_treedef", "target": "dst_transforms_treedef"}


def _load(equation: Any) -> Parameters:
    """Before JAX 0.12, a copy whose predicate is false still arrives on its barrier."""
    parameters = _with_refs(**_COPY, barrier="barrier_transforms_treedef")(equation)
    return {**parameters, "always_arrives": jax.__version_info__ < (0, 12)}


_DESCRIBERS: dict[str, Callable[[Any], Parameters]] = {
    "get": _READ,
    "load": _READ,
    "async_load": _READ,
    "swap": _WRITE,
    "addupdate": _WRITE,
    "store": _WRITE,
    "async_store_tmem": _WRITE,
    "mgpu_atomic_store": _atomic,
    "copy_gmem_to_smem": _load,
    "copy_smem_to_gmem": _with_refs(**_COPY),
    "async_store_smem": _with_refs(
        value=None,
        ref="ref_transforms_treedef",
        barrier="barrier_transforms_treedef",
        cluster_idx=None,
    ),
    "wait_smem_to_gmem": _wait,
    "barrier_arrive": _BARRIER,
    "barrier_wait": _BARRIER,
    "barrier_test": _BARRIER,
    "barrier_arrive_and_wait": _BARRIER,
    "wgmma_ref": _with_refs(
        acc="acc_transforms_tree", a="a_transforms_tree", b="b_transforms_tree"
    ),
    "wgmma_wait": _wait,
    "tcgen05_mma": _tensor_product,
    "tcgen05_commit_arrive": _with_refs(barrier="barrier_transforms_tree"),
    "async_copy_scales_to_tmem": _TO_TENSOR,
    "async_copy_smem_to_tmem": _TO_TENSOR,
    "try_cluster_cancel": _with_refs(
        result="result_transforms_tree", barrier="barrier_transforms_tree"
    ),
    "query_cluster_cancel": _with_refs(result="transforms_tree"),
    "run_scoped": _scope,
    "core_map": _warps,
    "mpmd_map": _warps,
    "inline_mgpu": _inline,
    "inline_mgpu_p": _inline,
    "pipeline_step": _step,
}


def parameters_of(equation: Any) -> Parameters:
    describe = _DESCRIBERS.get(equation.primitive.name, printer_parameters.parameters_of)
    parameters = {**describe(equation), **printer_layouts.of_equation(equation)}
    for name in _AXES:
        if (axes := parameters.get(name)) is not None:
            parameters[name] = axis_names(axes if isinstance(axes, tuple | list) else (axes,))
    return parameters
