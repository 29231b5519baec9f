"""A sanitizer for tile kernels: runs them on a CPU, and stops a bad access before it happens.

PYTEST_DONT_REWRITE: under `tilesan run -m pytest`, this package is imported before pytest is.
"""

from tilesan._checking import checking
from tilesan._errors import KernelFault, UncheckedKernel
from tilesan._layout import Layout
from tilesan._mesh import Mesh
from tilesan._padding import pad_for_tiles, padding
from tilesan._report import Report
from tilesan._sweep import sweep
from tilesan._trace import load_trace

__all__ = [
    "KernelFault",
    "Layout",
    "Mesh",
    "Report",
    "UncheckedKernel",
    "checking",
    "load_trace",
    "pad_for_tiles",
    "padding",
    "sweep",
]
