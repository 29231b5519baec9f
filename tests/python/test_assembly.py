"""The loads and stores of inline PTX are run, and checked like any others."""

import pytest
import torch
import triton
import triton.language as tl

import tilesan

pytestmark = pytest.mark.usefixtures("hooks", "report")


@triton.jit
def snippet(x_ptr, y_ptr, out_ptr, TEXT: tl.constexpr):
    """$1 and $2 point into x and y, and $3 is the lane."""
    lanes = tl.arange(0, 8)
    operands = [x_ptr + lanes, y_ptr + lanes, lanes]
    result = tl.inline_asm_elementwise(TEXT, "=r,l,l,r", operands, tl.int32, False, 1)
    tl.store(out_ptr + lanes, result)


def run(text, x=None, programs=1):
    x = torch.arange(-4, 4, device="cuda", dtype=torch.int32) if x is None else x
    y = torch.zeros(8, device="cuda", dtype=torch.int32)
    out = torch.zeros_like(y)
    snippet[(programs,)](x, y, out, text)
    return y.tolist(), out.tolist()


def test_steps_and_accesses_come_in_the_order_of_the_text(report):
    y, out = run("""{
        .reg .b32 t;
        ld.global.nc.L1::evict_last.s8 t, [$1];
        mul.lo.s32 t, t, 3;
        st.global.b32 [$2], t;
        mov.b32 t, 0;
        ld.global.u32 t, [$2 + 0];
        add.s32 $0, t, 1;
    }""")
    assert y == [-12, -9, -6, -3, 0, 3, 6, 9] and out == [each + 1 for each in y]
    assert not report.findings


def test_a_guard_is_a_mask(report):
    text = "{ .reg .pred p; setp.ge.s32 p, $3, 6; mov.b32 $0, 9; @!p ld.global.b32 $0, [$1+8]; }"
    assert run(text)[1] == [-2, -1, 0, 1, 2, 3, 9, 9] and not report.findings


def test_an_address_may_be_loaded(report):
    data = torch.arange(10, 18, device="cuda", dtype=torch.int32)
    table = torch.tensor([data.data_ptr() + 4 * (7 - i) for i in range(8)], device="cuda")
    text = "{ .reg .b64 a; mad.wide.u32 a, $3, 4, $1; ld.b64 a, [a]; ld.global.b32 $0, [a]; }"
    assert run(text, table.view(torch.int32))[1] == data.flip(0).tolist() and not report.findings


@pytest.mark.parametrize(
    ("text", "kind", "argument"),
    [
        ("ld.global.b32 $0, [$1+4];", "out-of-bounds", "x_ptr"),
        ("{ .reg .b64 a; sub.s64 a, $2, 4096; st.b32 [a], 1; }", "out-of-bounds", "y_ptr"),
        ("ld.global.b16 $0, [$1+1];", "misaligned", "x_ptr"),
        ("{ .reg .b32 t; mov.b32 t, %ctaid.x; st.global.b32 [$2], t; }", "race", "y_ptr"),
    ],
)
def test_a_bad_access_is_found(text, kind, argument):
    with pytest.raises(tilesan.KernelFault) as caught:
        run(text, programs=2)
    assert (caught.value.finding.kind, caught.value.finding.argument) == (kind, argument)


def test_an_undefined_value_does_not_spread_to_an_address(report):
    x = torch.empty(8, device="cuda", dtype=torch.int32)
    run("{ .reg .b32 t; ld.global.b32 t, [$1]; st.global.b32 [$2], t; }", x)
    assert all(finding.severity == "warning" for finding in report.findings) and report.launches


@triton.jit
def hand_over(flag_ptr, data_ptr, out_ptr, LOAD: tl.constexpr):
    if tl.program_id(0) == 1:
        tl.store(data_ptr, 7)
        tl.debug_barrier()
        release: tl.constexpr = "st.release.gpu.global.b32 [$1], 1;"
        tl.inline_asm_elementwise(release, "=r,l", [flag_ptr], tl.int32, False, 1)
    else:
        while tl.inline_asm_elementwise(LOAD, "=r,l", [flag_ptr], tl.int32, False, 1) == 0:
            pass
        tl.store(out_ptr, tl.load(data_ptr))


