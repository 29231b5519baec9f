"""`tl.device_assert` and `tl.assume`."""

import pytest
import torch
import triton
import triton.language as tl

import tilesan

pytest_plugins = ["access_fixtures"]
pytestmark = pytest.mark.usefixtures("tile_form")


def findings(kernel, *arguments, grid=1, **options):
    with tilesan.checking(keep_going=True, **options) as report:
        kernel[(grid,)](*arguments)
    assert report.launches == 1 and not report.unchecked
    return report.findings


@triton.jit
def below(values, limit, active):
    lanes = tl.arange(0, 2)[:, None] * 4 + tl.arange(0, 4)[None, :]
    tl.device_assert(tl.load(values + lanes) < limit, "too large", mask=lanes < active)


@pytest.mark.parametrize(
    ("limit", "active", "bad"),
    [(8, 8, None), (5, 5, None), (5, 7, ((1, 1), 2)), (0, 8, ((0, 0), 8))],
)
def test_only_active_lanes_are_judged(limit, active, bad):
    found = findings(below, torch.arange(8), limit, active)
    expected = [("assertion", "error", *bad)] if bad else []
    assert [(f.kind, f.severity, tuple(f.lane), f.lanes) for f in found] == expected
    assert all("too large" in finding.message for finding in found)


@triton.jit
def assuming(out, n):
    tl.assume(tl.program_id(0) < n)
    tl.store(out + tl.program_id(0), 1.0)


def test_a_true_assumption_is_silent():
    assert not findings(assuming, torch.zeros(8), 8, grid=8)


def test_a_false_assumption_is_one_finding_in_the_lowest_program():
    out = torch.zeros(8)
    (found,) = findings(assuming, out, 5, grid=8)
    assert (found.kind, tuple(found.program), found.count) == ("assertion", (5, 0, 0), 3)
    assert out.all()


def test_it_raises_before_the_program_goes_on():
    out = torch.zeros(1)
    with tilesan.checking(), pytest.raises(tilesan.KernelFault, match="assumption"):
        assuming[(1,)](out, 0)
    assert not out.any()


def test_the_check_can_be_turned_off():
    assert not findings(assuming, torch.zeros(1), 0, checks=["out-of-bounds"])


@triton.jit
def guarded(n, turns):
    for turn in range(turns):
        if turn > 2:
            tl.device_assert(n > 2)


@pytest.mark.parametrize(("turns", "counts"), [(3, []), (5, [2])])
def test_an_assert_is_judged_only_when_it_is_reached(turns, counts):
    assert [finding.count for finding in findings(guarded, 0, turns)] == counts


@triton.jit(debug=False)
def without_debug(n):
    tl.device_assert(n * n != 4)


def test_debug_need_not_be_on_and_adds_no_asserts_on_wraps():
    assert [finding.kind for finding in findings(without_debug, 2)] == ["assertion"]
    assert not findings(without_debug, 1 << 20)
