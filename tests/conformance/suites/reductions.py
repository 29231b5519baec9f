"""Reductions and scans: built in and custom, along each axis of tiles of rank 1 to 3.

A custom reduction's body is commutative, since the GPU combines lanes in any order. For the same
reason argmin and argmax see no NaN, and break ties only to the left.
"""

import math

import numpy as np
import triton
import triton.language as tl

from expressions import Expressions
from formats import F32, FLOATS, I1, I32, INTEGERS, U32
from inputs import any_bits, between, edge_mix, moderate, whole_numbers

PROGRAMS = 4


@triton.jit
def multiply(a, b):
    return a * b


@triton.jit
def larger_or_nan(a, b):
    return tl.maximum(a, b, propagate_nan=tl.PropagateNan.ALL).to(a.dtype)


@triton.jit
def larger_by_branch(a, b):
    if a > b:
        return a
    return b


@triton.jit
def count_the_lowest(low_a, count_a, low_b, count_b):
    # The GPU's compiler takes only branches that it can turn into selects, so there is no `elif`.
    low, count = low_a, count_a + count_b
    if low_a < low_b:
        count = count_a
    if low_b < low_a:
        low, count = low_b, count_b
    return low, count


@triton.jit
def compose_affine(scale_a, shift_a, scale_b, shift_b):
    return scale_a * scale_b, shift_a * scale_b + shift_b


@triton.jit
def last_nonzero(a, b):
    if b != 0:
        a = b
    return a


@triton.jit
def merge_moments(mean_a, squares_a, count_a, mean_b, squares_b, count_b):
    count = count_a + count_b
    step = mean_b - mean_a
    share = count_b / count
    return mean_a + step * share, squares_a + squares_b + step * step * count_a * share, count


HELPERS = [
    multiply,
    larger_or_nan,
    larger_by_branch,
    count_the_lowest,
    compose_affine,
    last_nonzero,
    merge_moments,
]


def _inputs(fmt, tile):
    shape = (PROGRAMS, *tile)
    inputs = {
        "x": moderate(fmt, "x", shape, -2, 1),
        "count": whole_numbers(I32, "count", shape, 1, 99),
        "edgy": edge_mix(fmt, "edgy", shape),
        "small": whole_numbers(fmt, "small", shape, -2 if fmt.signed else 0, 2),
    }
    if fmt.is_float:
        inputs["near_one"] = moderate(fmt, "near one", shape, -1, 0)
        factors = np.array([1, -1, 1, -1, 1, -1, 2, 0.5])
        inputs["factor"] = fmt.from_numbers(factors[between("factor", shape, 0, 7)])
    else:
        inputs["factor"] = fmt.from_bits(inputs["x"].bits | 1)  # odd, so no product decays to 0
    return inputs


def _widened(fmt):
    """The type that tl.sum and tl.cumsum give."""
    if fmt.is_float or fmt.width >= 32:
        return fmt
    return I32 if fmt.signed else U32


def _place(tile, axis):
    return f"{'x'.join(map(str, tile))}_axis{axis}"


def _reductions(fmt, tile, axis):
    inputs = _inputs(fmt, tile)
    table = Expressions(f"reduce/{{}}/{fmt}/{_place(tile, axis)}", inputs, HELPERS)
    size = math.prod(tile) // tile[axis]
    same_type = {
        "max": f"tl.max(edgy, {axis})",
        "min": f"tl.min(edgy, {axis}, keep_dims=True)",
        "max_with_indices": f"tl.max(x, {axis}, return_indices=True)[0]",
        "product": f"tl.reduce(factor, {axis}, multiply)",
        "branching_body": f"tl.reduce(x, {axis}, larger_by_branch)",
    }
    indices = {
        "argmax": f"tl.argmax(small, {axis})",
        "argmin": f"tl.argmin(x, {axis})",
        "two_operands": f"tl.reduce((small, count), {axis}, count_the_lowest)[1]",
    }
    if fmt.is_float:
        same_type["sum_whole"] = f"tl.sum(small, {axis})"
        same_type["max_nan"] = f"tl.reduce(edgy, {axis}, larger_or_nan)"
        floor = np.abs(inputs["x"].numbers).sum(axis + 1)
        table.add("sum", f"tl.sum(x, {axis})", fmt, "sum", size, floor=floor)
    else:
        same_type["xor_sum"] = f"tl.xor_sum(edgy, {axis})"
        same_type["reduce_or"] = f"tl.reduce_or(x & edgy & (x >> 2), {axis})"
        table.add("sum", f"tl.sum(edgy, {axis})", _widened(fmt), size=size)
    table.add_all(same_type, fmt, size=size)
    table.add_all(indices, I32, size=size)
    if fmt == F32:
        moments = f"tl.reduce((x, x * 0, x * 0 + 1), {axis}, merge_moments)"
        table.add("three_operands", f"{moments}[1]", fmt, "product", size)
    if axis == 0:
        table.add("max_of_all", "tl.max(x)", fmt, size=1)
        table.add("sum_of_all", "tl.sum(small, dtype=tl.float32)", F32, size=1)
    return table


def _scans(fmt, tile, axis):
    inputs = _inputs(fmt, tile)
    table = Expressions(f"scan/{{}}/{fmt}/{_place(tile, axis)}", inputs, HELPERS)
    for suffix, reverse in (("", False), ("_reverse", True)):
        along = f"axis={axis}, reverse={reverse}"
        if fmt.is_float:
            order = -1 if reverse else 1
            terms = np.moveaxis(np.abs(inputs["x"].numbers), axis + 1, 0)
            floor = np.moveaxis(terms[::order].cumsum(0)[::order], 0, axis + 1)
            table.add(f"cumsum{suffix}", f"tl.cumsum(x, {along})", fmt, "sum", floor=floor)
            table.add(f"cumsum_whole{suffix}", f"tl.cumsum(small, {along})", fmt)
            if fmt.width >= 32:
                table.add(
                    f"cumprod_rounded{suffix}", f"tl.cumprod(near_one, {along})", fmt, "product"
                )
        else:
            table.add(f"cumsum{suffix}", f"tl.cumsum(edgy, {along})", _widened(fmt))
            affine = f"tl.associative_scan((factor, x), combine_fn=compose_affine, {along})[1]"
            table.add(f"two_operands{suffix}", affine, fmt)
        table.add(f"cumprod{suffix}", f"tl.cumprod(factor, {along})", fmt)
        branching = f"tl.associative_scan(small, combine_fn=last_nonzero, {along})"
        table.add(f"branching_body{suffix}", branching, fmt)
    return table


def _booleans():
    table = Expressions("reduce/{}/i1", {"x": any_bits(I1, "x", (PROGRAMS, 32, 4))})
    table.add_all(
        {name: f"tl.{name}(x, 1)" for name in ("max", "min", "xor_sum", "reduce_or")}, I1, size=32
    )
    table.add_all({name: f"tl.{name}(x, 1)" for name in ("sum", "argmax", "argmin")}, I32, size=32)
    yield table
    table = Expressions("scan/{}/i1", {"x": any_bits(I1, "x", (PROGRAMS, 64))})
    table.add("cumsum", "tl.cumsum(x, 0)", I32)
    yield table


def launches():
    for fmt in [*INTEGERS, *FLOATS]:
        tiles = [(8, 32)]
        if fmt in (I32, F32):
            tiles += [(256,), (4, 8, 16)]
        for tile in tiles:
            for axis in range(len(tile)):
                yield _reductions(fmt, tile, axis)
                yield _scans(fmt, tile, axis)
    yield from _booleans()
