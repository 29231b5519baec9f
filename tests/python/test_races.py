"""Races between programs, and the protocols that have none."""

from contextlib import suppress

import pytest
import torch
import triton
import triton.language as tl

import tilesan
from accesses import findings_of, ints, line_of

SCHEDULES = ["forward", "reverse", 0, 1, 2]
each_schedule = pytest.mark.parametrize("schedule", SCHEDULES)
each_thread_count = pytest.mark.parametrize("threads", [1, 3])
pytestmark = pytest.mark.usefixtures("hooks")


def race_of(launch, **options):
    """The one finding of a launch that must be stopped, and its text."""
    with tilesan.checking(**options) as report, pytest.raises(tilesan.KernelFault):
        launch()
    (finding,) = report.findings
    assert (finding.kind, finding.severity) == ("race", "error")
    print(report)
    return finding, str(report)


def sides_of(finding):
    """The line and the program along x of each access."""
    (rival,) = [place for place in finding.related if "program" in place]
    return {(place.line, place.program[0]) for place in (finding, rival)}


# Why nothing orders two accesses


@triton.jit
def fill(out, STEP: tl.constexpr, value):
    me = tl.program_id(0)
    tl.store(out + me * STEP + tl.arange(0, 8), 1 + me * value)  # fill


@each_thread_count
def test_tiles_that_overlap_race_on_their_common_bytes(threads):
    finding, text = race_of(lambda: fill[(5000,)](ints(40_000), 6, 2), threads=threads)
    line = line_of(fill, "fill")
    assert sides_of(finding) == {(line, 0), (line, 1)}
    assert (finding.argument, finding.bytes, finding.lanes) == ("out", [24, 31], 2)
    assert "none here waits for another" in text


def test_stores_of_the_same_value_do_not_race():
    assert findings_of(lambda: fill[(50,)](ints(400), 6, 0)) == []


@triton.jit
def clear_then_add(total):
    tl.store(total, 0)  # clear
    tl.atomic_add(total, 1)  # add


def test_the_atomic_is_blamed_when_every_program_clears_the_sum():
    finding, _ = race_of(lambda: clear_then_add[(2,)](ints(1)))
    lines = [line_of(clear_then_add, name) for name in ("add", "clear")]
    assert sides_of(finding) == {(lines[0], 0), (lines[1], 1)}


@triton.jit
def hand_over(data, flags, out, FAULT: tl.constexpr):
    """From program 0 to program 1."""
    offs = tl.arange(0, 8)
    if tl.program_id(0) == 0:
        if FAULT == "early release":
            tl.atomic_xchg(flags, 1)  # early
        tl.store(data + offs, offs + 1)  # produce
        tl.debug_barrier()
        if FAULT == "plain store":
            tl.store(flags, 1)  # plain store
        elif FAULT != "early release" and FAULT != "no release":
            sem: tl.constexpr = "relaxed" if FAULT == "relaxed release" else "release"
            reach: tl.constexpr = "cta" if FAULT == "local release" else "gpu"
            tl.atomic_xchg(flags, 1, sem=sem, scope=reach)  # signal
        if FAULT == "other flag":
            tl.atomic_xchg(flags + 1, 1, sem="relaxed")
    else:
        if FAULT == "early load":
            early = tl.load(data + offs)  # early load
        if FAULT == "volatile":
            while tl.load(flags, volatile=True) == 0:  # volatile
                pass
        elif FAULT == "plain load":
            while tl.load(flags) == 0:  # plain load
                pass
        elif FAULT != "no wait":
            flag = flags + (FAULT == "other flag")
            order: tl.constexpr = (
                "relaxed"
                if FAULT == "relaxed wait"
                else ("release" if FAULT == "releasing wait" else "acquire")
            )
            scope: tl.constexpr = "cta" if FAULT == "local wait" else "gpu"
            while tl.atomic_add(flag, 0, sem=order, scope=scope) == 0:  # wait
                pass
        tl.store(out + offs, early if FAULT == "early load" else tl.load(data + offs))  # consume
    if FAULT == "no wait":
        tl.store(out + 8 + tl.program_id(0), tl.atomic_add(flags + 1, 1, sem="relaxed") * 0)


