"""Tensor descriptors made on the host and on the device: padding, overhang and reductions."""

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

from cases import Case, blank, launch_of, to_device
from formats import BF16, E4M3, E5M2, F16, F32, FLOATS, I32, I64, INTEGERS, U32, U64
from inputs import edge_mix, operands

# A 13x48 matrix inside a 16x64 buffer, covered by 2x2 blocks of 8x32 that overhang it.
ROWS, COLUMNS, PITCH = 13, 48, 64
BLOCK = [8, 32]
WORDS = [I32, U32, I64, U64]
FORMATS_BY_REDUCTION = {
    "add": [I32, U32, U64, F16, BF16, F32],
    "min": [*WORDS, F16, BF16],
    "max": [*WORDS, F16, BF16],
    # On i64, these three are an illegal instruction.
    "and": [I32, U32, U64],
    "or": [I32, U32, U64],
    "xor": [I32, U32, U64],
}


@triton.jit
def block_offsets():
    rows = tl.program_id(0) * 8 + tl.arange(0, 8)
    return rows[:, None] * 64 + tl.program_id(1) * 32 + tl.arange(0, 32)[None, :]


@triton.jit
def move(source, target, x_ptr, loaded_ptr, before_ptr):
    row, column = tl.program_id(0) * 8, tl.program_id(1) * 32
    tl.store(loaded_ptr + block_offsets(), source.load([row, column]))
    tl.store(before_ptr + block_offsets(), source.load([row - 3, column - 16]))
    target.store([row, column], tl.load(x_ptr + block_offsets()))


@triton.jit
def describe_and_move(
    x_ptr, stored_ptr, loaded_ptr, before_ptr, rows, columns, PADDING: tl.constexpr
):
    source = tl.make_tensor_descriptor(x_ptr, [rows, columns], [64, 1], [8, 32], PADDING)
    target = tl.make_tensor_descriptor(stored_ptr, [rows, columns], [64, 1], [8, 32])
    move(source, target, x_ptr, loaded_ptr, before_ptr)


@triton.jit
def reduce_into(target, value_ptr, OPERATION: tl.constexpr):
    place = [tl.program_id(0) * 8, tl.program_id(1) * 32]
    value = tl.load(value_ptr + block_offsets())
    if OPERATION == "add":
        target.atomic_add(place, value)
    elif OPERATION == "min":
        target.atomic_min(place, value)
    elif OPERATION == "max":
        target.atomic_max(place, value)
    elif OPERATION == "and":
        target.atomic_and(place, value)
    elif OPERATION == "or":
        target.atomic_or(place, value)
    else:
        target.atomic_xor(place, value)


@triton.jit
def other_ranks(x_ptr, line_ptr, box_ptr):
    line = tl.make_tensor_descriptor(x_ptr, [100], [1], [64])
    tl.store(line_ptr + tl.arange(0, 64), tl.load_tensor_descriptor(line, [64]))
    box = tl.make_tensor_descriptor(x_ptr, [3, 5, 24], [256, 32, 1], [2, 4, 16])
    target = tl.make_tensor_descriptor(box_ptr, [2, 4, 16], [64, 16, 1], [2, 4, 16])
    tl.store_tensor_descriptor(target, [0, 0, 0], box.load([2, 3, 16]))


def _allocate_scratch(size, alignment, stream):
    return torch.zeros(size, dtype=torch.int8, device="cuda")


def _run_move(fmt, maker, padding, columns):
    x = to_device(edge_mix(fmt, "x", (16, PITCH)))
    loaded, before, stored = (blank(fmt, 16, PITCH) for _ in range(3))
    if maker == "host":
        source = TensorDescriptor(x, [ROWS, columns], [PITCH, 1], BLOCK, padding)
        target = TensorDescriptor(stored, [ROWS, columns], [PITCH, 1], BLOCK)
        move[(2, 2)](source, target, x, loaded, before)
    else:
        triton.set_allocator(_allocate_scratch)
        describe_and_move[(2, 2)](x, stored, loaded, before, ROWS, columns, padding)
    return loaded, before, stored


def _run_reduce(operation, inputs):
    memory, value = (to_device(values.reshape(32, PITCH)) for values in inputs.values())
    target = TensorDescriptor(memory, [29, COLUMNS], [PITCH, 1], BLOCK)
    reduce_into[(4, 2)](target, value, operation)
    return [memory]


def _run_other_ranks():
    triton.set_allocator(_allocate_scratch)
    outputs = blank(F32, 64), blank(F32, 128)
    other_ranks[(1,)](to_device(edge_mix(F32, "x", 768)), *outputs)
    return outputs


def _moves(fmt, maker, padding, columns=COLUMNS):
    tolerance = "bits" if padding == "zero" else "exact"
    cases = [
        Case(f"descriptor/{kind}/{fmt}/{maker}_{padding}_{columns}_columns", fmt, tolerance)
        for kind in ("load", "load_before_start", "store")
    ]
    return launch_of(cases, _run_move, fmt, maker, padding, columns)


def launches():
    for maker in ("host", "device"):
        for fmt in [*INTEGERS, E4M3, E5M2, *FLOATS]:
            yield _moves(fmt, maker, "zero")
        for fmt in FLOATS:
            yield _moves(fmt, maker, "nan")
        for fmt in (F16, F32):
            yield _moves(fmt, maker, "zero", columns=37)  # rows that end inside a 16-byte unit
    for operation, formats in FORMATS_BY_REDUCTION.items():
        for fmt in formats:
            inputs = operands(fmt, fmt)
            case = Case(f"descriptor/reduce_{operation}/{fmt}", fmt, operands=inputs)
            yield launch_of([case], _run_reduce, operation, inputs)
    cases = [Case(f"descriptor/rank_{rank}/fp32", F32, "bits") for rank in (1, 3)]
    yield launch_of(cases, _run_other_ranks)
