"""The `uninitialized` check: each rule with its silent twin. See also test_poison.py."""

import inspect
from contextlib import suppress

import pytest
import torch
import triton
import triton.language as tl

import tilesan
from accesses import HAS_BLOCK_POINTERS, line_of
from snippets import kernel_of, statement_at

pytestmark = pytest.mark.usefixtures("hooks")

SILENT = []
COMPUTED = [("warning", "reaches a stored result")]
MIXED = [("error", "is mixed into a stored result")]
ACCUMULATED = [("error", "is used as an accumulator")]
ADDRESS = [("error", "decides an address")]
MASK = [("error", "decides a mask")]
BRANCH = [("error", "decides a branch")]
FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
NARROW = [torch.int8, torch.uint8, torch.float8_e4m3fn, torch.float8_e5m2, torch.int16]
DTYPES = [torch.bool, *NARROW, torch.int32, torch.int64, *FLOATS]


def partly_written(written=10, size=16, dtype=torch.float32):
    x = torch.empty(size, dtype=dtype)
    x[:written] = 1
    return x


def findings_of(kernel, *arguments, grid=(1,), **options):
    with tilesan.checking(**options) as report, suppress(tilesan.KernelFault):
        kernel[grid](*arguments)
    assert report.launches and not report.unchecked
    return report.findings


def verdicts_of(*arguments, **options):
    findings = findings_of(*arguments, **options)
    assert {finding.kind for finding in findings} <= {"uninitialized"}, findings
    return [(finding.severity, finding.message.split("` ")[-1]) for finding in findings]