def at(comment):
    return f"at line {line_of(hand_over, comment)}"


@pytest.mark.parametrize(
    ("fault", "flag", "explanation"),
    [
        ("no release", 1, "program (0, 0, 0) has released nothing since its store"),
        ("early release", 0, f"makes its store after its release {at('early')}"),
        ("relaxed release", 0, f"with the atomic {at('signal')}, which is relaxed"),
        ("local release", 0, f"with the atomic {at('signal')}, which has the scope `cta`"),
        ("no wait", 0, f"releases {at('signal')}, but the other acquires nothing first"),
        ("volatile", 0, f"{at('volatile')}, but that load acquires nothing"),
        ("relaxed wait", 0, f"{at('wait')}, but that atomic is relaxed"),
        ("releasing wait", 0, f"{at('wait')}, but that atomic only releases"),
        ("local wait", 0, f"{at('wait')}, but that atomic has the scope `cta`"),
        ("other flag", 0, f"last acquired {at('wait')}, but not what the other released"),
    ],
)
def test_a_broken_hand_over_is_explained(fault, flag, explanation):
    finding, text = race_of(lambda: hand_over[(2,)](ints(8), ints(2) + flag, ints(10), fault))
    lines = [line_of(hand_over, name) for name in ("produce", "consume")]
    assert sides_of(finding) == {(lines[0], 0), (lines[1], 1)}
    assert explanation in text


@pytest.mark.parametrize("schedule", ["forward", "reverse"])
@pytest.mark.parametrize(
    ("fault", "explanation"),
    [("plain store", "a plain store releases nothing"), ("plain load", "no way to wait")],
)
def test_a_plain_access_to_a_flag_is_explained(fault, explanation, schedule):
    finding, text = race_of(
        lambda: hand_over[(2,)](ints(8), ints(2), ints(8), fault), schedule=schedule
    )
    assert finding.argument == "flags"
    assert line_of(hand_over, fault) in dict(sides_of(finding))
    assert explanation in text


def test_a_flag_left_set_is_blamed_only_for_a_load_after_the_wait():
    def text_of(fault, flags):
        return race_of(lambda: hand_over[(2,)](ints(8), flags, ints(8), fault), schedule="reverse")[
            1
        ]

    stale = f"passed its wait {at('wait')} on a value that no program had released"
    assert stale in text_of("none", ints(2) + 1)
    assert "has released nothing since its load" in text_of("early load", ints(2))


def test_a_race_wins_over_the_undefined_value_that_it_reads():
    @triton.jit
    def follow_next(indices, table, out):
        me = tl.program_id(0)
        tl.store(indices + me, me)
        tl.store(out + me, tl.load(table + tl.load(indices + (me + 1) % 4)))

    for keep_going in (False, True):
        with tilesan.checking(keep_going=keep_going) as report, suppress(tilesan.KernelFault):
            follow_next[(4,)](torch.empty(4, dtype=torch.int32), ints(4), ints(4))
        assert [(f.kind, f.argument) for f in report.findings] == [("race", "indices")]


# Protocols that are right


def assert_silent(launch, **options):
    assert findings_of(launch, **options) == []


@triton.jit
def add_under_lock(rows, total, lock):
    offs = tl.arange(0, 16)
    row = tl.load(rows + tl.program_id(0) * 16 + offs)
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    tl.atomic_add(lock + 1, 1)  # here a seeded schedule may turn to another program
    tl.store(total + offs, tl.load(total + offs) + row)
    tl.debug_barrier()
    tl.atomic_xchg(lock, 0)


