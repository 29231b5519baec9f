"""`addresses_only`: launches of any size, meta and fake tensors, and data that is not there."""

import json
import runpy
from pathlib import Path

import pytest
import torch
import triton
import triton.language as tl
from torch._subclasses import FakeTensorMode
from triton.experimental import gluon
from triton.experimental.gluon import language as gl

import tilesan
from accesses import HAS_BLOCK_POINTERS
from snippets import kernel_of

pytestmark = pytest.mark.usefixtures("hooks")

SIZES = runpy.run_path(str(Path(__file__).parents[2] / "bench" / "production_sizes.py"))
# With so many programs, a test ends only if nearly all are proved.
MOST = 2**31 - 1
PROGRAM = "p = tl.program_id(0).to(tl.int64); "


@pytest.fixture
def report():
    with tilesan.checking(addresses_only=True) as report:
        yield report


def meta(*shape, dtype=torch.float32):
    return torch.empty(shape, dtype=dtype, device="meta")


def assert_clean(report, launches=1):
    assert (report.findings, report.unchecked, report.omitted) == ([], [], [])
    assert report.launches == launches


@triton.jit
def copy(x, out, n, BLOCK: tl.constexpr = 16):
    i = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i, mask=i < n), mask=i < n)


@triton.jit
def gather(table, ids, out):
    i = tl.program_id(0) * 16 + tl.arange(0, 16)
    tl.store(out + i, tl.load(table + tl.load(ids + i)))


@pytest.mark.parametrize("name", SIZES["LAUNCHES"])
def test_production_sizes_are_clean_of_races_too(name, report):
    SIZES["LAUNCHES"][name]()
    assert_clean(report)


