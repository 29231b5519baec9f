"""The `nan` check: which operation or input a stored NaN is traced to."""

from contextlib import suppress
from math import inf, nan

import pytest
import torch
import triton
import triton.language as tl

import tilesan
from accesses import line_of
from snippets import kernel_of, statement_at

pytestmark = pytest.mark.usefixtures("hooks")


def report_of(kernel, *arguments, grid=(1,), checks="all", **options):
    with tilesan.checking(checks=checks, **options) as report, suppress(tilesan.KernelFault):
        kernel[grid](*arguments)
    assert (report.launches, report.unchecked) == (1, [])
    return report


def run(body, odd, dtype=torch.float32, **options):
    """`x` is statement 0, and is 1 except in lane 5. `y` is stored."""
    x = torch.ones(16, dtype=dtype)
    x[5] = odd
    kernel = kernel_of(f"x = tl.load(x_ptr + i); {body}; tl.store(out_ptr + i, y)")
    return report_of(kernel, x, torch.empty(16, dtype=dtype), 3, **options)


SQUARE = "tl.broadcast_to(x[None, :], (16, 16))"
DIVIDE = 'tl.inline_asm_elementwise("div.rn.f32 $0, $1, $1;", "=f,f", [x], tl.float32, True, 1)'
# The body, lane 5, the statement to blame, and what is said of it.
ORIGINS = [
    ("y = x / x", 0, 1, "0 / 0 is NaN, in lane [5]"),
    ("y = x - x", inf, 1, "inf - inf is NaN"),
    ("y = x * 0", -inf, 1, "-inf * 0 is NaN"),
    ("y = 1 % x", 0, 1, "1 % 0 is NaN"),
    ("y = tl.sqrt(x)", -2, 1, "sqrt(-2) is NaN"),
    ("y = tl.log(x)", -2, 1, "log(-2) is NaN"),
    ("y = tl.sin(x)", inf, 1, "sin(inf) is NaN"),
    ("y = tl.fma(x, 0.0, 2.0)", inf, 1, "fma(inf, 0, 2) is NaN"),
    ("y = libdevice.acos(x)", 2, 1, "acosf(2) is NaN"),
    ("y = libdevice.pow(x, 0.5)", -1, 1, "powf(-1, 0.5) is NaN"),
    (f"y = {DIVIDE}", 0, 1, "ptx(0) is NaN"),
    ("z = tl.where(i == 0, -x / 0, x); y = tl.sum(z) + x", inf, 2, "a sum with inf and -inf"),
    (
        "z = tl.where(i == 0, -x / 0, x); y = tl.cumsum(z, 0)",
        inf,
        2,
        "a sum with inf and -inf in it",
    ),
    (f"z = {SQUARE}; w = tl.dot(z, tl.zeros_like(z)); y = tl.sum(w, 0)", inf, 2, "inf * 0 is"),
    (
        "y = tl.where(i == n, float('nan'), x)",
        1,
        1,
        "a constant or an argument is NaN, in lane [3]",
    ),
    ("y = tl.load(x_ptr + i, i < n, float('nan'))", 1, 1, "a constant or an argument is NaN"),
    ("y = x + 1", nan, 0, "element 5 (bytes 20..23) of float32[16] is NaN"),
    ("z = 0.0 / (n - 3); y = x + z", 1, 1, "0 / 0 is NaN\n"),
    ("y = x; for k in range(n):;     z = (n - 3.0) / 0;     y += z", 1, 3, "0 / 0 is NaN"),
    ("y = x; for k in range(n):;     y = tl.log(y);     y = y * 2", 2, 3, "log(-inf) is NaN"),
    ("z = x / x; w = tl.sqrt(x - 1); y = w + z", 0, 1, "0 / 0 is NaN"),
    ("z = x / x; w = tl.sqrt(x - 1); y = tl.where(n > 0, w, z)", 0, 2, "sqrt(-1) is NaN"),
    ("z = tl.maximum(x / x, 0); y = z / z", 0, 2, "0 / 0 is NaN"),
]


@pytest.mark.parametrize(("body", "odd", "statement", "words"), ORIGINS)
def test_the_origin_is_named_with_its_operands(body, odd, statement, words):
    report = run(body, odd)
    assert [(f.kind, f.severity, statement_at(f.line)) for f in report.findings] == [
        ("nan", "error", statement)
    ]
    assert words in str(report)


CARRIERS = [
    "y = -tl.abs(z)",
    "y = z.to(tl.float16).to(tl.bfloat16).to(tl.float64)",
    "y = z.to(tl.float8e4nv).to(tl.float32)",
    "y = z.to(tl.int32, bitcast=True).to(tl.float32, bitcast=True)",
    "y = tl.where(i > 2, tl.sqrt(z), x)",
    "y = tl.flip(z, 0)",
    "y = tl.gather(z, 15 - i, 0)",
    "y = tl.sum(z) + x",
    "y = tl.cumsum(z, 0)",
    "y = tl.associative_scan(z, 0, larger)",
    "y = tl.maximum(z, x, propagate_nan=tl.PropagateNan.ALL)",
    "y = libdevice.tanh(z)",
    "w = z[None, :] + square; y = tl.sum(tl.dot(w, tl.trans(w), input_precision='tf32'), 0)",
    "y = x; for k in range(n):;     y += z",
    "y = x; if n > 0:;     y = z",
    "y = tl.load(x_ptr + i, i < n, z)",
    "y = tl.load(x_ptr + i, i < n - 3, z)",
]


