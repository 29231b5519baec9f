"""Misaligned accesses, descriptors and false hints, each beside a twin that is silent."""

import re

import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

import tilesan

pytest_plugins = ["access_fixtures"]
pytestmark = pytest.mark.usefixtures("tile_form")

HAS_BLOCK_POINTERS = tuple(map(int, triton.__version__.split(".")[:2])) < (3, 9)
SILENT, WARNING, ERROR = [], ["warning"], ["error"]


def findings(kernel, *arguments, grid=1, **options):
    with tilesan.checking(keep_going=True) as report:
        kernel[(grid,)](*arguments, **options)
    assert report.launches == 1 and not report.unchecked
    return report.findings


def verdict(kernel, *arguments, **options):
    found = findings(kernel, *arguments, **options)
    assert {finding.kind for finding in found} <= {"misaligned"}
    return [finding.severity for finding in found]


def line_of(kernel, text):
    (index,) = (i for i, line in enumerate(kernel.raw_src) if text in line)
    return kernel.starting_line_number + index


def integers(*values):
    return torch.tensor(values, dtype=torch.int32)


@pytest.fixture
def x():
    return torch.zeros(1 << 14)


@triton.jit
def touch(pointers, mask, sink, HOW: tl.constexpr):
    if HOW == "load":
        tl.store(sink, tl.sum(tl.load(pointers, mask, 0).to(tl.float32)))
    elif HOW == "store":
        tl.store(pointers, 1, mask)
    elif HOW == "atomic":
        tl.atomic_add(pointers, 1, mask)
    else:
        tl.load(pointers, mask, 0)


# Single lanes


@triton.jit
def words(raw, sink, start, stride, active, HOW: tl.constexpr):
    lanes = tl.arange(0, 4)
    pointers = (raw + start + lanes * stride).to(tl.pointer_type(tl.int32))
    touch(pointers, lanes < active, sink, HOW)


@pytest.mark.parametrize(
    ("start", "stride", "active", "bad"),
    [(4, 8, 4, None), (2, 4, 4, ((0,), 4)), (0, 6, 4, ((1,), 2)), (0, 6, 1, None), (3, 4, 0, None)],
)
def test_an_active_lane_must_be_aligned_to_its_size(start, stride, active, bad, how, sink):
    found = findings(words, torch.zeros(64, dtype=torch.uint8), sink, start, stride, active, how)
    expected = [("misaligned", "error", "raw", *bad)] if bad else []
    assert [(f.kind, f.severity, f.argument, tuple(f.lane), f.lanes) for f in found] == expected


@pytest.mark.parametrize(("skipped", "start", "expected"), [(1, 0, ERROR), (1, 3, SILENT)])
def test_the_tensors_own_start_counts(skipped, start, expected, sink):
    raw = torch.zeros(64, dtype=torch.uint8)[skipped:]
    assert verdict(words, raw, sink, start, 4, 4, "load") == expected


def test_a_misaligned_store_raises_and_changes_nothing(sink):
    raw = torch.zeros(64, dtype=torch.uint8)
    with tilesan.checking(), pytest.raises(tilesan.KernelFault, match="misaligned"):
        words[(1,)](raw, sink, 0, 6, 4, "store")
    assert not raw.any()


def test_a_dead_load_is_a_warning(sink):
    assert verdict(words, torch.zeros(64, dtype=torch.uint8), sink, 2, 4, 4, "dead") == WARNING


def test_a_lane_that_is_out_of_bounds_is_only_that(sink):
    found = findings(words, torch.zeros(64, dtype=torch.uint8), sink, 62, 4, 4, "load")
    assert [finding.kind for finding in found] == ["out-of-bounds"]


@triton.jit
def through_table(table, sink):
    pointers = tl.load(table + tl.arange(0, 2)).to(tl.pointer_type(tl.float32))
    tl.store(sink, tl.sum(tl.load(pointers[:, None] + tl.arange(0, 4)[None, :])))


