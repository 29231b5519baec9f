"""Programs that see each other: their order, their waits and what they print."""

import pytest
import torch
import triton
import triton.language as tl

import tilesan

THREADS = pytest.mark.parametrize("threads", [1, 2, 5])


@triton.jit
def take_tickets(counter, tickets):
    number = tl.program_id(0) + tl.num_programs(0) * tl.program_id(1)
    tl.store(tickets + number, tl.atomic_add(counter, 1))


@THREADS
def test_an_atomic_whose_result_is_used_sees_the_programs_in_order(threads):
    counter, tickets = torch.zeros(1, dtype=torch.int32), torch.empty(6000, dtype=torch.int32)
    with tilesan.checking(threads=threads):
        take_tickets[(200, 30)](counter, tickets)
    assert tickets.tolist() == list(range(6000))


@pytest.mark.parametrize("programs", [1, 2, 7, 64, 1000])
def test_a_schedule_starts_every_program_once_in_an_order_of_its_own(programs, report):
    def tickets_under(schedule):
        counter, tickets = torch.zeros(1, dtype=torch.int32), torch.zeros(programs)
        with tilesan.checking(schedule=schedule):
            take_tickets[(programs,)](counter, tickets)
        return tickets.tolist()

    forward = list(range(programs))
    assert tickets_under("reverse") == forward[::-1]
    shuffles = [tickets_under(seed) for seed in range(8)]
    assert all(sorted(tickets) == forward for tickets in shuffles)
    assert tickets_under(0) == shuffles[0]
    assert len(set(map(tuple, shuffles))) >= min(programs, 6)


@triton.jit
def add_rows(rows, total, WIDTH: tl.constexpr):
    columns = tl.arange(0, WIDTH)
    tl.atomic_add(total + columns, tl.load(rows + tl.program_id(0) * WIDTH + columns))


@THREADS
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_float_atomics_round_as_if_in_order(threads, dtype):
    rows = torch.randn(3000, 64, generator=torch.Generator().manual_seed(0)).to(dtype)
    total, expected = torch.zeros(2, 64, dtype=dtype).clone().unbind()
    for row in rows:
        expected += row
    with tilesan.checking(threads=threads):
        add_rows[(len(rows),)](rows, total, 64)
    assert torch.equal(total, expected)


@triton.jit
def count_down(flags, order):
    """Each program waits for the one after it."""
    me = tl.program_id(0)
    if me + 1 < tl.num_programs(0):
        while tl.atomic_cas(flags + me + 1, 1, 1) != 1:
            pass
    tl.store(order + me, tl.atomic_add(order + tl.num_programs(0), 1))
    tl.atomic_xchg(flags + me, 1)


def test_a_program_may_wait_for_a_later_one():
    flags, order = torch.zeros(100, dtype=torch.int32), torch.zeros(101, dtype=torch.int32)
    with tilesan.checking():
        count_down[(100,)](flags, order)
    assert order[:100].tolist() == list(reversed(range(100)))


@triton.jit
def say(x):
    tl.device_print("hello")
    tl.device_print("x", tl.load(x + tl.arange(0, 2)))
    tl.device_print("pair", tl.program_id(0) - 1, 255, hex=False)
    tl.device_print("bits", tl.program_id(0) + 10, hex=True)


@THREADS
def test_printed_lines_look_like_a_gpus_and_come_in_order(threads, capsys):
    with tilesan.checking(threads=threads):
        say[(2,)](torch.tensor([0.5, -2.0]))
    assert capsys.readouterr().out.splitlines() == [
        f"pid ({program}, 0, 0) {rest}"
        for program in range(2)
        for rest in (
            "hello",
            "idx (0) x: 0.500000",
            "idx (1) x: -2.000000",
            f"idx () pair: (operand 0) {program - 1}",
            "idx () pair: (operand 1) 255",
            f"idx () bits: 0x{program + 10:08x}",
        )
    ]


@triton.jit
def count_then_take_ticket(counter, work):
    me, done = tl.program_id(0), 0
    while done < tl.load(work + me):
        done += 1
    tl.store(work + me, tl.atomic_add(counter, 1))


def test_a_long_loop_is_no_wait():
    work = torch.tensor([70_000, 2, 1000, 2], dtype=torch.int32)
    with tilesan.checking():
        count_then_take_ticket[(4,)](torch.zeros(1, dtype=torch.int32), work)
    assert work.tolist() == [0, 1, 2, 3]


def test_a_grid_that_cuda_refuses_is_not_called_clean():
    counter, tickets = torch.zeros(1, dtype=torch.int32), torch.empty(65_536, dtype=torch.int32)
    with tilesan.checking():
        take_tickets[(1, 65_535)](counter, tickets)
        with pytest.raises(tilesan.UncheckedKernel, match="at most 65,535 programs along y"):
            take_tickets[(1, 65_536)](counter, tickets)
