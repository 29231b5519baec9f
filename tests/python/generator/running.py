"""Runs a generated launch under tilesan."""

import importlib.util
import os
from contextlib import suppress
from dataclasses import dataclass, fields
from unittest import mock

import numpy as np
import torch

import tilesan

from .memory import WORST_FIRST, Finding


@dataclass
class Outcome:
    findings: list
    canvases: dict  # by storage
    refused: bool


def load_kernel(kernel, path):
    """Triton reads a kernel's source from its file."""
    path.write_text(kernel.source)
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.kernel


def _aligned_copy(canvas):
    copy = torch.empty(canvas.size, dtype=torch.uint8).numpy()
    np.copyto(copy, canvas)
    return copy


def tensors_of(launch, device="cpu"):
    """The arguments by name, and the canvases by storage."""
    canvases = {storage: _aligned_copy(storage.canvas) for storage in launch.storages}
    storages = {
        storage: torch.from_numpy(canvas[storage.start : storage.end]).to(device).untyped_storage()
        for storage, canvas in canvases.items()
    }
    tensors = {}
    for tensor in launch.tensors:
        dtype = tensor.storage.dtype
        offset = (tensor.position - tensor.storage.start) // dtype.size
        empty = torch.empty(0, dtype=getattr(torch, dtype.array_name), device=device)
        tensors[tensor.name] = empty.set_(
            storages[tensor.storage], offset, tensor.shape, tensor.strides
        )
    return tensors, canvases


def run(function, launch, *, dense, checks=WORST_FIRST, **options):
    tensors, canvases = tensors_of(launch)
    refused = True
    with (
        mock.patch.dict(os.environ, TILESAN_DENSE=str(int(dense))),
        tilesan.checking(checks=checks, **options) as report,
        suppress(tilesan.KernelFault),
    ):
        function[launch.grid](**tensors, **launch.scalars)
        refused = False
    findings = [
        Finding(**{field.name: getattr(finding, field.name) for field in fields(Finding)})
        for finding in report.findings
    ]
    return Outcome(findings, canvases, refused)
