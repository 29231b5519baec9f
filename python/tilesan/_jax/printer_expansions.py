"""The primitives that JAX defines by other primitives. Each is printed with that as its body."""

from collections.abc import Callable
from typing import Any

import jax
from jax._src.lax import lax
from jax._src.pallas import einshape, utils
from jax._src.pallas.mosaic.random import is_pallas_impl
from jax._src.random import prng


def _words(key: Any) -> Any:
    # The functions of Pallas's own generators take the key itself.
    return key if is_pallas_impl(key.dtype._impl) else jax.random.key_data(key)


def _seed(seed: Any, *, impl: Any) -> Any:
    return prng.random_seed_impl_base(seed, impl=impl)


def _split(key: Any, *, shape: Any) -> Any:
    return prng.random_split_impl_base(key.dtype._impl, _words(key), key.ndim, shape=shape)


def _fold_in(key: Any, data: Any) -> Any:
    return prng.random_fold_in_impl_base(key.dtype._impl, _words(key), data, key.shape)


def _bits(key: Any, **params: Any) -> Any:
    return prng.random_bits_impl_base(key.dtype._impl, _words(key), key.ndim, **params)


def _einshape(x: Any, *, equation: str, sizes: Any, **_: Any) -> Any:
    return einshape._einshape(equation, x, **dict(sizes))


def _erf_inv(x: Any) -> Any:
    wide = x if x.dtype.itemsize >= 4 else x.astype("float32")
    return utils.erf_inv_lowering_helper(wide).astype(x.dtype)


def _polynomial(*operands: Any, **params: Any) -> Any:
    return lax.polynomial_lower(*operands, **params)


EXPANSIONS: dict[str, Callable[..., Any]] = {
    "random_seed": _seed,
    "random_split": _split,
    "random_fold_in": _fold_in,
    "random_bits": _bits,
    "einshape_lo": _einshape,
    "polynomial": _polynomial,
    "erf_inv": _erf_inv,
}


def expand(equation: Any) -> Any:
    """The closed jaxpr that the equation stands for."""
    function = EXPANSIONS[equation.primitive.name]
    params = {name: value for name, value in equation.params.items() if name != "out_sharding"}
    types = [jax.ShapeDtypeStruct(atom.aval.shape, atom.aval.dtype) for atom in equation.invars]
    return jax.make_jaxpr(lambda *operands: function(*operands, **params))(*types)
