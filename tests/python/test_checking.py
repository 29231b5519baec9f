"""`tilesan.checking()`: its options, its report, its exceptions, and what it leaves behind."""

import inspect
import json
import os
import pickle
import subprocess
import sys

import pytest
import torch
import triton
import triton.language as tl

import tilesan


@triton.jit
def fill(out_ptr, BLOCK: tl.constexpr):
    tl.store(out_ptr + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), 1.0)


@triton.jit
def strange(out_ptr):
    result = tl.inline_asm_elementwise("invented.b32 $0;", "=r", [], tl.int32, False, 1)
    tl.store(out_ptr, result)


@triton.jit
def insist(n):
    tl.device_assert(n > 5, "n is too small")


@triton.jit
def greet():
    tl.device_print("hello", tl.program_id(0))


def line_of(kernel, text):
    lines = enumerate(*inspect.getsourcelines(kernel.fn))
    return next(number for number, line in lines if text in line)


def overrun():
    fill[(4,)](torch.zeros(100, device="cuda"), 32)


def leave_view():
    fill[(1,)](torch.zeros(8, device="cuda")[:4], 8)


def test_the_report_grows_and_outlives_its_block(capsys):
    with tilesan.checking() as report:
        assert "NO KERNEL LAUNCH WAS CHECKED" in str(report)
        x = torch.zeros(64, device="cuda")
        for count in (1, 2):
            fill[(2,)](x, 32)
            assert report.launches == count
        assert x.tolist() == [1] * 64
    assert (report.findings, report.unchecked, report.exit_status) == ([], [], 0)
    assert str(report) == "tilesan: 2 launches checked, no findings"
    assert capsys.readouterr() == ("", "")


def test_a_bounds_fault_is_an_index_error_that_carries_its_report(report, capsys):
    with pytest.raises(tilesan.KernelFault) as caught:
        overrun()
    fault = caught.value
    assert isinstance(fault, IndexError)
    assert str(fault).startswith("error[out-of-bounds]: store of 28 lanes past the end")
    assert str(report).startswith(str(fault))
    assert report.findings == [fault.finding]
    assert (fault.finding.line, fault.finding.program) == (line_of(fill, "store"), [3, 0, 0])
    assert fault.finding.related[0].line == overrun.__code__.co_firstlineno + 1
    assert report.exit_status == 86
    assert capsys.readouterr().err == ""

    copy = pickle.loads(pickle.dumps(fault))
    assert (type(copy), str(copy), copy.finding) == (type(fault), str(fault), fault.finding)


def test_a_failed_assertion_is_no_index_error(report):
    with pytest.raises(tilesan.KernelFault, match="n is too small") as caught:
        insist[(1,)](2)
    assert not isinstance(caught.value, IndexError)


def test_a_fault_met_again_is_one_finding_but_raises_with_its_own_numbers(report):
    for size in (100, 101):
        with pytest.raises(IndexError, match=rf"float32\[{size}\]"):
            fill[(4,)](torch.zeros(size, device="cuda"), 32)
    assert [finding.count for finding in report.findings] == [2]


@pytest.mark.parametrize("keep_going", [False, True])
def test_what_cannot_run_raises_and_is_not_counted_as_checked(keep_going):
    with (
        tilesan.checking(keep_going=keep_going) as report,
        pytest.raises(tilesan.UncheckedKernel, match="invented"),
    ):
        strange[(1,)](torch.zeros(1, dtype=torch.int32, device="cuda"))
    (entry,) = report.unchecked
    assert (entry.kernel, entry.line) == ("strange", line_of(strange, "invented"))
    assert (report.launches, report.findings, report.exit_status) == (0, [], 87)


def test_keep_going_prints_the_error_once_and_keeps_the_good_lanes(capsys):
    with tilesan.checking(keep_going=True) as report:
        x = torch.zeros(100, device="cuda")
        for _ in range(2):
            fill[(4,)](x, 32)
        assert x.tolist() == [1] * 100
    assert (report.launches, len(report.findings), report.exit_status) == (2, 1, 86)
    assert capsys.readouterr().err.count("error[out-of-bounds]") == 1


