"""`out-of-bounds` and `out-of-view`, by example, for each way that a kernel can reach memory."""

from collections import namedtuple

import pytest
import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

from accesses import HAS_BLOCK_POINTERS, assert_says, findings_of, line_of, refusal_of, touch

OUT, OUTSIDE = "out-of-bounds", "out-of-view"
pytest_plugins = ["access_fixtures"]
pytestmark = pytest.mark.usefixtures("tile_form")


@triton.jit
def blocks(x_ptr, start, n, sink_ptr, HOW: tl.constexpr, BLOCK: tl.constexpr = 32):
    offsets = start + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    touch(x_ptr + offsets, offsets < n, HOW, sink_ptr)


def test_the_last_element_is_in_bounds(memory, how, sink):
    x = memory.zeros(100)
    assert findings_of(lambda: blocks[(4,)](x, 0, 100, sink, how)) == []
    assert x.tolist() == [how != "load"] * 100


def test_one_lane_past_the_end(memory, how, sink):
    x = memory.zeros(100)
    finding = refusal_of(lambda: blocks[(4,)](x, 0, 101, sink, how))
    assert_says(finding, OUT, line_of(touch, how), "x_ptr", [400, 403], (3, 0, 0), lane=[4])
    assert finding.message == f"{how} of 1 lane past the end of `x_ptr`"
    assert not x[96:].any(), "the good lanes of a refused access are refused with it"


def test_lanes_before_the_start(memory, how, sink):
    x = memory.zeros(100)
    finding = refusal_of(lambda: blocks[(1,)](x, -2, 100, sink, how))
    assert_says(finding, OUT, line_of(touch, how), "x_ptr", [-8, -1], lane=[0], lanes=2)
    assert not x.any()


@pytest.mark.parametrize("threads", [1, 2])
def test_the_first_whole_program_past_the_end_is_named(memory, how, sink, threads):
    x = memory.zeros(96)
    finding = refusal_of(lambda: blocks[(50,)](x, 0, 9999, sink, how), threads=threads)
    assert_says(finding, OUT, line_of(touch, how), "x_ptr", [384, 511], (3, 0, 0), lanes=32)


def test_masked_programs_past_the_end_are_silent(memory, how, sink):
    x = memory.zeros(96)
    assert findings_of(lambda: blocks[(50,)](x, 0, 96, sink, how)) == []


def test_programs_are_named_on_three_axes(memory, how, sink):
    @triton.jit
    def cube(x_ptr, sink_ptr, HOW: tl.constexpr):
        row = tl.program_id(0) + 2 * tl.program_id(1) + 6 * tl.program_id(2)
        touch(x_ptr + row * 4 + tl.arange(0, 4), True, HOW, sink_ptr)

    x = memory.zeros(11, 4)
    finding = refusal_of(lambda: cube[(2, 3, 4)](x, sink, how))
    assert_says(finding, OUT, line_of(touch, how), "x_ptr", [176, 191], (1, 2, 1))


def test_an_overrun_into_another_argument(memory, how):
    x, neighbour = memory.zeros(16), memory.zeros(64, gap=0)
    assert neighbour.data_ptr() == x.data_ptr() + x.nbytes
    finding = refusal_of(lambda: blocks[(1,)](x, 0, 32, neighbour, how))
    assert_says(finding, OUT, line_of(touch, how), "x_ptr", [64, 127], lane=[16])
    assert not neighbour.any()


def test_keep_going_drops_only_the_bad_lanes_and_counts_them_once(memory, how, sink):
    x = memory.zeros(100)
    (finding,) = findings_of(lambda: blocks[(6,)](x, 0, 9999, sink, how), keep_going=True)
    assert_says(finding, OUT, line_of(touch, how), "x_ptr", [400, 511], (3, 0, 0), count=3)
    assert x.tolist() == [how != "load"] * 100


def test_keep_going_reads_nothing_from_outside(memory, sink):
    x = memory.zeros(20).fill_(1)
    assert len(findings_of(lambda: blocks[(1,)](x, -4, 99, sink, "load"), keep_going=True)) == 1
    assert sink.item() == 20


@pytest.mark.parametrize("flag", [True, False])
@pytest.mark.parametrize("is_constant", [True, False])
def test_a_python_bool_as_mask(memory, how, sink, flag, is_constant):
    @triton.jit
    def flagged(x_ptr, flag, sink_ptr, HOW: tl.constexpr):
        touch(x_ptr + tl.arange(0, 8), flag, HOW, sink_ptr)

    def launch():
        flagged[(1,)](x, tl.constexpr(flag) if is_constant else flag, sink, how)

    x = memory.zeros(6)
    if flag:
        assert_says(refusal_of(launch), OUT, line_of(touch, how), "x_ptr", [24, 31])
    else:
        assert findings_of(launch) == []
    assert not x.any()


