"""Lets Helion compile with no GPU or TPU. Its kernels are then captured like any other."""

import os
from contextlib import ExitStack

import helion

from tilesan import _generated
from tilesan._helion import benchmarks, devices, kernels, search


def install(undo: ExitStack) -> None:
    if "backend" not in vars(helion.Settings):
        return  # It is too old for these hooks. What it launches is still checked.
    _generated.add_compiler(os.path.dirname(helion.__file__))
    for part in (benchmarks, devices, kernels, search):
        part.install(undo)