@pytest.mark.parametrize(("shift", "expected"), [(4, SILENT), (2, ERROR)])
def test_a_pointer_made_from_an_integer(shift, expected, sink):
    first, second = torch.zeros(8), torch.zeros(8)
    table = torch.tensor([first.data_ptr(), second.data_ptr() + shift])
    assert verdict(through_table, table, sink) == expected


# Descriptors. An H100 faults on each of these errors, or gives wrong results for a stride.


@triton.jit
def use_descriptor(blocks, sink, row, column, HOW: tl.constexpr):
    ones = tl.full([2, 16], 1, blocks.dtype)
    if HOW == "load":
        tl.store(sink, tl.sum(blocks.load([row, column])))
    elif HOW == "store":
        blocks.store([row, column], ones)
    elif HOW == "atomic":
        blocks.atomic_add([row, column], ones)
    else:
        blocks.load([row, column])


@triton.jit
def described(x, sink, HOW: tl.constexpr, base=0, rows=4, stride=64, row=0, column=0):
    blocks = tl.make_tensor_descriptor(x + base, [rows, 64], [stride, 1], [2, 16])
    use_descriptor(blocks, sink, row, column, HOW)


@pytest.mark.parametrize(
    "fields",
    [{"base": 4}, {"stride": 68}, {"stride": 65, "rows": 1}, {"row": 3}, {"column": -4}],
    ids=str,
)
def test_an_aligned_descriptor_is_silent(fields, x, sink):
    assert verdict(described, x, sink, "load", **fields) == SILENT


@pytest.mark.parametrize(
    ("fields", "word"),
    [({"base": 2}, "base"), ({"stride": 66}, "stride"), ({"column": 2}, "block")],
    ids=str,
)
def test_a_descriptor_needs_16_bytes(fields, word, how, x, sink):
    (found,) = findings(described, x, sink, how, **fields)
    assert (found.kind, found.severity, found.argument) == ("misaligned", "error", "x")
    assert word in found.message
    assert (found.line == line_of(described, "make_tensor_descriptor")) == (word != "block")


def test_a_block_outside_the_tensor_must_be_aligned_too(x, sink):
    assert verdict(described, x, sink, "load", column=1002) == ERROR


def test_a_descriptor_that_is_not_used_is_not_judged(x, sink):
    assert verdict(described, x, sink, "dead", base=2, column=2) == SILENT


@pytest.mark.parametrize(
    ("dtype", "column", "expected"),
    [(torch.float32, 4, SILENT), (torch.float16, 4, ERROR), (torch.float16, 8, SILENT)],
)
def test_a_host_descriptors_block(dtype, column, expected, sink):
    blocks = TensorDescriptor.from_tensor(torch.zeros(4, 64, dtype=dtype), [2, 16])
    assert verdict(use_descriptor, blocks, sink, 0, column, "load") == expected


def test_a_host_descriptor_that_was_changed(x, sink):
    blocks = TensorDescriptor.from_tensor(x.view(-1, 64)[:4], [2, 16])
    blocks.base = x[2:]
    assert verdict(use_descriptor, blocks, sink, 0, 0, "load") == ERROR


# Hints


@triton.jit
def row(x, sink, stride, n, HOW: tl.constexpr = "load"):
    columns = tl.arange(0, 256)
    start = tl.multiple_of(tl.program_id(0) * stride, 16)
    touch(x + start + columns, columns < n, sink, HOW)


@pytest.mark.parametrize(
    ("stride", "n", "warps", "expected"),
    [
        (272, 256, 1, SILENT),
        (257, 256, 1, ERROR),
        (258, 256, 1, ERROR),
        (260, 256, 1, WARNING),  # four lanes fill the widest vector
        (257, 256, 4, ERROR),
        (258, 256, 4, WARNING),  # a thread holds only two
        (257, 256, 8, WARNING),
        (257, 250, 1, WARNING),  # the mask may change at any lane
        (257, 0, 1, WARNING),
    ],
)
def test_a_false_hint_is_an_error_if_it_misaligns_a_vector(
    stride, n, warps, expected, how, x, sink
):
    assert verdict(row, x, sink, stride, n, how, grid=2, num_warps=warps) == expected


