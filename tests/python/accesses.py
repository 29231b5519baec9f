"""For the tests of single accesses: one of each kind, and what a finding about it should say."""

import inspect

import pytest
import torch
import triton
import triton.language as tl

import tilesan

HAS_BLOCK_POINTERS = tuple(map(int, triton.__version__.split(".")[:2])) < (3, 9)
FENCES_ATOMICS = tuple(map(int, triton.__version__.split(".")[:2])) >= (3, 9)


def ints(*shape):
    return torch.zeros(shape, dtype=torch.int32)


@triton.jit
def touch(pointers, mask, HOW: tl.constexpr, sink_ptr):
    """A store or an atomic that sets zeros to 1, or a load whose sum is kept."""
    if HOW == "load":
        loaded = tl.load(pointers, mask)  # load
        tl.store(sink_ptr, tl.sum(tl.where(mask, loaded, 0)))
    elif HOW == "store":
        tl.store(pointers, 1, mask)  # store
    else:
        mask = tl.full([], True, tl.int1) & mask  # older Tritons take no Python bool here
        tl.atomic_add(pointers, 1, mask)  # atomic


def line_of(kernel, comment):
    """The number of the kernel's line that ends with that comment."""
    lines, first = inspect.getsourcelines(kernel.fn)
    (number,) = [first + i for i, line in enumerate(lines) if line.endswith(f"# {comment}\n")]
    return number


def findings_of(launch, **options):
    """Of a launch that must run to its end."""
    with tilesan.checking(**options) as report:
        launch()
    assert (report.launches, report.unchecked) == (1, []), report
    return report.findings


def refusal_of(launch, **options):
    """The one finding of a launch that must be stopped."""
    with tilesan.checking(**options) as report, pytest.raises(tilesan.KernelFault) as raised:
        launch()
    assert isinstance(raised.value, IndexError)
    assert report.findings == [raised.value.finding]
    assert raised.value.finding.severity == "error"
    return raised.value.finding


def assert_says(finding, kind, line, argument, bytes, program=(0, 0, 0), **others):
    expected = dict(kind=kind, line=line, argument=argument, bytes=bytes, program=list(program))
    expected |= others
    actual = {name: finding[name] for name in expected}
    assert actual == expected, f"{actual} is not {expected}"
