"""`tilesan sweep` and `tilesan.sweep()`, on Triton."""

import json
import sys
import time

import numpy as np
import pytest
import torch
import triton
import triton.language as tl

import tilesan
from tilesan import _cli
from tilesan._sweep import shrinking, space


@pytest.fixture(autouse=True)
def _no_scan(monkeypatch):
    """Trying every smaller size would hide how the rest of the shrinking does."""
    monkeypatch.setattr(shrinking, "_SECONDS_FOR_ALL", -1)


@triton.jit(do_not_specialize=["end"])
def fill(ptr, end, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(ptr + at, 1.0, at < end)


def launch(n, extra=0, block=128, held=0):
    """Overruns by `extra` elements."""
    fill[(triton.cdiv(n + extra, block),)](torch.zeros(n + held)[:n], n + extra, block)


@pytest.mark.parametrize("block", [16, 128, 1024])
@pytest.mark.parametrize("others", [{}, {"d": (16, 256)}], ids=["one", "two"])
def test_one_past_four_blocks_is_found_in_few_calls(hooks, block, others):
    def wrapper(n, d=16):
        launch(n, n == 4 * block + 1, block)

    result = tilesan.sweep(wrapper, n=range(1, 5001), **others)
    assert result.failure == {"n": 4 * block + 1, **dict.fromkeys(others, 16)}
    assert [finding.kind for finding in result.findings] == ["out-of-bounds"]
    assert result.exit_status == 86 and len(result.calls) < 45


@pytest.mark.parametrize(
    ("fails", "smallest"),
    [
        (lambda n, d: n > 777, (778, 3)),
        (lambda n, d: n % 128 == 3 and n > 3, (131, 3)),
        (lambda n, d: n == 257 and d % 16 == 0, (257, 16)),
        (lambda n, d: n % 16 and d > 40, (1, 41)),
        (lambda n, d: n == 640, (640, 3)),
    ],
)
def test_a_failure_is_shrunk(hooks, fails, smallest):
    result = tilesan.sweep(lambda n, d: launch(n, bool(fails(n, d))), n="1..5000", d="3..64")
    assert tuple(result.failure.values()) == smallest
    assert f"float32[{smallest[0]}]" in str(result)


def test_cheap_calls_are_tried_at_every_smaller_size(hooks, monkeypatch):
    monkeypatch.setattr(shrinking, "_SECONDS_FOR_ALL", 1000)
    assert tilesan.sweep(lambda n: launch(n, n in (43, 129)), n=(1, 5000)).failure == {"n": 43}


def test_blocks_of_a_flattened_array_are_followed(hooks):
    def wrapper(n, d):
        launch(n * d, 4096 < n * d <= 4096 + d and d == 24, 1024)

    assert tilesan.sweep(wrapper, n=(1, 5000), d=(24, 99)).failure == {"n": 171, "d": 24}


def test_a_clean_sweep_says_what_it_tried_and_what_was_refused(hooks, capsys):
    def wrapper(n, mode, budget):
        assert n % 16 == 0, f"{n} is ragged"
        assert budget == "its own"
        launch(n)

    result = tilesan.sweep(wrapper, n=(1, 64), mode=["a", "b"], budget="its own")
    assert (result.failure, result.test, result.exit_status) == (None, None, 0)
    out, err = capsys.readouterr()
    assert err.startswith("tilesan: searching")
    assert "128 of 128 possible calls" in out and "tried n = 1..64\n  8 clean\n" in out
    assert "120 raised before any launch\n    such as wrapper(n=1, mode='a'," in out
    assert "AssertionError: 1 is ragged" in out and out.endswith("no call failed\n")


def test_a_wrong_result_is_a_failure(hooks):
    def wrapper(n):
        launch(n)
        assert n < 300, "wrong sum"

    result = tilesan.sweep(wrapper, n=(1, 5000))
    assert (result.failure, result.exit_status) == ({"n": 300}, 1)
    assert "AssertionError: wrong sum" in str(result)


def test_a_warning_fails_only_if_strict(hooks):
    def wrapper(n):
        launch(n, n > 20, held=1)

    lenient = tilesan.sweep(wrapper, n=(1, 40))
    assert (lenient.failure, lenient.exit_status) == (None, 0)
    assert "the smallest call that met it: wrapper(n=21)" in str(lenient)
    strict = tilesan.sweep(wrapper, n=(1, 40), strict=True)
    assert strict.failure == {"n": 21} and "checking(strict=True)" in strict.test


def test_what_is_not_checked_is_not_clean(hooks):
    def wrapper(n):
        fill[1, 65_536 if n == 3 else 1](torch.zeros(1), 1, 16)

    result = tilesan.sweep(wrapper, n=(1, 4))
    assert result.exit_status == 87 and "such as wrapper(n=3): a GPU would refuse" in str(result)
    idle = tilesan.sweep(lambda n: None, n=(1, 4))
    assert idle.exit_status == 87 and "NO KERNEL LAUNCH WAS CHECKED" in str(idle)


def test_the_budget_ends_the_search(hooks):
    result = tilesan.sweep(lambda n: (launch(n), time.sleep(0.05)), n=(1, 5000), budget=0.01)
    assert len(result.calls) == 1 and "the budget of 0.01 s ended the search early" in str(result)


@pytest.mark.parametrize(
    ("ranges", "smallest"),
    [({"n": (1, 2**33)}, 2**31 + 1), ({"n": (1, 2**26), "d": (64, 64)}, 2**25 + 1)],
)
def test_sizes_past_32_bits_need_no_memory(hooks, ranges, smallest):
    def wrapper(n, d=1):
        x = torch.empty(n, d, device="cuda")
        fill[(triton.cdiv(n * d, 1024),)](x, n * d, 1024)
        assert bool(x[0, 0] == 1)

    result = tilesan.sweep(wrapper, **ranges)
    assert result.failure["n"] == smallest
    assert [finding.kind for finding in result.findings] == ["overflow"]
    names = {"wrapper": wrapper}
    exec(result.test, names)
    with pytest.raises(tilesan.KernelFault):
        next(test for name, test in names.items() if name.startswith("test_"))()


def test_with_addresses_only_a_result_is_not_judged(hooks):
    def wrapper(n):
        launch(n, n == 3)
        raise AssertionError("not computed")

    assert tilesan.sweep(wrapper, n=(1, 9), addresses_only=True).failure == {"n": 3}


def test_other_memory_is_not_exhausted(hooks):
    result = tilesan.sweep(lambda n: launch(len(np.ones(n))), n=[1, 2**29])
    assert [call.reason for call in result.calls] == ["", "it needs too much memory"]
    assert result.exit_status == 87


WRAPPER = """\
import torch, triton, triton.language as tl

@triton.jit(do_not_specialize=["end"])
def fill(ptr, end):
    at = tl.program_id(0) * 32 + tl.arange(0, 32)
    tl.store(ptr + at, 1.0, at < end)

def run(n, twice):
    fill[(triton.cdiv(n, 32),)](torch.zeros(n, device="cuda"), n + (twice and n == 129))

if __name__ == "__main__":
    raise SystemExit("not as a script")
"""


@pytest.fixture
def folder(tmp_path, monkeypatch, hooks):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "argv", list(sys.argv))
    yield tmp_path
    sys.modules.pop("swept_file", None)


