"""Operations that move lanes: reshaping, joining, gathering, sorting, counting and mapping."""

import numpy as np
import triton

from expressions import Expressions, lanewise
from formats import E4B15, F32, FLOATS, FORMATS, FP8S, I1, I32, INTEGERS
from inputs import any_bits, edge_mix, moderate, operands, whole_numbers

TILE = (8, 16)
SHAPE = (2, *TILE)


@triton.jit
def collatz_step(value):
    if value % 2 == 0:
        return value // 2
    return value * 3 + 1


@triton.jit
def count_set_bits(value):
    count = 0
    while value != 0:
        value &= value - 1
        count += 1
    return count


@triton.jit
def in_order(a, b):
    if a > b:
        a, b = b, a
    return a, b


@triton.jit
def subtract_pairs(a0, a1, b0, b1):
    return a0 - b0, a1 - b1


def _moves(fmt):
    inputs = {name: edge_mix(fmt, name, SHAPE) for name in "xy"}
    inputs["line"] = edge_mix(fmt, "line", (2, 16))
    inputs["row"] = whole_numbers(I32, "row", (2, 4, 16), 0, 7)
    inputs["column"] = whole_numbers(I32, "column", (2, 8, 32), 0, 15)
    table = Expressions(f"shape/{{}}/{fmt}", inputs)
    same_size = {
        "trans": "tl.trans(x)",
        "permute_201": "tl.permute(tl.reshape(x, [4, 2, 16]), (2, 0, 1))",
        "permute_102": "tl.permute(tl.reshape(x, [4, 8, 4]), (1, 0, 2))",
        "permute_3120": "tl.permute(tl.reshape(x, [2, 4, 8, 2]), (3, 1, 2, 0))",
        "ravel": "tl.ravel(x.T)",
        "broadcast_rows": "tl.broadcast_to(line[None, :], [8, 16])",
        "broadcast_columns": "tl.broadcast_to(tl.expand_dims(line, 1), [16, 8])",
        "broadcast_pair": "tl.broadcast(line[None, :], x)[0]",
    }
    if fmt != I1:
        same_size |= {"flip_rows": "tl.flip(x, 0)", "flip_columns": "tl.flip(x, 1)"}
    table.add_all(same_size, fmt, "bits")
    doubled = {
        "join": "tl.join(x, y)",
        "interleave": "tl.interleave(x, y)",
        "gather_columns": "tl.gather(x, column, 1)",
    }
    table.add_all(doubled, fmt, "bits", size=256)
    halved = {
        "split_first": "tl.split(tl.reshape(x, [8, 8, 2]))[0]",
        "split_second": "tl.split(tl.reshape(x, [8, 8, 2]))[1]",
        "gather_rows": "tl.gather(x, row, 0)",
    }
    table.add_all(halved, fmt, "bits", size=64)
    if fmt != E4B15:
        table.add("zeros", f"tl.zeros([8, 16], tl.{fmt.triton_name})", fmt)
    if fmt not in FP8S:
        table.add("full", f"tl.full([8, 16], {0.3 if fmt.is_float else 1}, x.dtype)", fmt)
    return table


def _sorts(fmt):
    # NaN has no place in an order, and zeros of opposite signs may come either way round.
    x = edge_mix(fmt, "x", (2, 4, 8))
    if fmt.is_float:
        x = x.replace(np.isnan(x.numbers), fmt.from_numbers([7]))
        x = x.replace(x.numbers == 0, fmt.from_numbers([0]))
    ordered = fmt.from_bits(np.take_along_axis(x.bits, np.argsort(x.numbers), -1))
    inputs = {"x": x, "bitonic": ordered[..., [0, 2, 5, 7, 6, 4, 3, 1]]}
    table = Expressions(f"sort/{{}}/{fmt}", inputs)
    table.add("ascending", "tl.sort(x)", fmt)
    table.add("descending", "tl.sort(x, descending=True)", fmt)
    table.add("bitonic_merge", "tl.bitonic_merge(bitonic)", fmt)
    table.add("topk", "tl.topk(x, 2)", fmt, size=8)
    return table


def _unordered(fmt):
    """These may reorder lanes, so their results are sorted."""
    table = Expressions(f"shape/{{}}/{fmt}", {name: moderate(fmt, name, (2, 16)) for name in "xy"})
    table.add("cat", "tl.sort(tl.cat(x, y, can_reorder=True))", fmt, size=32)
    table.add("reshape_reorder", "tl.sort(tl.ravel(tl.join(x, y), can_reorder=True))", fmt, size=32)
    return table


def _histograms():
    inputs = {
        "x": whole_numbers(I32, "x", (2, 512), 0, 63),
        "wide": whole_numbers(I32, "wide", (2, 512), -20, 90),
        "keep": any_bits(I1, "keep", (2, 512)),
    }
    table = Expressions("histogram/{}", inputs)
    table.add("plain", "tl.histogram(x, 64)", I32, size=64)
    table.add("few_bins", "tl.histogram(x & 3, 4)", I32, size=4)
    table.add("masked", "tl.histogram(x, 64, mask=keep)", I32, size=64)
    table.add("out_of_range", "tl.histogram(wide, 64)", I32, size=64)
    return table


def _maps():
    helpers = [collatz_step, count_set_bits, in_order, subtract_pairs]
    table = lanewise("map/{}", operands(I32, I32), helpers)
    sources = {
        "branch": "tl.map_elementwise(collatz_step, x)",
        "loop": "tl.map_elementwise(count_set_bits, x)",
        "first_result": "tl.map_elementwise(in_order, x, y)[0]",
        "second_result": "tl.map_elementwise(in_order, x, y)[1]",
        "pack_2": "tl.map_elementwise(subtract_pairs, x, y, pack=2)[0]",
    }
    table.add_all(sources, I32)
    return table


def _indices():
    table = Expressions("shape/{}", {"x": whole_numbers(I32, "x", (2, 64), 0, 69)})
    table.add("arange_offset", "tl.arange(5, 69) * 3 - tl.num_programs(0)", I32)
    table.add("swizzle2d_row", "tl.swizzle2d(x // 7, x % 7, 10, 7, 4)[0]", I32)
    table.add("swizzle2d_column", "tl.swizzle2d(x // 7, x % 7, 10, 7, 4)[1]", I32)
    table.add("arange_wraps", "(tl.arange(0, 64) + tl.program_id(0)) * 123456789", I32)
    table.add("arange_narrowed", "tl.cast(tl.arange(0, 64) * 9, tl.int8).to(tl.int32) + 1", I32)
    table.add("arange_divided", "(tl.arange(0, 64) - 30) // 7 * 100 + (x_offsets - 70) % 9", I32)
    table.add("view", "tl.sort(tl.view(x, [64]))", I32)
    table.add("item", "x + tl.sum(x, 0, keep_dims=True).item()", I32)
    return table


def launches():
    yield from map(_moves, FORMATS)
    yield from map(_sorts, [*INTEGERS, *FLOATS])
    yield from map(_unordered, (I32, F32))
    yield from (_histograms(), _maps(), _indices())
