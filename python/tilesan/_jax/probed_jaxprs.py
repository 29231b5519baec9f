"""The debugger's primitive, and the two kernels that come of a jaxpr which has it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from jax._src import core
from jax._src.interpreters import ad, batching, mlir
from jax._src.interpreters import partial_eval as pe
from jax._src.state import discharge
from jax._src.state.types import TransformedRef

from tilesan._debug.outline import Outline, Probed
from tilesan._errors import Unsupported
from tilesan._jax import mosaic_parameters
from tilesan._jax.printer_equations import is_jaxpr
from tilesan._kernel import Kernel

Params = Mapping[str, Any]

# It has no effect, which JAX would pass on to the call and to all that is round that.
probe_p = core.Primitive("tilesan_probe")
probe_p.multiple_results = True
probe_p.def_abstract_eval(lambda *_, **__: ())
probe_p.def_impl(lambda *_, **__: ())
mlir.register_lowering(probe_p, lambda *_, **__: ())


def _keep(*arguments: Any) -> tuple[list[bool], Any]:
    equation = arguments[-1]
    return [True] * len(equation.invars), equation


def _discharge(first: Any, *_: Any, **__: Any) -> tuple[list[None], list[Any]]:
    """Newer JAX gives a context in place of the types."""
    return [None] * len(getattr(first, "in_avals", first)), []


def _batch(_: Any, operands: Sequence[Any], axes: Sequence[Any], **params: Any) -> Any:
    if all(axis is None for axis in axes):
        probe_p.bind(*operands, **params)
    return [], []


pe.dce_rules[probe_p] = _keep
discharge.register_discharge_rule(probe_p)(_discharge)
batching.fancy_primitive_batchers[probe_p] = _batch
ad.primitive_jvps[probe_p] = lambda primals, _, **params: (probe_p.bind(*primals, **params), [])


class RefTree:
    """How the operands of a probe make a ref."""

    def __init__(self, tree: Any, leaves: Sequence[Any]) -> None:
        self._tree = tree
        self._leaves = [None if isinstance(leaf, core.Tracer) else leaf for leaf in leaves]

    def parameter(self, equation: Any, is_mosaic: bool) -> Any:
        operands = mosaic_parameters.stand_ins(equation)
        ref = self._tree.unflatten([next(operands) if it is None else it for it in self._leaves])
        if not is_mosaic:
            return ref
        transforms: list[Any] = []
        while isinstance(ref, TransformedRef):
            ref, transforms = ref.ref, [*ref.transforms, *transforms]
        return mosaic_parameters.described_ref(ref, transforms)


def _rewritten(value: Any, change: Callable[[Any], list[Any]]) -> Any:
    """Of a parameter. It is the same object if it has no probes."""
    if type(value) is tuple:
        items = tuple(_rewritten(each, change) for each in value)
        return value if all(a is b for a, b in zip(items, value, strict=True)) else items
    if not is_jaxpr(value):
        return value
    if not isinstance(value, core.Jaxpr):
        inner = _rewritten(value.jaxpr, change)
        return value if inner is value.jaxpr else value.replace(jaxpr=inner)
    equations, is_changed = [], False
    for equation in value.eqns:
        if equation.primitive is probe_p:
            equations += change(equation)
        elif (params := _all_rewritten(equation.params, change)) is not equation.params:
            equations.append(equation.replace(params=params))
        else:
            equations.append(equation)
            continue
        is_changed = True
    return value.replace(eqns=equations) if is_changed else value


def _all_rewritten(params: Params, change: Callable[[Any], list[Any]]) -> Params:
    new = {name: _rewritten(value, change) for name, value in params.items()}
    return params if all(new[name] is params[name] for name in new) else new


def without_probes(params: Params) -> Params:
    """The call as it would have been: JAX drops the dead code of a `pallas_call`."""
    plain = _all_rewritten(params, lambda _: [])
    if plain is params or "grid_mapping" not in params:
        return plain
    jaxpr = plain["jaxpr"]
    live, _ = pe.dce_jaxpr(jaxpr, [True] * len(jaxpr.outvars), instantiate=True)
    return {**plain, "jaxpr": live}


def prober(
    name: str, params: Params, is_mosaic: bool, text_of: Callable[[Params], str]
) -> Callable[[Any], Probed]:
    """The text can be printed only now, while JAX lowers the call."""
    outline, text, obstacle = Outline(), "", None

    def numbered(equation: Any) -> list[Any]:
        slot, tag = outline.number(equation.params["probe"])
        ref = equation.params["ref"] and equation.params["ref"].parameter(equation, is_mosaic)
        return [equation.replace(params={"slot": slot, "tag": tag, "ref": ref})]

    try:
        text = text_of(_all_rewritten(params, numbered))
    except (Unsupported, AttributeError, LookupError, TypeError, ValueError) as error:
        obstacle = str(error)

    def probe(_: Any) -> Probed:
        if obstacle is not None:
            raise Unsupported(obstacle)
        return Probed(Kernel(name, text), outline)

    return probe
