"""PyTorch's own reads of what a kernel has left unwritten."""

import pytest
import torch
import triton
import triton.language as tl

import tilesan
from tilesan._torch import reads

pytestmark = [
    pytest.mark.usefixtures("hooks"),
    pytest.mark.skipif(torch.cuda.device_count() > 0, reason="needs the stand-in for CUDA"),
]


@triton.jit
def fill_columns(out_ptr):
    tl.store(out_ptr + tl.arange(0, 4)[:, None] * 3 + tl.arange(0, 2)[None, :], 1.0)


def two_of_three_columns(dtype=torch.float32):
    out = torch.empty(4, 3, device="cuda", dtype=dtype)
    fill_columns[(1,)](out)
    return out


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_the_warning_names_the_read_the_launch_and_the_allocation(report, dtype):
    two_of_three_columns(dtype).sum()
    (finding,) = report.findings
    assert (finding.severity, finding.kind) == ("warning", "uninitialized")
    assert finding.message == "`sum` reads 4 elements that the kernel left unwritten"
    assert finding.kernel == "fill_columns" and report.launches == 1
    first = two_of_three_columns.__code__.co_firstlineno
    assert [place.line for place in finding.related] == [first + 2, first + 1]
    assert "two_of_three_columns(dtype).sum()" in str(report)
    assert f"first at element 2 of {str(dtype).removeprefix('torch.')}[4, 3]" in str(report)


@pytest.mark.parametrize(
    ("use", "unwritten"),
    [
        (lambda x: x[:, :2].sum(), 0),
        (lambda x: x[:0].sum(), 0),
        (lambda x: (x * 2)[:, :2].mean(), 0),
        (lambda x: x.nan_to_num().sum(), 0),
        (lambda x: x[:, 2].zero_().sum() + x.sum(), 0),
        (lambda x: torch.allclose(x, x, equal_nan=True), 0),
        (lambda x: torch.empty_like(x).sum(), 0),
        (lambda x: x.view(torch.int32).sum(), 0),
        (lambda x: x[:, :2].sum() + x[1:].max(), 3),
        (lambda x: x[3, 2].item(), 1),
        (lambda x: (x * 0).mean(), 4),
        (lambda x: (1 - x).abs() > 0.5, 4),
        (lambda x: x != x, 0),
        (lambda x: x.cpu().t().contiguous().norm(), 4),
        (lambda x: torch.ones(2, 4, device="cuda") @ x, 4),
        (lambda x: torch.allclose(x[::2], torch.ones(3, device="cuda")), 2),
    ],
)
def test_only_mixing_or_comparing_unwritten_elements_is_reported(report, use, unwritten):
    use(two_of_three_columns())
    counts = [int(finding.message.split()[2]) for finding in report.findings]
    assert counts == ([unwritten] if unwritten else [])


def test_a_comment_silences_it():
    with tilesan.checking() as report:
        two_of_three_columns().sum()  # tilesan: ignore[uninitialized]
    assert not report.findings and report.silenced == 1


@pytest.mark.parametrize(
    "wrong", [{"offset": 4}, {"bytes": 47}, {"element_bytes": 3}, {"rank": 65}, {"memory": None}]
)
def test_the_library_refuses_an_invalid_tensor(wrong):
    tensor = two_of_three_columns()
    floats = reads._floats(reads.view_of(tensor, b""))
    assert reads._count_unwritten(floats) == 4
    for name, value in wrong.items():
        setattr(floats, name, value)
    assert reads._count_unwritten(floats) == -1
