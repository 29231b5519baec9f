"""dot and dot_scaled. With 64 rows or more an H100 uses wgmma, and with fewer mma.sync."""

import itertools

import numpy as np
import triton
import triton.language as tl

from expressions import Expressions
from formats import BF16, E4B15, E4M3, E5M2, F16, F32, F64, I8, I32, U8, concatenate
from inputs import any_bits, between, edges, moderate, whole_numbers

# (batch, rows, columns, depth)
SHAPES = {
    "16x16x32": ((), 16, 16, 32),
    "64x32x64": ((), 64, 32, 64),
    "2x4x32": ((), 2, 4, 32),
    "batched": ((2,), 16, 16, 32),
}
PRECISIONS = {
    "tf32": "dot",
    "tf32x3": "dot",
    "ieee": "dot",
    "bf16x3": "dot_bf16x3",
    "bf16x6": "dot",
}
SCALED_FORMATS = {"e2m1": U8, "e4m3": E4M3, "e5m2": E5M2, "bf16": BF16, "fp16": F16}
E2M1_MAGNITUDES = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6])


@triton.jit
def dot_in_a_loop(a_ptr, b_ptr, DEPTH: tl.constexpr):
    rows, columns, depths = tl.arange(0, 64), tl.arange(0, 32), tl.arange(0, 32)
    total = tl.zeros([64, 32], tl.float32)
    for start in range(0, DEPTH, 32):
        a = tl.load(a_ptr + rows[:, None] * DEPTH + (start + depths)[None, :])
        b = tl.load(b_ptr + (start + depths)[:, None] * 32 + columns[None, :])
        total += tl.dot(a, b)
    return total


def _magnitudes(a, b):
    return np.abs(a) @ np.abs(b)


def _float_dots(left, right, shape_name, precision=None):
    batch, rows, columns, depth = SHAPES[shape_name]
    a_shape, b_shape = (1, *batch, rows, depth), (1, *batch, depth, columns)
    result = F64 if left == F64 else F32
    limit = 1 if left == E4B15 else 3
    inputs = {
        "c": moderate(result, "c", (1, *batch, rows, columns)),
        "a": moderate(left, "a", a_shape, -3, 0),
        "b": moderate(right, "b", b_shape, -3, 0),
        "whole_a": whole_numbers(left, "a", a_shape, -limit, limit),
        "whole_b": whole_numbers(right, "b", b_shape, -limit, limit),
    }
    kind = "_".join(dict.fromkeys(filter(None, [left.name, right.name, precision])))
    table = Expressions(f"dot/{{}}/{kind}/{shape_name}", inputs)
    options = f"out_dtype=tl.{result.triton_name}, input_precision={precision!r}"
    is_fp8_wgmma = left in (E4M3, E5M2) and rows >= 64
    tolerance = "dot_fp8" if is_fp8_wgmma else PRECISIONS.get(precision, "dot")
    floor = _magnitudes(inputs["a"].numbers, inputs["b"].numbers)
    table.add("whole", f"tl.dot(whole_a, whole_b, {options})", result)
    with_c = floor + np.abs(inputs["c"].numbers)
    table.add("accumulate", f"tl.dot(a, b, c, {options})", result, tolerance, floor=with_c)
    if left in (F16, E4M3, E5M2):
        source = "tl.dot(a, b, c.to(tl.float16), out_dtype=tl.float16)"
        table.add("fp16_out", source, F16, "dot", floor=with_c)
    if is_fp8_wgmma:
        source = "tl.dot(a, b, max_num_imprecise_acc=32)"
        table.add("imprecise_32", source, result, tolerance, floor=floor)
    return table


