"""A case is one named output; a launch is a kernel run that yields several of them."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import torch
import triton

from formats import E4B15, Format, Values


@dataclass
class Case:
    name: str  # "group/...", unique
    format: Format
    tolerance: str = "exact"
    operands: dict[str, Values] = field(default_factory=dict)  # lane for lane, shown on a mismatch
    lanes: np.ndarray | None = None  # a mask of the output lanes that belong to this case
    floor: np.ndarray | float = 0  # errors count in ulps of at least this magnitude
    growth: np.ndarray | float = 1  # multiplies the tolerance
    # The release whose front end gave the source another meaning, so that answers do not cross it.
    changed_in: tuple[int, int] | None = None
    removed_in: tuple[int, int] | None = None

    def own_lanes(self, array):
        flat = array.reshape(-1)
        return flat if self.lanes is None else flat[self.lanes]


@dataclass
class Launch:
    cases: list[Case]
    # Computes at least the given cases, and returns a device tensor for each name.
    compute: Callable[[list[Case]], dict[str, torch.Tensor]]

    def run(self, cases):
        tensors = self.compute(cases)
        return {
            case.name: case.own_lanes(from_device(tensors[case.name], case.format))
            for case in cases
        }


def launch_of(cases, compute, *arguments):
    """A launch whose `compute(*arguments)` returns one tensor for each case, in order."""
    names = [case.name for case in cases]
    return Launch(cases, lambda _: dict(zip(names, compute(*arguments), strict=True)))


def to_device(values):
    raw = torch.from_numpy(values.bits.copy().view(np.uint8)).to("cuda")
    tensor = raw.view(getattr(torch, values.format.torch_name))
    if values.format == E4B15:
        return triton.reinterpret(tensor, triton.language.float8e4b15)
    return tensor


def from_device(tensor, fmt):
    raw = (tensor.base if fmt == E4B15 else tensor).view(torch.uint8)
    return Values(fmt, raw.cpu().numpy().view(fmt.storage))


def blank(fmt, *shape):
    """An output filled with a pattern, so that a lane that is not written shows."""
    return to_device(Values(fmt, np.full(shape, 0xA5A5A5A5A5A5A5A5).astype(fmt.storage)))
