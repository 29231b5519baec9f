import pytest

import tilesan


@pytest.fixture
def report():
    """Checks the whole test, and gives the report."""
    with tilesan.checking() as report:
        yield report


@pytest.fixture(scope="module")
def hooks():
    """Keeps them in place for a whole file, which makes each block in it quick."""
    with tilesan.checking():
        yield


@pytest.fixture(params=["lazy", "dense"])
def tile_form(request, monkeypatch, hooks):
    monkeypatch.setenv("TILESAN_DENSE", str(int(request.param == "dense")))
