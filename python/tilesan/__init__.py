"""A sanitizer for tile kernels: runs them on a CPU, and stops a bad access before it happens."""

from tilesan._checking import checking
from tilesan._errors import KernelFault, UncheckedKernel
from tilesan._report import Report

__all__ = ["KernelFault", "Report", "UncheckedKernel", "checking"]
