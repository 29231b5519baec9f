"""`overflow`, by example: wraps that reach an address, and those that do no harm."""

import pytest
import torch
import triton
import triton.language as tl

from accesses import assert_says, findings_of, line_of, refusal_of, touch

HIGHEST = 2**31 - 1
pytest_plugins = ["access_fixtures"]
pytestmark = pytest.mark.usefixtures("tile_form")


def assert_overflows(finding, how, bytes, wrapped_at, program=(0, 0, 0), **others):
    assert_says(finding, "overflow", line_of(touch, how), "x_ptr", bytes, program, **others)
    assert [each.line for each in finding.related if each.message == "wrapped here"] == [wrapped_at]


@triton.jit
def rows(x_ptr, step, stride, sink_ptr, HOW: tl.constexpr, WIDEN: tl.constexpr = "never"):
    row = tl.program_id(0) * step
    if WIDEN == "before":
        row = row.to(tl.int64)
    start = row * stride  # wraps
    if WIDEN == "after":
        start = start.to(tl.int64)
    touch(x_ptr + start + tl.arange(0, 8), True, HOW, sink_ptr)


@pytest.mark.parametrize("widen", ["never", "after"])
def test_a_wrap_that_lands_in_bounds(memory, how, sink, widen):
    x = memory.zeros(32)
    finding = refusal_of(lambda: rows[(2,)](x, 4, 2**30 + 2, sink, how, widen))
    assert_overflows(finding, how, [32, 63], line_of(rows, "wraps"), (1, 0, 0), lanes=8)
    assert not x[8:].any()


def test_a_wrap_that_lands_out_of_bounds_is_named_for_its_cause(memory, how, sink):
    x = memory.zeros(32)
    finding = refusal_of(lambda: rows[(2,)](x, 2, 2**30, sink, how))
    assert_overflows(finding, how, [-(2**33), 31 - 2**33], line_of(rows, "wraps"), (1, 0, 0))


def test_a_64_bit_product_is_only_out_of_bounds(memory, how, sink):
    x = memory.zeros(32)
    finding = refusal_of(lambda: rows[(2,)](x, 4, 2**30, sink, how, "before"))
    line = line_of(touch, how)
    assert_says(finding, "out-of-bounds", line, "x_ptr", [2**34, 2**34 + 31], (1, 0, 0))


def test_keep_going_drops_wrapped_lanes(memory, how, sink):
    x = memory.zeros(32)
    (finding,) = findings_of(lambda: rows[(4,)](x, 4, 2**30 + 2, sink, how), keep_going=True)
    assert_overflows(finding, how, [32, 63], line_of(rows, "wraps"), (1, 0, 0), count=3)
    assert x.tolist() == [how != "load"] * 8 + [0] * 24


@triton.jit
def near_limit(x_ptr, start, n, sink_ptr, HOW: tl.constexpr):
    lanes = tl.arange(0, 8)
    offsets = start + lanes  # wraps
    touch(x_ptr - start.to(tl.int64) + offsets, lanes < n, HOW, sink_ptr)


def test_only_active_lanes_count(memory, how, sink):
    x = memory.zeros(8)
    finding = refusal_of(lambda: near_limit[(1,)](x, HIGHEST - 4, 6, sink, how))
    bytes = [20 - 2**34, 23 - 2**34]
    assert_overflows(finding, how, bytes, line_of(near_limit, "wraps"), lane=[5], lanes=1)
    assert not x.any()
    assert findings_of(lambda: near_limit[(1,)](x, HIGHEST - 4, 5, sink, how)) == []
    assert x.tolist() == [how != "load"] * 5 + [0] * 3


def test_a_wrap_that_builds_up_in_a_loop(memory, how, sink):
    @triton.jit
    def stepping(x_ptr, step, sink_ptr, HOW: tl.constexpr):
        offsets = tl.arange(0, 4)
        for _ in range(4):
            offsets += step  # wraps
        touch(x_ptr + offsets, True, HOW, sink_ptr)

    x = memory.zeros(4)
    finding = refusal_of(lambda: stepping[(1,)](x, 2**30, sink, how))
    assert_overflows(finding, how, [0, 15], line_of(stepping, "wraps"))
    assert not x.any()


def test_a_wrap_in_the_base_of_a_descriptor(memory):
    @triton.jit
    def batches(x_ptr, batch, stride):
        descriptor = tl.make_tensor_descriptor(x_ptr + batch * stride, [8], [1], [8])
        descriptor.store([0], tl.full([8], 1, tl.float32))  # here

    x = memory.zeros(8)
    finding = refusal_of(lambda: batches[(1,)](x, 2**16, 2**16))
    assert_says(finding, "overflow", line_of(batches, "here"), "x_ptr", [0, 31])
    assert not x.any()


