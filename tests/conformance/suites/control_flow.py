"""Branches, loops, calls, grids and scalar arguments."""

import triton
import triton.language as tl
from triton.language.extra.cuda import gdc_launch_dependents, gdc_wait

from cases import Case, blank, launch_of, to_device
from formats import F64, I32, I64, U32, U64
from inputs import moderate

# Bounds that would make the counter wrap are undefined.
SIGNED_LOOPS = [(0, 10, 1), (0, 10, 3), (-7, 8, 4), (-20, -3, 5), (5, 5, 1), (9, 2, 1), (0, 1, 100)]
LOOPS = {
    I32: [*SIGNED_LOOPS, (2**31 - 30, 2**31 - 10, 7), (-(2**31), -(2**31) + 9, 2)],
    I64: [*SIGNED_LOOPS, (2**32 - 5, 2**32 + 9, 3), (-(2**40), 2**40, 2**38)],
    U32: [(0, 10, 3), (9, 2, 1), (2**31 + 1, 2**31 + 20, 4), (2**31 - 5, 2**31 + 5, 2)],
    U64: [(0, 10, 3), (9, 2, 1), (2**63 + 1, 2**63 + 20, 4), (2**63 - 5, 2**63 + 5, 2)],
}


@triton.jit
def loops(bounds_ptr, upward_ptr, downward_ptr, unrolled_ptr):
    program = tl.program_id(0)
    start = tl.load(bounds_ptr + 3 * program)
    stop = tl.load(bounds_ptr + 3 * program + 1)
    step = tl.load(bounds_ptr + 3 * program + 2)
    trace = tl.zeros([], tl.int64)
    for index in range(start, stop, step):
        trace = trace * 31 + index.to(tl.int64) + 1
    tl.store(upward_ptr + program, trace)
    trace = tl.zeros([], tl.int64)
    for index in range(start + 12, start, -5):
        trace = trace * 31 + index.to(tl.int64) + 1
    tl.store(downward_ptr + program, trace)
    trace = tl.zeros([], tl.int64)
    for index in tl.range(start, stop, step, num_stages=2):
        for repeat in tl.static_range(1, 3):
            trace = trace * 31 + index.to(tl.int64) * repeat
    tl.store(unrolled_ptr + program, trace)


@triton.jit
def sign_of(value):
    if value < 0:
        return -1
    elif value == 0:
        return 0
    return 1


@triton.jit(noinline=True)
def divide(numerator, denominator):
    return numerator // denominator, numerator % denominator


@triton.jit
def branches(x_ptr, early_ptr, chosen_ptr, while_ptr, nested_ptr, call_ptr):
    program = tl.program_id(0)
    lanes = program * 16 + tl.arange(0, 16)
    x = tl.load(x_ptr + lanes)

    if program % 3 == 0:
        chosen, source = x + 1, x_ptr
    elif program % 3 == 1 and program > 2:
        chosen, source = x * x, x_ptr + 16
    else:
        chosen, source = -x, x_ptr + 32
    tl.store(chosen_ptr + lanes, (chosen if program < 6 else ~chosen) ^ tl.load(source))

    remaining, steps = x & 0xFFFF, tl.zeros_like(x)
    while tl.max(remaining) > program:
        steps += (remaining > program).to(tl.int32)
        remaining >>= 1
    tl.store(while_ptr + lanes, steps)

    previous, current, cursor = x, x + 1, x_ptr + tl.arange(0, 16)
    for outer in range(program):
        for inner in range(outer, 4):
            if (outer + inner) % 2 == 0:
                previous, current = current, previous + current
        current += tl.load(cursor)
        cursor += 16
    tl.store(nested_ptr + lanes, current - previous)

    quotient, remainder = divide(program * 5 - 17, 3)
    tl.store(call_ptr + lanes, x * sign_of(program - 4) + quotient * 100 + remainder)

    if program % 4 == 1:
        return
    tl.store(early_ptr + lanes, x)
    if program > 4:
        return
    tl.store(early_ptr + lanes, x + program)


@triton.jit
def grid_places(out_ptr):
    x, y, z = tl.program_id(0), tl.program_id(1), tl.program_id(2)
    place = (z * tl.num_programs(1) + y) * tl.num_programs(0) + x
    tl.store(out_ptr + place, x + 10 * y + 100 * z + 1000 * tl.num_programs(2))


@triton.jit
def scalar_arguments(
    integers_ptr, floats_ptr, small, wide, unsigned, flag, pair, single, double: tl.float64
):
    tl.store(integers_ptr, small * small)
    tl.store(integers_ptr + 1, wide * small)
    tl.store(integers_ptr + 2, unsigned >> 1)
    tl.store(integers_ptr + 3, flag)
    tl.store(integers_ptr + 4, pair[0] - pair[1])
    tl.store(floats_ptr, single)
    tl.store(floats_ptr + 1, double)


@triton.jit
def hinted(x_ptr, out_ptr, count):
    """True hints and assertions change no result."""
    gdc_wait()
    tl.static_assert(x_ptr.dtype.element_ty == tl.int32)
    tl.assume(count > 0)
    lanes = tl.max_contiguous(tl.multiple_of(tl.program_id(0) * 64 + tl.arange(0, 64), 64), 64)
    tl.device_assert(lanes < count, "a lane is past the end")
    total = tl.load(x_ptr + lanes) + tl.load(x_ptr + tl.max_constancy(lanes // 4, 4))
    step = 0
    while tl.condition(step < 3, disable_licm=True):
        total = total * 3 + step
        step += 1
    for outer in tl.range(0, 3, flatten=True):
        for inner in tl.range(0, count // 32, loop_unroll_factor=2):
            total ^= lanes * outer + inner
    tl.store(out_ptr + lanes, total)
    gdc_launch_dependents()


def _run_loops(fmt):
    bounds = fmt.from_bits([bound for loop in LOOPS[fmt] for bound in loop])
    outputs = [blank(I64, len(LOOPS[fmt])) for _ in range(3)]
    loops[(len(LOOPS[fmt]),)](to_device(bounds), *outputs)
    return outputs


def _run_branches():
    outputs = [blank(I32, 128) for _ in range(5)]
    branches[(8,)](to_device(moderate(I32, "x", 128)), *outputs)
    return outputs


def _run_grid():
    out = blank(I32, 24)
    grid_places[(4, 3, 2)](out)
    return [out]


def _run_scalar_arguments():
    outputs = blank(I64, 5), blank(F64, 2)
    scalar_arguments[(1,)](*outputs, -70001, 2**40 + 3, 2**63 + 6, True, (1, 9), 0.1, 0.1)
    return outputs


def _run_hinted():
    out = blank(I32, 128)
    hinted[(2,)](to_device(moderate(I32, "x", 128)), out, 128)
    return [out]


def launches():
    for fmt in LOOPS:
        cases = [Case(f"control/for_{kind}/{fmt}", I64) for kind in ("up", "down", "unrolled")]
        yield launch_of(cases, _run_loops, fmt)
    kinds = ("early_return", "if", "while", "nested_loops", "calls")
    yield launch_of([Case(f"control/{kind}", I32) for kind in kinds], _run_branches)
    yield launch_of([Case("control/grid", I32)], _run_grid)
    cases = [Case("control/integer_arguments", I64), Case("control/float_arguments", F64)]
    yield launch_of(cases, _run_scalar_arguments)
    yield launch_of([Case("control/hints", I32)], _run_hinted)
