"""The machine's quick ways with scans, strides, atomics, padding and repeated reads."""

import pytest
import torch
import triton
import triton.language as tl

import tilesan
from snippets import kernel_of


@triton.jit
def running_sums(x_ptr, out_ptr, ROWS: tl.constexpr, COLUMNS: tl.constexpr, AXIS: tl.constexpr):
    at = tl.arange(0, ROWS)[:, None] * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    tl.store(out_ptr + at, tl.cumsum(tl.load(x_ptr + at), AXIS))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.int32])
@pytest.mark.parametrize(("shape", "axis"), [((4, 2), 1), ((2, 16384), 1), ((8, 4), 0)])
def test_a_running_sum_is_close_however_long(dtype, shape, axis, report):
    x = (torch.rand(shape, generator=torch.Generator().manual_seed(0)) * 100).to(dtype)
    out = torch.empty_like(x)
    running_sums[(1,)](x, out, *shape, axis)
    torch.testing.assert_close(out.double(), x.double().cumsum(axis), rtol=4e-7, atol=0)


@triton.jit
def store_after(steps_ptr, out_ptr):
    i = tl.arange(0, 8)
    tl.store(out_ptr + tl.cumsum(tl.load(steps_ptr + i), 0), i, i == 7)


def test_a_running_sum_that_wraps_is_an_overflow(report):
    with pytest.raises(tilesan.KernelFault):
        store_after[(1,)](torch.full((8,), 2**29, dtype=torch.int32), torch.zeros(4))
    assert [finding.kind for finding in report.findings] == ["overflow"]


@triton.jit
def reread(x_ptr, out_ptr):
    i = tl.arange(0, 16)
    total = tl.zeros((16,), tl.float32)
    for turn in range(40):
        total += tl.load(x_ptr + turn // 39 + i)
    tl.store(out_ptr, tl.sum(total, 0))


def test_an_unwritten_lane_is_found_after_many_clean_reads_beside_it(report):
    x = torch.empty(17)
    x[:16] = 1
    with pytest.raises(tilesan.KernelFault):
        reread[(1,)](x, torch.zeros(1))
    assert [finding.kind for finding in report.findings] == ["uninitialized"]


@triton.jit
def store_every(out_ptr, start, STEP: tl.constexpr):
    me = tl.program_id(0)
    tl.store(out_ptr + 3 + me * start + tl.arange(0, 128) * STEP, me)


@pytest.mark.parametrize("step", [2, 8, 64])
def test_programs_that_interleave_race_only_where_their_lanes_meet(step, hooks):
    def kinds(start):
        with tilesan.checking(keep_going=True) as report:
            store_every[(2,)](torch.zeros(300 * step), start, step)
        return [finding.kind for finding in report.findings]

    assert [kinds(start) for start in (1, step + 1, 128 * step)] == [[]] * 3
    assert [kinds(start) for start in (0, step, 127 * step)] == [["race"]] * 3


@triton.jit
def add_rows(x_ptr, rows_ptr, out_ptr, width):
    i = tl.program_id(0) * 4 + tl.arange(0, 4)[:, None]
    column = tl.arange(0, 64)[None, :]
    x = tl.load(x_ptr + i * 64 + column)
    tl.atomic_add(out_ptr + tl.load(rows_ptr + i) * 64 + column, x, (column < width) & (i < 30))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.int64])
@pytest.mark.parametrize(("width", "threads"), [(64, 1), (40, 3), (39, 1)])
def test_atomics_on_rows_add_up_every_active_lane(dtype, width, threads, hooks):
    x = (torch.arange(32 * 64).reshape(32, 64) % 7).to(dtype)
    rows, out = torch.arange(32) ** 2 % 5, torch.zeros(5, 64, dtype=dtype)
    with tilesan.checking(threads=threads):
        add_rows[(8,)](x, rows, out, width)
    x[:, width:] = 0
    assert torch.equal(out, torch.zeros_like(out).index_add_(0, rows[:30], x[:30]))


PADDED = "a = tl.load(x_ptr + square, (i < n)[:, None]); ones = tl.full((16, 16), 1, tl.float32); "
FROM_PADDED_ROWS = [
    ("y = tl.dot(a, ones)", "(i < n)[:, None]"),
    ("y = tl.dot(ones, tl.trans(a))", "(i < n)[None, :]"),
    ("y = tl.dot(a, ones, tl.dot(a, ones))", "(i < n)[:, None]"),
    ("y = tl.sum(a, 1)[None, :] + ones", "(i < n)[None, :]"),
    ("y = tl.dot(a, tl.trans(a))", "(i < n)[:, None] & (i < n)[None, :]"),
    ("y = tl.dot(ones, a)", "square < 0"),
]


@pytest.mark.parametrize(("statement", "defined"), FROM_PADDED_ROWS)
def test_padded_rows_spoil_just_their_own_sums(statement, defined, tile_form):
    def kinds(mask):
        with tilesan.checking() as report:
            kernel = kernel_of(f"{PADDED}{statement}; tl.store(out_ptr + square, y, {mask})")
            kernel[(1,)](torch.ones(256), torch.zeros(256), 9)
        return [finding.kind for finding in report.findings]

    assert kinds(defined) == []
    assert kinds(f"({defined}) | (square == 9 * 17)") == ["uninitialized"]
