"""Helion's kernels, on its Triton back end."""

import functools
import importlib

import pytest
import torch

import tilesan


@pytest.fixture(scope="module")
def helion(hooks):
    return pytest.importorskip("helion")


@pytest.fixture(scope="module")
def functions(helion):
    return importlib.import_module("helion_functions")


def count(*shape):
    return torch.arange(torch.Size(shape).numel(), device="cuda").float().view(shape)


@pytest.mark.parametrize("outer", [lambda kernel: kernel, torch.compile], ids=["eager", "compiled"])
def test_a_finding_names_the_helion_source(outer, helion, functions, report):
    kernel = helion.kernel(functions.pick)
    pick, x = outer(lambda x, rows: kernel(x, rows)), count(5, 8)
    assert torch.equal(pick(x, torch.tensor([4, 0], device="cuda")), x[[4, 0]])
    assert report.launches > 0
    with pytest.raises(IndexError):
        pick(x, torch.tensor([5, 0], device="cuda"))
    (finding,) = report.findings
    assert "pick" in finding.kernel and finding.file.endswith("helion_functions.py")
    assert finding.line == functions.pick.__code__.co_firstlineno + 4
    assert outer is torch.compile or finding.config.startswith("block_sizes=[")
    launch, generated = finding.related
    assert launch["file"].endswith("test_helion_triton.py")
    with open(generated["file"]) as file:
        assert "tl.load(x + " in file.read().splitlines()[generated["line"] - 1]


def test_each_config_is_checked_on_the_same_view(helion, functions, report):
    persistent = {"pid_type": "persistent_blocked", "indexing": "tensor_descriptor"}
    configs = [helion.Config(block_sizes=[8, 16], **options) for options in ({}, persistent)]
    kernel, whole = helion.kernel(functions.double_in_place, configs=configs), count(20, 64)
    kernel(whole[:, :32])
    assert torch.equal(whole, count(20, 64) * (1 + (count(64) < 32)))
    assert (report.launches, report.findings) == (2, [])
    assert "make_tensor_descriptor" in kernel.bind((whole[:, :32],)).to_triton_code(configs[1])


def test_a_search_times_nothing_and_saves_nothing(helion, functions, report, tmp_path, monkeypatch):
    from helion.autotuner import LocalAutotuneCache, PatternSearch

    monkeypatch.setenv("HELION_CACHE_DIR", str(tmp_path))
    arguments = (count(20, 64),)
    bound = helion.kernel(functions.double_in_place).bind(arguments)
    config = LocalAutotuneCache(PatternSearch(bound, arguments)).autotune()
    assert config == bound.config_spec.default_config()
    assert report.launches == 0 and not list(tmp_path.rglob("*.best_config"))


def test_a_benchmark_launches_once_and_no_interpreter_runs(helion, functions, report, monkeypatch):
    from helion.autotuner import benchmarking

    monkeypatch.setenv("HELION_INTERPRET", "1")
    call = functools.partial(helion.kernel(functions.double_in_place), count(4, 4))
    (time,) = benchmarking.interleaved_bench([call], repeat=benchmarking.compute_repeat(call))
    assert time > 0 and report.launches == 1


def test_another_back_end_is_unchecked(helion, functions, report):
    with pytest.raises(tilesan.UncheckedKernel, match="`cute` back end"):
        helion.kernel(functions.double_in_place, backend="cute")(count(4, 4))
    assert report.exit_status == 87
