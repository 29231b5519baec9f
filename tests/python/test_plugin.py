"""`pytest --tilesan`, mostly run inside this process, on kernels that need no tensors."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path
from types import SimpleNamespace

import pytest

from tilesan._options import FLAGS

KERNELS = """\
import contextlib, os, subprocess, sys
import pytest, tilesan, triton, triton.language as tl

@triton.jit
def below(n):
    tl.device_assert(tl.program_id(0) < n, "too many programs")

@triton.jit
def hinted(n):
    tl.device_print("", tl.multiple_of(n + 1, 16))

def good(): below[(2,)](2)
def bad(): below[(4,)](2)
def doubtful(): hinted[(1,)](2)
def unchecked(): below[(1, 70_000)](2)

def caught(launch):
    with contextlib.suppress(Exception):
        launch()
"""
REFUSE = "from tilesan import _launch; _launch.refuse('k', 'in a child')"


class Outcomes(dict):
    """For each test, its first outcome that is not a pass. `texts` has the reasons."""

    def __init__(self):
        self.texts = {}

    __hash__ = object.__hash__

    def pytest_runtest_logreport(self, report):
        name = report.nodeid.rpartition("::test_")[2]
        if self.get(name, "passed") == "passed":
            is_error = report.failed and report.when in ("setup", "teardown")
            self[name] = f"error in {report.when}" if is_error else report.outcome
            self.texts[name] = report.longreprtext


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("pytest.ini").touch()

    def run(source, *flags, preamble=KERNELS, plugin="--tilesan --tilesan-json=report.json"):
        name = f"test_{os.urandom(4).hex()}.py"
        Path(name).write_text(preamble + textwrap.dedent(source))
        outcomes = Outcomes()
        common = "--import-mode=importlib --strict-markers --assert=plain -p no:cacheprovider"
        status = pytest.main([name, *common.split(), *plugin.split(), *flags], [outcomes])
        out, err = capsys.readouterr()
        report = Path("report.json")
        return SimpleNamespace(
            status=status,
            outcomes=outcomes,
            texts=outcomes.texts,
            summary=out.partition("= tilesan =")[2],
            out=out,
            err=err,
            report=json.loads(report.read_text()) if report.exists() else None,
        )

    return run


def test_a_finding_fails_each_test_that_meets_it_however_it_is_hidden(run):
    result = run("""
        import unittest
        @pytest.fixture
        def before(): caught(bad)
        @pytest.fixture
        def after():
            yield
            caught(bad)

        def test_raised(): bad()
        def test_clean(): good()
        def test_caught(): caught(bad)
        def test_replaced():
            caught(bad)
            raise ValueError("mine")
        def test_skipped():
            caught(bad)
            pytest.skip()
        @pytest.mark.xfail
        def test_xfail(): bad()
        def test_in_a_block():
            with tilesan.checking(keep_going=True) as report:
                bad()
            assert report.launches == 1
        class Case(unittest.TestCase):
            def test_unittest(self): self.assertRaises(Exception, bad)
            def test_unittest_raised(self): bad()
        def test_before(before): pass
        def test_after(after): pass
    """)
    assert result.outcomes.pop("clean") == "passed"
    assert result.outcomes.pop("before") == "error in setup"
    assert result.outcomes.pop("after") == "error in teardown"
    assert list(result.outcomes.values()) == ["failed"] * 8
    for name, text in result.texts.items():
        assert text.count("error[assertion]") == (name != "clean"), name
    assert "mine" in result.texts["replaced"]
    assert "_launch.py" not in result.texts["raised"] + result.texts["unittest_raised"]
    assert "assert report" not in result.texts["in_a_block"]
    assert (result.status, result.report["launches"], len(result.report["findings"])) == (86, 11, 1)
    assert "::test_raised, and in 9 other tests" in result.summary
    assert "     11          0       1         0  below" in result.summary
    assert "tilesan: 11 launches of 1 kernel checked, 1 error\n" in result.summary


@pytest.mark.parametrize(
    ("body", "flags", "outcome", "status", "words"),
    [
        ("good()", "", "passed", 0, "1 launch of 1 kernel checked, no findings\n"),
        ("good(); 1 / 0", "", "failed", 1, "no findings"),
        ("pass", "", "passed", 0, "NO KERNEL LAUNCH WAS CHECKED"),
        ("good(); caught(unchecked)", "", "failed", 87, "checked, 1 unchecked\n"),
        ("caught(unchecked); bad()", "", "failed", 86, "1 unchecked, 1 error"),
        ("doubtful()", "", "passed", 0, "tl.multiple_of(n + 1, 16)"),
        ("doubtful()", "--tilesan-strict", "failed", 86, "1 warning"),
        ("bad()", "--tilesan-checks=race", "passed", 0, "no findings"),
        (f"subprocess.run([sys.executable, '-c', {REFUSE!r}])", "", "failed", 87, "in a child"),
    ],
)
def test_the_status_and_the_summary(run, body, flags, outcome, status, words):
    result = run(f"def test_it(): {body}", *flags.split())
    assert (result.outcomes, result.status) == ({"it": outcome}, status)
    assert words in result.summary


def test_a_faulty_config_that_is_never_kept_fails_each_test_that_tunes(run):
    source = """
        @triton.autotune([triton.Config({"BLOCK": n}) for n in (1, 8)], key=[])
        @triton.jit
        def tuned(n, BLOCK: tl.constexpr):
            tl.device_assert(n > BLOCK)
        def test_first(): tuned[(1,)](4)
        def test_second(): tuned[(1,)](4)
    """
    assert run(source, "--tilesan-keep-going").outcomes == {"first": "failed", "second": "failed"}


def test_a_fault_outside_any_test_is_kept_and_blames_none(run):
    result = run("caught(bad)\ndef test_it(): good()")
    assert (result.outcomes, result.status) == ({"it": "passed"}, 86)
    assert "too many programs" in result.summary and "met outside any test" in result.summary


@pytest.mark.parametrize("ending", ["bad()", "def pytest_unconfigure(): caught(bad)"])
def test_a_conftest_is_checked_from_its_first_line_to_its_last(run, ending):
    Path("conftest.py").write_text(KERNELS + ending)
    try:
        status = run("def test_it(): pass", preamble="").status
    except SystemExit as exit:
        status = exit.code
    finally:
        sys.modules.pop("conftest", None)
    assert status == 86 and len(json.loads(Path("report.json").read_text())["findings"]) == 1


def test_a_test_that_needs_a_gpu_runs(run):
    torch = pytest.importorskip("torch")
    source = """
        import pytest, torch
        @pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
        def test_it(): assert torch.ones(1, device="cuda").is_cuda
    """
    had_gpu = torch.cuda.is_available()
    assert run(source, preamble="").outcomes == {"it": "passed"}
    assert torch.cuda.is_available() == had_gpu


def test_an_expected_fault_passes_and_is_in_no_report(run):
    result = run("""
        @pytest.mark.tilesan(expect=True)
        def test_any(): bad()
        @pytest.mark.tilesan(expect=["assertion", "misaligned"])
        def test_both(): doubtful(); caught(bad)
        @pytest.mark.tilesan(check=False)
        def test_out(): bad()
        @pytest.mark.tilesan(check=False)
        def test_out_of_reach(): unchecked()
        def test_checked_again(): assert "race" in tilesan._session.options().kinds
    """)
    assert result.outcomes.pop("out_of_reach") == "skipped"
    assert list(result.outcomes.values()) == ["passed"] * 4
    assert (result.status, result.report["findings"], result.report["unchecked"]) == (0, [], [])
    assert "3 expected faults, no other findings, 2 tests opted out" in result.summary


def test_a_marker_excuses_nothing_else(run):
    result = run("""
        @pytest.mark.tilesan(expect=True)
        def test_absent(): doubtful()
        @pytest.mark.tilesan(expect="race")
        def test_other_kind(): bad()
        @pytest.mark.tilesan(expect=True)
        def test_own_failure(): caught(bad); 1 / 0
        @pytest.mark.tilesan(expect=True)
        def test_unchecked(): doubtful(); caught(bad); caught(unchecked)
        @pytest.mark.tilesan(expect="racy")
        def test_misspelt(): pass
        @pytest.mark.tilesan(skip=True)
        def test_unknown(): pass
        @pytest.mark.tilesan(expect="no-race")
        def test_negated(): pass
    """)
    reasons = {
        "absent": "expected an error, and found none",
        "other_kind": "expected `race`",
        "own_failure": "ZeroDivisionError",
        "unchecked": "would refuse the grid",
        "misspelt": "the nearest is 'race'",
        "unknown": "check=False",
        "negated": "there is no kind 'no-race'",
    }
    for name, reason in reasons.items():
        assert result.outcomes[name] != "passed" and reason in result.texts[name], name
    assert result.status == 86 and result.texts["unchecked"].startswith("unchecked")


def test_a_shared_fixture_is_under_the_marker_of_its_own_scope(run):
    result = run("""
        @pytest.fixture(scope="class")
        def shared():
            caught(bad)
            yield
            caught(unchecked)
        @pytest.mark.tilesan(check=False)
        class TestWhole:
            def test_excused(self, shared): pass
        class TestOne:
            @pytest.mark.tilesan(check=False)
            def test_first(self, shared): pass
        def test_after(): good()
    """)
    assert result.outcomes == {"excused": "passed", "first": "error in setup", "after": "passed"}
    (finding,), (unchecked,) = result.report["findings"], result.report["unchecked"]
    assert (finding["count"], unchecked["count"]) == (1, 1)


def test_every_option_has_a_flag_and_a_bad_one_is_refused(run):
    usage = run("", "--help", preamble="", plugin="").out
    for option in FLAGS.values():
        assert f"--tilesan-{option.name.rstrip('_').replace('_', '-')}" in usage
    for flags, complaint in {
        "--tilesan --tilesan-threads=0": "threads must be from 1",
        "--tilesan --tilesan-json=absent/report.json": "cannot write the report",
        "--tilesan-strict": "--tilesan-strict needs --tilesan",
    }.items():
        result = run("def test_it(): pass", preamble="", plugin=flags)
        assert (result.status, result.outcomes) == (4, {}) and complaint in result.err


def test_without_the_flag_nothing_changes(run):
    source = """
        import pytest, tilesan
        @pytest.mark.tilesan(expect=True)
        def test_it(): assert not tilesan._session.opened
    """
    result = run(source, preamble="", plugin="")
    assert (result.status, result.outcomes, result.summary) == (0, {"it": "passed"}, "")


def test_workers_give_one_report_and_a_crashed_one_is_not_clean(run):
    source = """
        def test_threads():
            assert tilesan._session.options().threads == max(len(os.sched_getaffinity(0)) // 2, 1)
        def test_fault(): good(); caught(bad)
        def test_last():
            if os.environ["PYTEST_XDIST_WORKER"] == "gw1":
                os._exit(1)
    """
    result = run(source, "--dist=each", "--tx=2*popen", "--max-worker-restart=0")
    assert result.outcomes == {"threads": "passed", "fault": "failed", "last": "failed"}
    (finding,), (unchecked,) = result.report["findings"], result.report["unchecked"]
    assert (result.status, result.report["launches"], finding["count"]) == (86, 4, 2)
    assert "gw1 crashed" in unchecked["reason"]


def test_it_runs_under_the_command_with_its_options(run):
    Path("test_it.py").write_text(f"""if True:
        import tilesan
        def test_options(): assert tilesan._session.options().resident == 5
        def test_refused(): {REFUSE}
    """)
    words = "-m tilesan run --resident 5 -m pytest --tilesan -W error -p no:xdist"
    result = subprocess.run(
        [sys.executable, *words.split()], capture_output=True, text=True, check=False
    )
    assert result.returncode == 87 and "1 failed, 1 passed" in result.stdout