@triton.jit
def add_by_last_arriver(rows, total, counter, parts):
    offs, count = tl.arange(0, 16), tl.num_programs(0)
    mine = tl.program_id(0) * 16 + offs
    tl.store(parts + mine, tl.load(rows + mine))
    tl.debug_barrier()
    if tl.atomic_add(counter, 1) == count - 1:
        sums = tl.zeros([16], tl.int32)
        for part in range(count):
            sums += tl.load(parts + part * 16 + offs)
        tl.store(total + offs, sums)
        tl.store(counter, 0)


@triton.jit
def add_as_stream_k(rows, total, flags, parts):
    """The owner of a tile collects what later programs have made of it."""
    me, offs = tl.program_id(0), tl.arange(0, 16)
    sums = tl.load(rows + me * 16 + offs)
    if me == 0:
        for peer in range(1, tl.num_programs(0)):
            while tl.atomic_cas(flags + peer, 1, 1) != 1:
                pass
            sums += tl.load(parts + peer * 16 + offs)
        tl.store(total + offs, sums)
    else:
        tl.store(parts + me * 16 + offs, sums)
        tl.debug_barrier()
        tl.atomic_xchg(flags + me, 1)


@each_schedule
@pytest.mark.parametrize("resident", [2, None])
@pytest.mark.parametrize("kernel", [add_under_lock, add_by_last_arriver, add_as_stream_k])
def test_a_right_sum_is_silent(kernel, schedule, resident):
    rows, total = torch.arange(40 * 16, dtype=torch.int32).view(40, 16), ints(16)
    parts = [] if kernel is add_under_lock else [ints(40, 16)]
    assert_silent(
        lambda: kernel[(40,)](rows, total, ints(40), *parts), schedule=schedule, resident=resident
    )
    assert torch.equal(total, rows.sum(0).int())


@triton.jit
def scan_by_looking_back(x, out, ticket, states, sums, prefixes):
    """A block's state is 1 once its sum is there, and 2 once its prefix is."""
    me, offs = tl.atomic_add(ticket, 1, sem="relaxed"), tl.arange(0, 8)
    block = tl.load(x + me * 8 + offs)
    tl.store(sums + me, tl.sum(block))
    tl.atomic_xchg(states + me, 1, sem="release")
    before, other = 0, me - 1
    while other >= 0:
        state = tl.atomic_add(states + other, 0, sem="acquire")
        if state == 2:
            before += tl.load(prefixes + other)
            other = -1
        elif state == 1:
            before += tl.load(sums + other)
            other -= 1
    tl.store(prefixes + me, before + tl.sum(block))
    tl.atomic_xchg(states + me, 2, sem="release")
    tl.store(out + me * 8 + offs, before + tl.cumsum(block, 0))


@each_schedule
@pytest.mark.parametrize("resident", [1, 3, None])
def test_a_decoupled_look_back_is_silent(schedule, resident):
    x, out = torch.arange(800, dtype=torch.int32), ints(800)
    assert_silent(
        lambda: scan_by_looking_back[(100,)](x, out, ints(1), ints(100), ints(100), ints(100)),
        schedule=schedule,
        resident=resident,
    )
    assert torch.equal(out, x.cumsum(0).int())


@triton.jit
def count_on(words, data, CACHE: tl.constexpr, USES_DATA: tl.constexpr):
    """Each program marks its word, and then stores there one more than the last one's count."""
    program = tl.program_id(0)
    tl.store(data + program, 1)
    tl.store(words + program, -1, cache_modifier=CACHE)
    count = 0
    while program > 0 and count <= 0:
        count = tl.load(words + program - 1, volatile=True)
    step = tl.load(data + tl.maximum(program - 1, 0)) if USES_DATA else 1
    tl.store(words + program, count + step, cache_modifier=CACHE)