LOAD = "x = tl.load(x_ptr + i); "
LOOP = "for _ in range(n):;     "
PTX = 'tl.inline_asm_elementwise("add.s32 $0, $1, 1;", "=r,r", [x], tl.int32, True, 1)'
# Of 16 integers of which n = 10 are written.
RULES = [
    ("tl.store(out_ptr + i, x.to(tl.float16))", SILENT),
    ("tl.store(out_ptr + i, x.to(tl.int1))", SILENT),
    ("tl.store(out_ptr + i, x + 1)", COMPUTED),
    ("tl.store(out_ptr + i, x + 1, i < n)", SILENT),
    ("tl.store(out_ptr + i, tl.where(i < n, x + 1, 0))", SILENT),
    ("tl.store(out_ptr + i, tl.where(x > 0, 1, 2))", COMPUTED),
    ("tl.store(out_ptr + i, x * (i < n))", SILENT),
    ("tl.store(out_ptr + i, x.to(tl.float32) * (i < n))", COMPUTED),
    ("tl.store(out_ptr + i, tl.load(out_ptr + 16 + x))", ADDRESS),
    ("tl.store(out_ptr + i, tl.load(out_ptr + 16 + x, i < n, 0))", SILENT),
    ("tl.load(out_ptr + x)", SILENT),
    ("tl.store(out_ptr + i, 1, x > 0)", MASK),
    ("tl.store(out_ptr + i, 1, (x > 0) & (i < n))", SILENT),
    ("tl.store(out_ptr + i, 1, (x > 0) | (i >= n))", SILENT),
    ("if tl.load(x_ptr + n) > 0:;     tl.store(out_ptr, 1)", BRANCH),
    ("if tl.load(x_ptr + n - 1) > 0:;     tl.store(out_ptr, 1)", SILENT),
    ("for k in range(tl.load(x_ptr + n)):;     tl.store(out_ptr, k)", BRANCH),
    ("while tl.sum(x) > 0:;     x -= 1; tl.store(out_ptr + i, x)", BRANCH),
    ("tl.device_assert(x > 0)", [("error", "decides an assertion")]),
    ("tl.device_assert((x > 0) | (i >= n))", SILENT),
    ("tl.store(out_ptr, tl.sum(x))", MIXED),
    ("tl.store(out_ptr, tl.sum(x), n < 0)", SILENT),
    ("tl.store(out_ptr, tl.sum(tl.where(i < n, x, 0)))", SILENT),
    ("tl.store(out_ptr, tl.argmax(x, 0))", MIXED),
    ("tl.store(out_ptr, tl.reduce(tl.where(i < n, x, 0), 0, larger))", SILENT),
    ("tl.store(out_ptr, tl.reduce(x, 0, larger))", MIXED),
    ("tl.store(out_ptr + i, tl.sum(x[:, None] + square, 1))", COMPUTED),
    ("tl.store(out_ptr + i, tl.sum(x[:, None] + square, 1), i < n)", SILENT),
    ("tl.store(x_ptr + i, tl.cumsum(x, 0))", COMPUTED),
    ("tl.store(x_ptr + i, tl.cumsum(x, 0, reverse=True), i == 15)", SILENT),
    ("tl.store(out_ptr + i, tl.cumsum(x, 0), i < n)", SILENT),
    ("tl.store(out_ptr + i, tl.cumsum(x, 0, reverse=True), i < n)", COMPUTED),
    ("tl.store(out_ptr + i, tl.associative_scan(x, 0, larger) + 1, i < n)", SILENT),
    ("tl.store(out_ptr + i, tl.associative_scan(x, 0, larger) + 1)", COMPUTED),
    ("tl.store(out_ptr + i, tl.sort(x), i < n)", COMPUTED),
    ("tl.store(out_ptr + i, tl.sort(tl.where(i < n, x, 9)))", SILENT),
    ("tl.store(out_ptr + i, tl.flip(x, 0))", SILENT),
    ("tl.store(out_ptr + i, tl.flip(x, 0) + 1, i >= 16 - n)", SILENT),
    ("tl.store(out_ptr + i, tl.flip(x, 0) + 1, i < n)", COMPUTED),
    ("tl.store(out_ptr + i, tl.gather(x, i % n, 0) + 1)", SILENT),
    ("tl.store(out_ptr + i, tl.gather(i, x & 15, 0))", COMPUTED),
    ("tl.store(out_ptr + i, tl.histogram(x, 16))", MIXED),
    ("tl.store(out_ptr + i, tl.histogram(x, 16, i < n))", SILENT),
    (f"tl.store(out_ptr + i, {PTX})", COMPUTED),
    (f"tl.store(out_ptr + i, {PTX}, i < n)", SILENT),
    ("tl.store(out_ptr + i, libdevice.popc(x))", COMPUTED),
    ("tl.store(out_ptr + i, libdevice.popc(x), i < n)", SILENT),
    ("tl.store(x_ptr + i, x + 1)", ACCUMULATED),
    ("tl.store(x_ptr + i, x * 2)", COMPUTED),
    (f"{LOOP}x += 1; tl.store(out_ptr + i, x)", ACCUMULATED),
    (f"{LOOP}x -= 1; tl.store(out_ptr + i, x)", ACCUMULATED),
    (f"x = x.to(tl.bfloat16); {LOOP}x += 1; tl.store(out_ptr + i, x)", ACCUMULATED),
    (f"x += 0.0; {LOOP}x = tl.fma(i * 1.0, 2.0, x); tl.store(out_ptr + i, x)", ACCUMULATED),
    (f"{LOOP}x += 1; tl.store(out_ptr + i, x, i < n)", SILENT),
    (f"y = i; {LOOP}y += x; tl.store(out_ptr + i, y)", COMPUTED),
    ("tl.atomic_add(x_ptr + i, 1)", ACCUMULATED),
    ("tl.atomic_add(x_ptr + i, 1, i < n)", SILENT),
    ("tl.atomic_add(out_ptr + i, x)", COMPUTED),
    ("tl.atomic_max(out_ptr + i, x.to(tl.float32))", COMPUTED),
    ("tl.atomic_max(out_ptr + i, x.to(tl.float32), i < n)", SILENT),
    ("tl.atomic_xchg(x_ptr + i, 1)", SILENT),
    ("tl.store(out_ptr + i, tl.atomic_xchg(x_ptr + i, 1) + 1)", COMPUTED),
    ("tl.atomic_cas(x_ptr + n, 0, 1)", [("error", "decides a compare-and-swap")]),
    ("tl.atomic_cas(x_ptr + n - 1, 0, 1)", SILENT),
]