def test_a_loaded_index(memory, how, sink):
    @triton.jit
    def indirect(x_ptr, rows_ptr, sink_ptr, HOW: tl.constexpr):
        rows = tl.load(rows_ptr + tl.arange(0, 4))[:, None]
        touch(x_ptr + rows * 8 + tl.arange(0, 8)[None, :], rows != -100, HOW, sink_ptr)

    x, rows = memory.zeros(5, 8), torch.tensor([4, -100, 5, 0])
    finding = refusal_of(lambda: indirect[(1,)](x, rows, sink, how))
    assert_says(finding, OUT, line_of(touch, how), "x_ptr", [160, 191], lane=[2, 0], lanes=8)
    assert not x.any()


def test_each_lane_of_a_select_keeps_its_own_argument(memory, how, sink):
    @triton.jit
    def either(x_ptr, y_ptr, sink_ptr, HOW: tl.constexpr):
        offsets = tl.arange(0, 8)
        touch(tl.where(offsets % 2 == 0, x_ptr, y_ptr) + offsets, True, HOW, sink_ptr)

    x, y = memory.zeros(7), memory.zeros(7)
    finding = refusal_of(lambda: either[(1,)](x, y, sink, how))
    assert_says(finding, OUT, line_of(touch, how), "y_ptr", [28, 31], lane=[7])


# Arguments of other kinds

Pair = namedtuple("Pair", "keys values")


@pytest.mark.parametrize(
    ("pack", "name"), [(lambda *items: items, "tensors[1][1]"), (Pair, "tensors[1].values")]
)
def test_a_tensor_in_a_tuple(memory, how, sink, pack, name):
    @triton.jit
    def unpack(tensors, sink_ptr, HOW: tl.constexpr):
        touch(tensors[1][1] + tl.arange(0, 8), True, HOW, sink_ptr)

    large, small = memory.zeros(8), memory.zeros(7)
    finding = refusal_of(lambda: unpack[(1,)]((1, pack(large, small)), sink, how))
    assert_says(finding, OUT, line_of(touch, how), name, [28, 31])
    assert not small.any()


@pytest.mark.parametrize("size", [40, 41, 43])
def test_a_reinterpreted_tensor_keeps_its_bytes(memory, how, sink, size):
    raw = memory.zeros(size, dtype=torch.uint8)
    words = triton.reinterpret(raw, tl.int32)
    finding = refusal_of(lambda: blocks[(1,)](words, 0, 11, sink, how))
    assert_says(finding, OUT, line_of(touch, how), "x_ptr", [40, 43], lane=[10])
    assert not raw.any()
    assert findings_of(lambda: blocks[(1,)](words, 0, 10, sink, how)) == []


@triton.jit
def words_of(x_ptr, sink_ptr, HOW: tl.constexpr):
    touch(x_ptr.to(tl.pointer_type(tl.int32)) + tl.arange(0, 4), True, HOW, sink_ptr)


@pytest.mark.parametrize("size", [13, 14, 15])
def test_a_word_that_straddles_the_end(memory, how, sink, size):
    x = memory.zeros(size, dtype=torch.uint8)
    finding = refusal_of(lambda: words_of[(1,)](x, sink, how))
    assert_says(finding, OUT, line_of(touch, how), "x_ptr", [12, 15], lane=[3], lanes=1)
    assert not x.any()


def test_a_word_that_straddles_the_end_of_a_view(memory, how, sink):
    x = memory.zeros(16, dtype=torch.uint8)[:15]
    (finding,) = findings_of(lambda: words_of[(1,)](x, sink, how))
    assert_says(finding, OUTSIDE, line_of(touch, how), "x_ptr", [12, 15], lane=[3])


# Atomics that are not one plain instruction


@triton.jit
def extreme(x_ptr, values_ptr, n, LARGEST: tl.constexpr):
    offsets = tl.arange(0, 4)
    values = tl.load(values_ptr + offsets)
    if LARGEST:
        tl.atomic_max(x_ptr + offsets, values, offsets < n)  # True
    else:
        tl.atomic_min(x_ptr + offsets, values, offsets < n)  # False


