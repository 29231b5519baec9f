"""The Pallas scripts in tests/cases."""

import jax
import pytest

from case_scripts import (
    assert_fault_is_found,
    assert_fault_replays,
    assert_page_shows_fault,
    assert_trace_shows_fault,
    assert_twin_is_clean,
    each_case,
)

pytestmark = each_case("pallas", "mosaic")


@pytest.fixture(autouse=True)
def _devices_as_started(monkeypatch):
    """A script may ask for fewer devices than JAX has started with, and takes the first few."""
    real_update = jax.config.update

    def update(name, value):
        if name == "jax_num_cpu_devices":
            assert value <= jax.device_count()
        else:
            real_update(name, value)

    monkeypatch.setattr(jax.config, "update", update)


def test_the_fault_is_found_at_its_line(case):
    # An output block that is left unwritten is never more than a warning.
    is_warning = case.stem == "pallas_skipped_output_block"
    assert_fault_is_found(case, "warning" if is_warning else "error")


def test_the_fault_replays_to_the_same_report(case, tmp_path):
    assert_fault_replays(case, tmp_path)


def test_the_page_shows_the_fault(case, tab, tmp_path):
    assert_page_shows_fault(case, tab, tmp_path / "page.html")


def test_the_trace_shows_the_fault(case):
    assert_trace_shows_fault(case)


def test_the_corrected_twin_is_clean(case):
    # This one's copies start at row 3, in the middle of a memory tile.
    is_unaligned = case.stem == "pallas_tile_begin_dma"
    assert_twin_is_clean(case, but={("warning", "tile-alignment")} if is_unaligned else set())