@pytest.mark.parametrize(("body", "expected"), RULES, ids=[body for body, _ in RULES])
def test_rule(body, expected):
    kernel = kernel_of(LOAD + body)
    assert verdicts_of(kernel, partly_written(dtype=torch.int32), torch.zeros(32), 10) == expected
    assert verdicts_of(kernel, torch.ones(16, dtype=torch.int32), torch.zeros(32), 10) == SILENT


@pytest.mark.parametrize(
    ("body", "outcome"),
    [
        ("tl.store(out_ptr + i, x)", None),
        ("tl.store(out_ptr + i, x + 1, i < n)", None),
        ("tl.store(out_ptr + i, tl.flip(x, 0) + 1, i >= 16 - n)", None),
        ("tl.store(out_ptr + i, x + 1)", "reaches a stored result"),
        ("tl.store(out_ptr, tl.sum(x))", "is mixed into a stored result"),
        ("tl.store(out_ptr + i, tl.load(x_ptr + x))", "decides an address"),
        ("tl.store(out_ptr + i, 1, x > 0)", "decides a mask"),
        ("if tl.min(x) == 0:;     tl.store(out_ptr, 1)", "decides a branch"),
    ],
)
def test_a_load_with_no_other_gives_zero_and_at_most_a_warning(body, outcome):
    x, out, twin = torch.ones(16, dtype=torch.int32), torch.zeros(16), torch.zeros(16)
    bare = kernel_of(f"x = tl.load(x_ptr + i, i < n); {body}")
    assert verdicts_of(bare, x, out, 10) == ([("warning", outcome)] if outcome else SILENT)
    assert verdicts_of(kernel_of(f"x = tl.load(x_ptr + i, i < n, 0); {body}"), x, twin, 10) == []
    assert torch.equal(out, twin)
    assert verdicts_of(bare, x, out, 16) == SILENT


@pytest.mark.parametrize(
    ("product", "written", "expected"),
    [
        ("tl.dot(x, ones))", 160, COMPUTED),
        ("tl.dot(x, ones), i[:, None] < n)", 160, SILENT),
        ("tl.dot(ones, tl.trans(x)), i[None, :] < n)", 160, SILENT),
        ("tl.dot(x, ones))", 161, MIXED),
        ("tl.dot(x, ones))", 0, MIXED),
        ("tl.dot(ones * 0, x), i[:, None] < n)", 160, MIXED),
        ("tl.dot(ones, ones, x))", 160, ACCUMULATED),
        ("tl.dot(ones, ones, x), i[:, None] < n)", 160, SILENT),
    ],
)
def test_dot(product, written, expected):
    operands = "x = tl.load(x_ptr + square); ones = tl.full((16, 16), 1, tl.float32); "
    kernel = kernel_of(f"{operands}tl.store(out_ptr + square, {product}")
    assert verdicts_of(kernel, partly_written(written, 256), torch.empty(256), 10) == expected


@triton.jit
def copy(x_ptr, out_ptr, BLOCK: tl.constexpr = 16):
    offs = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out_ptr + offs, tl.load(x_ptr + offs).to(tl.float32))


@triton.jit
def total(x_ptr, out_ptr, BLOCK: tl.constexpr = 16):
    x = tl.load(x_ptr + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK))  # read
    tl.store(out_ptr + tl.program_id(0), tl.sum(x.to(tl.float32)))  # use


def is_flagged(x, block=16):
    programs = x.numel() // block
    verdicts = verdicts_of(total, x, torch.empty(programs), block, grid=(programs,))
    assert verdicts in (SILENT, MIXED)
    return verdicts == MIXED


def test_the_finding_has_the_read_the_use_and_the_allocation():
    x, line = torch.empty(4, 16), inspect.currentframe().f_lineno
    x.view(-1)[:43] = 1
    with tilesan.checking(threads=2), pytest.raises(tilesan.KernelFault) as raised:
        total[(3,)](x[1:], torch.empty(3))
    finding = raised.value.finding
    assert (finding.line, finding.argument) == (line_of(total, "read"), "x_ptr")
    assert (finding.program, finding.lane, finding.lanes) == ([1, 0, 0], [11], 5)
    assert finding.bytes == [27 * 4, 32 * 4 - 1]
    assert {place["message"]: place["line"] for place in finding.related} == {
        "allocated here": line,
        "launched here": line + 3,
        "a reduction or a dot carries it into this store": line_of(total, "use"),
    }