@pytest.mark.parametrize("largest", [True, False])
@pytest.mark.parametrize("values", [[5, -5, 1, 1], [5, -5, -1, -1], [5, -5, -1, 1]])
def test_a_float_extreme_is_one_access_whatever_the_signs(memory, largest, values):
    x, values = memory.zeros(2), torch.tensor(values, dtype=torch.float32)
    finding = refusal_of(lambda: extreme[(1,)](x, values, 4, largest))
    assert_says(finding, OUT, line_of(extreme, largest), "x_ptr", [8, 15], lane=[2], lanes=2)
    assert not x.any()
    assert findings_of(lambda: extreme[(1,)](x, values, 2, largest)) == []
    assert x.tolist() == ([5, 0] if largest else [0, -5])


def test_a_scalar_compare_and_swap(memory):
    @triton.jit
    def lock(locks_ptr):
        while tl.atomic_cas(locks_ptr + tl.program_id(0), 0, 1) != 0:  # here
            pass

    locks = memory.zeros(3, dtype=torch.int32)
    finding = refusal_of(lambda: lock[(4,)](locks))
    assert_says(finding, OUT, line_of(lock, "here"), "locks_ptr", [12, 15], (3, 0, 0), lane=[])


# Descriptors and block pointers


@triton.jit
def through_descriptor(descriptor, sink_ptr, HOW: tl.constexpr):
    corner = [tl.program_id(0) * 4, 0]
    ones = tl.full([4, 8], 1, tl.float32)
    if HOW == "load":
        tl.store(sink_ptr, tl.sum(descriptor.load(corner)))  # load
    elif HOW == "store":
        descriptor.store(corner, ones)  # store
    else:
        descriptor.atomic_add(corner, ones)  # atomic


@triton.jit
def describe(x_ptr, rows, sink_ptr, HOW: tl.constexpr):
    through_descriptor(tl.make_tensor_descriptor(x_ptr, [rows, 4], [4, 1], [4, 8]), sink_ptr, HOW)


def launch_descriptor(argument, x, rows, sink, how):
    if argument == "descriptor":
        through_descriptor[(3,)](TensorDescriptor(x, [rows, 4], [4, 1], [4, 8]), sink, how)
    else:
        describe[(3,)](x, rows, sink, how)


host_and_device = pytest.mark.parametrize(
    "argument", ["descriptor", "x_ptr"], ids=["host", "device"]
)


@host_and_device
def test_a_descriptor_masks_its_overhang(memory, how, sink, argument):
    x = memory.zeros(6, 4)
    assert findings_of(lambda: launch_descriptor(argument, x, 6, sink, how)) == []
    assert x.ravel().tolist() == [how != "load"] * 24


@host_and_device
def test_a_descriptor_that_is_larger_than_its_tensor(memory, how, sink, argument):
    x = memory.zeros(6, 4)
    finding = refusal_of(lambda: launch_descriptor(argument, x, 7, sink, how))
    line = line_of(through_descriptor, how)
    assert_says(finding, OUT, line, argument, [96, 111], (1, 0, 0), lane=[2, 0], lanes=4)
    assert not x[4:].any()


@pytest.mark.skipif(not HAS_BLOCK_POINTERS, reason="this Triton has no block pointers")
@pytest.mark.filterwarnings("ignore:tl.make_block_ptr is deprecated")
@pytest.mark.parametrize("how", ["load", "store"])
@pytest.mark.parametrize(
    ("checked", "rows", "bytes", "lane"),
    [
        ((0, 1), 6, None, None),
        ((0, 1), 7, [72, 83], [2, 0]),
        ((0,), 6, [72, 75], [1, 3]),
        ((1,), 6, [72, 95], [2, 0]),
    ],
)
def test_a_block_pointer_masks_the_checked_axes(memory, how, sink, checked, rows, bytes, lane):
    @triton.jit
    def second_block(x_ptr, rows, sink_ptr, HOW: tl.constexpr, CHECKED: tl.constexpr):
        block = tl.make_block_ptr(x_ptr, [rows, 3], [3, 1], [0, 0], [4, 4], [1, 0])
        block = tl.advance(block, [4, 0])
        if HOW == "load":
            tile = tl.load(block, boundary_check=CHECKED, padding_option="zero")  # load
            tl.store(sink_ptr, tl.sum(tile))
        else:
            tl.store(block, tl.full([4, 4], 1, tl.float32), boundary_check=CHECKED)  # store

    def launch():
        second_block[(1,)](x, rows, sink, how, checked)

    x = memory.zeros(6, 3)
    if bytes:
        assert_says(refusal_of(launch), OUT, line_of(second_block, how), "x_ptr", bytes, lane=lane)
    else:
        assert findings_of(launch) == []
    assert x.sum() == (6 if how == "store" and not bytes else 0)


