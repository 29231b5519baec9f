import os

import pytest

pytest.register_assert_rewrite(
    "case_scripts", "golden_reports", "replays", "leaks", "odd_sources", "pages"
)
# No test reads or fills the user's cache. Those of the cache itself name a folder.
os.environ["TILESAN_CACHE"] = "off"

from pages import one_tab, tab  # noqa: E402, F401 (fixtures)
