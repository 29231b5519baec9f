"""`--break` in Triton kernels: where it stops, and what it shows there."""

import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import torch
import triton
import triton.language as tl

import commands
import tilesan
from tilesan._debug import places
from typist import LOOK, at_each, debugging, line_of

pytestmark = pytest.mark.usefixtures("hooks")
EXAMPLES = Path(__file__).parents[2] / "examples"


@triton.jit
def scaled(tile, FACTOR: tl.constexpr):
    product = tile * FACTOR
    return product + 1


@triton.jit
def sums(x_ptr, out_ptr, n, BLOCK: tl.constexpr):
    """A docstring is no statement."""
    pid = tl.program_id(0)
    lanes = tl.arange(0, BLOCK)
    total = tl.zeros([BLOCK], tl.float32)
    for turn in range(2):
        offs = (2 * pid + turn) * BLOCK + lanes
        mask = offs < n
        x = tl.load(
            x_ptr + offs,
            mask=mask,
            other=0.0,
        )
        # Only a comment.
        total += scaled(x, 10)
    dead, alias = total * 2, lanes  # noqa: F841
    if pid == 1:
        sign = -1
        total = total * sign
    tl.store(out_ptr + pid * BLOCK + lanes, total)


def launch(n=14):
    out = torch.zeros(8, device="cuda")
    sums[(2,)](torch.arange(16.0, device="cuda"), out, n, 4)
    return out.tolist()


RESULT = [42, 62, 82, 102, -202, -222, -102, -112]


def test_it_stops_before_the_line_in_each_turn_of_each_program():
    with debugging(line_of(sums, "total +="), *at_each(4)) as session:
        assert launch() == RESULT
    stops = session.stops
    assert [(s.program[0], s.pid, s.turn) for s in stops] == [
        (p, p, t) for p in (0, 1) for t in (0, 1)
    ]
    assert [s.total.tolist() for s in stops] == [
        [0] * 4,
        [1, 11, 21, 31],
        [0] * 4,
        [81, 91, 101, 111],
    ]
    last = stops[3]
    assert (last.offs.tolist(), last.x.tolist()) == ([12, 13, 14, 15], [12, 13, 0, 0])
    assert (last.mask.tolist(), last.mask.dtype, last.x.dtype) == ([1, 1, 0, 0], bool, np.float32)
    assert (last.BLOCK, type(last.BLOCK), last.n.shape, last.n) == (4, int, (), 14)
    assert not hasattr(stops[2], "dead"), "it is the last program's"
    assert "breakpoint 1 in kernel `sums` (BLOCK=4), program (1, 0, 0)" in session.out
    assert (session.report.launches, session.report.findings, session.err) == (1, [], "")


def test_dead_values_aliases_and_those_of_a_loop_or_branch_that_is_over():
    with debugging(line_of(sums, "tl.store"), *at_each(2)) as session:
        launch()
    first, second = session.stops
    assert (first.dead.tolist(), first.alias.tolist()) == ([84, 124, 164, 204], [0, 1, 2, 3])
    assert (first.turn, first.x.tolist(), hasattr(first, "sign")) == (1, [4, 5, 6, 7], False)
    assert (second.sign, second.total.tolist()) == (-1, RESULT[4:])


def test_a_short_name_any_line_of_a_statement_and_a_chosen_program():
    line = line_of(sums, "other=0.0").rpartition(":")[2]
    for programs, hits in {
        "1": [1, 1],
        "(0, 0, 0)": [0, 0],
        "*,0": [0, 0, 1, 1],
        "1-9": [1, 1],
    }.items():
        with debugging(f"python/test_debugger.py:{line}@{programs}", *at_each(5)) as session:
            launch()
        assert [stop.pid for stop in session.stops] == hits
        assert {stop.source for stop in session.stops} == {"x = tl.load("}


def test_programs_chooses_for_a_place_that_names_none():
    places = [line_of(sums, "tl.store"), line_of(sums, "lanes =") + "@0"]
    with debugging(places, *at_each(4), programs="last") as session:
        launch()
    assert [(s.pid, s.source[:7]) for s in session.stops] == [(0, "lanes ="), (1, "tl.stor")]