# Pointers cast from integers


@triton.jit
def from_table(table_ptr, n, sink_ptr, HOW: tl.constexpr):
    base = tl.load(table_ptr + tl.program_id(0)).to(tl.pointer_type(tl.float32))
    offsets = tl.arange(0, 16)
    touch(base + offsets, offsets < n, HOW, sink_ptr)


def test_an_address_is_held_to_the_storage_that_it_is_in(memory, how, sink):
    x, y, neighbour = memory.zeros(12), memory.zeros(8), memory.zeros(8, gap=0)
    table = torch.tensor([each.data_ptr() for each in (x, y, neighbour)])
    finding = refusal_of(lambda: from_table[(2,)](table, 10, sink, how))
    assert_says(finding, OUT, line_of(touch, how), None, [32, 39], (1, 0, 0), lane=[8])
    assert not y.any() and not neighbour.any()
    assert findings_of(lambda: from_table[(3,)](table, 8, sink, how)) == []
    assert neighbour.tolist() == [how != "load"] * 8


def test_each_lane_has_its_own_address(memory, how, sink):
    @triton.jit
    def scattered(table_ptr, sink_ptr, HOW: tl.constexpr):
        addresses = tl.load(table_ptr + tl.arange(0, 2))
        touch(addresses.to(tl.pointer_type(tl.float32)) + 3, True, HOW, sink_ptr)

    x, y = memory.zeros(4), memory.zeros(3)
    table = torch.tensor([x.data_ptr(), y.data_ptr()])
    finding = refusal_of(lambda: scattered[(1,)](table, sink, how))
    assert_says(finding, OUT, line_of(touch, how), None, [12, 15], lane=[1], lanes=1)
    assert not x.any()


def test_an_address_in_no_tensor(memory, how, sink):
    x = memory.zeros(16)
    for address in (0, x.data_ptr() + 256):
        table = torch.tensor([address])
        finding = refusal_of(lambda table=table: from_table[(1,)](table, 2, sink, how))
        line = line_of(touch, how)
        assert_says(finding, OUT, line, None, [address, address + 7], lanes=2)
        assert "outside every live tensor" in finding.message


def test_an_argument_cast_to_an_integer_and_back(memory, how, sink):
    @triton.jit
    def round_trip(x_ptr, sink_ptr, HOW: tl.constexpr):
        base = (x_ptr.to(tl.int64) + 16).to(tl.pointer_type(tl.float32))
        touch(base + tl.arange(0, 8), True, HOW, sink_ptr)

    x = memory.zeros(11)
    finding = refusal_of(lambda: round_trip[(1,)](x, sink, how))
    assert_says(finding, OUT, line_of(touch, how), "x_ptr", [44, 47], lane=[7])


# Views


@triton.jit
def matrix(x_ptr, rows, columns, row_stride, column_stride, sink_ptr, HOW: tl.constexpr):
    i, j = tl.arange(0, 8)[:, None], tl.arange(0, 8)[None, :]
    touch(x_ptr + i * row_stride + j * column_stride, (i < rows) & (j < columns), HOW, sink_ptr)


VIEWS = {
    "sliced": lambda base: base[1:5, 2:7],
    "transposed": lambda base: base[1:5, 2:7].T,
    "stepped": lambda base: base[1:7:2, ::3],
    "expanded": lambda base: base[2, 1:6].expand(7, 5),
    "overlapping": lambda base: base.ravel()[:14].unfold(0, 5, 3),
    "interleaved": lambda base: base.as_strided((3, 3), (3, 2), 9),
}


@pytest.mark.parametrize("name", VIEWS)
def test_a_view_holds_its_own_elements(memory, how, sink, name):
    x = VIEWS[name](memory.zeros(8, 8))
    assert findings_of(lambda: matrix[(1,)](x, *x.shape, *x.stride(), sink, how)) == []


