"""Launches in odd conditions: empty, from oddly saved files, at once, forked or short of memory."""

import os
import resource
import runpy
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from unittest.mock import Mock

import pytest
import torch
import triton
import triton.language as tl

import leaks
import odd_sources
import tilesan
from forks import in_a_fork
from snippets import kernel_of
from tilesan import _core

pytestmark = pytest.mark.usefixtures("hooks")


@triton.jit
def double(x_ptr, out_ptr, n, BLOCK: tl.constexpr):
    offs = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out_ptr + offs, 2 * tl.load(x_ptr + offs, mask=offs < n), mask=offs < n)


def launch(n, beyond=0, block=32):
    x, out = torch.arange(float(n), device="cuda"), torch.empty(n, device="cuda")
    double[(triton.cdiv(n + beyond, block),)](x, out, n + beyond, BLOCK=block)
    assert torch.equal(out, 2 * x)


def kinds(report):
    return [finding.kind for finding in report.findings]


@pytest.mark.parametrize("options", [{}, {"addresses_only": True}, {"schedule": 3}])
def test_empty_grids_and_tensors(options):
    empties = torch.empty(0), torch.empty(3, 0), torch.ones(8)[8:]
    with tilesan.checking(**options) as report:
        for empty in empties:
            # Triton launches nothing on any of these grids.
            for grid in (0,), (2, 0), (0, 70_000), (-1,):
                double[grid](empty, empty, 5, BLOCK=32)
            double[(2,)](empty, empty, 0, BLOCK=32)
        assert (report.launches, report.exit_status, kinds(report)) == (15, 0, [])
        for empty in empties:
            with pytest.raises(IndexError, match="load of 1 lane past the end of `x_ptr`"):
                double[(1,)](empty, empty, 1, BLOCK=32)


TEMPLATE = """\
import torch, triton, triton.language as tl
# room
@triton.jit
def fill(ptr):
    note: tl.constexpr = "TEXT"; tl.store(ptr + tl.arange(0, 8), 1.0)
    tl.store(ptr + tl.arange(0, 16), 1.0)  # TileSan: Ignore[Out-Of-Bounds]
fill[(1,)](torch.zeros(6))
"""


@odd_sources.each_case()
def test_an_odd_file_is_reported_like_any(case, tmp_path):
    odd_sources.assert_all_is_said(TEMPLATE, "tl.store", tmp_path, **case)


def test_a_launch_from_a_path_that_is_not_utf8_is_found_again(tmp_path):
    script = tmp_path / os.fsdecode(b"caf\xe9.py")
    script.write_text("kernel[(1,)](x, x, 5, BLOCK=32)")
    sarif = tmp_path / "report.sarif"
    with tilesan.checking(sarif=sarif) as report, pytest.raises(IndexError):
        runpy.run_path(str(script), {"kernel": double, "x": torch.ones(4)})
    assert "caf\\udce9.py:1" in str(report)
    assert "/caf%E9.py" in sarif.read_text()


def test_each_thread_gets_its_own_results_and_faults(report):
    def work(number):
        for turn in range(25):
            # A new block size, so that they also compile at once.
            block = 2 << (number + turn) % 3
            if number % 2:
                with pytest.raises(IndexError, match=rf"float32\[{100 + number}\]"):
                    launch(100 + number, beyond=1, block=block)
            else:
                launch(1000 + number, block=block)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(6)))
    assert report.launches == 150
    assert [(each.kind, each.count) for each in report.findings] == [("out-of-bounds", 75)]


def test_a_fork_while_another_thread_compiles_and_launches(report):
    done, launches = threading.Event(), []

    def keep_busy():
        while not done.is_set():
            with tilesan.checking():
                launches.append(kernel_of("tl.store(out_ptr + i, i)")[(1,)](0, torch.ones(16), 1))

    def in_child():
        with tilesan.checking(), pytest.raises(IndexError):
            kernel_of("tl.store(out_ptr + i, i)")[(1,)](0, torch.ones(15), 1)

    with ThreadPoolExecutor(1) as pool:
        busy = pool.submit(keep_busy)
        try:
            for _ in range(4):
                in_a_fork(in_child)
        finally:
            done.set()
        busy.result()
    assert launches and report.launches == len(launches) + 4
    assert (set(kinds(report)), report.unchecked) == ({"out-of-bounds"}, [])


@triton.jit
def hoard(out_ptr, n):
    square = tl.arange(0, 1024)[:, None] * tl.arange(0, 1024)[None, :] % n
    total = square.to(tl.float64)
    for i in tl.static_range(8):
        total = tl.cumsum(total, i % 2)
    tl.store(out_ptr + tl.program_id(0), tl.sum(total))


def test_a_launch_that_gets_no_memory_is_unchecked_and_the_next_one_runs(report):
    out = torch.zeros(64, dtype=torch.float64)
    hoard[(0,)](out, 3)
    launch(100)

    def in_child():
        hoarded, (soft, hard) = [], resource.getrlimit(resource.RLIMIT_DATA)
        resource.setrlimit(resource.RLIMIT_DATA, (1, hard))
        with suppress(MemoryError):
            while True:
                hoarded.append(bytes(4 << 20))  # what the heap already has to spare
        del hoarded[:1]
        with open("/proc/self/statm") as file:
            used = int(file.read().split()[5]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_DATA, (used + (2 << 20), hard))
        with pytest.raises(tilesan.UncheckedKernel, match="out of memory"):
            hoard[(64,)](out, 3)
        resource.setrlimit(resource.RLIMIT_DATA, (soft, hard))
        launch(100)

    in_a_fork(in_child)
    assert (report.launches, len(report.unchecked), report.exit_status) == (3, 1, 87)


@pytest.mark.parametrize("call", ["kernel_from_triton", "launch_create"])
def test_no_memory_before_the_launch_begins_leaves_it_unchecked(call, report, monkeypatch):
    monkeypatch.setattr(_core, call, lambda *_: None)
    with pytest.raises(tilesan.UncheckedKernel, match="out of memory"):
        kernel_of("tl.store(out_ptr + i, i)")[(1,)](0, torch.ones(16), 1)
    assert report.exit_status == 87


@pytest.mark.parametrize(
    ("option", "step"),
    [("trace", "_trace.keeper.Keeper._admit"), ("capture", "_captures.Ledger")],
)
def test_no_memory_for_a_trace_or_a_capture_costs_no_finding(option, step, monkeypatch, tmp_path):
    monkeypatch.setattr(f"tilesan.{step}", Mock(side_effect=MemoryError))
    with tilesan.checking(**{option: tmp_path / option}) as report:
        launch(100)
        with pytest.raises(IndexError):
            launch(100, beyond=1)
    assert (report.launches, kinds(report), report.unchecked) == (2, ["out-of-bounds"], [])


@pytest.mark.parametrize("beyond", [0, 1], ids=["clean", "faulty"])
def test_launches_leak_nothing(beyond):
    leaks.assert_nothing_is_left(lambda: launch(100, beyond), findings=beyond)
