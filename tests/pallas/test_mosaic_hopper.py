"""Pipelined kernels give what an H100 gave, and a finding without any wait, fence or barrier."""

import functools

import pytest

from hopper_kernels import digest, factors, pipelined, specialized
from kit import run, silent, source

# What hopper_kernels.py prints on an H100, for both kernels.
RECORDED = "3327a1200ccc978092f1ddf57c1f011e"


@pytest.mark.parametrize("matmul", [pipelined, specialized])
def test_results_are_the_gpus(matmul):
    assert digest(silent(matmul, *factors())) == RECORDED


@pytest.mark.parametrize(
    ("matmul", "without", "kind", "blamed"),
    [
        (pipelined, "wait for the load", "race", "wgmma("),
        (pipelined, "wait for the product", "race", "copy_gmem_to_smem("),
        (pipelined, "wait for the buffer", "race", "out_smem[...] ="),
        (pipelined, "fence", "race", "copy_smem_to_gmem("),
        (pipelined, "wait for the store", "semaphore-leak", "copy_smem_to_gmem("),
        (specialized, "wait for the load", "race", "wgmma("),
        (specialized, "wait for the product", "race", "copy_gmem_to_smem("),
        (specialized, "wait for the slot", "race", "copy_gmem_to_smem("),
        (specialized, "release of the slot", "deadlock", "barrier_wait("),
        (specialized, "barrier between the blocks", "race", "collective_axes"),
        (specialized, "fence", "race", "copy_smem_to_gmem("),
        (specialized, "wait for the store", "semaphore-leak", "copy_smem_to_gmem("),
    ],
)
def test_each_deletion_is_found(matmul, without, kind, blamed):
    _, findings = run(functools.partial(matmul, without=without), *factors())
    (finding,) = findings
    assert (finding.kind, finding.severity) == (kind, "error")
    assert any(blamed in source(place) for place in (finding, *finding.related)), finding