def test_the_error_names_the_hint_and_the_access(x, sink):
    (found,) = findings(row, x, sink, 257, 256, "store", grid=4, num_warps=1)
    assert (found.line, found.argument) == (line_of(row, "multiple_of"), "x")
    assert (tuple(found.program), found.count) == ((1, 0, 0), 3)
    assert line_of(touch, "tl.store(pointers") in [place.line for place in found.related]


def test_a_base_that_is_not_known_to_be_aligned_is_not_vectorised(x, sink):
    assert verdict(row, x[1:], sink, 257, 256, grid=2, num_warps=1) == WARNING


def test_a_hint_for_dead_code_is_dropped_with_it(x, sink):
    assert verdict(row, x, sink, 257, 256, "dead", grid=2, num_warps=1) == SILENT


@triton.jit
def hinted_dead_load(x):
    tl.multiple_of(tl.load(x + 100), 16)


def test_a_hint_keeps_no_load_alive():
    (found,) = findings(hinted_dead_load, integers(0))
    assert (found.kind, found.severity) == ("out-of-bounds", "warning")


@triton.jit
def hinted_pointer(x, sink, start, MULTIPLE: tl.constexpr):
    touch(tl.multiple_of(x + start, MULTIPLE) + tl.arange(0, 512), True, sink, "store")


@pytest.mark.parametrize(
    ("start", "multiple", "expected"),
    [(4, 16, SILENT), (2, 16, ERROR), (2, 8, SILENT), (4, 32, WARNING), (64, 256, SILENT)],
)
def test_a_hint_on_a_pointer_counts_bytes(start, multiple, expected, x, sink):
    assert verdict(hinted_pointer, x, sink, start, multiple) == expected


@triton.jit
def hinted_rows(x, sink, stride, FIRST: tl.constexpr):
    pointers = x + tl.arange(0, 16)[:, None] * stride + tl.arange(0, 32)[None, :]
    for _ in range(3):
        touch(tl.multiple_of(pointers + 0, [FIRST, 16]), True, sink, "store")
        touch(tl.multiple_of(pointers + stride, [FIRST, 16]), True, sink, "store")
        pointers += 32


@pytest.mark.parametrize("first", [1, 16])
def test_a_hint_on_rows_speaks_of_where_each_starts(first, x, sink):
    assert verdict(hinted_rows, x, sink, 100, first) == SILENT
    # The compiler folds the first sum away, and its hint with it.
    assert verdict(hinted_rows, x, sink, 101, first) == ERROR + WARNING


@triton.jit
def wrapped(x, sink, m, stride, ACROSS: tl.constexpr):
    indices = tl.program_id(0) * 32 + tl.arange(0, 32)
    indices = tl.max_contiguous(tl.multiple_of(indices % m, 32), 32)
    others = tl.arange(0, 32)
    if ACROSS:
        touch(x + indices[:, None] * stride + others[None, :], True, sink, "load")
    else:
        touch(x + others[:, None] * stride + indices[None, :], True, sink, "load")


@pytest.mark.parametrize(
    ("m", "across", "expected"),
    [
        (64, True, SILENT),
        (64, False, SILENT),
        (50, True, WARNING),
        (52, False, WARNING),
        (50, False, ERROR),
    ],
)
def test_the_idiom_of_matmuls(m, across, expected, x, sink):
    assert verdict(wrapped, x, sink, m, 64, across, grid=2) == expected


@triton.jit
def listed(x, sink, indices, n, MULTIPLE: tl.constexpr, RUN: tl.constexpr):
    lanes = tl.arange(0, 128)
    index = tl.multiple_of(tl.load(indices + lanes, lanes < n, -1), MULTIPLE)
    touch(x + tl.max_contiguous(index, RUN), lanes < n, sink, "load")