@pytest.mark.usefixtures("tile_form")
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dtype_is_seen_and_stays_unwritten_through_a_cast(dtype):
    assert is_flagged(partly_written(dtype=dtype))
    assert not is_flagged(partly_written(16, dtype=dtype))
    wide, back = torch.zeros(16), torch.zeros(17, dtype=dtype)[1:]
    assert verdicts_of(copy, partly_written(dtype=dtype), wide) == SILENT
    assert is_flagged(wide) and wide[:10].eq(1).all()
    assert verdicts_of(copy, partly_written(), back) == SILENT
    assert is_flagged(back) and back[:10].float().eq(1).all()


@pytest.mark.parametrize("dtype", [torch.bool, torch.int32, torch.int64, *FLOATS], ids=str)
def test_one_unwritten_element_is_enough(dtype):
    x = partly_written(5, dtype=dtype)
    x[6:] = 1
    assert is_flagged(x)


WRITES = {
    "slices": lambda x: (x[:8].fill_(1), x[8:].zero_()),
    "copy_": lambda x: x.copy_(torch.ones(16)),
    "data": lambda x: x.data.normal_(),
    "numpy": lambda x: x.numpy().fill(0),
    "index": lambda x: x.index_fill_(0, torch.arange(len(x)), 2),
    "out": lambda x: torch.add(torch.ones(16), 1, out=x),
    "view": lambda x: x.view(torch.uint8).zero_(),
    "nan": lambda x: x.fill_(torch.nan),
    "kernel": lambda x: copy[(1,)](torch.ones(16), x),
}


@pytest.mark.parametrize("write", WRITES)
def test_any_write_defines_what_it_covers(write):
    x = torch.empty(32)
    WRITES[write](x[:16])
    assert not is_flagged(x[:16])
    assert is_flagged(x[1:17])


COPIES = {
    "clone": torch.clone,
    "cat": lambda x: torch.cat([x[8:], x[:8]]),
    "cuda": lambda x: x.cuda(),
    "there and back": lambda x: x.cuda().cpu(),
    "copy_": lambda x: torch.zeros(16).copy_(x),
    "transposed": lambda x: x.view(4, 4).T.contiguous(),
    "as integers": lambda x: x.view(torch.int32).clone(),
    "as halves": lambda x: x.view(torch.bfloat16).clone(),
}


@pytest.mark.parametrize("move", COPIES)
def test_a_copy_by_pytorch_is_still_unwritten(move):
    assert is_flagged(COPIES[move](partly_written()))
    assert not is_flagged(COPIES[move](partly_written(16)))


@pytest.mark.parametrize("dtype", NARROW, ids=str)
@pytest.mark.parametrize("start", [4, 5])
def test_data_with_the_bits_of_poison_beside_unwritten_memory_is_data(dtype, start):
    x = torch.empty(64, dtype=dtype)
    lanes, poison = x.view(torch.int16 if dtype == torch.int16 else torch.int8), torch.empty_like(x)
    lanes[start + 1 : start + 15] = 0
    assert torch.equal(lanes[start], poison.view(lanes.dtype)[start])
    assert not is_flagged(x[start : start + 16])


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int16, torch.int32, torch.int64], ids=str)
def test_random_integers_are_data(dtype):
    noise = torch.randint(256, (1 << 24,), generator=torch.manual_seed(0), dtype=torch.uint8)
    assert not is_flagged(torch.empty_like(noise).copy_(noise).view(dtype), 1 << 14)


@pytest.mark.parametrize("dtype", [torch.int16, torch.float16, torch.bfloat16], ids=str)
def test_a_sweep_of_every_16_bits_is_data(dtype):
    assert not is_flagged(torch.arange(1 << 16).to(torch.int16).view(dtype), 1 << 14)


def test_a_lone_int32_with_the_bits_of_poison_is_data():
    assert not is_flagged(torch.arange(0x7FFA7FF0, 0x7FFA8000, dtype=torch.int32))


