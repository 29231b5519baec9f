import pytest

import tilesan


@pytest.fixture
def report():
    """Checks the whole test, and gives the report."""
    with tilesan.checking() as report:
        yield report