@pytest.mark.parametrize(("strict", "status"), [(False, 0), (True, 86)])
def test_a_warning_is_printed_and_never_raises(strict, status, capsys):
    with tilesan.checking(strict=strict) as report:
        leave_view()
    assert [finding.severity for finding in report.findings] == ["warning"]
    assert report.exit_status == status
    assert capsys.readouterr().err.startswith("warning[out-of-view]")


def test_json_is_written_when_an_exception_ends_the_block(tmp_path):
    path = tmp_path / "report.json"
    with pytest.raises(IndexError), tilesan.checking(json=path) as report:
        overrun()
    expected = {"version": 1, "launches": 1, "silenced": 0, "unchecked": []}
    assert json.loads(path.read_text()).items() >= {**expected, "findings": report.findings}.items()
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_the_lowest_faulty_program_is_named_on_any_number_of_threads(threads):
    with tilesan.checking(threads=threads) as report, pytest.raises(IndexError):
        fill[(5000,)](torch.zeros(100_001, device="cuda"), 32)
    assert report.findings[0].program == [3125, 0, 0]


def test_prints_go_to_pythons_stdout_in_program_order(report, capsys):
    greet[(3,)]()
    assert [line.split()[-1] for line in capsys.readouterr().out.splitlines()] == ["0", "1", "2"]


def test_blocks_nest(capsys):
    with tilesan.checking() as outer:
        with tilesan.checking(keep_going=True) as inner:
            overrun()
        with pytest.raises(IndexError):
            overrun()
    assert (outer.launches, inner.launches) == (2, 1)
    assert capsys.readouterr().err.count("error[") == 1


@pytest.mark.parametrize(
    ("options", "error", "complaint"),
    [
        ({"threads": 0}, ValueError, "from 1 to 1024"),
        ({"threads": "2"}, ValueError, "from 1 to 1024"),
        ({"autotune": "best"}, ValueError, "'all' or 'first'"),
        ({"json": 1}, TypeError, "must be a path"),
        ({"keep_going": "no"}, TypeError, "True or False"),
        ({"keepgoing": True}, TypeError, "keepgoing"),
        ({"json": "absent/report.json"}, FileNotFoundError, "absent/report.json"),
    ],
)
def test_a_bad_option_is_refused_and_opens_nothing(options, error, complaint):
    before = triton.compile
    with pytest.raises(error, match=complaint), tilesan.checking(**options):
        pytest.fail("the block ran")
    assert triton.compile is before


def test_the_frameworks_are_left_as_they_were():
    owners = [triton, triton.compiler, triton.testing, triton.JITFunction, triton.runtime.driver]
    owners += [triton.runtime.Autotuner, triton.compiler.CompiledKernel, torch.Tensor, torch.cuda]
    owners += [torch, torch.UntypedStorage, torch._C._dynamo.guards]

    def check():
        with tilesan.checking():
            leave_view()

    def snapshot():
        return [dict(vars(owner)) for owner in owners], list(sys.meta_path)

    check()  # The first block imports modules.
    before = snapshot()
    check()
    assert snapshot() == before
    # A kernel of ours left there would stand in for a real compile.
    assert not fill.device_caches


DEFINED_FOR_THE_INTERPRETER = """
import triton, triton.language as tl, tilesan

@triton.jit
def total(n):
    tl.device_assert(tl.arange(0, 4).sum() == tl.cdiv(n, 2))

for n in (12, 14):
    with tilesan.checking(keep_going=True) as report:
        total[(1,)](n)
    print(report.launches, report.exit_status, type(total).__name__)
"""


def test_kernels_that_were_defined_for_the_interpreter_are_checked(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(DEFINED_FOR_THE_INTERPRETER)
    environment = {**os.environ, "TRITON_INTERPRET": "1"}
    output = subprocess.check_output([sys.executable, script], env=environment, text=True)
    assert output.splitlines() == ["1 0 InterpretedFunction", "1 86 InterpretedFunction"]
