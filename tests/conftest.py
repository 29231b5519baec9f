import pytest

pytest.register_assert_rewrite("case_scripts", "golden_reports")
