"""Masked loads and stores, pointer casts and block pointers.

A masked lane with no `other`, and a block pointer's overhang with no padding, are undefined.
"""

import triton
import triton.language as tl

from cases import Case, blank, launch_of, to_device
from expressions import lanewise
from formats import BF16, E4B15, F16, F32, F64, FORMATS, I1, I8, I16, I32, I64, U8, U32
from inputs import any_bits, edge_mix, whole_numbers

BLOCK_POINTERS_REMOVED = (3, 9)


@triton.jit
def scatter(out_ptr, x_ptr, keep_ptr):
    lanes = tl.arange(0, 256)
    tl.store(out_ptr + lanes * 37 % 256, tl.load(x_ptr + lanes), tl.load(keep_ptr + lanes))


@triton.jit
def copy_blocks(x_ptr, padded_ptr, transposed_ptr, stored_ptr, PADDING: tl.constexpr):
    """Walks 8x16 blocks over a 13x21 matrix with rows 24 apart, starting outside it."""
    tile = tl.arange(0, 8)[:, None] * 16 + tl.arange(0, 16)[None, :]
    source = tl.make_block_ptr(x_ptr, (13, 21), (24, 1), (-3, -5), (8, 16), (1, 0))
    target = tl.make_block_ptr(stored_ptr, (13, 21), (24, 1), (-2, -4), (8, 16), (1, 0))
    for step in range(3):
        block = tl.load(source, boundary_check=(0, 1), padding_option=PADDING)
        tl.store(padded_ptr + step * 128 + tile, block)
        tl.store(target, tl.load(x_ptr + tile), boundary_check=(0, 1))
        source = tl.advance(source, (6, 7))
        target = tl.advance(target, (8, 9))
    columns = tl.make_block_ptr(x_ptr, (21, 13), (1, 24), (4, 0), (8, 16), (0, 1))
    tl.store(transposed_ptr + tile, tl.load(columns, boundary_check=(1,), padding_option=PADDING))


def _loads(fmt):
    inputs = {name: edge_mix(fmt, name, 512) for name in "xy"}
    inputs |= {"keep": any_bits(I1, "keep", 512), "index": whole_numbers(I32, "index", 512, 0, 511)}
    table = lanewise(f"memory/{{}}/{fmt}", inputs)
    sources = {
        "other_tile": "tl.load(x_ptr + x_offsets, keep, y)",
        "no_other": "tl.where(keep, tl.load(x_ptr + x_offsets, keep), y)",
        "overhang": "tl.load(x_ptr + x_offsets + 100, x_offsets < 412, y)",
        "indirect": "tl.load(x_ptr + index, eviction_policy='evict_last')",
        "backward": "tl.load(x_ptr + 511 - x_offsets, cache_modifier='.cg')",
        "through_integer": "tl.load((x_ptr + index).to(tl.int64).to(x_ptr.dtype))",
        "chosen_pointer": "tl.load(tl.where(keep, x_ptr + index, y_ptr + y_offsets))",
    }
    if fmt != E4B15:
        other = -1.5 if fmt.is_float else 1
        sources["other_constant"] = f"tl.load(x_ptr + x_offsets, keep, {other})"
    table.add_all(sources, fmt, "bits")
    table.add("scalar", "tl.load(x_ptr + 5)", fmt, "bits", size=1)
    table.add("as_bytes", "tl.load(x_ptr.to(tl.pointer_type(tl.uint8)) + index)", U8)
    return table


def _offset_types():
    """An offset narrower than a pointer is widened by its own sign."""
    inputs = {"x": any_bits(I32, "x", 512)}
    for fmt in (I8, U8, I16, U32, I64):
        inputs[f"by_{fmt}"] = whole_numbers(
            fmt, "offset", 512, -128 * fmt.signed, 255 - 128 * fmt.signed
        )
    table = lanewise("memory/offset_{}", inputs)
    table.add_all({name: f"tl.load(x_ptr + 256 + {name})" for name in inputs if name != "x"}, I32)
    return table


def _run_scatter(fmt):
    out = blank(fmt, 256)
    scatter[(1,)](out, to_device(edge_mix(fmt, "x", 256)), to_device(any_bits(I1, "keep", 256)))
    return [out]


def _run_blocks(fmt, padding):
    outputs = blank(fmt, 3 * 128), blank(fmt, 128), blank(fmt, 13 * 24)
    copy_blocks[(1,)](to_device(edge_mix(fmt, "x", 13 * 24)), *outputs, padding)
    return outputs


def launches():
    for fmt in FORMATS:
        yield _loads(fmt)
        yield launch_of([Case(f"memory/masked_store/{fmt}", fmt, "bits")], _run_scatter, fmt)
    yield _offset_types()
    for padding, formats in (("zero", (I8, I32, I64, F16, F32)), ("nan", (F16, BF16, F32, F64))):
        for fmt in formats:
            tolerance = "bits" if padding == "zero" else "exact"
            cases = [
                Case(
                    f"block_pointer/{kind}/{fmt}/{padding}",
                    fmt,
                    tolerance,
                    removed_in=BLOCK_POINTERS_REMOVED,
                )
                for kind in ("load", "transposed", "store")
            ]
            yield launch_of(cases, _run_blocks, fmt, padding)
