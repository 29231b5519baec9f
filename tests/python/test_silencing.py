"""Leaving findings out: by `# tilesan: ignore[KIND]` on a line, and by `checks` for a whole run."""

import runpy
import textwrap
from contextlib import suppress

import pytest
import torch

import tilesan

HEADER = """\
import triton
import triton.language as tl

@triton.jit
def put(ptr, value):
    tl.store(ptr, value)

@triton.jit
def kernel(ptr):
    at = tl.arange(0, 8)
"""

# What each statement is given: the first `size` elements of a storage of `held`.
FAULTS = {
    "out-of-bounds": ("tl.store(ptr + at, 1.0)", {"size": 6, "held": 6}),
    "out-of-view": ("tl.store(ptr + at, 1.0)", {"size": 6, "held": 8}),
    "assertion": ("tl.device_assert(at < 6)", {"size": 8, "held": 8}),
}
STORE = FAULTS["out-of-bounds"][0]
each_kind = pytest.mark.parametrize("kind", FAULTS)


@pytest.fixture
def check(tmp_path):
    """Runs that body and then a good store, and gives the report and the memory around `ptr`."""

    def check(body, size=6, held=6, newline="\n", launches=1, **options):
        path = tmp_path / f"kernel{len(list(tmp_path.iterdir()))}.py"
        body = textwrap.dedent(body).strip("\n") + "\ntl.debug_barrier()\ntl.store(ptr, 2.0)\n"
        path.write_text(HEADER + textwrap.indent(body, "    "), newline=newline)
        memory = torch.zeros(8)
        with tilesan.checking(**options) as report, suppress(tilesan.KernelFault):
            kernel = runpy.run_path(str(path))["kernel"]
            for _ in range(launches):
                kernel[(1,)](torch.from_numpy(memory.numpy()[:held])[:size])
        return report, memory.tolist()

    return check


def outcome(report):
    return [finding.kind for finding in report.findings], report.silenced


@each_kind
def test_a_comment_silences_its_kind_and_the_launch_goes_on(kind, check, capsys):
    statement, sizes = FAULTS[kind]
    body = f"{statement}  # tilesan: ignore[{kind}]"
    report, memory = check(body, **sizes, launches=2, strict=True)
    assert (outcome(report), report.exit_status, memory[0]) == (([], 1), 0, 2)
    assert str(report) == "tilesan: 2 launches checked, no findings, 1 silenced"
    assert capsys.readouterr().err == ""


@each_kind
def test_a_comment_silences_no_other_kind(kind, check):
    statement, sizes = FAULTS[kind]
    others = ", ".join(other for other in [*FAULTS, "race"] if other != kind)
    report, _ = check(f"{statement}  # tilesan: ignore[{others}]", **sizes)
    assert outcome(report) == ([kind], 0)


SILENCED = {
    "several kinds": f"{STORE}  # tilesan: ignore[race, out-of-bounds,nan]",
    "no blanks": f"{STORE}#tilesan:ignore[out-of-bounds]",
    "after another comment": f"{STORE}  # noqa: E501  # tilesan: ignore[out-of-bounds]",
    "with a reason": f"{STORE}  # tilesan: ignore[out-of-bounds] it's padded (see above",
    "after a stray quote": f"# it's (fine\n{STORE}  # tilesan: ignore[out-of-bounds]",
    "after a quoted hash": f"s: tl.constexpr = '#('\n{STORE}  # tilesan: ignore[out-of-bounds]",
    "first line of a call": "tl.store(  # tilesan: ignore[out-of-bounds]\n  ptr + at,\n  1.0,\n)",
    "last line of a call": "tl.store(\n  ptr + at,\n  1.0,\n)  # tilesan: ignore[out-of-bounds]",
    "end of a chain": "(tl.store(\n  ptr + at, 1.0\n), at.to(tl.int8))[1].to(tl.int8)"
    "  # tilesan: ignore[out-of-bounds]",
    "calling line": "put(ptr + at, 1.0)  # tilesan: ignore[out-of-bounds]",
}


@pytest.mark.parametrize("body", SILENCED.values(), ids=SILENCED)
@pytest.mark.parametrize("newline", ["\n", "\r\n"], ids=["LF", "CRLF"])
def test_a_silenced_access_drops_its_bad_lanes(body, newline, check):
    report, memory = check(body, newline=newline)
    assert (outcome(report), memory) == (([], 1), [2, 1, 1, 1, 1, 1, 0, 0])


REPORTED = {
    "in a string": f"{STORE}; s: tl.constexpr = '# tilesan: ignore[out-of-bounds]'",
    "in a long string": f"{STORE}; s: tl.constexpr = '''it's # tilesan: ignore[out-of-bounds]'''",
    "line above": f"# tilesan: ignore[out-of-bounds]\n{STORE}",
    "line below": f"{STORE}\nx = at + 1  # tilesan: ignore[out-of-bounds]",
    "no kind": f"{STORE}  # tilesan: ignore",
    "a longer word": f"{STORE}  # tilesan: ignore[out-of-bounds-too]",
    "another tool": f"{STORE}  # type: ignore[out-of-bounds]",
}


@pytest.mark.parametrize("body", REPORTED.values(), ids=REPORTED)
def test_what_only_looks_like_the_comment_silences_nothing(body, check):
    report, memory = check(body)
    assert (outcome(report), memory) == ((["out-of-bounds"], 0), [0] * 8)


def test_a_silenced_call_does_not_hide_another_call(check):
    report, _ = check("put(ptr + at, 1.0)  # tilesan: ignore[out-of-bounds]\nput(ptr + at, 1.0)")
    assert outcome(report) == (["out-of-bounds"], 1)


def test_a_silenced_load_gives_its_other(check):
    body = """
        x = tl.load(ptr + at, mask=at >= 0, other=5.0)  # tilesan: ignore[out-of-bounds]
        tl.store(ptr + 1, tl.sum(x))
    """
    report, memory = check(body)
    assert (outcome(report), memory[1]) == (([], 1), 10)


@each_kind
def test_checks_select_kinds(kind, check):
    statement, sizes = FAULTS[kind]
    report, _ = check(statement, **sizes, checks=kind)
    assert outcome(report) == ([kind], 0)
    report, memory = check(statement, **sizes, checks=f"no-{kind}", strict=True)
    assert (report.findings, report.exit_status, memory[0]) == ([], 0, 2)


def test_an_unselected_overrun_is_still_dropped_and_is_counted(check):
    report, memory = check(STORE, checks="assertion")
    assert (outcome(report), memory) == (([], 1), [2, 1, 1, 1, 1, 1, 0, 0])


@pytest.mark.parametrize(
    ("body", "size", "kind"),
    [
        ("tl.store(ptr + (at + 2**15) * 2**16, 1.0)", 6, "out-of-bounds"),
        (STORE, 4, "out-of-view"),
    ],
    ids=["overflow", "out-of-bounds"],
)
def test_an_unselected_kind_does_not_hide_a_selected_one(body, size, kind, check):
    report, _ = check(body, size=size, checks=kind)
    assert [finding.kind for finding in report.findings] == [kind]