@pytest.mark.parametrize("body", CARRIERS)
def test_the_origin_is_kept_through(body):
    (finding,) = run(f"z = x / x; {body}", 0).findings
    assert (statement_at(finding.line), finding.lane) == (1, [5])


@pytest.mark.usefixtures("tile_form")
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64], ids=str)
def test_other_floats(dtype):
    assert "inf - inf is NaN, in lane [5]" in str(run("y = x - x", inf, dtype))
    assert run("y = x + x", nan, dtype).findings[0].argument == "x_ptr"
    assert run("y = x + x", inf, dtype).findings == []


@pytest.mark.parametrize(
    "body",
    [
        "y = tl.where(x == 0, 0, x / x)",
        "y = tl.maximum(x / x, 0)",
        "y = tl.max(x / x) + x",
        "y = (x / x != x / x).to(tl.float32)",
        "y = 1 / x",
        "tl.store(x_ptr + i, x / x, x != 0); y = x",
        "z = tl.load(x_ptr + i, i < n); tl.store(x_ptr + i, z / z, i < n); y = x",
    ],
)
def test_a_nan_that_is_not_stored_is_silent(body):
    assert run(body, 0).findings == []


@pytest.mark.parametrize(
    ("checks", "kinds"), [("default", []), ("nan", ["nan"]), ("+nan", ["nan"])]
)
def test_it_is_checked_only_on_request(checks, kinds):
    assert [finding.kind for finding in run("y = x / x", 0, checks=checks).findings] == kinds


@pytest.mark.parametrize(("value", "kinds"), [("x", []), ("x * 2", ["uninitialized"])])
def test_unwritten_memory_is_not_blamed_as_a_nan(value, kinds):
    kernel = kernel_of(f"x = tl.load(x_ptr + i); tl.store(out_ptr + i, {value})")
    report = report_of(kernel, torch.empty(16), torch.empty(16), 3)
    assert [finding.kind for finding in report.findings] == kinds


def test_each_origin_of_a_store_is_a_finding_when_the_run_goes_on():
    body = "z = x / x; w = tl.sqrt(x - (i > 13) * 2); y = z + w"
    findings = run(body, 0, keep_going=True).findings
    assert [(statement_at(f.line), f.lanes) for f in findings] == [(1, 1), (2, 2)]


@triton.jit
def normalise(x_ptr, totals_ptr, visits_ptr):
    offs = tl.program_id(0) * 64 + tl.arange(0, 64)
    x = tl.load(x_ptr + offs)
    total = tl.sum(x)
    tl.atomic_add(visits_ptr, 1)
    tl.atomic_add(totals_ptr + tl.arange(0, 64), x)
    shares = x / total  # origin
    tl.store(x_ptr + offs, shares + 1)  # store


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_the_replay_leaves_right_results_and_names_the_lowest_program(threads):
    x = torch.randint(1, 9, (5000, 64)).float()
    x[[3210, 4000]] = 0
    before, totals, visits = x.clone(), torch.ones(64), torch.zeros(1, dtype=torch.int32)
    report = report_of(normalise, x, totals, visits, grid=(5000,), threads=threads, keep_going=True)
    (finding,) = report.findings
    assert (finding.line, finding.program) == (line_of(normalise, "origin"), [3210, 0, 0])
    assert (finding.count, finding.lanes) == (2, 64)
    assert line_of(normalise, "store") in [place["line"] for place in finding.related]
    torch.testing.assert_close(x, before / before.sum(1, keepdim=True) + 1, equal_nan=True)
    assert torch.equal(totals, before.sum(0) + 1) and visits == 5000


def test_an_atomic_stores_too():
    (finding,) = run("z = x / x; tl.atomic_add(x_ptr + i, z); y = x", 0).findings
    assert (statement_at(finding.line), finding.message[-7:]) == (1, "`x_ptr`")


def test_code_that_every_program_shares_is_blamed_in_a_late_one():
    body = "z = 0.0 / (n - 3); p = tl.program_id(0); y = tl.sqrt(p - 50.0); "
    kernel = kernel_of(body + "tl.store(out_ptr + p, tl.where(p == 70, z, tl.maximum(y, 0)))")
    (finding,) = report_of(kernel, torch.ones(1), torch.empty(99), 3, grid=(99,)).findings
    assert (statement_at(finding.line), finding.program) == (0, [70, 0, 0])


def test_a_replay_prints_nothing_twice(capfd):
    run("tl.device_print('seen', n); y = x / x", 0, keep_going=True)
    assert capfd.readouterr().out.count("seen") == 1


@triton.jit
def ratio(x_ptr):
    x = tl.load(x_ptr)
    y = x / x  # tilesan: ignore[nan]
    tl.store(x_ptr, y)


def test_a_comment_silences_it():
    x = torch.zeros(1)
    report = report_of(ratio, x)
    assert (report.findings, report.silenced, x.isnan()) == ([], 1, True)