def test_a_wrap_in_a_dead_load_is_a_warning(memory):
    @triton.jit
    def discard(x_ptr, n):
        tl.load(x_ptr + n * n)  # here

    x = memory.zeros(1)
    (finding,) = findings_of(lambda: discard[(1,)](x, 2**16))
    assert_says(finding, "overflow", line_of(discard, "here"), "x_ptr", [0, 3], severity="warning")


@triton.jit
def formula(x_ptr, big, sink_ptr, HOW: tl.constexpr, NAME: tl.constexpr):
    """Each formula gives 0..7 for a `big` of 2**16."""
    i = tl.arange(0, 8)
    wrapped = big * big + i  # wraps
    if NAME == "//":
        index = (wrapped + i) // 2
    elif NAME == "|":
        index = wrapped | (i & 1)
    elif NAME == "abs":
        index = tl.abs(-wrapped)
    elif NAME == "minimum":
        index = tl.minimum(wrapped, 99)
    elif NAME == "where":
        index = tl.where(i >= 0, wrapped, 0)
    elif NAME == "reshape":
        index = wrapped.reshape(2, 4).trans().trans().reshape(8)
    elif NAME == "sum":
        index = tl.sum(wrapped[:, None] * tl.arange(0, 2)[None, :], 1)
    elif NAME == "max":
        index = tl.max(wrapped[:, None] - tl.arange(0, 2)[None, :], 1)
    elif NAME == "%":
        index = wrapped % 8
    elif NAME == "&":
        index = wrapped & 7
    elif NAME == "^":
        index = wrapped ^ (i - i)
    elif NAME == ">>":
        index = (wrapped * 4) >> 2
    elif NAME == "<<":
        index = (wrapped << 1) // 2
    elif NAME == "to a byte":
        index = wrapped.to(tl.uint8)
    elif NAME == "undone":
        index = wrapped - big * big
    elif NAME == "not chosen":
        index = tl.where(i < 0, wrapped, i)
    elif NAME == "only compared":
        index = tl.where(wrapped < 8, i, 99)
    touch(x_ptr + index, True, HOW, sink_ptr)


@pytest.mark.parametrize("name", ["//", "|", "abs", "minimum", "where", "reshape", "sum", "max"])
def test_a_wrap_is_followed_through(memory, sink, name):
    x = memory.zeros(8)
    finding = refusal_of(lambda: formula[(1,)](x, 2**16, sink, "store", name))
    assert_overflows(finding, "store", [0, 31], line_of(formula, "wraps"))
    assert not x.any()


@pytest.mark.parametrize(
    "name", ["%", "&", "^", ">>", "<<", "to a byte", "undone", "not chosen", "only compared"]
)
def test_a_wrap_is_consumed_by(memory, how, sink, name):
    x = memory.zeros(8)
    assert findings_of(lambda: formula[(1,)](x, 2**16, sink, how, name)) == []
    assert x.tolist() == [how != "load"] * 8


def test_a_shift_can_itself_wrap(memory, how, sink):
    @triton.jit
    def paged(x_ptr, page, sink_ptr, HOW: tl.constexpr):
        start = page << 12  # wraps
        touch(x_ptr + start + tl.arange(0, 4), True, HOW, sink_ptr)

    x = memory.zeros(4)
    finding = refusal_of(lambda: paged[(1,)](x, 2**20, sink, how))
    assert_overflows(finding, how, [0, 15], line_of(paged, "wraps"))


@triton.jit
def narrowed(x_ptr, wide, back, sink_ptr, HOW: tl.constexpr):
    offsets = (wide + tl.arange(0, 4)).to(tl.int32)  # wraps
    touch(x_ptr - back + offsets, True, HOW, sink_ptr)


def test_a_narrowing_that_loses_a_good_index(memory, how, sink):
    x = memory.zeros(4)
    finding = refusal_of(lambda: narrowed[(1,)](x, 2**32, 2**32, sink, how))
    assert_overflows(finding, how, [-(2**34), 15 - 2**34], line_of(narrowed, "wraps"))


def test_a_narrowing_that_takes_the_low_half_of_a_pair(memory, how, sink):
    x = memory.zeros(4)
    assert findings_of(lambda: narrowed[(1,)](x, 77 << 32, 0, sink, how)) == []


@triton.jit
def sum_less(x_ptr, numbers_ptr):
    a, b, c = tl.load(numbers_ptr), tl.load(numbers_ptr + 1), tl.load(numbers_ptr + 2)
    tl.store(x_ptr + (a + b - c), 1)  # here


@pytest.mark.parametrize("dtype", [torch.uint8, torch.uint16, torch.uint32], ids=str)
@pytest.mark.parametrize("numbers", [(3, 0, -2), (-1, 5, -1), (-1, 5, 0), (2, 6, 3)], ids=str)
def test_unsigned_numbers_may_pass_the_sign_bit(memory, dtype, numbers):
    half = 1 << (8 * dtype.itemsize - 1)
    a, b, c = numbers[0] + half, numbers[1], numbers[2] + half
    x, numbers = memory.zeros(8), torch.tensor([a, b, c], dtype=dtype)
    assert findings_of(lambda: sum_less[(1,)](x, numbers)) == []
    assert x.nonzero().tolist() == [[a + b - c]]


