"""Settings and baselines as editors, shells and people save them."""

import re

import pytest

from tilesan import _cli, _settings

SETTINGS = """\
[tool.tilesan]
strict = true  # café
keep-going = false
checks = ["default", "no-race"]
autotune = "first"
schedule = "reverse"
baseline = "known.json"

[[tool.tilesan.suppress]]
kind = "out-of-bounds"
kernel = "relay"
path = "src/ops"
"""
# Only names of the user's own have a case.
OWN = re.compile(r'("(?:known.json|relay|spill|ptr|src/.*|tl\..*)")')


def in_case(change):
    def save(text):
        parts = OWN.split(text)
        parts[::2] = map(change, parts[::2])
        return "".join(parts).encode()

    return save


SAVES = {
    "notepad": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "upper": in_case(str.upper),
    "title": in_case(str.title),
}


@pytest.mark.parametrize("save", SAVES.values(), ids=list(SAVES))
def test_they_work_like_clean_ones(checkout, save):
    project = checkout()
    project.run("spill", write_baseline="known.json")
    known = project.root / "known.json"
    known.write_bytes(save(known.read_text()))
    (project.root / "pyproject.toml").write_bytes(save(SETTINGS))

    options = _settings.resolve({})
    assert (options.strict, options.autotune, options.schedule) == (True, "first", "reverse")
    report = project.run("spill", "relay", "tally")
    assert (report.findings, len(report.baselined), report.silenced) == ([], 1, 1)


def test_a_path_may_have_backslashes(checkout):
    assert checkout("suppress = [{path = 'src\\ops\\'}]").run("spill").silenced == 1


def test_one_key_in_two_cases_is_set_twice(checkout):
    checkout("strict = true\nStrict = false")
    with pytest.raises(ValueError, match="'strict' is set twice"):
        _settings.resolve({})


def test_a_choice_on_the_command_line_has_no_case():
    parsed = _cli._parsers()[0].parse_args(["run", "--autotune", "First"])
    assert _cli._given(parsed) == {"autotune": "first"}
