"""The Gluon scripts in tests/cases."""

import pytest
from triton.experimental.gluon.language.nvidia.ampere import async_copy

from case_scripts import (
    assert_fault_is_found,
    assert_fault_replays,
    assert_page_shows_fault,
    assert_trace_shows_fault,
    assert_twin_is_clean,
    each_case,
)
from gluon_names import copy_in

pytestmark = each_case("gluon")


@pytest.fixture(autouse=True)
def _old_name(monkeypatch):
    """One is written for Triton 3.6, and 3.9 refuses its name for the same operation."""
    monkeypatch.setattr(async_copy, "async_copy_global_to_shared", copy_in)


def test_the_fault_is_found_at_its_line(case):
    assert_fault_is_found(case, "error")


def test_the_fault_replays_to_the_same_report(case, tmp_path):
    assert_fault_replays(case, tmp_path)


def test_the_page_shows_the_fault(case, tab, tmp_path):
    assert_page_shows_fault(case, tab, tmp_path / "page.html")


def test_the_trace_shows_the_fault(case):
    assert_trace_shows_fault(case)


def test_the_corrected_twin_is_clean(case):
    assert_twin_is_clean(case, but=set())
