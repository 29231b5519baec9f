"""What a trace of Triton kernels holds: its programs, its events, its findings and its cap."""

import os
from contextlib import suppress

import numpy as np
import pytest
import torch
import triton
import triton.language as tl

import tilesan
from snippets import kernel_of, statement_at

pytestmark = pytest.mark.usefixtures("hooks")


@pytest.fixture
def traced(tmp_path):
    """Calls a function under the options, and gives its trace."""

    def traced(action, **options):
        with tilesan.checking(trace=tmp_path / "trace", **options), suppress(tilesan.KernelFault):
            action()
        return tilesan.load_trace(tmp_path / "trace")

    return traced


@triton.jit
def mark(out):
    x, y, z = tl.program_id(0), tl.program_id(1), tl.program_id(2)
    tl.store(out + x + tl.num_programs(0) * (y + tl.num_programs(1) * z), 1.0)


def marking(*grid):
    return lambda: mark[grid](torch.zeros(int(np.prod(grid))))


def shown_by(launch, finding):
    return {each.role: launch.event(each.event) for each in finding.events}


@triton.jit
def product(a, b, out, m):
    rows, inner, cols = tl.arange(0, 16), tl.arange(0, 32), tl.arange(0, 64)
    rows += tl.program_id(0) * 16
    left = tl.load(a + rows[:, None] * 32 + inner[None, :], mask=rows[:, None] < m, other=0.0)
    right = tl.load(b + inner[:, None] + cols[None, :] * 32)
    result = tl.dot(left, right)
    tl.debug_barrier()
    tl.atomic_add(out + rows[:, None] * 128 + cols[None, :], result, mask=rows[:, None] < m)


def test_events_and_their_lanes_are_arrays(traced, capsys):
    a, b, out = torch.ones(20, 32), torch.ones(64, 32).T, torch.zeros(20, 128)
    trace = traced(lambda: product[(2,)](a, b, out, 20))
    assert "wrote 10 events of 1 launch" in capsys.readouterr().err
    (launch,) = trace.launches
    assert (launch.kernel, launch.grid, launch.status) == ("product", (2, 1, 1), "finished")
    assert [(each.name, each.shape, each.strides) for each in launch.tensors] == [
        ("a", [20, 32], [32, 1]),
        ("b", [32, 64], [1, 32]),
        ("out", [20, 128], [128, 1]),
    ]
    second = launch.events[launch.events["program"][:, 0] == 1]
    assert second[["kind", "tensor", "lanes", "active", "bytes", "runs", "amount"]].tolist() == [
        ("load", "a", 512, 128, 512, 1, 0),
        ("load", "b", 2048, 2048, 8192, 1, 0),
        ("dot", "", 1024, 1024, 0, 0, 32),
        ("fence", "", 0, 0, 0, 0, 0),
        ("atomic", "out", 1024, 256, 1024, 4, 0),
    ]
    (load,) = launch.select("load", program=1, tensor="a")
    np.testing.assert_array_equal(load.offsets, np.arange(512, 1024).reshape(16, 32))
    np.testing.assert_array_equal(load.byte_offsets, 4 * load.offsets)
    np.testing.assert_array_equal(load.mask, load.offsets < 640)
    assert "left = tl.load" in trace.sources[load.file].splitlines()[load.line - 1]
    assert [event.index for event in launch.select(line=load.line)] == [0, 5]
    assert launch.event(-2).operation == "barrier" and launch.event(-2).mask.size == 0
    with pytest.raises(IndexError, match="no event 10"):
        launch.event(10)
    with pytest.raises(ValueError, match="kind must be one of load, store"):
        launch.select("read")


