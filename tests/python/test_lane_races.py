"""Races between the lanes of one program, which only a barrier orders."""

import pytest
import torch
import triton
import triton.language as tl

from accesses import FENCES_ATOMICS, findings_of, ints, line_of

pytestmark = pytest.mark.usefixtures("hooks")


@triton.jit
def read_back(x, out, flag, SHIFT: tl.constexpr, BETWEEN: tl.constexpr):
    offs = tl.arange(0, 16)
    tl.store(x + offs, offs)
    if BETWEEN == "barrier":
        tl.debug_barrier()
    elif BETWEEN == "used atomic":
        offs += tl.atomic_add(flag, 0, sem="relaxed")
    elif BETWEEN == "unused atomic":
        tl.atomic_add(flag, 0, sem="relaxed")
    elif BETWEEN == "release" or BETWEEN == "acquire":
        tl.atomic_add(flag, 0, sem=BETWEEN)
    elif BETWEEN == "sum":
        offs += tl.sum(offs) * 0
    tl.store(out + offs, tl.load(x + (offs + SHIFT) % 16))


@pytest.mark.parametrize(
    ("shift", "between", "warns"),
    [
        (0, "nothing", False),
        (1, "nothing", True),
        (1, "barrier", False),
        (1, "used atomic", False),
        (1, "unused atomic", True),
        (1, "release", not FENCES_ATOMICS),
        (1, "acquire", not FENCES_ATOMICS),
        (1, "sum", True),
    ],
)
def test_a_load_of_what_other_lanes_stored_needs_a_barrier(shift, between, warns):
    findings = findings_of(lambda: read_back[(1,)](ints(16), ints(16), ints(1), shift, between))
    assert [(f.kind, f.severity) for f in findings] == [("race", "warning")] * warns


@pytest.mark.parametrize("pools", ["nothing", "sum", "dot"])
def test_a_reduction_or_a_dot_finishes_earlier_loads(pools):
    @triton.jit
    def transpose(x, POOLS: tl.constexpr):
        rows, columns = tl.arange(0, 16)[:, None], tl.arange(0, 16)[None, :]
        tile = tl.load(x + rows * 16 + columns)
        if POOLS == "sum":
            tile += tl.sum(tile)
        elif POOLS == "dot":
            tile = tl.dot(tile, tile)
        tl.store(x + columns * 16 + rows, tile)

    findings = findings_of(lambda: transpose[(1,)](torch.ones(16, 16), pools))
    assert [f.severity for f in findings] == ["warning"] * (pools == "nothing")


@pytest.mark.parametrize("spread", [0, 2])
def test_lanes_may_share_an_address_only_if_they_store_one_value(spread):
    @triton.jit
    def kernel(out, spread):
        offs = tl.arange(0, 8)
        tl.store(out + offs // 2, offs * spread)

    findings = findings_of(lambda: kernel[(1,)](ints(4), spread))
    assert [(f.severity, f.lanes) for f in findings] == [("warning", 4)] * bool(spread)


@pytest.mark.parametrize("byte", [0, 1])
def test_stores_of_different_widths_are_compared_only_where_they_meet(byte):
    @triton.jit
    def kernel(narrow, wide, byte):
        tl.store(narrow + 1 + tl.arange(0, 2), byte)
        tl.store(wide, 0x7F00007F)

    x = ints(1)
    assert len(findings_of(lambda: kernel[(1,)](x.view(torch.int8), x, byte))) == byte


@pytest.mark.parametrize("programs", [1, 2])
@pytest.mark.parametrize("has_barrier", [False, True])
def test_an_older_triton_needs_a_barrier_before_an_unlock(programs, has_barrier):
    @triton.jit
    def kernel(total, lock, BARRIER: tl.constexpr):
        offs = tl.arange(0, 16)
        while tl.atomic_cas(lock, 0, 1) == 1:
            pass
        tl.store(total + offs, tl.load(total + offs) + 1)
        if BARRIER:
            tl.debug_barrier()
        tl.atomic_xchg(lock, 0)  # unlock

    findings = findings_of(lambda: kernel[(programs,)](ints(16), ints(1), has_barrier))
    warns = programs > 1 and not has_barrier and not FENCES_ATOMICS
    expected = [("warning", line_of(kernel, "unlock"))] * warns
    assert [(f.severity, f.line) for f in findings] == expected


@pytest.mark.parametrize(("bins", "warns"), [(8, True), (64, False)])
def test_counts_added_through_repeated_indices_are_lost(bins, warns):
    @triton.jit
    def kernel(counts, bins):
        at = counts + tl.arange(0, 64) % bins
        tl.store(at, tl.load(at) + 1)

    findings = findings_of(lambda: kernel[(1,)](ints(64), bins))
    assert [(f.kind, f.severity) for f in findings] == [("race", "warning")] * warns


def test_a_scan_finishes_earlier_loads():
    @triton.jit
    def kernel(x):
        offs = tl.arange(0, 128)
        tl.store(x + 127 - offs, tl.cumsum(tl.load(x + offs), 0))

    assert findings_of(lambda: kernel[(1,)](ints(128) + 1)) == []
