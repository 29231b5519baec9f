import pytest

import tilesan


@pytest.fixture(scope="module", autouse=True)
def _hooks():
    """Keeps them in place for a whole file, which makes each block in it quick."""
    with tilesan.checking():
        yield