@pytest.mark.parametrize(
    ("name", "fault", "program"),
    [
        ("elementwise", "out-of-bounds", [25_000_000_003 // 1024, 0, 0]),
        ("elementwise", "overflow", [2**21, 0, 0]),
        ("matmul", "out-of-bounds", [31 * 2048 + 7, 0, 0]),
        ("matmul", "overflow", [21 * 2048 + 2, 0, 0]),
        ("attention", "out-of-bounds", [1023, 31, 0]),
        ("attention", "overflow", [0, 128, 0]),
        ("described_attention", "out-of-bounds", [1023, 31, 0]),
    ],
)
def test_the_lowest_faulty_program_is_named(name, fault, program, report):
    with pytest.raises(tilesan.KernelFault) as raised:
        SIZES["LAUNCHES"][name](fault)
    assert (raised.value.finding.kind, raised.value.finding.program) == (fault, program)


def test_a_last_group_that_is_short_is_proved(report):
    SIZES["matmul"](size=40_000 + 16 * 9)
    assert_clean(report)


@pytest.mark.parametrize(
    "body",
    [
        "j = p * 16 + i; tl.store(out_ptr + j, tl.load(out_ptr + j, j < n), j < n)",
        "j = p * 16 + i; tl.store(out_ptr + j, tl.load(x_ptr + tl.where(j < n, j, 0)), j < n)",
        "j = p * 16 + i; tl.store(out_ptr + j, tl.load(x_ptr + tl.minimum(j, n - 1)), j < n)",
        "j = p * 16 + i; tl.store(out_ptr + j, 1.0, ~(j >= n))",
        "j = p * 16 + i; tl.store(out_ptr + (j >> 2) * 4 + (j & 3), 1.0, j < n)",
        "j = p * 16 + i; tl.store(out_ptr + j, tl.load(x_ptr + (j - j // 7 * 7)), j < n)",
        "j = tl.max_contiguous(tl.multiple_of(p * 16 + i, 16), 16); tl.load(x_ptr + j, j < n)",
        "j = p * 256 + tl.reshape(tl.trans(square), [256]); tl.store(out_ptr + j, 1.0, j < n)",
        "if p * 16 + 16 > n:;     return; tl.store(out_ptr + p * 16 + i, 1.0)",
        "j = p; while j < n:;     tl.store(out_ptr + j, 1.0);     j += tl.num_programs(0)",
        "for j in range(p * 4, tl.minimum(p * 4 + 4, n)):;     tl.store(out_ptr + j, 1.0)",
        "h = min(9 - p // 64 % 8, 4); j = p // 64 * 256 + p % 64 // h * 4 + p % h; "
        "tl.store(out_ptr + j, 1.0)",
        "v = tl.load(x_ptr + p); if v > 0:;     v = tl.exp(v); tl.store(out_ptr + p, v)",
        "v = tl.load(x_ptr + i); tl.atomic_add(out_ptr + i, tl.cumsum(v, 0))",
    ],
)
def test_these_are_proved(body, report):
    n = 16 * MOST - 21
    kernel_of(PROGRAM + body)[(MOST,)](meta(n), meta(n), n)
    assert_clean(report)


@pytest.mark.skipif(not HAS_BLOCK_POINTERS, reason="this Triton has no block pointers")
@pytest.mark.filterwarnings("ignore:tl.make_block_ptr is deprecated")
def test_block_pointers_are_followed_round_a_loop(report):
    kernel = kernel_of(
        "at = tl.make_block_ptr(out_ptr, (n, n), (n, 1), (tl.program_id(0) * 16, 0), (16, 16), "
        "(1, 0)); for _ in range(0, n, 16):;     tl.store(at, tl.zeros((16, 16), tl.float32), "
        "boundary_check=(0, 1));     at = tl.advance(at, (0, 16))"
    )
    n = 10_000_001
    kernel[(triton.cdiv(n, 16),)](meta(1), meta(n, n), n)
    assert_clean(report)


def test_a_fault_in_every_program_is_not_counted_for_ever():
    with tilesan.checking(addresses_only=True, keep_going=True) as report:
        copy[(MOST,)](meta(16 * MOST), meta(16), 16 * MOST)
    assert [(each.kind, each.program) for each in report.findings] == [("out-of-bounds", [1, 0, 0])]


def test_a_false_hint_far_into_the_grid_is_found(report):
    body = "j = tl.multiple_of(p * 16 + p // 9999999, 16); tl.store(out_ptr + j + square, 1.0)"
    with pytest.raises(tilesan.KernelFault, match="false `multiple_of`") as raised:
        kernel_of(PROGRAM + body)[(10**7,)](meta(1), meta(2 * 10**8), 0)
    assert raised.value.finding.program == [9999999, 0, 0]


def test_a_hint_that_is_harmlessly_false_hides_no_later_harm(report):
    body = "j = tl.multiple_of(p * 512 + 4 + p // n, 16); tl.store(out_ptr + j + square, 1.0)"
    kernel, out = kernel_of(PROGRAM + body), meta(513 * MOST)
    kernel[(MOST,)](meta(1), out, MOST)
    assert [each.severity for each in report.findings] == ["warning"]
    with pytest.raises(tilesan.KernelFault, match="misaligns") as raised:
        kernel[(MOST,)](meta(1), out, MOST - 5)
    assert raised.value.finding.program == [MOST - 5, 0, 0]


def test_fake_tensors_work(report):
    n = 2**33 + 1
    with FakeTensorMode():
        x = torch.randn(n, device="cuda")
        copy[(n // 16 + 1,)](x, torch.empty_like(x), n)
        with pytest.raises(tilesan.KernelFault, match="past the end of `x`"):
            copy[(n // 16 + 1,)](x[1:], torch.empty_like(x), n)


def test_every_autotune_config_is_checked(report):
    configs = [triton.Config({"BLOCK": block}) for block in (16, 32)]
    tuned = triton.autotune(configs, key=[], reset_to_zero=["out"])(copy)
    tuned[lambda config: (2**34 // config["BLOCK"],)](meta(2**34), meta(2**34), 2**34)
    assert_clean(report, launches=3)


def test_without_the_option_a_meta_tensor_is_unchecked():
    with tilesan.checking(), pytest.raises(tilesan.UncheckedKernel, match="--addresses-only"):
        copy[(1,)](meta(16), meta(16), 16)


def test_results_are_left_alone_and_the_report_says_so(tmp_path):
    out = torch.zeros(16)
    with tilesan.checking(addresses_only=True, json=tmp_path / "report.json") as report:
        copy[(1,)](torch.ones(16), out, 16)
    assert not out.any()
    assert str(report) == "tilesan: 1 launch checked, 1 for addresses only, no findings"
    assert json.loads((tmp_path / "report.json").read_text())["addresses_only"] == 1


def test_indices_that_exist_are_followed(report):
    ids = torch.arange(4096)
    gather[(256,)](meta(4096), ids, meta(4096))
    ids[3000] = 4096
    with pytest.raises(tilesan.KernelFault) as raised:
        gather[(256,)](meta(4096), ids, meta(4096))
    assert raised.value.finding.program == [3000 // 16, 0, 0]


@pytest.mark.parametrize(
    ("place", "index"), [(5, -1), (2**19 - 1, 100), (2**19 + 15, -1), (-1, 100)]
)
def test_one_bad_index_among_many_is_found(place, index):
    ids = torch.arange(2**20 + 16) % 100
    ids[place] = index
    with (
        tilesan.checking(addresses_only=True, threads=2),
        pytest.raises(tilesan.KernelFault) as raised,
    ):
        gather[(len(ids) // 16,)](meta(100), ids, meta(len(ids)))
    assert raised.value.finding.program == [place % len(ids) // 16, 0, 0]


def test_indices_that_were_never_written_are_reported(report):
    kernel = kernel_of("tl.store(out_ptr + i, tl.load(out_ptr + 16 + (tl.load(x_ptr + i) & 7)))")
    with pytest.raises(tilesan.KernelFault, match="uninitialized"):
        kernel[(1,)](torch.empty(16, dtype=torch.int32), meta(32), 0)


@pytest.mark.parametrize(
    "body",
    [
        "tl.store(out_ptr + tl.load(x_ptr) % 16, 1.0)",
        "tl.store(out_ptr + i, 1.0, mask=tl.load(x_ptr + i) > 0)",
        "if tl.load(x_ptr) > 0:;     tl.store(out_ptr, 1.0)",
        "tl.store(out_ptr + tl.atomic_add(x_ptr, 1), 1.0)",
    ],
)
def test_what_needs_a_meta_tensors_data_is_unchecked(body, report):
    with pytest.raises(tilesan.UncheckedKernel, match="`x_ptr`, which is a meta or fake tensor"):
        kernel_of(body)[(1,)](meta(16, dtype=torch.int32), meta(16), 0)
    assert (report.exit_status, report.launches) == (87, 0)


def skipped_ids():
    ids = torch.empty(16, dtype=torch.int64)
    copy[(1,)](torch.arange(16), ids, 16)
    return ids


def written_into(ids):
    target = torch.zeros(32, dtype=torch.int64)
    target[:16] = ids
    return target


@pytest.mark.parametrize(
    "derive",
    [
        lambda ids: ids,
        lambda ids: torch.cat([ids.float().neg().long(), ids]).sort().values,
        lambda ids: torch.add(ids, 1, out=torch.arange(16)),
        lambda ids: ids[:8].zero_().as_strided((16,), (1,)),
        written_into,
    ],
)
def test_what_needs_an_earlier_launchs_results_is_unchecked(derive, report):
    with pytest.raises(tilesan.UncheckedKernel, match=r"`ids`, which depend on results"):
        gather[(1,)](meta(16), derive(skipped_ids()), meta(16))
    assert not report.findings


@pytest.mark.parametrize(
    "derive", [torch.zeros_like, torch.Tensor.zero_, lambda ids: ids.copy_(torch.arange(16))]
)
def test_what_replaces_those_results_is_data_again(derive, report):
    gather[(1,)](skipped_ids(), derive(skipped_ids()), meta(16))
    assert_clean(report, launches=3)


@pytest.mark.parametrize(
    "read", [lambda ids: int(ids.max()), lambda ids: ids.tolist(), lambda ids: ids.nonzero()]
)
def test_a_size_read_from_those_results_leaves_later_launches_unchecked(read):
    with tilesan.checking(addresses_only=True):
        ids = skipped_ids()
        assert isinstance(ids.float().sum().item(), float)
        skipped_ids()
        read(ids)
        with pytest.raises(
            tilesan.UncheckedKernel, match=f"script read at .*{Path(__file__).name}"
        ):
            skipped_ids()
    with tilesan.checking(addresses_only=True):
        skipped_ids()


def test_writes_that_steer_are_made(report):
    kernel = kernel_of("tl.store(out_ptr + tl.atomic_add(x_ptr, 1), tl.load(out_ptr + 8))")
    counter = torch.zeros(1, dtype=torch.int32)
    kernel[(8,)](counter, meta(9), 0)
    assert_clean(report)
    assert counter.item() == 8
    with pytest.raises(tilesan.KernelFault, match="past the end"):
        kernel[(1,)](counter + 1, meta(9), 0)


def test_a_race_that_needs_no_values_is_found_on_meta_tensors(report):
    kernel = kernel_of(PROGRAM + "tl.store(out_ptr + p, tl.load(out_ptr + p + 1))")
    with pytest.raises(tilesan.KernelFault, match="race"):
        kernel[(64,)](meta(1), meta(65), 0)


def test_stores_that_meet_are_judged_by_their_values_or_not_at_all(report):
    kernel = kernel_of("tl.store(out_ptr, tl.load(x_ptr + tl.program_id(0)))")
    kernel[(4,)](torch.ones(4), torch.zeros(1), 0)
    assert_clean(report)
    kernel[(4,)](meta(4), meta(1), 0)
    assert (report.exit_status, [each.kind for each in report.omitted]) == (0, ["race"])
    assert "only if their values differ" in str(report) and "1 not for races" in str(report)
    with pytest.raises(tilesan.KernelFault, match="race"):
        kernel[(4,)](torch.arange(4.0), torch.zeros(1), 0)


def test_races_that_would_take_too_long_are_said_to_be_unchecked(report):
    kernel_of(PROGRAM + "tl.store(out_ptr + (p ^ 1), 1.0)")[(2**30,)](meta(1), meta(2**30), 0)
    (omission,) = report.omitted
    assert (omission.kind, omission.kernel, omission.count) == ("race", "kernel", 1)
    assert "too large to screen" in omission.reason


def test_a_table_of_meta_pointers_works(report):
    kernel = kernel_of("tl.store(out_ptr + i, tl.load(tl.load(x_ptr).to(out_ptr.dtype) + n + i))")
    source = meta(32)
    table = torch.tensor([source.data_ptr()])
    kernel[(1,)](table, meta(16), 16)
    with pytest.raises(tilesan.KernelFault, match="past the end"):
        kernel[(1,)](table, meta(16), 17)


@gluon.jit
def gluon_copy(x, out, STAGED: gl.constexpr):
    layout: gl.constexpr = gl.BlockedLayout([1], [32], [4], [0])
    i = gl.program_id(0).to(gl.int64) * 128 + gl.arange(0, 128, layout)
    value = gl.load(x + i)
    if STAGED:
        shared: gl.constexpr = gl.SwizzledSharedLayout(1, 1, 1, [0])
        value = gl.allocate_shared_memory(gl.float32, [128], shared, value).load(layout)
    gl.store(out + i, value)


def test_gluon_with_no_on_chip_memory_is_proved(report):
    gluon_copy[(MOST,)](meta(128 * MOST), meta(128 * MOST), False)
    assert_clean(report)


def test_gluon_with_on_chip_memory_runs_whole_if_it_can(report):
    out = torch.zeros(128)
    gluon_copy[(1,)](torch.ones(128), out, True)
    assert_clean(report)
    assert out.all()
    gluon_copy[(9,)](meta(9 * 128), meta(9 * 128), True)
    assert (report.findings, [each.kind for each in report.omitted]) == ([], ["race"])
    with pytest.raises(tilesan.KernelFault, match="past the end of `out`"):
        gluon_copy[(9,)](meta(9 * 128), meta(9 * 128 - 1), True)