@pytest.mark.parametrize(
    ("name", "lane", "bytes"),
    [
        ("sliced", [1, 0], [20, 63]),
        ("transposed", [1, 1], [20, 63]),
        ("stepped", [0, 1], [4, 35]),
        ("expanded", [1, 0], [20, 139]),
        ("overlapping", [2, 4], [56, 79]),
        ("interleaved", [0, 1], [4, 7]),
    ],
)
def test_a_view_taken_as_contiguous_is_a_warning(memory, how, sink, name, lane, bytes):
    base = memory.zeros(8, 8)
    x = VIEWS[name](base)
    (finding,) = findings_of(lambda: matrix[(1,)](x, *x.shape, x.shape[1], 1, sink, how))
    line = line_of(touch, how)
    assert_says(finding, OUTSIDE, line, "x_ptr", bytes, lane=lane, severity="warning")
    assert base.sum() == (how != "load") * x.numel(), "the access still happens"


def test_a_row_in_the_gap_between_two_batches(memory, how, sink):
    x = memory.zeros(4, 4, 4)[:, :3, :2]
    assert findings_of(lambda: matrix[(1,)](x, 3, 2, 4, 1, sink, how)) == []
    (finding,) = findings_of(lambda: matrix[(1,)](x, 4, 2, 4, 1, sink, how))
    assert_says(finding, OUTSIDE, line_of(touch, how), "x_ptr", [48, 55], lane=[3, 0], lanes=2)


def test_bytes_count_from_the_view_and_bounds_from_its_storage(memory, how, sink):
    x = memory.zeros(20)[10:15]
    (finding,) = findings_of(lambda: blocks[(1,)](x, -10, 5, sink, how))
    assert_says(finding, OUTSIDE, line_of(touch, how), "x_ptr", [-40, -1], lanes=10)
    finding = refusal_of(lambda: blocks[(1,)](x, 0, 11, sink, how))
    assert_says(finding, OUT, line_of(touch, how), "x_ptr", [40, 43], lanes=1)


def test_an_expanded_tensor_has_only_its_storage(memory, how, sink):
    x = memory.zeros(1).expand(32)
    finding = refusal_of(lambda: blocks[(1,)](x, 0, 32, sink, how))
    assert_says(finding, OUT, line_of(touch, how), "x_ptr", [4, 127], lane=[1])


def test_an_empty_tensor(how, sink):
    x = torch.empty(0)
    assert findings_of(lambda: blocks[(1,)](x, 0, 0, sink, how)) == []
    finding = refusal_of(lambda: blocks[(1,)](x, 0, 2, sink, how))
    assert_says(finding, OUT, line_of(touch, how), "x_ptr", [0, 7])


def test_an_empty_view(memory, how, sink):
    x = memory.zeros(8)[4:4]
    assert findings_of(lambda: blocks[(1,)](x, 0, 0, sink, how)) == []
    (finding,) = findings_of(lambda: blocks[(1,)](x, 0, 2, sink, how))
    assert_says(finding, OUTSIDE, line_of(touch, how), "x_ptr", [0, 7])


# Dead loads


@triton.jit
def discard(x_ptr, out_ptr, USE: tl.constexpr):
    x = tl.load(x_ptr + tl.arange(0, 8), volatile=USE == "volatile")  # here
    total = tl.sum(x * 2)
    if USE == "deselected":
        tl.store(out_ptr, tl.where(False, total, 0.0))
    if USE == "masked off":
        tl.store(out_ptr, total, mask=False)
    if USE == "idle branch":
        sign = 1
        if total < 0:
            sign = -1
        tl.store(out_ptr, tl.where(False, sign, 0))
    if USE == "choosing branch":
        sign = 1
        if total < 0:
            sign = -1
        tl.store(out_ptr, sign)
    if USE == "early return":
        if total != 0:
            return
        tl.store(out_ptr, 1)
    if USE == "stored":
        tl.store(out_ptr, total)
    if USE == "branched on" and total == 0:
        tl.store(out_ptr, 1)


@pytest.mark.parametrize("use", ["none", "deselected", "masked off", "idle branch"])
def test_a_dead_load_is_a_warning(memory, sink, use):
    x = memory.zeros(6)
    (finding,) = findings_of(lambda: discard[(1,)](x, sink, use))
    assert_says(finding, OUT, line_of(discard, "here"), "x_ptr", [24, 31], severity="warning")


@pytest.mark.parametrize(
    "use", ["stored", "branched on", "choosing branch", "early return", "volatile"]
)
def test_a_load_that_the_compiler_keeps_is_an_error(memory, sink, use):
    x = memory.zeros(6)
    finding = refusal_of(lambda: discard[(1,)](x, sink, use))
    assert_says(finding, OUT, line_of(discard, "here"), "x_ptr", [24, 31])
