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


@pytest.fixture
def checkout(tmp_path, monkeypatch, hooks):
    """Each call makes a new one, and enters it."""
    from checkouts import Checkout

    def make(*arguments, **keywords):
        made = Checkout(
            tmp_path / f"checkout {len(list(tmp_path.iterdir()))}", *arguments, **keywords
        )
        monkeypatch.chdir(made.root)
        return made

    return make