@each_schedule
@pytest.mark.parametrize("cache", [".cg", ".wt"])
def test_a_word_stored_past_the_cache_may_be_its_own_flag(schedule, cache):
    words = ints(5)
    assert_silent(lambda: count_on[(5,)](words, ints(5), cache, False), schedule=schedule)
    assert words.tolist() == [1, 2, 3, 4, 5]


@pytest.mark.parametrize(("cache", "racy"), [("", "words"), (".cs", "words"), (".cg", "data")])
def test_such_a_flag_needs_its_modifier_and_guards_nothing_else(cache, racy):
    finding, _ = race_of(lambda: count_on[(2,)](ints(2), ints(2), cache, racy == "data"))
    assert finding.argument == racy


@triton.jit
def triple(cells, GUESS_AT: tl.constexpr):
    offs = tl.arange(0, 4)
    done = offs < 0
    while tl.sum(done.to(tl.int32)) < 4:
        guess = tl.load(cells + (offs ^ GUESS_AT if GUESS_AT else offs))
        wanted = tl.where(done, guess, guess * 3)
        done |= tl.atomic_cas(cells + offs, guess, wanted, sem="relaxed") == guess


def test_a_plain_load_may_guess_what_a_swap_of_the_same_cells_will_find():
    cells = ints(4) + 1
    assert_silent(lambda: triple[(3,)](cells, 0))
    assert cells.tolist() == [27] * 4
    with tilesan.checking(keep_going=True) as report:
        triple[(2,)](cells, 1)
    assert ("race", "error") in [(each.kind, each.severity) for each in report.findings]


@triton.jit
def meet(cell, passed, FLIPS: tl.constexpr):
    tl.debug_barrier()
    count = tl.num_programs(0)
    if FLIPS:
        # Between them the programs add 2^31, so the last to arrive turns the sign over.
        share = tl.where(tl.program_id(0) == 0, 2147483647 - (count - 2), 1)
        was_negative = tl.atomic_add(cell, share, sem="release") < 0
        while (tl.atomic_add(cell, 0, sem="acquire") < 0) == was_negative:
            pass
    else:
        tl.atomic_add(cell, 1, sem="release")
        while tl.atomic_add(cell, 0, sem="acquire") < (passed + 1) * count:
            pass
    tl.debug_barrier()


@triton.jit
def rotate(rows, cell, turns, FLIPS: tl.constexpr):
    me, offs = tl.program_id(0), tl.arange(0, 4)
    for turn in range(turns):
        row = tl.load(rows + (me + 1) % tl.num_programs(0) * 4 + offs)
        meet(cell, 2 * turn, FLIPS)
        tl.store(rows + me * 4 + offs, row)
        meet(cell, 2 * turn + 1, FLIPS)


@each_schedule
@pytest.mark.parametrize("flips", [False, True])
@pytest.mark.parametrize("programs", [3, 132])
def test_a_grid_barrier_is_silent(schedule, flips, programs):
    rows = torch.arange(programs * 4).view(programs, 4)
    expected = rows.roll(-5, 0)
    assert_silent(
        lambda: rotate[(programs,)](rows, ints(1), 5, flips), schedule=schedule, resident=programs
    )
    assert torch.equal(rows, expected)


@pytest.mark.parametrize("schedule", ["forward", "reverse", 3])
def test_a_counter_may_be_loaded_while_others_still_poll_it(schedule):
    @triton.jit
    def kernel(counter, seen):
        tl.atomic_add(counter, 1)
        while tl.atomic_add(counter, 0) < tl.num_programs(0):
            pass
        tl.store(seen + tl.program_id(0), tl.load(counter))

    seen = ints(5)
    assert_silent(lambda: kernel[(5,)](ints(1), seen), schedule=schedule)
    assert seen.tolist() == [5] * 5


def test_a_counter_serves_a_hundred_thousand_programs():
    rows, total = ints(100_000, 16) + 1, ints(16)
    assert_silent(lambda: add_by_last_arriver[(100_000,)](rows, total, ints(1), rows * 0))
    assert total.tolist() == [100_000] * 16