@pytest.mark.parametrize(
    ("grid", "programs", "expected"),
    [
        ((1000,), None, [0, 111, 222, 333, 444, 555, 666, 777, 888, 999]),
        ((4,), 10, [0, 1, 2, 3]),
        ((100,), 3, [0, 49, 99]),
        ((100,), "1", [0]),
        ((100,), 0, []),
        ((700,), "ALL", range(700)),
        ((100,), "7,", [7]),
        ((100,), "90, 3-5,last, 4, 98..500", [3, 4, 5, 90, 98, 99]),
        ((100,), [np.int64(7), range(20, 23)], [7, 20, 21, 22]),
        ((100,), range(0, 100, 40), [0, 40, 80]),
        ((40, 3, 2), (5, 1), [45]),
        ((40, 3, 2), "(1-2, *, 1), (last), 41", [39, 41, 121, 122, 161, 162, 201, 202]),
        ((40, 3, 2), "(40, 0), (0, 3), (1, 0, 0, 1), 240", []),
    ],
)
def test_the_chosen_programs_are_traced(traced, grid, programs, expected):
    (launch,) = traced(marking(*grid), programs=programs, threads=2).launches
    assert [int(event.offsets) for event in launch.select()] == list(expected)
    numbers = launch.events["program"] @ np.cumprod([1, *launch.grid[:2]])
    assert numbers.tolist() == list(expected)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        *(({"programs": bad}, "programs must be a count") for bad in ("", "x", -1, 2.5, True, [])),
        ({"programs": "1,,2"}, "programs must be a count"),
        ({"programs": "((1,2))"}, "programs must be a count"),
        ({"programs": "9-3"}, "runs backwards"),
        ({"programs": (0,) * 13}, "at most 12 axes"),
        ({"programs": range(0, 10**12, 2)}, "more than 4096"),
        *(({"trace_limit": bad}, "trace_limit must be") for bad in (0, 1e9, "1", float("nan"))),
        ({"trace": "kernel.py"}, "would overwrite a script"),
        ({"trace": "a", "json": "a"}, "the same file"),
    ],
)
def test_bad_options_are_refused(options, complaint):
    with pytest.raises((TypeError, ValueError), match=complaint), tilesan.checking(**options):
        pass