@pytest.mark.parametrize("index", ["x", "x * 1024", "x.to(tl.int64) * 1024"])
def test_it_is_the_cause_of_an_overflow_or_an_overrun(index):
    kernel = kernel_of(f"{LOAD}tl.store(out_ptr + i + {index}, 1)")
    x, out = partly_written(dtype=torch.int32), torch.zeros(2048)
    assert verdicts_of(kernel, x, out, 10) == ADDRESS
    assert out.sum() == 0
    assert verdicts_of(kernel, x, out, 10, keep_going=True) == ADDRESS
    assert out.sum() == 10


def test_an_undefined_branch_is_not_taken_when_the_run_goes_on():
    kernel = kernel_of("if tl.load(x_ptr + n) > 0:;     tl.store(out_ptr, 1); tl.store(x_ptr, 5)")
    x, out = partly_written(dtype=torch.int32), torch.zeros(1)
    assert verdicts_of(kernel, x, out, 10, keep_going=True) == BRANCH
    assert (x[0], out[0]) == (5, 0)


@triton.jit
def ignored_at_read(x_ptr, out_ptr):
    x = tl.load(x_ptr + tl.arange(0, 16))  # tilesan: ignore[uninitialized]
    tl.store(out_ptr, tl.sum(x))


@triton.jit
def ignored_at_use(x_ptr, out_ptr):
    x = tl.load(x_ptr + tl.arange(0, 16))
    tl.store(out_ptr, tl.sum(x))  # tilesan: ignore[uninitialized]
    tl.store(out_ptr + 1, tl.max(x), out_ptr.dtype.element_ty == tl.float64)


@pytest.mark.parametrize("kernel", [ignored_at_read, ignored_at_use], ids=["read", "use"])
def test_a_comment_on_either_line_silences_it(kernel):
    with tilesan.checking() as report:
        kernel[(1,)](partly_written(), torch.zeros(2))
    assert (report.findings, report.silenced) == ([], 1)


def test_a_comment_on_one_use_leaves_the_others():
    assert verdicts_of(ignored_at_use, partly_written(), torch.zeros(2).double()) == MIXED


def test_it_can_be_turned_off():
    assert verdicts_of(total, partly_written(), torch.empty(1), checks="no-uninitialized") == SILENT


@pytest.mark.parametrize("written", [16, 32])
def test_every_autotuned_config_sees_what_is_unwritten(written):
    tuned = triton.autotune([triton.Config({"BLOCK": size}) for size in (16, 32)], key=[])(total)
    findings = findings_of(tuned, partly_written(written, 32), torch.empty(1))
    assert ["BLOCK=32" in finding.config for finding in findings] == [True] * (written == 16)


def test_trials_of_an_autotuned_kernel_leave_its_output_unwritten():
    tuned = triton.autotune([triton.Config({"BLOCK": size}) for size in (16, 32)], key=[])(copy)
    out = torch.empty(32)
    assert verdicts_of(tuned, torch.ones(32), out) == SILENT
    assert is_flagged(out, 32) and not is_flagged(out[:16])


@pytest.mark.parametrize(("size", "expected"), [(10, SILENT), (11, MIXED)])
def test_a_descriptor_fills_what_is_outside_its_shape(size, expected):
    descriptor = "tl.make_tensor_descriptor(x_ptr, [n], [1], [16])"
    kernel = kernel_of(f"tl.store(out_ptr, tl.sum({descriptor}.load([0])))")
    assert verdicts_of(kernel, partly_written(), torch.empty(1), size) == expected


@pytest.mark.skipif(not HAS_BLOCK_POINTERS, reason="this Triton has no block pointers")
@pytest.mark.filterwarnings("ignore:tl.make_block_ptr is deprecated")
@pytest.mark.parametrize(("padding", "severities"), [("", ["warning"]), ("zero", [])])
def test_a_block_pointer_needs_a_padding_option(padding, severities):
    block = "tl.make_block_ptr(x_ptr, [n], [1], [0], [16], [0])"
    load = f"tl.load({block}, boundary_check=[0], padding_option={padding!r})"
    kernel = kernel_of(f"tl.store(out_ptr, tl.sum({load}))")
    verdicts = verdicts_of(kernel, partly_written(), torch.empty(1), 10)
    assert [severity for severity, _ in verdicts] == severities