@pytest.mark.parametrize(("scope", "kinds"), [("gpu", []), ("cta", ["race"])])
def test_an_acquire_follows_a_release(scope, kinds):
    flag, data, out = (torch.zeros(1, device="cuda", dtype=torch.int32) for _ in range(3))
    with tilesan.checking(keep_going=True) as report:
        hand_over[(2,)](flag, data, out, f"ld.acquire.{scope}.global.b32 $0, [$1];")
    assert (out.item(), [finding.kind for finding in report.findings]) == (7, kinds)


@triton.jit
def ptx(TEXT: tl.constexpr, pointer):
    return tl.inline_asm_elementwise(TEXT, "=r,l", [pointer], tl.int32, False, 1)


@triton.jit
def last_sums(count_ptr, parts_ptr, out_ptr, EARLY, BEFORE: tl.constexpr, AFTER: tl.constexpr):
    lanes = tl.arange(0, 4)
    if EARLY:
        ptx(BEFORE, count_ptr)
    tl.store(parts_ptr + tl.program_id(0) * 4 + lanes, lanes)
    if EARLY == 0:
        ptx(BEFORE, count_ptr)
    if tl.atomic_add(count_ptr, 1, sem="relaxed") == 3:
        ptx(AFTER, count_ptr)
        tl.store(out_ptr, tl.sum(tl.load(parts_ptr + tl.arange(0, 16))))
        tl.store(count_ptr, 0)


@pytest.mark.parametrize(
    ("early", "before", "after", "severities"),
    [
        (0, "membar.gl; bar.sync 0;", "fence.sc.sys;", set()),
        (0, "bar.sync 0; fence.release.gpu;", "fence.acquire.gpu;", set()),
        (0, "membar.gl;", "membar.gl;", {"warning"}),
        (2, "membar.gl; bar.sync 0;", "fence.sc.sys;", {"error"}),
        (0, "membar.cta; bar.sync 0;", "membar.gl;", {"error"}),
        (0, "fence.acquire.gpu; bar.sync 0;", "membar.gl;", {"error"}),
        (0, "membar.gl; bar.sync 0;", "fence.release.gpu;", {"error"}),
        (0, "membar.gl; bar.sync 0;", "fence.proxy.async.global;", {"error"}),
    ],
)
def test_fences_order_programs_through_a_relaxed_atomic(early, before, after, severities):
    count, parts, out = (torch.zeros(n, device="cuda", dtype=torch.int32) for n in (1, 16, 1))
    with tilesan.checking(keep_going=True) as report:
        last_sums[(4,)](count, parts, out, early, before, after)
    assert (out.item(), {finding.severity for finding in report.findings}) == (24, severities)


@triton.jit
def hand_over_by_fences(flag_ptr, data_ptr, out_ptr, SET: tl.constexpr):
    if tl.program_id(0) == 1:
        tl.store(data_ptr, 7)
        ptx("fence.acq_rel.gpu;", flag_ptr)
        if SET == ".cg":
            tl.store(flag_ptr, 1, cache_modifier=SET)
        else:
            ptx(SET, flag_ptr)
    else:
        while ptx("ld.volatile.global.b32 $0, [$1];", flag_ptr) == 0:
            pass
        ptx("fence.acq_rel.gpu;", flag_ptr)
        tl.store(out_ptr, tl.load(data_ptr))


@pytest.mark.parametrize(
    ("how", "races"),
    [(".cg", False), ("st.relaxed.gpu.b32 [$1], 1;", False), ("st.relaxed.cta.b32 [$1], 1;", True)],
)
def test_fences_order_programs_through_a_volatile_flag(how, races):
    flag, data, out = (torch.zeros(1, device="cuda", dtype=torch.int32) for _ in range(3))
    with tilesan.checking(keep_going=True) as report:
        hand_over_by_fences[(2,)](flag, data, out, how)
    assert (out.item(), [finding.kind for finding in report.findings]) == (7, ["race"] * races)


@pytest.mark.parametrize(
    "text",
    [
        "ld.shared.b32 $0, [$1];",
        "ld.mmio.relaxed.sys.global.b32 $0, [$1];",
        "ld.global.b32 $0, [$1]; membar.gl;",
        "{ .reg .b32 t; ld.global.v2.b32 {$0, t}, [$1]; }",
    ],
)
def test_the_rest_is_unchecked(text):
    with pytest.raises(tilesan.UncheckedKernel, match="not supported"):
        run(text)
