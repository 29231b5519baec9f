"""Small projects on disk, for the tests of settings, baselines and SARIF."""

import runpy

import torch

import tilesan

KERNELS = """\
import triton
import triton.language as tl

@triton.jit
def put(ptr, value):
    tl.store(ptr + tl.arange(0, 8), value)

@triton.jit
def spill(ptr, other):
    at = tl.arange(0, 8)
    tl.store(ptr + at, 1.0)

@triton.jit
def relay(ptr, other):
    put(ptr, 2.0)

@triton.jit
def tally(ptr, other):
    seen = tl.load(ptr)
    tl.store(ptr, seen + 1)

def launch(kernel, ptr, other):
    kernel[(2 if kernel is tally else 1,)](ptr, other)
"""


class Checkout:
    def __init__(self, root, settings=None, source=KERNELS, file="src/ops/kernels.py"):
        self.root, self.file = root, root / file
        (root / ".git").mkdir(parents=True)
        self.file.parent.mkdir(parents=True, exist_ok=True)
        self.file.write_bytes(source.encode())
        if settings is not None:
            text = (
                settings if isinstance(settings, bytes) else f"[tool.tilesan]\n{settings}".encode()
            )
            (root / "pyproject.toml").write_bytes(text)

    def run(self, *kernels, held=6, other=8, **options):
        """`ptr` is six elements of a storage of `held`. Notes which launches raise."""
        names = runpy.run_path(str(self.file), run_name="kernels")
        self.memory, self.raised = torch.zeros(8), []
        with tilesan.checking(**options) as report:
            for kernel in kernels:
                ptr = torch.from_numpy(self.memory.numpy()[:held])[:6]
                try:
                    names["launch"](names[kernel], ptr, torch.zeros(other))
                except tilesan.KernelFault:
                    self.raised.append(kernel)
        return report
