"""`[tool.tilesan]`: options and suppressions."""

import os
import pickle

import pytest

import tilesan
from tilesan import _cli, _settings

RULE = "[[tool.tilesan.suppress]]\n"


@pytest.mark.parametrize(
    ("rule", "raised"),
    [
        ('kind = "out-of-bounds"\nreason = "padded"', ["tally"]),
        ('kind = ["race", "nan"]', ["spill", "relay"]),
        ('kernel = "re*"', ["spill", "tally"]),
        ('kernel = ["spill", "tally"]\nkind = "race"', ["spill", "relay"]),
        ('path = "src/**/k*.py"', []),
        ('path = "./src/"', []),
        ('path = "/src"', []),
        ('path = "/ops"', ["spill", "relay", "tally"]),
        ('path = "ops"', []),
        ('path = "kernels.py"\nkernel = "spill"', ["relay", "tally"]),
        ('path = ["src/*.py", "ops/kernels.py", "kernels"]', ["spill", "relay", "tally"]),
    ],
)
def test_a_suppression_takes_what_matches_all_of_it(checkout, rule, raised):
    project = checkout(RULE + rule)
    report = project.run("spill", "relay", "tally")
    assert project.raised == raised == [finding.kernel for finding in report.findings]
    assert bool(report.silenced) == (len(raised) < 3)
    assert project.memory[6:].tolist() == [0, 0]


def test_a_suppressed_fault_is_counted_and_its_good_lanes_are_stored(checkout):
    project = checkout(RULE + 'kernel = "spill"')
    os.chdir("src")
    report = project.run("spill")
    assert (report.exit_status, project.memory.tolist()) == (0, [1] * 6 + [0, 0])
    assert str(report) == "tilesan: 1 launch checked, no findings, 1 silenced"
    assert project.run("spill", config=os.devnull).exit_status == 86


def test_an_installed_package_has_a_path_of_its_own(checkout):
    project = checkout(RULE + 'path = "site-packages/ops"', file=".venv/lib/site-packages/ops/k.py")
    assert project.run("spill").silenced == 1


def test_what_is_given_wins(checkout):
    project = checkout('strict = true\nkeep-going = true\nchecks = ["no-race"]\nsarif = "o.sarif"')
    os.chdir("src")
    options = _settings.resolve({"keep_going": False})
    assert (options.strict, options.keep_going, "race" in options.kinds) == (True, False, False)
    assert options.sarif == str(project.root / "o.sarif")
    assert _settings.resolve({"checks": iter(["race"])}).kinds == {"race"}
    assert project.run("spill", held=8).exit_status == 86
    assert project.run("spill", held=8, strict=False).exit_status == 0
    top, *_ = _cli._parsers()
    assert _cli._given(top.parse_args(["run", "--no-strict"])) == {"strict": False}


def test_a_child_process_can_be_sent_them(checkout):
    checkout(RULE + 'path = "src"')
    options = pickle.loads(pickle.dumps(_settings.resolve({})))
    assert not options.wants("unbound-axis", None, os.path.abspath("src/k.py"), 1)
    assert options.wants("unbound-axis", None, os.path.abspath("k.py"), 1)


@pytest.mark.parametrize(
    "text",
    [
        b"\xef\xbb\xbf[tool.tilesan]\r\nstrict = true\r\n",
        "[tool.tilesan]\r\nstrict = true".encode("utf-16"),
        b"# caf\xe9\n[ tool . 'tilesan' ]\nstrict = true",
        b"[tool]\ntilesan.strict = true",
        b"tool = { tilesan = { strict = true } }",
    ],
)
def test_the_table_is_found_however_it_is_saved(checkout, text):
    checkout(text)
    assert _settings.resolve({}).strict


def test_other_files_and_tables_are_left_alone(checkout):
    project = checkout(b"[tool.ruff\nbroken")
    (project.root.parent / "pyproject.toml").write_text("[tool.tilesan]\nstrict = true")
    assert not _settings.resolve({}).strict
    assert _settings.resolve({"config": "../pyproject.toml"}).strict
    with pytest.raises(ValueError, match=r"has no \[tool.tilesan\] table"):
        _settings.resolve({"config": "pyproject.toml"})


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ("stirct = true", "no key 'stirct'; the nearest is 'strict'"),
        ("[[tool.tilesan.suppressions]]", "the nearest is 'suppress'"),
        ("keep-going = true\nkeep_going = false", "'keep-going' is set twice"),
        ('write-baseline = "b.json"', "give --write-baseline on the command line"),
        ('strict = "yes"', "strict must be True or False"),
        ("threads = 0", "threads must be from 1"),
        ("target = 5", "target"),
        ("sarif = 1", "sarif must be a path"),
        ('json = "a"\nbaseline = "a"', "are the same file"),
        ('checks = "rase"', "the nearest is 'race'"),
        ('suppress = ["race"]', "must be a list of tables"),
        (RULE + 'kernal = "k"', "suppression 1: there is no key 'kernal'; the nearest is 'kernel'"),
        (RULE + 'kind = "out-of-bound"', "the nearest is 'out-of-bounds'"),
        (RULE + 'reason = "all of it"', "it needs a kind, a kernel or a path"),
        (RULE + "path = []", "path must be a name or a list of names"),
        ("strict = ", "line 2|end of document"),
    ],
)
def test_a_mistake_is_named(checkout, capsys, settings, complaint):
    checkout(settings)
    with pytest.raises(ValueError, match=f"pyproject.toml: .*({complaint})"), tilesan.checking():
        pass
    with pytest.raises(SystemExit, match="2"):
        _cli.main(["run", "script.py"])
    assert "pyproject.toml" in capsys.readouterr().err