@pytest.mark.parametrize(
    ("rows", "pointers", "reads"), [(10, 16, [1]), (16, 10, [0]), (16, 16, [])]
)
def test_a_table_of_pointers(rows, pointers, reads):
    kernel = kernel_of(
        f"{LOAD}y = tl.load(x.to(tl.pointer_type(tl.float32)), i > 0, 0); "
        "tl.store(out_ptr, tl.sum(y))"
    )
    data, table = partly_written(rows), torch.empty(16, dtype=torch.int64)
    table[1:pointers] = data.data_ptr() + 4 * torch.arange(1, pointers)
    findings = findings_of(kernel, table, torch.empty(1), 10)
    assert [statement_at(finding.line) for finding in findings] == reads
    assert all((f.kind, f.severity) == ("uninitialized", "error") for f in findings)


def test_a_sum_stored_back_through_a_table_whose_first_lane_is_masked():
    kernel = kernel_of(
        f"{LOAD}p = x.to(tl.pointer_type(tl.float32)); tl.store(p, tl.load(p, i > 0, 0) + 1, i > 0)"
    )
    data, table = partly_written(), torch.zeros(16, dtype=torch.int64)
    table[1:] = data.data_ptr() + 4 * torch.arange(1, 16)
    assert [f.severity for f in findings_of(kernel, table, torch.empty(1), 10)] == ["error"]


@triton.jit
def paged_attention(q_ptr, k_ptr, v_ptr, pages_ptr, out_ptr, length, MASKS_V: tl.constexpr):
    i = tl.arange(0, 16)
    square = i[:, None] * 16 + i[None, :]
    q = tl.load(q_ptr + square, i[:, None] < 3)
    top, weight = tl.full([16], -float("inf"), tl.float32), tl.zeros([16], tl.float32)
    result = tl.zeros([16, 16], tl.float32)
    for page in range(tl.cdiv(length, 16)):
        cells, is_token = tl.load(pages_ptr + page) * 256 + square, page * 16 + i < length
        scores = tl.dot(q, tl.trans(tl.load(k_ptr + cells)))
        scores = tl.where(is_token[None, :], scores, -float("inf"))
        new_top = tl.maximum(top, tl.max(scores, 1))
        p, scale = tl.exp(scores - new_top[:, None]), tl.exp(top - new_top)
        v = tl.load(v_ptr + cells, is_token[:, None] | (not MASKS_V), 0.0)
        result = tl.dot(p, v, result * scale[:, None])
        top, weight = new_top, weight * scale + tl.sum(p, 1)
    tl.store(out_ptr + square, result / weight[:, None], i[:, None] < 3)


@pytest.mark.usefixtures("tile_form")
@pytest.mark.parametrize(("masks_v", "expected"), [(True, SILENT), (False, MIXED)])
def test_attention_over_a_partly_filled_cache(masks_v, expected):
    (k, v), pages = torch.empty(2, 64, 16), torch.empty(4, dtype=torch.int32)
    pages[:2] = torch.tensor([2, 0])
    for cache in k, v:
        cache[32:48], cache[:5] = torch.randn(16, 16), torch.randn(5, 16)
    arguments = torch.randn(3, 16), k, v, pages, torch.empty(3, 16), 21, masks_v
    assert verdicts_of(paged_attention, *arguments, checks="all") == expected


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int16])
@pytest.mark.parametrize("threads", [1, 3])
def test_narrow_flags_are_judged_where_the_launch_also_sets_them(dtype, threads):
    @triton.jit
    def visit(flags):
        flag = flags + tl.program_id(0)
        if tl.load(flag) == 0:
            tl.store(flag, 1)

    with tilesan.checking(threads=threads):
        visit[(256,)](torch.empty(256, dtype=dtype).zero_())
        with pytest.raises(tilesan.KernelFault, match="decides a branch"):
            visit[(256,)](torch.empty(256, dtype=dtype))
