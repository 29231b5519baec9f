"""Operations that the H100's recording lacks, since that GPU or its Triton does."""

import pytest
import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

import tilesan

needs_polls = pytest.mark.skipif(not hasattr(tl, "atomic_poll"), reason="this Triton is too old")


@triton.jit
def hand_over(flag, data, out):
    if tl.program_id(0) == 0:
        tl.store(out, tl.atomic_poll(flag, 1).to(tl.int32))
        tl.store(out + 1, tl.atomic_load(data))
    else:
        tl.atomic_store(data, 42)
        tl.atomic_store(flag, 1)


@needs_polls
def test_a_poll_waits_for_a_later_programs_atomic_store():
    flag, data, out = (torch.zeros(size, dtype=torch.int32) for size in (1, 1, 2))
    with tilesan.checking():
        hand_over[(2,)](flag, data, out)
    assert out.tolist() == [1, 42]


@triton.jit
def wait_briefly(flag, out):
    tl.store(out, tl.atomic_poll(flag, 1, timeout_ns=50_000).to(tl.int32))


@needs_polls
@pytest.mark.parametrize("is_set", [0, 1])
def test_a_poll_with_a_timeout_says_whether_it_saw_the_value(is_set):
    flag, out = torch.full((1,), is_set, dtype=torch.int32), torch.full((1,), 7, dtype=torch.int32)
    with tilesan.checking():
        wait_briefly[(1,)](flag, out)
    assert out.item() == is_set


@triton.jit
def move_one(source, target, read_at, write_at):
    tl.atomic_store(target + write_at, tl.atomic_load(source + read_at))


@needs_polls
@pytest.mark.parametrize(("indices", "argument"), [((4, 0), "source"), ((0, 4), "target")])
def test_atomic_loads_and_stores_are_held_to_their_bounds(indices, argument):
    source, target = torch.ones(4, dtype=torch.int32), torch.zeros(4, dtype=torch.int32)
    with tilesan.checking(), pytest.raises(tilesan.KernelFault) as caught:
        move_one[(1,)](source, target, *indices)
    assert (caught.value.finding.argument, caught.value.finding.bytes) == (argument, [16, 19])
    assert not target.any()


@triton.jit
def move_rows(source, target, rows_ptr, column):
    lanes = tl.arange(0, 8)
    rows = source.gather(tl.load(rows_ptr + lanes), column)
    target.scatter(rows, 14 - 2 * lanes, 0)


def test_descriptors_gather_and_scatter_rows_within_their_shapes():
    source, target = torch.arange(1.0, 241).view(10, 24), torch.full((12, 16), -1.0)
    rows = torch.tensor([3, 9, 0, 10, 5, 5, 1, 7], dtype=torch.int32)
    descriptors = [TensorDescriptor.from_tensor(each, [1, 16]) for each in (source, target)]
    with tilesan.checking() as report:
        move_rows[(1,)](*descriptors, rows, 16)
    gathered = torch.nn.functional.pad(source, (0, 8, 0, 1))[rows.long(), 16:]
    assert torch.equal(target[0::2], gathered[2:].flip(0))
    assert (target[1::2] == -1).all() and not report.findings