@pytest.mark.parametrize("dtype", ["int8", "int16", "uint8", "uint16", "uint32"])
def test_other_integer_types_wrap_at_their_own_limit(memory, dtype):
    @triton.jit
    def squared(x_ptr, n_ptr):
        n = tl.load(n_ptr)
        tl.store(x_ptr + n * n, 1)  # here

    dtype = getattr(torch, dtype)
    x, n = memory.zeros(1), torch.tensor([1 << (4 * dtype.itemsize)], dtype=dtype)
    finding = refusal_of(lambda: squared[(1,)](x, n))
    assert_says(finding, "overflow", line_of(squared, "here"), "x_ptr", [0, 3])
    assert not x.any()


@triton.jit
def bucket(counts_ptr, seed, NAME: tl.constexpr):
    keys = tl.program_id(0) * 256 + tl.arange(0, 256)
    mixed = (keys + seed).to(tl.uint32) * 0x9E3779B1
    if NAME == "multiply and shift":
        index = mixed >> 28
    elif NAME == "multiply high":
        index = tl.umulhi(mixed, tl.full([], 16, tl.uint32))
    elif NAME == "divide":
        index = mixed // 0x10000000
    elif NAME == "rotate and mix":
        mixed = ((mixed << 13) | (mixed >> 19)) * 0x85EBCA6B
        index = (mixed ^ (mixed >> 16)) & 15
    elif NAME == "signed remainder":
        rest = (keys * 1103515245 + seed) % 16
        index = tl.where(rest < 0, rest + 16, rest)
    elif NAME == "64 bits":
        index = ((keys.to(tl.uint64) * 0x9E3779B97F4A7C15) >> 60).to(tl.int32)
    elif NAME == "congruential":
        for _ in range(5):
            keys = keys * 1664525 + 1013904223
        index = (keys >> 20) & 15
    elif NAME == "randint":
        index = tl.randint(seed, keys).to(tl.uint32) % 16
    elif NAME == "rand":
        index = (tl.rand(seed, keys) * 16).to(tl.int32)
    tl.atomic_add(counts_ptr + index, 1)


@pytest.mark.parametrize(
    "name",
    [
        "multiply and shift",
        "multiply high",
        "divide",
        "rotate and mix",
        "signed remainder",
        "64 bits",
        "congruential",
        "randint",
        "rand",
    ],
)
def test_hashes_and_random_numbers_as_indices(memory, name):
    counts = memory.zeros(16, dtype=torch.int32)
    assert findings_of(lambda: bucket[(4,)](counts, 12345, name)) == []
    assert counts.sum() == 1024 and counts.all()


# Idioms


@triton.jit
def look_up(table_ptr, keys_ptr, out_ptr, size, IDIOM: tl.constexpr):
    lanes = tl.arange(0, 256)
    key = tl.load(keys_ptr + lanes)
    if IDIOM == "swapped nibbles":
        index = (key << 4) | (key >> 4)
    elif IDIOM == "offset binary":
        index = key + 128
    elif IDIOM == "pairs":
        index = key * 2 + 1
    else:
        mixed = key.to(tl.int32) * 1_640_531_527
        if IDIOM == "remainder":
            index = mixed - mixed // size * size + size
        else:
            index = mixed - (mixed >> 6 << 6)
    tl.store(out_ptr + lanes, tl.load(table_ptr + index))


@pytest.mark.parametrize("idiom", ["swapped nibbles", "offset binary", "remainder", "low bits"])
def test_a_wrap_that_an_idiom_means_is_silent(idiom):
    table, keys = torch.arange(512), torch.arange(256, dtype=torch.uint8)
    out = torch.zeros(256, dtype=torch.int64)
    assert not findings_of(lambda: look_up[(1,)](table, keys, out, 200, idiom))
    assert len(out.unique()) > 50


@pytest.mark.parametrize(("dtype", "first"), [(torch.uint8, 128), (torch.uint16, 32_768)])
def test_a_narrow_unsigned_code_that_is_doubled_overflows(dtype, first):
    table, out = torch.arange(4 * first), torch.zeros(256, dtype=torch.int64)
    keys = torch.full((256,), first - 1).to(dtype)
    assert not findings_of(lambda: look_up[(1,)](table, keys, out, 0, "pairs"))
    keys[7] = first + 72
    finding = refusal_of(lambda: look_up[(1,)](table, keys, out, 0, "pairs"))
    assert (finding.kind, finding.lane, finding.lanes) == ("overflow", [7], 1)