def test_a_called_function_has_its_own_frame_under_its_callers():
    typed = LOOK, "where", "list", "up", LOOK, "up", "p n", "ll", "quit"
    with debugging(line_of(scaled, "return") + "@1", *typed) as session:
        assert launch() == RESULT
    inner, outer = session.stops
    assert (inner.product.tolist(), inner.FACTOR, hasattr(inner, "pid")) == (
        [80, 90, 100, 110],
        10,
        False,
    )
    assert (outer.source, outer.x.tolist()) == ("total += scaled(x, 10)", [8, 9, 10, 11])
    names = [
        line.rpartition(")")[0].rpartition(")")[2]
        for line in session.out.splitlines()
        if line.endswith("()") and __file__ in line
    ]
    assert names[2:5] == ["launch(", "sums(", "scaled("] and names[1].startswith("test_a_called")
    assert "->\t    return product + 1" in session.out and "(Pdb) 14\n" in session.out


def test_next_step_return_and_until():
    moves = "n", "n", "n", "n", "n", "s", "s", "r", "n", "until", "n", "n", "n", "n"
    typed = [word for move in moves for word in (move, LOOK)][:-1]
    with debugging(line_of(sums, "total = tl.zeros") + "@0", *typed) as session:
        assert launch() == RESULT
    assert [stop.source[:12] for stop in session.stops] == [
        *("for turn in ", "offs = (2 * ", "mask = offs ", "x = tl.load(", "total += sca"),
        *("def scaled(t", "product = ti", "return produ", "for turn in ", "offs = (2 * "),
        *("mask = offs ", "x = tl.load(", "total += sca"),
    ]
    assert session.stops[7].product.tolist() == [0, 10, 20, 30]
    assert session.stops[9].turn == 1 and session.out.count("--Return--") == 1


def test_breakpoints_are_added_conditioned_and_cleared_at_the_prompt():
    store = line_of(sums, "tl.store").rpartition(":")[2]
    typed = "condition 1 x == 13", f"tbreak {store}@0", "display turn", "c", *at_each(1), LOOK
    with debugging(line_of(sums, "total +="), *typed, "b", "clear 1", "jump 3", "c") as session:
        assert launch() == RESULT
    assert [(s.source[:8], s.pid, s.turn) for s in session.stops] == [
        ("tl.store", 0, 1),
        ("total +=", 1, 1),
    ]
    assert "if x == 13, hits: 4" in session.out and "does not work in a kernel" in session.out
    assert session.out.count("display turn: array(1, dtype=int32)") == 2


def test_an_inner_block_has_the_breakpoints_of_the_outer():
    with debugging([line_of(sums, "tl.store"), "absent.py:1"], "clear 1", "c") as session:
        with tilesan.checking(strict=True):
            launch()
        launch()
    assert (session.out.count("tilesan: breakpoint 1"), session.err.count("never stopped")) == (
        1,
        1,
    )


@pytest.mark.skipif(
    not triton.__version__.startswith("3.6."), reason="later ones have no block pointers in IR"
)
def test_a_block_pointer_shows_where_it_stands():
    @triton.jit
    def advances(x_ptr):
        block = tl.make_block_ptr(x_ptr + 2, (3, 4), (4, 1), (0, 1), (2, 2), (1, 0))
        block = tl.advance(block, (1, 1))
        tl.store(block, tl.load(block))

    with debugging(line_of(advances, "tl.store"), LOOK, "keep(block.tensor)", "c") as session:
        advances[(1,)](torch.arange(16.0, device="cuda"))
    block = session.stops[0].block
    assert (block.base, block.offsets, block.block_shape) == (2, (1, 2), (2, 2))
    assert session.kept[0][2].tolist() == [10, 11, 12, 13]


def test_changing_a_variable_changes_no_result():
    with debugging(line_of(sums, "tl.store"), "!total[:] = 0", "!out_ptr.tensor[:] = 5", "c", "c"):
        assert launch() == RESULT


@pytest.mark.parametrize(
    ("text", "programs", "said"),
    [
        ("# Only a comment", "", "has code on that line; the nearest is on line"),
        ("sign = -1", "@0", "no chosen program came to it"),
    ],
)
def test_a_breakpoint_that_never_stops_is_explained(text, programs, said):
    places = [line_of(sums, text) + programs, "debugger.py:9", f"{__file__}:9999"]
    with debugging(places) as session:
        launch()
    own, other_file, beyond = session.err.splitlines()
    assert said in own and "never stopped at debugger.py:9: no kernel" in other_file
    assert "the file has only" in beyond and session.out == ""


def test_a_place_may_have_the_column_that_a_report_gives():
    assert places.parse("a:1/k.py:13:12") == places.Place("a:1/k.py", 13)
    assert places.parse("k.py:13:12@(2, 0)") == places.Place("k.py", 13, ((2, 2), (0, 0)))


