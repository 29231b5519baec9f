"""Every atomic on every type that it takes: the old values, and the memory afterwards.

The order of colliding atomics is undefined, so there only the final memory of operations that
commute is compared. So is the value that a masked lane returns.
"""

import triton
import triton.language as tl

from cases import Case, blank, launch_of, to_device
from formats import F32, F64, FLOATS, I1, I16, I32, I64, U16, U32, U64
from inputs import between, moderate, operands, whole_numbers

WORDS = [I32, U32, I64, U64]
FORMATS_BY_OPERATION = {
    "add": WORDS + FLOATS,
    "max": [*WORDS, F32, F64],
    "min": [*WORDS, F32, F64],
    "and": WORDS,
    "or": WORDS,
    "xor": WORDS,
    "xchg": [*WORDS, F32, F64],
}
TILE = tl.constexpr(256)


@triton.jit
def apply(OPERATION: tl.constexpr, pointer, value, mask):
    if OPERATION == "add":
        old = tl.atomic_add(pointer, value, mask)
    elif OPERATION == "max":
        old = tl.atomic_max(pointer, value, mask, sem="relaxed")
    elif OPERATION == "min":
        old = tl.atomic_min(pointer, value, mask, sem="acquire")
    elif OPERATION == "and":
        old = tl.atomic_and(pointer, value, mask, sem="release")
    elif OPERATION == "or":
        old = tl.atomic_or(pointer, value, mask, scope="sys")
    elif OPERATION == "xor":
        old = tl.atomic_xor(pointer, value, mask)
    else:
        old = tl.atomic_xchg(pointer, value, mask)
    return old


@triton.jit
def update(memory_ptr, value_ptr, mask_ptr, old_ptr, OPERATION: tl.constexpr):
    lanes = tl.program_id(0) * TILE + tl.arange(0, TILE)
    mask = tl.load(mask_ptr + lanes)
    old = apply(OPERATION, memory_ptr + lanes, tl.load(value_ptr + lanes), mask)
    tl.store(old_ptr + lanes, old, mask)


@triton.jit
def collide(bins_ptr, value_ptr, index_ptr, OPERATION: tl.constexpr):
    program = tl.program_id(0)
    lanes = program * TILE + tl.arange(0, TILE)
    apply(OPERATION, bins_ptr + tl.load(index_ptr + lanes), tl.load(value_ptr + lanes), None)
    apply(OPERATION, bins_ptr + 127, tl.load(value_ptr + program), None)


@triton.jit
def compare_and_swap(memory_ptr, expected_ptr, value_ptr, old_ptr):
    lanes = tl.program_id(0) * TILE + tl.arange(0, TILE)
    expected, value = tl.load(expected_ptr + lanes), tl.load(value_ptr + lanes)
    tl.store(old_ptr + lanes, tl.atomic_cas(memory_ptr + lanes, expected, value))


@triton.jit
def add_under_lock(lock_ptr, total_ptr):
    while tl.atomic_cas(lock_ptr, 0, 1) == 1:
        pass
    lanes = tl.arange(0, TILE)
    total = tl.load(total_ptr + lanes, volatile=True)
    tl.store(total_ptr + lanes, total + lanes * tl.program_id(0))
    tl.debug_barrier()
    tl.atomic_xchg(lock_ptr, 0)


def _run_update(operation, inputs):
    memory, value = to_device(inputs["x"]), to_device(inputs["y"])
    mask = I1.from_numbers(between("mask", 2048, 0, 7) != 0)
    old = blank(inputs["x"].format, 2048)
    update[(2048 // TILE.value,)](memory, value, to_device(mask), old, operation)
    return old, memory


def _run_collide(operation, fmt):
    if operation == "add" and fmt.is_float:
        start, values = (whole_numbers(fmt, "add", count, -4, 4) for count in (128, 512))
    else:
        start, values = moderate(fmt, "start", 128), moderate(fmt, "value", 512)
    bins, index = to_device(start), whole_numbers(I32, "index", 512, 0, 126)
    collide[(512 // TILE.value,)](bins, to_device(values), to_device(index), operation)
    return [bins]


def _run_compare_and_swap(inputs):
    memory, expected, value = map(to_device, inputs.values())
    old = blank(inputs["x"].format, 2048)
    compare_and_swap[(2048 // TILE.value,)](memory, expected, value, old)
    return old, memory


def _run_lock():
    lock, total = to_device(I32.from_bits([0])), to_device(moderate(I32, "total", TILE.value))
    add_under_lock[(16,)](lock, total)
    return [total]


def _old_and_final(operation, fmt, inputs):
    return [
        Case(f"atomic/{operation}/{fmt}/old", fmt, "bits", inputs),
        Case(
            f"atomic/{operation}/{fmt}/final",
            fmt,
            "exact" if operation == "add" else "bits",
            inputs,
        ),
    ]


def launches():
    for operation, formats in FORMATS_BY_OPERATION.items():
        for fmt in formats:
            inputs = operands(fmt, fmt)
            yield launch_of(_old_and_final(operation, fmt, inputs), _run_update, operation, inputs)
            if operation != "xchg":
                case = Case(f"atomic/{operation}/{fmt}/colliding", fmt)
                yield launch_of([case], _run_collide, operation, fmt)
    for fmt in [I16, U16, *WORDS, *FLOATS]:
        inputs = operands(fmt, fmt, fmt)
        yield launch_of(_old_and_final("cas", fmt, inputs), _run_compare_and_swap, inputs)
    yield launch_of([Case("atomic/spin_lock", I32)], _run_lock)