# Program 37 goes wrong. For each role: the statement, the program, and its marked lanes.
PROLOGUE = "p = tl.program_id(0); own = out_ptr + p * 16 + i; bad = (p == 37).to(tl.int32); "
FAULTS = {
    "out-of-bounds": ("tl.store(own, tl.load(x_ptr + i + bad * 2000))", {"fault": (0, 37, 16)}),
    "out-of-view": ("tl.store(own, tl.load(x_ptr + i + bad * 50))", {"fault": (0, 37, 2)}),
    "overflow": (
        "tl.store(own, tl.load(x_ptr + (i + bad * 65536 * (n + 65533))))",
        {"fault": (0, 37, 16)},
    ),
    "race": (
        "tl.store(own - bad * 400, p.to(tl.float32))",
        {"fault": (0, 37, 0), "rival": (0, 12, 0)},
    ),
    "race of lanes": (
        "tl.store(own, i.to(tl.float32)); y = tl.load(own + (15 - 2 * i), p == 37, 0.0); "
        "tl.debug_barrier(); tl.store(own, y)",
        {"fault": (1, 37, 0), "rival": (0, 37, 0)},
    ),
    "uninitialized": (
        "y = tl.zeros([16], tl.float32); for k in range(n):; "
        "    y += tl.load(x_ptr + i + bad * (k == 1) * 19); tl.store(own, y)",
        {"fault": (2, 37, 3), "use": (3, 37, 3)},
    ),
    "uninitialized padding": (
        "y = tl.load(x_ptr + i, mask=i < 16 - bad); tl.store(own, y + 1)",
        {"fault": (0, 37, 0), "use": (1, 37, 1)},
    ),
    "assertion": ("tl.device_assert(i < 16 - 5 * bad)", {"fault": (0, 37, 5)}),
    "misaligned": (
        "at = tl.multiple_of(bad + n - 3, 16); tl.store(own, tl.load(x_ptr + at))",
        {"fault": (0, 37, 1)},
    ),
    "nan": ("y = (1.0 - bad) / (1.0 - bad); tl.store(own, y)", {"use": (1, 37, 0)}),
    "deadlock": (
        "while tl.load(x_ptr, volatile=True) == bad + (p == 60):;     pass",
        {"fault": (0, 37, 0), "wait": (0, 60, 0)},
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_finding_is_tied_to_its_events_whatever_is_sampled(traced, fault):
    body, expected = FAULTS[fault]
    kernel, storage = kernel_of(PROLOGUE + body), torch.empty(1024)
    storage[:32], storage[48:] = 1.0, 1.0
    for options in ({"programs": 0}, {"programs": "all", "keep_going": True, "threads": 3}):
        options["checks"], outputs = "all", [torch.zeros(1600), torch.zeros(1600)]
        with tilesan.checking(**options) as untraced, suppress(tilesan.KernelFault):
            launch_on(kernel, storage[:64], outputs[0])
        trace = traced(lambda: launch_on(kernel, storage[:64], outputs[1]), **options)  # noqa: B023
        assert trace.report.findings == untraced.findings
        (launch,) = trace.launches
        (finding,) = launch.findings
        assert (finding.kind, finding.report) == (fault.split()[0], 0)
        found = {
            role: (statement_at(e.line) - 3, e.program[0], (e.stray | e.undefined).sum())
            for role, e in shown_by(launch, finding).items()
        }
        assert found == expected
        if launch.status == "finished":
            np.testing.assert_array_equal(*outputs)
        if options["programs"] == 0:
            assert {program[0] for program in launch.programs} == {e[1] for e in expected.values()}


def launch_on(kernel, x, out):
    kernel[(100,)](x, out, 3)


def test_a_launch_that_runs_again_updates_and_prints_once(traced, capsys):
    kernel = kernel_of(
        PROLOGUE + "tl.store(own, tl.load(own) + tl.load(x_ptr + i + bad)); "
        "if p == 99:;     tl.device_print('last')"
    )
    out = torch.zeros(1600)
    (launch,) = traced(lambda: launch_on(kernel, torch.ones(32)[:16], out), programs=1).launches
    assert launch.programs == [(0, 0, 0), (37, 0, 0)] and len(launch.events) == 6
    assert out.tolist() == [1.0] * 1600
    assert capsys.readouterr().out.count("last") == 1


def test_a_fault_that_is_already_shown_costs_no_second_run(traced):
    kernel = kernel_of(PROLOGUE + FAULTS["out-of-view"][0])
    x, out = torch.ones(1024)[:64], torch.zeros(1600)
    first, second = traced(
        lambda: [launch_on(kernel, x, out) for _ in range(2)], programs=0
    ).launches
    assert (len(first.events), len(second.events)) == (2, 0)
    assert [(each.report, each.events) for each in second.findings] == [(0, [])]


@triton.jit
def through_table(table, out):
    pointers = tl.load(table + tl.arange(0, 4)).to(tl.pointer_type(tl.float32))
    tl.store(out + tl.arange(0, 4), tl.load(pointers + 2))


def test_lanes_may_go_to_several_tensors_or_to_none(traced):
    a, out = torch.zeros(8), torch.zeros(4)
    table = torch.tensor([a.data_ptr(), out.data_ptr(), a.data_ptr() + 4, 16])
    (launch,) = traced(lambda: through_table[(1,)](table, out)).launches
    event = shown_by(launch, launch.findings[0])["fault"]
    sizes = [launch.tensors[each].storage_bytes for each in event.tensors[:3]]
    assert (sizes, event.tensors[3]) == ([32, 16, 32], -1)
    assert event.byte_offsets.tolist() == [8, 8, 12, 24]
    assert event.states.tolist() == ["active", "active", "active", "stray"]


@triton.jit
def long_walk(x, out, turns, bad_turn):
    total = 0.0
    for turn in range(turns):
        is_bad = (turn == bad_turn) & (tl.program_id(0) == 5)
        total += tl.load(x + turn + is_bad * turns)
    tl.store(out + tl.program_id(0), total)


def walk(turns, bad_turn=-1):
    long_walk[(20,)](torch.ones(turns), torch.zeros(20), turns, bad_turn)


def test_a_cap_that_is_no_whole_number_of_bytes_is_named_as_it_was_given(traced, capsys):
    traced(lambda: walk(100), trace_limit=0.02)
    assert "to stay under 0.02 MiB" in capsys.readouterr().err


def test_the_cap_holds_and_says_what_it_dropped(traced, tmp_path, capsys):
    files = set()
    for threads in (1, 3):
        trace = traced(lambda: walk(1000), trace_limit=0.25, threads=threads)
        files.add((tmp_path / "trace").read_bytes())
    (launch,) = trace.launches
    dropped = 10 * 1001 - len(launch.events)
    assert 0 < dropped < 10_000 and launch.dropped == dropped
    assert trace.dropped == {"launches": 0, "events": dropped}
    assert f"dropped {dropped:,} events to stay under 0.25 MiB" in capsys.readouterr().err
    assert len(files) == 1 and len(files.pop()) <= trace.limit == 2**18


@pytest.mark.parametrize("keep_going", [False, True])
def test_a_fault_deep_in_a_loop_is_kept_past_the_cap(traced, keep_going):
    trace = traced(lambda: walk(3000, 2000), trace_limit=0.01, keep_going=keep_going)
    (launch,) = trace.launches
    event = shown_by(launch, launch.findings[0])["fault"]
    assert (event.program, event.offsets, event.stray) == ((5, 0, 0), 5000, True)
    assert launch.dropped > 10_000


def test_faults_and_first_launches_outlast_many_clean_ones(traced, capsys):
    faulty = [kernel_of(f"tl.store(out_ptr + i + {n}, 0.0)") for n in (1, 2, 3)]

    def script():
        for _ in range(200):
            marking(4)()
        walk(3)
        for kernel in faulty:
            with suppress(tilesan.KernelFault):
                kernel[(1,)](None, torch.zeros(16), 0)

    trace = traced(script, trace_limit=0.03)
    numbers = [launch.number for launch in trace.launches]
    assert numbers == [*range(len(numbers) - 4), 200, 201, 202, 203] and len(numbers) < 30
    assert [launch.event(0).stray.sum() for launch in trace.launches[-3:]] == [1, 2, 3]
    assert [launch.findings[0].report for launch in trace.launches[-3:]] == [0, 1, 2]
    assert f"dropped {204 - len(numbers)} launches to" in capsys.readouterr().err
    assert trace.dropped.launches == 204 - len(numbers)


def test_of_faulty_launches_that_do_not_fit_only_the_evidence_is_kept(traced):
    def script():
        for number in range(4):
            kernel = kernel_of(f"for k in range(n):;     tl.store(out_ptr + k, {number}.0)")
            with suppress(tilesan.KernelFault):
                kernel[(1,)](None, torch.zeros(250), 251)

    launches = traced(script, trace_limit=0.1).launches
    assert [len(launch.events) for launch in launches] == [251, 251, 1, 1]
    assert [launch.dropped for launch in launches] == [0, 0, 250, 250]
    assert {int(shown_by(each, each.findings[0])["fault"].offsets) for each in launches} == {250}


def test_each_autotune_config_is_a_launch(traced):
    @triton.autotune([triton.Config({"BLOCK": size}) for size in (16, 64)], key=[])
    @triton.jit
    def fill(out, BLOCK: tl.constexpr):
        tl.store(out + tl.arange(0, BLOCK), 1.0)

    launches = traced(lambda: fill[(1,)](torch.zeros(32)), keep_going=True).launches
    assert [(each.trial, each.event(0).shape, len(each.findings)) for each in launches] == [
        (True, (16,), 0),
        (True, (64,), 1),
        (False, (16,), 0),
    ]
    assert "BLOCK=64" in launches[1].config


def test_addresses_only_traces_the_sample_and_the_fault(traced):
    kernel = kernel_of("at = tl.program_id(0).to(tl.int64) * 16 + i; tl.store(out_ptr + at, 0.0)")
    out = torch.empty(2**34 - 19, device="meta")

    def script():
        kernel[(2**29,)](None, out, 0)
        kernel[(2**30,)](None, out, 0)

    clean, faulty = traced(script, addresses_only=True, programs=2).launches
    assert [event.offsets[0] for event in clean.select()] == [0, 2**33 - 16]
    event = shown_by(faulty, faulty.findings[0])["fault"]
    assert (event.program[0], event.stray.sum()) == (2**30 - 2, 3)
    assert faulty.programs == [(0, 0, 0), (2**30 - 1, 0, 0), event.program]
    _, faulty = traced(script, addresses_only=True, programs="all", trace_limit=0.1).launches
    assert faulty.dropped and shown_by(faulty, faulty.findings[0])["fault"].stray.sum() == 3


def test_addresses_only_names_programs_afresh_when_it_starts_again(traced):
    # Without their values, the stores are taken for a race, which stops the first attempt.
    kernel = kernel_of(PROLOGUE + "tl.store(out_ptr + i + bad * 2000, tl.load(x_ptr + i))")
    x, out = torch.ones(16), torch.zeros(1600)
    (launch,) = traced(lambda: launch_on(kernel, x, out), addresses_only=True, programs=0).launches
    assert shown_by(launch, launch.findings[0])["fault"].program == (37, 0, 0)


def test_an_access_that_leaves_a_launch_unchecked_is_its_last_event(traced):
    kernel = kernel_of("tl.store(out_ptr + tl.load(x_ptr + i), 0.0)")
    x, out = torch.empty(32, dtype=torch.int32, device="meta"), torch.empty(16, device="meta")

    def script():
        with pytest.raises(tilesan.UncheckedKernel):
            kernel[(1,)](x[:12], out, 0)

    (launch,) = traced(script, addresses_only=True).launches
    assert launch.status == "unchecked"
    assert shown_by(launch, launch.findings[0])["fault"].stray.sum() == 4


def test_every_open_block_that_traces_gets_the_launch(traced, tmp_path):
    def script():
        with tilesan.checking():
            marking(3)()
        with tilesan.checking(trace=tmp_path / "inner", programs=1):
            marking(4)()
        marking(0)()

    assert [len(launch.events) for launch in traced(script).launches] == [3, 1, 0]
    assert [each.grid for each in tilesan.load_trace(tmp_path / "inner").launches] == [(4, 1, 1)]


def test_settings_turn_it_on(tmp_path, monkeypatch):
    (tmp_path / "pyproject.toml").write_text(
        "[tool.tilesan]\ntrace = 'a.trace'\nprograms = [1, '3-4', [6, 0]]\ntrace-limit = 2"
    )
    monkeypatch.setattr("tilesan._session.outer_options", lambda: None)
    with tilesan.checking(config=tmp_path / "pyproject.toml"):
        marking(9)()
    trace = tilesan.load_trace(os.fsencode(tmp_path / "a.trace"))
    assert [each[0] for each in trace.launches[0].programs] == [1, 3, 4, 6]
    assert trace.limit == 2 << 20


def test_a_sweep_traces_its_smallest_failing_call(tmp_path):
    def call(n):
        mark[(n,)](torch.zeros(n - (n >= 30)))

    tilesan.sweep(call, n=range(1, 100), trace=tmp_path / "trace", programs=1)
    (faulty,) = [each for each in tilesan.load_trace(tmp_path / "trace").launches if each.findings]
    assert faulty.grid == (30, 1, 1)
    assert shown_by(faulty, faulty.findings[0])["fault"].program == (29, 0, 0)