@pytest.mark.parametrize("where", ["k.py", "k.py:0", "k.py:x", "k.py:1@x", "k.py:1@3-1", "", [3]])
def test_a_bad_place_is_refused(where):
    with pytest.raises((ValueError, TypeError), match=r"^break"), tilesan.checking(break_=where):
        pass


class Pair(NamedTuple):
    ptr: object
    scale: object


@triton.jit
def kinds(pair, table_ptr, flags_ptr, MODE: tl.constexpr):
    lanes = tl.arange(0, 4)
    ptrs = pair.ptr + 2 * lanes
    halves = tl.load(ptrs, mask=lanes < 3)
    eighths = halves.to(tl.float32).to(tl.float8e4nv)
    huge = (lanes - 1).to(tl.uint32)
    both = (lanes, (1.5, 2))
    mixed = tl.where(lanes < 1, table_ptr + 1, flags_ptr.to(tl.pointer_type(tl.float32)))
    described = tl.make_tensor_descriptor(table_ptr, [2, 4], [4, 1], [2, 4])
    picks = table_ptr + halves.to(tl.int32)  # noqa: F841
    for unrolled in tl.static_range(2):
        last = unrolled
    return eighths, huge, both, mixed, described, last


@triton.jit
def calls_kinds(pair, table_ptr, flags_ptr):
    kinds(pair, table_ptr, flags_ptr, "fast")


def test_every_kind_of_value():
    halves = (torch.arange(12.0, device="cuda") * 1.25).bfloat16()[2:]
    table, flags = torch.arange(8.0, device="cuda").view(4, 2).T, torch.ones(4, device="cuda") > 0
    reads = "ptrs.load()", "table_ptr.tensor", "(flags_ptr + lanes + 1).load()", "described.tensor"
    typed = LOOK, *(f"keep({read})" for read in reads), "p ptrs", "p halves"
    typed += "p picks", "p (table_ptr + 1 + halves.astype(int))[::-1]", "keep(picks.load())", "c"
    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device="cuda"))
    with debugging(line_of(kinds, "return"), *typed) as session:
        calls_kinds[(1,)](Pair(halves, 0.5), table, flags)
    (at,) = session.stops
    assert (at.halves.tolist(), at.halves.dtype) == ([2.5, 5, 7.5, None], np.float32)
    assert at.eighths.tolist() == [2.5, 5, 7.5, None] and at.huge.tolist() == [2**32 - 1, 0, 1, 2]
    assert (at.both[0].tolist(), at.both[1], at.pair.scale) == (
        [0, 1, 2, 3],
        (1.5, 2),
        0.5,
    )
    assert (at.MODE, at.ptrs.argument, at.ptrs.tolist()) == ("fast", "pair.ptr", [0, 2, 4, 6])
    assert at.mixed.tolist()[:2] == [("table_ptr", 1), ("flags_ptr", 0)]
    assert (at.described.shape, at.described.strides, at.unrolled, at.last) == (
        (2, 4),
        (4, 1),
        1,
        1,
    )
    assert [each.tolist() for each in session.kept] == [
        [2.5, 5, 7.5, 10],
        table.tolist(),
        [True, True, True, None],
        [[0, 1, 2, 3], [4, 5, 6, 7]],
        [2, 5, 7, None],
    ]
    assert (
        "pair.ptr + [0, 2, 4, 6]" in session.out
        and "array([2.5, 5.0, 7.5, --], dtype=float32)" in session.out
    )
    assert "table_ptr + [2, 5, 7, --]\n(Pdb) table_ptr + [--, 8, 6, 3]" in session.out
    with pytest.raises(ValueError, match="earlier stop"):
        at.ptrs.load()


@triton.jit
def larger(a, b):
    best = tl.maximum(a, b)
    return best


@triton.jit
def counts(x_ptr, out_ptr, UNUSED: tl.constexpr):
    tl.static_print("compiling")
    left = tl.reduce(tl.load(x_ptr + tl.arange(0, 4)), 0, larger)
    while left > 1:
        left //= 2
    if left == 1:
        tl.atomic_add(out_ptr, 1)
        return
    tl.store(out_ptr, 7)


def test_combiners_whiles_early_returns_and_constexprs_that_leave_no_mark():
    x, out = torch.tensor([3, 1, 4, 2], device="cuda"), torch.zeros(1, device="cuda").int()
    with debugging([line_of(larger, "return"), line_of(counts, "while")], *at_each(12)) as session:
        counts[(1,)](x, out, "a")
        counts[(1,)](x, out, "b")
    assert [stop.best for stop in session.stops[:3]] == [3, 4, 4]
    assert [(s.left, s.UNUSED) for s in session.stops[9:]] == [(4, "b"), (2, "b"), (1, "b")]
    assert (out.item(), session.out.count("compiling")) == (2, 2)