def _operand_probes(fmt, rows, precision=None):
    """Times the identity, a dot shows what it made of each operand: no sum is rounded."""
    shape = (1, rows, 32)
    finite = edges(fmt)[np.isfinite(edges(fmt).numbers)]
    a = concatenate(finite, moderate(fmt, "probe", rows * 32 - finite.bits.size)).reshape(*shape)
    specials = edges(fmt)[~np.isfinite(edges(fmt).numbers)]
    sparse = specials[between("special", shape, 0, specials.bits.size - 1)]
    inputs = {
        "a": a,
        "identity": fmt.from_numbers(np.eye(32)[None]),
        "special": whole_numbers(fmt, "a", shape, -3, 3).replace(
            between("where", shape, 0, 39) == 0, sparse
        ),
        "whole": whole_numbers(fmt, "b", (1, 32, 32), -3, 3),
    }
    kind = f"{fmt}_{precision}" if precision else fmt.name
    table = Expressions(f"dot/{{}}/{kind}/{rows}x32x32", inputs)
    result = F64 if fmt == F64 else F32
    options = f"out_dtype=tl.{result.triton_name}, input_precision={precision!r}"
    table.add("left_operand", f"tl.dot(a, identity, {options})", result)
    table.add("right_operand", f"tl.dot(identity, a.T, {options}).T", result)
    table.add("not_finite", f"tl.dot(special, whole, {options})", result)
    return table


def _matmul(fmt):
    depth = 512
    a, b = moderate(fmt, "a", (1, 64, depth), -3, 0), moderate(fmt, "b", (1, depth, 32), -3, 0)
    table = Expressions(f"dot/{{}}/{fmt}/64x32x{depth}", {"a": a, "b": b}, [dot_in_a_loop])
    tolerance = "dot_fp8" if fmt.width == 8 else "dot"
    source, floor = f"dot_in_a_loop(a_ptr, b_ptr, {depth})", _magnitudes(a.numbers, b.numbers)
    table.add("loop", source, F32, tolerance, 64 * 32, floor=floor)
    return table


def _integer_dots(shape_name):
    batch, rows, columns, depth = SHAPES[shape_name]
    c_shape = (1, *batch, rows, columns)
    inputs = {
        "c": whole_numbers(I32, "c", c_shape, -(2**24), 2**24),
        "near_limit": whole_numbers(I32, "c", c_shape, 2**31 - 1000, 2**31 - 1),
        "a": any_bits(I8, "a", (1, *batch, rows, depth)),
        "b": any_bits(I8, "b", (1, *batch, depth, columns)),
    }
    table = Expressions(f"dot/{{}}/i8/{shape_name}", inputs)
    table.add("whole", "tl.dot(a, b, out_dtype=tl.int32)", I32)
    table.add("accumulate", "tl.dot(a, b, c, out_dtype=tl.int32)", I32)
    table.add("overflow", "tl.dot(a, b, near_limit, out_dtype=tl.int32)", I32)
    return table


def _scaled_operand(name, seed, shape, packed_axis):
    """The operand, and the magnitudes of its elements."""
    if name != "e2m1":
        values = moderate(SCALED_FORMATS[name], seed, shape, -3, 1)
        return values, np.abs(values.numbers)
    codes = between(seed, shape, 0, 15)
    low, high = (codes.take(range(first, shape[packed_axis], 2), packed_axis) for first in (0, 1))
    return U8.from_bits(low | high << 4), E2M1_MAGNITUDES[codes & 7]


