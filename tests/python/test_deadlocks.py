"""Waits that never end, and those that do."""

import pytest
import torch
import triton
import triton.language as tl

import tilesan
from accesses import findings_of, ints, line_of

each_schedule = pytest.mark.parametrize("schedule", ["forward", "reverse", 1])
pytestmark = pytest.mark.usefixtures("hooks")


def deadlock_of(launch, **options):
    """The one finding of a launch that must be stopped, and its text."""
    with tilesan.checking(**options) as report, pytest.raises(tilesan.KernelFault):
        launch()
    (finding,) = report.findings
    assert (finding.kind, finding.severity, report.unchecked) == ("deadlock", "error", [])
    print(report)
    return finding, str(report)


@triton.jit
def pass_on(flags, out, step, silent):
    """Each program waits for the one `step` away, if there is one, and then signals."""
    me = tl.program_id(0)
    if (me + step >= 0) & (me + step < tl.num_programs(0)):
        while tl.atomic_add(flags + me + step, 0, sem="acquire") == 0:  # wait
            pass
        tl.store(out + me, tl.load(out + me + step) + 1)
    if me != silent:
        tl.atomic_xchg(flags + me, 1)


@each_schedule
def test_a_lost_signal_names_the_waiter_and_its_cell(schedule):
    finding, text = deadlock_of(lambda: pass_on[(4,)](ints(4), ints(4), -1, 2), schedule=schedule)
    assert (finding.line, finding.program) == (line_of(pass_on, "wait"), [3, 0, 0])
    assert (finding.argument, finding.bytes) == ("flags", [8, 11])
    assert "waits on element 2 of `flags`, which holds 0" in text
    assert "3 have finished" in text


@each_schedule
def test_a_long_chain_is_no_deadlock(schedule):
    out = ints(2000)
    assert findings_of(lambda: pass_on[(2000,)](ints(2000), out, 1, -1), schedule=schedule) == []
    assert out.tolist() == list(reversed(range(2000)))


def test_waiting_for_earlier_programs_relies_on_the_order_in_which_they_start():
    def launch():
        pass_on[(10,)](ints(10), ints(10), -1, -1)

    assert findings_of(launch, resident=1) == []
    assert "6 cannot start" in deadlock_of(launch, resident=4, schedule="reverse")[1]


@each_schedule
def test_a_forgotten_unlock_stops_the_rest(schedule):
    @triton.jit
    def kernel(lock):
        while tl.atomic_cas(lock, 0, 1) != 0:
            pass

    finding, text = deadlock_of(lambda: kernel[(100,)](ints(1)), schedule=schedule)
    assert finding.message == "99 programs wait for ever"
    assert "and 98 more wait on element 0 of `lock`, which holds 1" in text


def test_a_cycle_shows_its_first_few_cells():
    @triton.jit
    def kernel(flags):
        me = tl.program_id(0)
        while tl.atomic_add(flags + (me + 1) % tl.num_programs(0), 0) == 0:
            pass
        tl.atomic_xchg(flags + me, 1)

    finding, text = deadlock_of(lambda: kernel[(8,)](ints(8)))
    assert [place.program[0] for place in finding.related if "program" in place] == [1, 2, 3, 4]
    assert "3 more wait elsewhere" in text


def test_each_waiting_line_is_shown_however_many_wait_at_another():
    @triton.jit
    def kernel(ready, done):
        me = tl.program_id(0)
        if me < 20:
            while tl.atomic_add(ready + me, 0) == 0:  # worker
                pass
            tl.atomic_add(done, 1)
        else:
            while tl.atomic_add(done, 0) < 20:  # leader
                pass
            tl.atomic_xchg(ready + tl.arange(0, 32), 1)

    finding, _ = deadlock_of(lambda: kernel[(21,)](ints(32), ints(1)))
    assert finding.line == line_of(kernel, "worker")
    others = [(place.line, place.program[0]) for place in finding.related if "program" in place]
    assert (line_of(kernel, "leader"), 20) in others