@pytest.mark.skipif(not hasattr(tl, "atomic_poll"), reason="needs a later Triton")
@each_schedule
def test_atomic_stores_loads_and_polls_order_programs(schedule):
    @triton.jit
    def kernel(data, flag, out, SEM: tl.constexpr):
        if tl.program_id(0) == 0:
            tl.store(data, 5)
            tl.atomic_store(flag, 1, sem="release")
        elif tl.program_id(0) == 1:
            tl.atomic_poll(flag, 1, sem="acquire")
            tl.store(out, tl.load(data))
        else:
            while tl.atomic_load(flag, sem=SEM) == 0:
                pass
            tl.store(out + 1, tl.load(data))

    out = ints(2)
    assert_silent(lambda: kernel[(3,)](ints(1), ints(1), out, "acquire"), schedule=schedule)
    assert out.tolist() == [5, 5]
    finding, _ = race_of(lambda: kernel[(3,)](ints(1), ints(1), out, "relaxed"), schedule=schedule)
    assert finding.program == [2, 0, 0]


def test_the_order_of_a_lock_hides_a_race_until_it_is_reversed():
    @triton.jit
    def kernel(data, lock, out):
        if tl.program_id(0) == 0:
            tl.store(data, 1)
        while tl.atomic_cas(lock, 0, 1) == 1:
            pass
        tl.atomic_xchg(lock, 0)
        if tl.program_id(0) == 1:
            tl.store(out, tl.load(data))

    def launch():
        kernel[(2,)](ints(1), ints(1), ints(1))

    assert_silent(launch)
    assert race_of(launch, schedule="reverse")[0].argument == "data"


@pytest.mark.parametrize(
    ("how", "races"), [("swap", False), ("failed swap", True), ("update", False), ("store", True)]
)
def test_what_leaves_a_release_in_a_cell(how, races):
    @triton.jit
    def kernel(data, flag, out, HOW: tl.constexpr):
        if tl.program_id(0) == 0:
            tl.store(data, 1)
            tl.atomic_cas(flag, 9 if HOW == "failed swap" else 0, 1)
        elif tl.program_id(0) == 2:
            tl.store(out, tl.atomic_add(flag, 0) + tl.load(data))
        elif HOW == "store":
            tl.store(flag, 2)  # tilesan: ignore[race]
        elif HOW == "update":
            tl.atomic_xchg(flag, 2, sem="relaxed")

    findings = findings_of(lambda: kernel[(3,)](ints(1), ints(1), ints(1), how), keep_going=True)
    assert [finding.argument for finding in findings] == ["data"] * races


def test_atomics_that_nobody_looks_at_order_nothing():
    @triton.jit
    def kernel(data, total):
        tl.atomic_add(total, 1)
        tl.store(data, tl.program_id(0))
        tl.atomic_add(total, 1)

    assert race_of(lambda: kernel[(2,)](ints(1), ints(1)))[0].argument == "data"


# Passes that are undone and run again


@each_thread_count
def test_a_replay_leaves_the_results_of_one_run(threads, capsys):
    @triton.jit
    def kernel(x, total, done):
        offs = tl.program_id(0) * 8 + tl.arange(0, 8)
        tl.store(x + offs, tl.load(x + offs) * 2 + 1)
        tl.atomic_add(total + tl.arange(0, 8), 1)
        tl.device_print("ran")
        if tl.program_id(0) >= 2000:
            tl.store(done, 1)

    # The view's offset makes some tiles straddle the snapshot's pages.
    x, total, done = torch.arange(-1, 24_000)[1:], ints(8), ints(1)
    assert_silent(lambda: kernel[(3000,)](x, total, done), threads=threads)
    assert torch.equal(x, torch.arange(24_000) * 2 + 1)
    assert (total.tolist(), done.item()) == ([3000] * 8, 1)
    assert capsys.readouterr().out.splitlines() == [f"pid ({i}, 0, 0) ran" for i in range(3000)]