@pytest.mark.parametrize(
    ("head", "multiple", "run", "expected"),
    [
        ([8, 9, 10, 11, 0, 1, 2, 3], 4, 4, SILENT),
        ([8, 9, 10, 11, 0, 1, 2, 3], 8, 8, WARNING),
        ([8, 9, 10, 11, 1, 2, 3, 4], 4, 4, ERROR),
        ([8, 9, 10, 11, 1, 2, 3, 4], 1, 4, SILENT),
        ([8, 9, 10, 0, 1, 2, 3, 4], 4, 4, ERROR),
        ([0, 1, 2, 3, 4, 5, 6, 7], 8, 1, SILENT),
        ([0, 1, 2, 3, 6, 7, 9, 10], 3, 1, WARNING),  # at the 16 that follows
    ],
)
def test_hints_on_loaded_indices(head, multiple, run, expected, x, sink):
    indices = integers(*head, *range(16, 24))
    assert verdict(listed, x, sink, indices, 16, multiple, run, num_warps=1) == expected


@triton.jit
def listed_rows(x, sink, starts):
    start = tl.multiple_of(tl.load(starts + tl.arange(0, 2)), 16)
    touch(x + start[:, None] + tl.arange(0, 256)[None, :], True, sink, "load")


@pytest.mark.parametrize(("second", "expected"), [(32, SILENT), (20, WARNING), (17, ERROR)])
def test_a_run_that_the_compiler_cannot_see_excuses_nothing(second, expected, x, sink):
    assert verdict(listed_rows, x, sink, integers(16, second)) == expected


