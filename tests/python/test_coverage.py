"""Which accesses never ran, and which masks never turned a lane off."""

import json
import linecache
import os

import pytest
import torch
import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl

import tilesan
from snippets import kernel_of, statement_at


@triton.jit
def count(ptr):
    tl.atomic_add(ptr, 1.0)


@triton.jit
def copy(x_ptr, out_ptr, n, flag, COUNTS: tl.constexpr):
    at = tl.program_id(0) * 16 + tl.arange(0, 16)
    x = tl.load(x_ptr + at, at < n, other=0.0)
    if flag > 2:
        x += tl.load(x_ptr)
    if COUNTS:
        count(x_ptr + 64)
    tl.store(out_ptr + at, x, at < n)


def launch(n, flag=0, counts=False):
    copy[(triton.cdiv(n, 16),)](torch.zeros(65), torch.zeros(n), n, flag, counts)


def gaps(report):
    coverage = report.coverage
    return [
        [linecache.getline(at.file, at.line).strip().partition("(")[0] for at in accesses]
        for accesses in (coverage.never_ran, coverage.never_masked)
    ]


def test_launches_and_specialisations_add_up(tile_form, report):
    launch(32)
    assert gaps(report) == [["tl.atomic_add", "x += tl.load"], ["x = tl.load", "tl.store"]]
    assert str(report).startswith(
        "coverage: 2 of 4 memory accesses ran, and 0 of 2 masks turned a lane off\n  never ran: "
    )
    launch(33, flag=3)
    assert gaps(report) == [["tl.atomic_add"], []]
    launch(32, counts=True)
    assert gaps(report) == [[], []] and (report.coverage.accesses, report.coverage.masks) == (4, 2)
    assert str(report) == "tilesan: 3 launches checked, no findings"


@pytest.mark.parametrize(
    ("mask", "ran", "masked"),
    [
        ("i < n + 16", True, False),
        ("i * i < 999", True, False),
        ("i * i % 3 == 0", True, True),
        ("i * i > 999", False, None),
        ("tl.program_id(0) == 70", True, True),
        ("False", False, None),
    ],
)
def test_a_mask_of_any_form(tile_form, mask, ran, masked):
    kernel = kernel_of(
        f"tl.store(out_ptr + tl.program_id(0) * 16 + i, 1.0, {mask}); tl.load(x_ptr)"
    )
    with tilesan.checking(threads=2) as report:
        kernel[(80,)](torch.zeros(1), torch.zeros(80 * 16), 2)
    never_ran, never_masked = report.coverage.never_ran, report.coverage.never_masked
    assert [statement_at(at.line) for at in never_ran] == [0] * (not ran)
    assert [statement_at(at.line) for at in never_masked] == [0] * (masked is False)


def test_a_launch_that_is_stopped_proves_nothing(report):
    with pytest.raises(tilesan.KernelFault):
        copy[(3,)](torch.zeros(40), torch.zeros(40), 41, 0, False)
    assert report.coverage.accesses == 0 and "coverage:" not in str(report)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning", "ignore:os.fork:RuntimeWarning")
def test_children_add_to_the_json(hooks, tmp_path):
    with tilesan.checking(json=tmp_path / "r.json", coverage=True, threads=1) as report:
        launch(32, flag=3)
        if (child := os.fork()) == 0:
            try:
                launch(33)
            finally:
                os._exit(0)
        os.waitpid(child, 0)
    document = json.loads((tmp_path / "r.json").read_text())
    assert document["coverage"] == report.coverage and gaps(report) == [["tl.atomic_add"], []]
    assert document["kernels"] == [{"kernel": "copy", "launches": 2}]
    assert ": atomic never ran\n" in str(report)


@gluon.jit
def staged(ptr, n):
    layout: gl.constexpr = gl.BlockedLayout([1], [32], [4], [0])
    at = gl.arange(0, 128, layout)
    x = gl.load(ptr + at, at < n, other=0.0)
    shared = gl.allocate_shared_memory(gl.float32, [128], gl.SwizzledSharedLayout(1, 1, 1, [0]), x)
    if n < 128:
        x = shared.load(layout)
    gl.store(ptr + at, x)


def test_gluon(report):
    staged[(1,)](torch.zeros(128), 128)
    assert gaps(report) == [["x = shared.load"], ["x = gl.load"]]
