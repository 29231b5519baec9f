"""The full text of each kind of report on a Pallas kernel, and the fields of its JSON."""

from golden_reports import GOLDEN, assert_text_is_as_reviewed, assert_version_1_is_kept, each_script


@each_script(GOLDEN / "pallas")
def test_the_text_is_as_reviewed(script):
    assert_text_is_as_reviewed(script)


@each_script(GOLDEN / "pallas", having=".v1.json")
def test_every_field_of_version_1_is_kept(script, tmp_path):
    assert_version_1_is_kept(script, tmp_path / "report.json")