@triton.jit
def grouped(out, size, DOWN: tl.constexpr, ALONG: tl.constexpr):
    lanes = tl.arange(0, 4)[:, None] * 100 + (tl.arange(0, 16) // size)[None, :]
    where = tl.arange(0, 4)[:, None] * 16 + tl.arange(0, 16)[None, :]
    tl.store(out + where, tl.max_constancy(lanes, [DOWN, ALONG]))


@pytest.mark.parametrize(
    ("size", "hint", "bad"),
    [(4, (1, 4), None), (8, (1, 4), None), (6, (1, 4), (0, 6)), (4, (2, 4), (1, 0))],
)
def test_constancy_is_judged_along_each_axis(size, hint, bad, x):
    found = findings(grouped, x, size, *hint)
    assert [(f.severity, tuple(f.lane)) for f in found] == ([("warning", bad)] if bad else [])


@triton.jit
def carried(x, sink, stride, step, STEP_IS_HINTED: tl.constexpr):
    pointers = x + tl.multiple_of(tl.program_id(0) * stride, 16) + tl.arange(0, 512)
    for turn in range(3):
        touch(pointers, True, sink, "store")
        pointers += tl.multiple_of(step + turn * step, 4) if STEP_IS_HINTED else step


@pytest.mark.parametrize(
    ("stride", "step", "is_hinted", "expected"),
    [(17, 16, False, ERROR), (17, 4, False, WARNING), (16, 4, True, SILENT), (16, 2, True, ERROR)],
)
def test_beliefs_go_round_loops(stride, step, is_hinted, expected, x, sink):
    assert verdict(carried, x, sink, stride, step, is_hinted, grid=2) == expected


@triton.jit
def two_hints(x, sink, harmless, harmful):
    columns = tl.multiple_of(harmful + 1, 16) + tl.arange(0, 32)
    rows = tl.multiple_of(harmless + tl.arange(0, 16), 16)
    touch(x + rows[:, None] * 64 + columns[None, :], True, sink, "load")


def test_the_hint_that_does_the_harm_is_blamed(x, sink):
    assert [(found.severity, found.line) for found in findings(two_hints, x, sink, 3, 2)] == [
        ("error", line_of(two_hints, "columns =")),
        ("warning", line_of(two_hints, "rows =")),
    ]


@triton.jit
def many_hints(out, value):
    for i in tl.static_range(1, 10):
        tl.store(out + i, tl.multiple_of(value + i, 16))


def test_many_false_hints_are_all_counted(x):
    (found,) = findings(many_hints, x, 3)
    assert (found.severity, found.count) == ("warning", 9)


@triton.jit
def through_blocks(x, sink, stride):
    start = tl.multiple_of(tl.program_id(0) * stride, 16)
    block = tl.make_block_ptr(x + start, [16, 32], [64, 1], [0, 0], [16, 32], [1, 0])
    tl.store(sink, tl.sum(tl.load(block, boundary_check=(0, 1))))


@pytest.mark.skipif(not HAS_BLOCK_POINTERS, reason="this Triton has no block pointers")
@pytest.mark.parametrize(("stride", "expected"), [(32, SILENT), (33, ERROR)])
def test_block_pointers_are_vectorised_too(stride, expected, x, sink):
    assert verdict(through_blocks, x, sink, stride, grid=2) == expected


@triton.jit
def ignored(x, sink, stride):
    start = tl.multiple_of(tl.program_id(0) * stride, 16)  # tilesan: ignore[misaligned]
    touch(x + start + tl.arange(0, 512), True, sink, "load")


def test_a_comment_silences_the_error_and_the_warning(x, sink):
    assert verdict(ignored, x, sink, 257, grid=2) == SILENT


def test_the_check_can_be_turned_off(x, sink):
    with tilesan.checking(checks=["out-of-bounds"]) as report:
        row[(2,)](x, sink, 257, 256, num_warps=1)
    assert report.launches == 1 and not report.findings


@triton.jit
def from_table(x, sink, starts):
    start = tl.load(starts + tl.program_id(0))
    start = tl.multiple_of(start, 16)
    touch(x + start + tl.arange(0, 512), True, sink, "load")


@pytest.mark.parametrize("starts", [(20, 17), (17, 20)])
def test_a_hint_that_harms_only_some_programs_is_one_error_at_its_own_line(starts, x, sink):
    (found,) = findings(from_table, x, sink, integers(*starts), grid=2)
    assert (found.severity, found.line) == ("error", line_of(from_table, "multiple_of"))


@triton.jit
def doubled(value):
    return 2 * value


@triton.jit
def hints_without_effect(x, sink, start, WHERE: tl.constexpr):
    for index in range(start, start + 1):
        if WHERE == "argument":
            at = tl.multiple_of(start, 16)
        elif WHERE == "index":
            at = tl.multiple_of(index, 16)
        else:
            at = tl.multiple_of(doubled(start), 16)
        touch(x + at + tl.arange(0, 512), True, sink, "load")


@pytest.mark.parametrize("where", ["argument", "index", "call"])
def test_a_hint_that_the_compiler_drops_is_at_most_a_warning(where, x, sink):
    assert verdict(hints_without_effect, x, sink, 32, where) == SILENT
    assert verdict(hints_without_effect, x, sink, 33, where) == WARNING


@triton.jit
def in_branch(x, sink, starts, LEAKS: tl.constexpr):
    start = tl.load(starts)
    if start % 16 == 0:
        touch(x + tl.multiple_of(start, 16) + tl.arange(0, 512), True, sink, "load")
    elif LEAKS:
        touch(x + start + tl.arange(0, 512), True, sink, "store")


@pytest.mark.parametrize(("leaks", "expected"), [(False, SILENT), (True, ERROR)])
def test_a_hint_under_a_condition_is_believed_outside_it_too(leaks, expected, x, sink):
    assert verdict(in_branch, x, sink, integers(17), leaks) == expected


# Kernels that are launched again with other arguments


@triton.jit
def fill(x, start, n, unused):
    tl.store(x + start + tl.arange(0, 512), 1.0, tl.arange(0, 512) < n)


@pytest.mark.parametrize(
    ("skipped", "arguments", "expected"),
    [
        (4, (32, 48, 3), SILENT),
        (1, (32, 48, 16), ERROR),
        (0, (33, 48, 16), ERROR),
        (0, (36, 48, 16), WARNING),
        (0, (32, 47, 16), WARNING),
    ],
)
def test_a_compiled_kernel_expects_its_first_arguments_alignment(skipped, arguments, expected, x):
    with tilesan.checking(keep_going=True) as report:
        fill[(1,)](x, 16, 16, 16)[(1, 1, 1)](x[skipped:], *arguments)
    assert [finding.severity for finding in report.findings] == expected


def test_an_empty_slice_has_no_alignment(x):
    assert verdict(fill, x[3:3], 0, 0, 0) == SILENT


# Against the compiler


@pytest.mark.parametrize(
    ("dtype", "n", "warps"),
    [(torch.float16, 256, 1), (torch.float32, 256, 4), (torch.float32, 250, 1)],
)
def test_the_vectors_are_those_of_the_real_compiler(dtype, n, warps, sink):
    x = torch.zeros(1024, dtype=dtype)
    with tilesan.checking():
        ptx = row[(1,)](x, sink, 17, n, "store", num_warps=warps).asm["ptx"]
    count, bits = re.search(r"st\.global(?:\.v(\d))?\.b(\d+)", ptx).groups("1")
    lanes = int(count) * int(bits) // 8 // dtype.itemsize
    for shift in (1, 2, 4, 8):
        expected = ERROR if shift % lanes else WARNING
        assert verdict(row, x, sink, 256 + shift, n, "store", grid=2, num_warps=warps) == expected


# Against NumPy


@triton.jit
def any_hint(
    out,
    rows,
    columns,
    lanes,
    KIND: tl.constexpr,
    DOWN: tl.constexpr,
    ALONG: tl.constexpr,
    SUM: tl.constexpr,
):
    i, j = tl.arange(0, 4)[:, None], tl.arange(0, 8)[None, :]
    tile = tl.load(rows + i) + tl.load(columns + j) if SUM else tl.load(lanes + i * 8 + j)
    if KIND == "multiple_of":
        tile = tl.multiple_of(tile, [DOWN, ALONG])
    elif KIND == "max_contiguous":
        tile = tl.max_contiguous(tile, [DOWN, ALONG])
    else:
        tile = tl.max_constancy(tile, [DOWN, ALONG])
    tl.store(out + i * 8 + j, tile)


def holds(kind, hint, tile):
    step = 0 if kind == "max_constancy" else 1
    follows = [np.diff(tile, axis=axis, prepend=1000) == step for axis in (0, 1)]
    if kind == "multiple_of":
        return not any((tile[~follows[0] & ~follows[1]] % number).any() for number in hint)
    return all((follows[a] | (np.indices(tile.shape)[a] % hint[a] == 0)).all() for a in (0, 1))


@pytest.mark.parametrize("hint", [(1, 4), (2, 1), (4, 2), (1, 3)])
@pytest.mark.parametrize("kind", ["multiple_of", "max_contiguous", "max_constancy"])
def test_every_form_of_tile_is_judged_alike(kind, hint, x):
    random, seen = np.random.default_rng(0), set()

    def runs(size):
        length = random.choice([1, 2, 3, 4])
        starts = random.integers(-3, 4, size) * random.choice([0, 1, 12, 12])
        return starts.repeat(length)[:size] + np.arange(size) % length * random.integers(2)

    for trial in range(60):
        rows, columns, is_sum = runs(4), runs(8), trial % 2 == 0
        tile = rows[:, None] + columns
        if not is_sum:
            tile.flat[random.integers(32)] += random.integers(2)
        dtype = torch.int32 if trial % 4 < 2 else torch.int64
        tensors = [torch.tensor(array, dtype=dtype) for array in (rows, columns, tile)]
        expected = SILENT if holds(kind, hint, tile) else WARNING
        assert verdict(any_hint, x, *tensors, kind, *hint, is_sum) == expected, tile
        seen.add(len(expected))
    assert seen == {0, 1}
