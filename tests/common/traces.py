"""What the tests of traces of refs share."""

import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np

import tilesan

NOWHERE = -(2**63)
ASYNC, PIPELINED, UNFINISHED = 1, 2, 4


def traced(action, **options):
    """Gives the trace, and the result, which is None after a fault."""
    with tempfile.TemporaryDirectory() as folder:
        path, result = Path(folder, "trace"), None
        with tilesan.checking(trace=path, **options), suppress(tilesan.KernelFault):
            result = action()
        return tilesan.load_trace(path), result


def launch_of(action, programs="all", **options):
    (launch,) = traced(action, programs=programs, **options)[0].launches
    return launch


def shown_by(launch, finding):
    return {each.role: launch.event(each.event) for each in reversed(finding.events)}


def awaited(launch, wait):
    return [launch.event(earlier) for later, earlier in launch.links if later == wait.index]


def is_unfinished(launch, event):
    return bool(launch.events["flags"][event.index] & UNFINISHED)


def assert_events_show(launch, finding):
    shown = shown_by(launch, finding)
    fault = shown["fault"]
    sides = [side for side in (fault, fault.source) if side is not None]
    assert fault.line == finding.line or fault.operation == "write_back"
    if finding.kind == "out-of-bounds":
        assert any(side.stray.any() for side in sides)
    elif finding.kind in ("race", "output-revisit"):
        assert shown["rival"].index != fault.index
        assert _cells(launch, fault) & _cells(launch, shown["rival"])
    elif finding.kind == "uninitialized":
        assert fault.kind == "check" or any(side.undefined.any() for side in sides)
        assert "use" not in shown or shown["use"].undefined.any()
    elif finding.kind == "deadlock":
        waits = [launch.event(each.event) for each in finding.events]
        assert all(wait.kind == "wait" and is_unfinished(launch, wait) for wait in waits)
    elif finding.kind == "semaphore-leak":
        assert fault.kind in ("copy", "signal") and is_unfinished(launch, fault)
    else:
        assert finding.kind in ("tile-alignment", "misaligned")
        assert fault.kind in ("copy", "check")


def _cells(launch, event):
    """The elements that it touches, with those of a block counted in their array."""
    cells = set()
    for side in filter(None, (event, event.source)):
        tensor, offsets = side.tensor, side.offsets[side.mask]
        if side.placement is not None:
            indices = np.transpose(np.unravel_index(offsets, tensor.shape)) + side.placement
            tensor = launch.tensors[tensor.array]
            offsets = indices @ tensor.strides
        cells |= {(tensor.storage, offset) for offset in offsets.tolist()}
    return cells