def _scaled_dot(left, right, rows=64, scaled="both", left_k_pack=True, right_k_pack=True):
    columns, depth = 32, 64
    a, a_sizes = _scaled_operand(left, "a", (1, rows, depth), 2 if left_k_pack else 1)
    b, b_sizes = _scaled_operand(right, "b", (1, depth, columns), 1 if right_k_pack else 2)
    inputs = {"c": moderate(F32, "c", (1, rows, columns)), "a": a, "b": b}
    a_scale = b_scale = None
    if scaled in ("both", "left"):
        a_scale = "a_scale"
        inputs[a_scale] = whole_numbers(U8, a_scale, (1, rows, depth // 32), 124, 130)
        a_sizes = np.ldexp(a_sizes, inputs[a_scale].bits.astype(int).repeat(32, 2) - 127)
    if scaled in ("both", "right"):
        b_scale = "b_scale"
        inputs[b_scale] = whole_numbers(U8, b_scale, (1, columns, depth // 32), 124, 130)
        b_sizes = np.ldexp(b_sizes, inputs[b_scale].bits.astype(int).repeat(32, 2).mT - 127)
    packing = ("" if left_k_pack else "_m_packed") + ("" if right_k_pack else "_n_packed")
    table = Expressions(f"dot_scaled/{left}_{right}/{{}}/{rows}_rows", inputs)
    source = (
        f"tl.dot_scaled(a, {a_scale}, {left!r}, b, {b_scale}, {right!r}, c, "
        f"lhs_k_pack={left_k_pack}, rhs_k_pack={right_k_pack})"
    )
    floor = _magnitudes(a_sizes, b_sizes) + np.abs(inputs["c"].numbers)
    table.add(f"{scaled}_scaled{packing}", source, F32, "dot", floor=floor)
    return table


def _extreme_scales(left, right):
    """Each row has one scale, and the right operand is the identity."""
    rows, depth = 32, 64
    a, _ = _scaled_operand(left, "a", (1, rows, depth), 2)
    inputs = {"identity": SCALED_FORMATS[right].from_numbers(np.eye(depth)[None]), "a": a}
    scales = {"scale_0": [0], "scale_255": [255], "scale_far": [1, 2, 100, 103, 112, 143, 200, 254]}
    for name, exponents in scales.items():
        inputs[name] = U8.from_numbers(np.resize(exponents, (1, rows, 1)).repeat(2, 2))
    table = Expressions(f"dot_scaled/{left}_{right}/{{}}", inputs)
    for name, fast_math in [*itertools.product(scales, [False]), ("scale_255", True)]:
        source = (
            f"tl.dot_scaled(a, {name}, {left!r}, identity, None, {right!r}, fast_math={fast_math})"
        )
        table.add(name + "_fast_math" * fast_math, source, F32, size=rows * depth)
    return table


def _scaled_probes(left, right):
    """Times the identity, what becomes of each edge value; a row holds one and zeros."""
    rows, depth, fmt = 32, 64, SCALED_FORMATS[left]
    values = edges(fmt)[np.arange(rows) % edges(fmt).bits.size].reshape(1, rows, 1)
    inputs = {
        "a": fmt.from_numbers(np.zeros((1, rows, depth))).replace(np.arange(depth) == 0, values),
        "identity": SCALED_FORMATS[right].from_numbers(np.eye(depth)[None]),
        "scale": whole_numbers(U8, "scale", (1, rows, 2), 120, 134),
    }
    table = Expressions(f"dot_scaled/{left}_{right}/{{}}", inputs)
    for label, scale in {"edges": "scale", "edges_unscaled": None}.items():
        table.add(label, f"tl.dot_scaled(a, {scale}, {left!r}, identity, None, {right!r})", F32)
    return table


def launches():
    for shape_name in SHAPES:
        yield _integer_dots(shape_name)
        for fmt in (F16, BF16, F32, F64, E4M3, E5M2, E4B15):
            yield _float_dots(fmt, fmt, shape_name)
        yield _float_dots(E4M3, E5M2, shape_name)
        for precision in PRECISIONS:
            yield _float_dots(F32, F32, shape_name, precision)
    yield from map(_matmul, (F16, BF16, F32, E4M3))
    for rows in (16, 64):
        for fmt in (F16, BF16, F64, E4M3, E5M2):
            yield _operand_probes(fmt, rows)
        for precision in ("tf32", "ieee"):
            yield _operand_probes(F32, rows, precision)
    for left, right in itertools.product(SCALED_FORMATS, repeat=2):
        if {left, right} != {"bf16", "fp16"}:
            yield _scaled_dot(left, right)
    yield _scaled_dot("e2m1", "bf16", rows=16, scaled="left")
    yield _scaled_dot("fp16", "e4m3", rows=16, scaled="right")
    yield _scaled_dot("e4m3", "e5m2", scaled="none")
    yield _scaled_dot("e2m1", "e4m3", left_k_pack=False)
    yield _scaled_dot("bf16", "e2m1", scaled="right", right_k_pack=False)
    yield _scaled_dot("e2m1", "e2m1", left_k_pack=False, right_k_pack=False)
    for left, right in itertools.product(("e2m1", "e4m3"), ("bf16", "fp16")):
        yield _extreme_scales(left, right)
    for left, right in itertools.product(("e4m3", "e5m2", "bf16", "fp16"), ("bf16", "fp16")):
        yield _scaled_probes(left, right)