@triton.jit
def meet(arrived, after):
    tl.atomic_add(arrived, 1)
    while tl.atomic_add(arrived, 0) < tl.num_programs(0):
        pass
    tl.store(after + tl.program_id(0), 1)


@pytest.mark.parametrize(("resident", "fits"), [(8, 8), (None, 4224)])
def test_a_grid_barrier_needs_every_program_to_be_resident(resident, fits):
    assert findings_of(lambda: meet[(fits,)](ints(1), ints(fits)), resident=resident) == []
    _, text = deadlock_of(lambda: meet[(fits + 1,)](ints(1), ints(fits + 1)), resident=resident)
    assert f"1 cannot start while at most {fits} are resident" in text


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("volatile", [False, True])
def test_a_spin_on_memory_that_nothing_writes(volatile, threads):
    @triton.jit
    def kernel(flags, VOLATILE: tl.constexpr):
        while tl.load(flags + tl.program_id(0), volatile=VOLATILE) == 0:
            pass

    flags = (torch.arange(3000) < 2000).int()
    finding, text = deadlock_of(lambda: kernel[(3000,)](flags, volatile), threads=threads)
    assert finding.program == [2000, 0, 0]
    assert "nothing in this launch writes to `flags`" in text


@pytest.mark.parametrize("step", [0, 2])
def test_a_loop_whose_values_come_round_again(step):
    @triton.jit
    def kernel(out, step):
        at = 0
        while at != 7:  # loop
            tl.store(out + at, 1)
            at = (at + step) % 10

    finding, _ = deadlock_of(lambda: kernel[(1,)](ints(10), step))
    assert (finding.line, finding.argument) == (line_of(kernel, "loop"), None)


def test_a_spin_that_counts_its_tries_is_stuck_all_the_same():
    @triton.jit
    def kernel(flag, out):
        tries = 0
        while tl.atomic_add(flag, 0) == 0:
            tries += 1
        tl.store(out + tl.program_id(0), tries)

    assert deadlock_of(lambda: kernel[(50,)](ints(1), ints(50)))[0].argument == "flag"


@triton.jit
def poll_under_lock(lock, value, wanted):
    seen = -1
    while seen < wanted:
        while tl.atomic_cas(lock, 0, 1) != 0:
            pass
        if seen < 0:
            tl.store(value, tl.load(value) + 1)
        seen = tl.load(value) + tl.atomic_add(lock + 1, 0)
        tl.atomic_xchg(lock, 0)


@each_schedule
@pytest.mark.parametrize("programs", [2, 30])
def test_a_poll_under_a_lock(schedule, programs):
    def launch(wanted):
        poll_under_lock[(programs,)](ints(2), ints(1), wanted)

    assert findings_of(lambda: launch(programs), schedule=schedule) == []
    finding, _ = deadlock_of(lambda: launch(programs + 1), schedule=schedule)
    assert finding.message == f"{programs} programs wait for ever"


def test_keeping_going_ends_the_waiters_and_starts_the_rest():
    arrived, after = ints(1), ints(6)
    findings = findings_of(lambda: meet[(6,)](arrived, after), resident=4, keep_going=True)
    assert [finding.kind for finding in findings] == ["deadlock"]
    assert after.tolist() == [0, 0, 0, 0, 1, 1]


def test_a_silenced_deadlock_is_unchecked():
    @triton.jit
    def kernel(flag):
        while tl.atomic_add(flag, 0) == 0:  # tilesan: ignore[deadlock]
            pass

    for launch, options in (
        (lambda: kernel[(2,)](ints(1)), {}),
        (lambda: meet[(2,)](ints(1), ints(2)), {"checks": "no-deadlock", "resident": 1}),
    ):
        with tilesan.checking(**options) as report, pytest.raises(tilesan.UncheckedKernel):
            launch()
        assert (report.findings, report.exit_status) == ([], 87)