@triton.jit
def bump(x_ptr, WRONG: tl.constexpr):
    pid = tl.program_id(0)
    offs = pid * 4 + tl.arange(0, 4)
    x = tl.load(x_ptr + offs, mask=offs < 10)
    spare = tl.load(x_ptr + 100)  # noqa: F841
    if WRONG == "race":
        offs = offs % 8
    elif WRONG == "uninitialized":
        tl.device_assert(tl.sum(x) >= 0)
        offs = tl.load(x_ptr + 11 + pid // 2).to(tl.int32) * 0 + offs
    elif WRONG == "deadlock":
        while tl.atomic_add(x_ptr, 0) < 99:
            pid += 0
    tl.store(x_ptr + offs, x + pid, mask=(offs < 10) | (WRONG == "out-of-bounds"))


def test_an_error_is_reported_then_met_again_with_the_first_contents_then_raised():
    x = torch.ones(10, device="cuda")
    typed = LOOK, "keep(x_ptr.tensor)", "c"
    with debugging("error", *typed) as session, pytest.raises(IndexError, match="2 lanes"):
        bump[(3,)](x, "out-of-bounds")
    (at,) = session.stops
    assert (at.source[:8], at.pid, at.x.tolist()) == ("tl.store", 2, [1, 1, None, None])
    assert session.kept[0].tolist() == [1] * 4 + [2] * 4 + [1] * 2
    assert session.out.index("error[out-of-bounds]: store") < session.out.index("stopped by")
    assert [(f.severity, f.count) for f in session.report.findings] == [
        ("warning", 3),
        ("error", 1),
    ]


@pytest.mark.parametrize(
    ("kind", "source", "pid"), [("race", "tl.store", 2), ("deadlock", "while tl", 0)]
)
def test_errors_that_take_a_second_pass_stop_once(kind, source, pid):
    with debugging("error", *at_each(3)) as session, pytest.raises(tilesan.KernelFault, match=kind):
        bump[(3,)](torch.ones(12, device="cuda"), kind)
    assert [(stop.source[:8], stop.pid) for stop in session.stops] == [(source, pid)]


def test_a_line_in_the_faulty_program_and_each_fault_once_when_going_on():
    places = [line_of(bump, "offs = pid") + "@error", "error"]
    with debugging(places, *at_each(4), keep_going=True) as session:
        for _ in range(2):
            bump[(3,)](torch.ones(10, device="cuda"), "out-of-bounds")
    assert [(s.source[:8], s.pid) for s in session.stops] == [("offs = p", 2), ("tl.store", 2)]
    assert session.report.launches == 2


def test_stepping_into_a_fault_stops_there():
    typed = "n", LOOK, "c"
    with debugging(line_of(bump, "tl.store") + "@2", *typed) as session, pytest.raises(IndexError):
        bump[(3,)](torch.ones(10, device="cuda"), "out-of-bounds")
    assert len(session.stops) == 1 and "stopped by error[out-of-bounds]" in session.out


def test_pytest_gives_up_its_capture_and_quit_leaves_the_status(tmp_path, monkeypatch):
    shutil.copy(EXAMPLES / "bias_faulty.py", tmp_path)
    (tmp_path / "test_of_bias.py").write_text("def test_it(): import bias_faulty\n")
    monkeypatch.chdir(tmp_path)
    flags = "-q", "--tilesan", "--tilesan-break=bias_faulty.py:13", "--tilesan-break=error"
    typed = "p int(cols[-1] + width)\nc\np int(x.count())\nquit\n"
    status, text = commands.run("pytest", *flags, typed=typed)
    assert "\n227\n" in text and "\n100\n" in text
    assert text.index("error[out-of-bounds]: load") < text.index("stopped by error")
    assert status == 86 and "1 failed" in text


def test_the_end_of_the_input_leaves_the_report_and_the_status(tmp_path, monkeypatch):
    shutil.copy(EXAMPLES / "bias_faulty.py", tmp_path)
    monkeypatch.chdir(tmp_path)
    flags = "--break", "bias_faulty.py:12", "--break", "error"
    plain = commands.run("tilesan", "run", "--json", "plain.json", "bias_faulty.py")
    status, text = commands.run("tilesan", "run", "--json", "other.json", *flags, "bias_faulty.py")
    assert status == plain.status == 86 and text.count("(Pdb)") == 1
    assert text.endswith("1 launch checked, 1 error\n")
    assert Path("plain.json").read_text() == Path("other.json").read_text()
