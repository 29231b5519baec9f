"""The Triton scripts in tests/cases."""

import pytest
import triton

from case_scripts import (
    assert_fault_is_found,
    assert_fault_replays,
    assert_page_shows_fault,
    assert_twin_is_clean,
    each_case,
)

HAS_BLOCK_POINTERS = tuple(map(int, triton.__version__.split(".")[:2])) < (3, 9)

pytestmark = each_case("triton")


@pytest.fixture(autouse=True)
def _supported(case):
    if "make_block_ptr" in case.read_text() and not HAS_BLOCK_POINTERS:
        pytest.skip("this Triton has no block pointers")


def test_the_fault_is_found_at_its_line(case):
    # A load with no `other` is never more than a warning.
    is_warning = case.stem == "triton_log_softmax_no_other"
    assert_fault_is_found(case, "warning" if is_warning else "error")


def test_the_fault_replays_to_the_same_report(case, tmp_path):
    assert_fault_replays(case, tmp_path)


def test_the_page_shows_the_fault(case, tab, tmp_path):
    assert_page_shows_fault(case, tab, tmp_path / "page.html")


def test_the_corrected_twin_is_clean(case):
    # This one reads a halo around its view on purpose.
    has_halo = case.stem == "triton_view_past_base"
    assert_twin_is_clean(case, but={("warning", "out-of-view")} if has_halo else set())