@pytest.mark.parametrize("file", ["swept_file.py", "swept-file.py"])
def test_the_command_prints_a_test_that_fails(folder, capsys, file):
    (folder / file).write_text(WRAPPER)
    words = [f"{file}:run", "n=1..5000", "--json", "r.json", "twice=False,True"]
    words += ["--trace", "r.trace", "--programs", "1", "--trace-limit", "1", "--html", "r.html"]
    assert _cli.main(["sweep", *words]) == 86
    assert json.loads((folder / "r.json").read_text())["findings"][0]["bytes"] == [516, 519]
    out = capsys.readouterr().out
    assert "with tilesan.checking() as report" in out
    names = {}
    exec(out[out.index("import tilesan") :], names)
    with pytest.raises(tilesan.KernelFault):
        names["test_run_n_129"]()


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("swept_file.py n=1..9", "not of the form FILE.py:FUNCTION"),
        ("absent.py:run n=1..9", "there is no file 'absent.py'"),
        ("swept_file.py:rnu n=1..9", "the nearest is 'run'"),
        ("swept_file.py:fill ptr=1..9", "that is a kernel"),
        ("swept_file.py:run", "give at least one parameter"),
        ("swept_file.py:run n=1..9", "missing a required argument: 'twice'"),
        ("swept_file.py:run n=1..9 twise=1", "the nearest is 'twice'"),
        ("swept_file.py:run n=9..1 twice=1", "a range must rise"),
        ("swept_file.py:run n=1..x", "is no range"),
        ("swept_file.py:run n=1-50 twice=1", "is no range"),
        ("swept_file.py:run n=1:2^9 twice=1", "is no range"),
        ("swept_file.py::rnu n=1..9", "the nearest is 'run'"),
        ("swept_file.py:run n=1..2^70 twice=1", "below 2^62"),
        ("swept_file.py:run n=1 n=2", "given twice"),
        ("swept_file.py:run n=1..9 --budget 0", "seconds above 0"),
    ],
)
def test_a_wrong_command_is_explained(folder, capsys, words, complaint):
    (folder / "swept_file.py").write_text(WRAPPER)
    with pytest.raises(SystemExit, match="2"):
        _cli.main(["sweep", *words.split()])
    assert complaint in capsys.readouterr().err


def test_values_on_the_command_line():
    assert space.parse(["n=2^31-1..2**32:1_000", "m=1e3..4e3", "a=True,0.5,sum", "s=(1,2)"]) == {
        "n": range(2**31 - 1, 2**32 + 1, 1000),
        "m": range(1000, 4001),
        "a": [True, 0.5, "sum"],
        "s": [(1, 2)],
    }