def test_a_wait_that_may_yet_end_is_given_up_as_unchecked():
    """Neither looking somewhere else nor storing its tries counts as getting anywhere."""

    @triton.jit
    def kernel(flag):
        tries = 0
        while tries >= 0:
            for step in tl.static_range(16):
                tries += tl.load(flag + step % 2, volatile=True)
            tries += 1
            tl.store(flag + 2 + tl.program_id(0), tries)
            flag += tries % 2 * 8 - 4

    with tilesan.checking() as report, pytest.raises(tilesan.UncheckedKernel, match="limit"):
        kernel[(2,)](ints(8))
    assert [(f.kind, f.severity) for f in report.findings] == [("deadlock", "warning")]
    assert report.exit_status == 87


@triton.jit
def try_a_while(flag, seen, setter, limit, HOW: tl.constexpr):
    if tl.program_id(0) == setter:
        tl.atomic_xchg(flag, 7)
    elif tl.program_id(0) == 0:
        value = 0
        if HOW == "while":
            tries = 0
            while (value == 0) & (tries < limit):
                value = tl.load(flag, volatile=True)
                tries += 1
        elif HOW == "for":
            for _ in range(limit):
                if value == 0:
                    value = tl.atomic_add(flag, 0)
        elif HOW == "for in while":
            passes = 0
            while passes < 1:
                for _ in range(limit):
                    if value == 0:
                        value = tl.atomic_add(flag, 0)
                passes += 1
        else:
            start = tl.extra.cuda.globaltimer()
            while (value == 0) & (tl.extra.cuda.globaltimer() - start < limit * 1000):
                value = tl.atomic_add(flag, 0)
        tl.store(seen, value + 1)


@pytest.mark.parametrize("how", ["while", "for", "for in while", "clock"])
@pytest.mark.parametrize(("setter", "expected"), [(2, 8), (-1, 1)])
def test_a_bounded_wait_gives_way_or_runs_out(how, setter, expected):
    seen = ints(1)
    assert findings_of(lambda: try_a_while[(3,)](ints(1), seen, setter, 5000, how)) == []
    assert seen.item() == expected


@pytest.mark.skipif(not hasattr(tl, "atomic_poll"), reason="needs a later Triton")
def test_a_poll_is_a_deadlock_only_without_a_timeout():
    @triton.jit
    def kernel(flag, out, TIMEOUT: tl.constexpr):
        tl.store(out, tl.atomic_poll(flag, 1, timeout_ns=TIMEOUT).to(tl.int32) + 1)

    out = ints(1)
    assert findings_of(lambda: kernel[(1,)](ints(1), out, 1_000_000)) == []
    assert out.item() == 1
    assert deadlock_of(lambda: kernel[(1,)](ints(1), out, None))[0].argument == "flag"


@triton.jit
def stride_over(out, end, step, idle):
    me = tl.program_id(0)
    for i in range(0, end, tl.where(me == idle, 0, step)):  # loop
        tl.store(out + me * 8 + i, 1)


@pytest.mark.parametrize("options", [{}, {"addresses_only": True}, {"threads": 1, "schedule": 1}])
def test_a_step_of_zero_is_reported_for_its_program(options):
    finding, text = deadlock_of(lambda: stride_over[(600,)](ints(4800), 8, 2, 500), **options)
    assert (finding.line, finding.program) == (line_of(stride_over, "loop"), [500, 0, 0])
    assert "a loop never ends: its step is zero" in text


def test_a_step_of_zero_ends_only_its_program_and_only_if_the_loop_is_entered():
    out = ints(24)
    with tilesan.checking(keep_going=True) as report:
        stride_over[(3,)](out, 0, 0, -1)
        assert not report.findings
        stride_over[(3,)](out, 8, 2, 1)
    assert [finding.kind for finding in report.findings] == ["deadlock"]
    assert out.view(3, 8).sum(1).tolist() == [4, 1, 4]
    with tilesan.checking(checks="no-deadlock"), pytest.raises(tilesan.UncheckedKernel):
        stride_over[(3,)](out, 8, 0, -1)
