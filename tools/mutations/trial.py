"""One test of the library, run in this process with at most one fault planted."""

import ast
import contextlib
import importlib
import os
import sys
from collections import defaultdict
from collections.abc import Iterator
from types import FrameType
from typing import Any

import pytest
import torch
from triton.compiler import CompilationError
from triton.compiler.code_generator import CodeGenerator
from triton.runtime import Autotuner

from mutations.planting import plant
from mutations.records import Record


class _Plugin:
    def __init__(self, job: Record, on_gpu: bool) -> None:
        self.job, self.on_gpu = job, on_gpu
        self.result: Record = {"outcome": "not run"}

    def pytest_collection_finish(self) -> None:
        if "module" in self.job:
            kind, line, column = self.job["site"]
            plant(importlib.import_module(self.job["module"]), (kind, line, column))
        if self.on_gpu:
            _soil_allocator()

    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> None:
        if call.excinfo is None:
            if call.when == "call":
                self.result = {"outcome": "passed"}
        elif "why" not in self.result:
            error = call.excinfo.value
            why = f"{type(error).__name__}: {error}"[:400]
            self.result = {"outcome": _outcome(error), "why": why}


def _outcome(error: BaseException) -> str:
    if isinstance(error, CompilationError):
        return "did not compile"
    return "failed" if isinstance(error, AssertionError) else "raised"


def _soil_allocator() -> None:
    """A new process gets zeros from `torch.empty`, and one that has run for a while does not."""
    if not os.environ.get("PYTORCH_NO_CUDA_MEMORY_CACHING"):
        sizes = [2**19] * 128 + [2**29]
        blocks = [torch.full((size,), 0x55, dtype=torch.uint8, device="cuda") for size in sizes]
        del blocks


def _keep_first_configs() -> None:
    """So that every tool sees the same kernel."""
    run = Autotuner.run

    def run_first(tuner: Any, *args: Any, **kwargs: Any) -> Any:
        tuner.configs = tuner.configs[:1]
        return run(tuner, *args, **kwargs)

    Autotuner.run = run_first


@contextlib.contextmanager
def _noting_lines(package: str, reached: dict[str, set[int]]) -> Iterator[None]:
    """The lines of the package that Python runs, or that Triton compiles."""
    visit = ast.NodeVisitor.visit

    def note_node(visitor: Any, node: Any) -> Any:
        if isinstance(visitor, CodeGenerator) and hasattr(node, "lineno"):
            reached[visitor.jit_fn.fn.__module__].add(visitor.begin_line + node.lineno)
        return visit(visitor, node)

    def note_line(frame: FrameType, event: str, argument: Any) -> Any:
        module = str(frame.f_globals.get("__name__"))
        if not module.startswith(package):
            return None
        reached[module].add(frame.f_lineno)
        return note_line

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TILESAN_CACHE", "off")
        patch.setattr(ast.NodeVisitor, "visit", note_node)
        sys.settrace(note_line)
        try:
            yield
        finally:
            sys.settrace(None)


def run(job: Record, under: str) -> Record:
    """It leaves the process changed."""
    plugin = _Plugin(job, on_gpu=under != "tilesan")
    reached: dict[str, set[int]] = defaultdict(set)
    with contextlib.ExitStack() as stack:
        if under == "tilesan":
            import tilesan

            report = stack.enter_context(tilesan.checking(threads=1))
        if "package" in job:
            stack.enter_context(_noting_lines(job["package"], reached))
        _keep_first_configs()
        pytest.main([job["test"], "-qs", "--tb=no", "-pno:cacheprovider"], plugins=[plugin])
    result = plugin.result
    if under == "tilesan":
        result["findings"] = [[f.severity, f.kind, f.file, f.line] for f in report.findings]
        result["unchecked"] = len(report.unchecked)
    if "package" in job:
        result["reached"] = {
            module: {"file": sys.modules[module].__file__, "lines": sorted(lines)}
            for module, lines in reached.items()
            if module.startswith(job["package"]) and module in sys.modules
        }
    return result
