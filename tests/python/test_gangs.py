"""Neighbouring programs run in step, which must change no result and no finding."""

import pytest
import torch

import tilesan
from snippets import kernel_of

PROGRAMS = 50
ROW = "p = tl.program_id(0); at = p * 16 + i; v = tl.load(x_ptr + at); "
CASES = {
    "rows": ("tl.store(out_ptr + at, tl.cumsum(v, 0) - tl.max(v, 0))", None),
    "rows backwards": ("tl.store(out_ptr + (n - 1 - p) * 16 + i, v)", None),
    "in place": ("tl.store(x_ptr + at, v * 2)", None),
    "squares": (
        "tl.store(out_ptr + at, tl.sum(tl.trans(v[:, None] * square.to(tl.float32)), 1))",
        None,
    ),
    "sorted": ("tl.store(out_ptr + at, tl.sort(v))", None),
    "an early branch": ("if p % 3 == 0:;     tl.store(out_ptr + at, v)", None),
    "a late branch": (
        "tl.store(x_ptr + at, v + 1); if p == 40:;     tl.store(out_ptr + at, v)",
        None,
    ),
    "a loop of its own length": (
        "for _ in range(p // 30):;     v += 1; tl.store(x_ptr + at, v)",
        None,
    ),
    "one atomic": ("tl.atomic_add(out_ptr + i % 3, v)", None),
    "two atomics": ("tl.atomic_add(out_ptr + i, v); tl.atomic_add(out_ptr + i, v * 1e4)", None),
    "the same value": ("tl.store(out_ptr, 1.0)", None),
    "one place": ("tl.store(out_ptr, tl.sum(v, 0))", "race"),
    "overlapping rows": ("tl.store(out_ptr + p * 15 + i, v)", "race"),
    "a neighbour's row": (
        "w = tl.load(x_ptr + at + 16, p + 1 < n, 0); tl.store(x_ptr + at, v + tl.sum(w, 0))",
        "race",
    ),
    "the first row": ("tl.store(x_ptr + at, v + tl.sum(tl.load(x_ptr + i), 0))", "race"),
    "a neighbour's lane": ("tl.store(out_ptr + p // 2, tl.sum(v, 0))", "race"),
    "its own lanes": ("tl.store(out_ptr + p * 16 + i // 2, v)", "race"),
    "counts through one member's repeated indices": (
        "at = tl.where(p == 20, at // 2 * 2, at); "
        "w = tl.load(out_ptr + at, p != 21, 0); "
        "tl.store(out_ptr + tl.where(p == 21, p * 16 + 15 - i, at), w + 1)",
        "race",
    ),
    "late overrun": (
        "tl.store(x_ptr + at, v + 1); tl.store(out_ptr + at + 40, v)",
        "out-of-bounds",
    ),
    "a wrap": ("tl.store(out_ptr + (p * 2**27) // 2**27, tl.sum(v, 0))", "overflow"),
    "a wrap beside a narrowing": (
        "q = tl.where(p == 20, (p.to(tl.int64) + 2**40).to(tl.int32), p); "
        "tl.store(out_ptr + (q + tl.where(p == 21, 2**30, 0) * 4), 1.0)",
        "overflow",
    ),
    "padding": (
        "w = tl.load(x_ptr + at, at < n * 16 - 1); tl.store(out_ptr + p, tl.sum(w, 0))",
        "uninitialized",
    ),
    "a false hint": ("tl.store(out_ptr + tl.multiple_of(p + 0, 64), tl.sum(v, 0))", "misaligned"),
    "a false hint beside padding": (
        "q = (tl.load(x_ptr + p, p != 20) * 0).to(tl.int32) + p * 16 + (p == 21); "
        "tl.store(out_ptr + tl.multiple_of(q, 16), 1.0, p != 20)",
        "misaligned",
    ),
    "a NaN": ("tl.store(out_ptr + at, v * 0 / (p - 37))", "nan"),
}


def outcome(kernel, threads):
    x = torch.randn(PROGRAMS * 16, generator=torch.Generator().manual_seed(0))
    out = torch.zeros_like(x)
    with tilesan.checking(threads=threads, checks="all", keep_going=True) as report:
        kernel[(PROGRAMS,)](x, out, PROGRAMS)
    findings = [(each.kind, each.program, each.count, each.message) for each in report.findings]
    return findings, torch.cat([x, out]).view(torch.int32).tolist()


@pytest.mark.parametrize("case", CASES)
def test_gangs_do_what_single_programs_do(case, monkeypatch, hooks):
    body, kind = CASES[case]
    kernel = kernel_of(ROW + body)
    monkeypatch.setenv("TILESAN_DENSE", "1")
    singly = outcome(kernel, threads=1)
    assert {finding[0] for finding in singly[0]} == ({kind} if kind else set())
    monkeypatch.setenv("TILESAN_DENSE", "0")
    assert outcome(kernel, threads=1) == singly
    assert outcome(kernel, threads=3) == singly