@triton.jit
def count(cell, seen):
    old = tl.load(cell)
    tl.store(cell, old + 1)
    tl.store(seen + old, tl.program_id(0))


@triton.jit
def count_knowingly(cell, seen):
    old = tl.load(cell)
    tl.store(cell, old + 1)  # tilesan: ignore[race]
    tl.store(seen + old, tl.program_id(0))


@each_thread_count
@pytest.mark.parametrize("schedule", ["forward", "reverse"])
@pytest.mark.parametrize(
    ("kernel", "options", "kinds"),
    [
        (count, {"keep_going": True}, {"race"}),
        (count, {"checks": "no-race"}, set()),
        (count_knowingly, {}, set()),
    ],
)
def test_a_race_that_is_let_pass_goes_in_the_schedules_order(
    kernel, options, kinds, schedule, threads
):
    seen, order = ints(5000), torch.arange(5000, dtype=torch.int32)
    findings = findings_of(
        lambda: kernel[(5000,)](ints(1), seen), schedule=schedule, threads=threads, **options
    )
    assert {finding.kind for finding in findings} == kinds
    assert torch.equal(seen, order if schedule == "forward" else order.flip(0))


@each_thread_count
def test_pointers_from_a_table_race_only_if_they_meet(threads):
    @triton.jit
    def kernel(table):
        pointer = tl.load(table + tl.program_id(0)).to(tl.pointer_type(tl.int32))
        tl.store(pointer + tl.arange(0, 4), tl.program_id(0) + 1)

    def launch(*tensors):
        kernel[(3,)](torch.tensor([tensor.data_ptr() for tensor in tensors]))

    with tilesan.checking():
        a, b = ints(8), ints(4)
        assert_silent(lambda: launch(a, b, a[4:]), threads=threads)
        assert a.tolist() == [1] * 4 + [3] * 4
        finding, _ = race_of(lambda: launch(a, b, a[3:]), threads=threads)
    assert {program for _, program in sides_of(finding)} == {0, 2}
    assert finding.bytes == [12, 15]


@each_thread_count
@pytest.mark.parametrize("shared", [None, 0, 70_000, 131_071])
def test_a_program_may_touch_more_places_than_the_screen_lists(shared, threads):
    @triton.jit
    def scatter(places, out):
        for start in range(0, 131_072, 1024):
            at = tl.load(places + tl.program_id(0) * 131_072 + start + tl.arange(0, 1024))
            tl.store(out + at, tl.program_id(0) + 1)

    places = torch.arange(262_144, dtype=torch.int32).view(-1, 2).T.contiguous()
    if shared is None:
        assert_silent(lambda: scatter[(2,)](places, ints(262_144)), threads=threads)
    else:
        places[1, shared] -= 1
        finding, _ = race_of(lambda: scatter[(2,)](places, ints(262_144)), threads=threads)
        assert finding.bytes == [8 * shared, 8 * shared + 3]


@pytest.mark.parametrize(("writer", "races"), [(-1, False), (0, True), (2, True)])
def test_putting_a_value_back_races_only_with_a_real_write(writer, races):
    @triton.jit
    def kernel(x, writer):
        if tl.program_id(0) == writer:
            tl.store(x, 5)
        else:
            tl.store(x, tl.load(x))

    with tilesan.checking() as report, suppress(tilesan.KernelFault):
        kernel[(3,)](ints(1), writer)
    assert [(f.kind, f.severity) for f in report.findings] == [("race", "error")] * races


def test_an_unguarded_update_is_one_finding_even_if_the_run_goes_on():
    @triton.jit
    def kernel(total):
        old = tl.load(total)
        tl.store(total, old + 1)

    total = ints(1)
    with tilesan.checking(keep_going=True) as report:
        kernel[(4,)](total)
    assert ([f.kind for f in report.findings], total.item()) == (["race"], 4)
