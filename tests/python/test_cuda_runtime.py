"""`torch.cuda` itself, threads, and putting the stand-ins in and taking them out."""

import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from tilesan import _cuda

pytestmark = pytest.mark.skipif(torch.cuda.device_count() > 0, reason="there is a real GPU")


@pytest.fixture
def stand_ins():
    undo = _cuda.install()
    yield
    undo()


def test_importing_does_not_import_torch():
    code = "import sys, tilesan._cuda; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_undo_restores_everything():
    owners = [torch, torch._C, torch.cuda, torch.cuda.memory, torch.cuda.random, torch.accelerator]
    owners += [torch.autograd, torch.version, torch.UntypedStorage, threading.Thread]
    _cuda.install()()  # The first one imports modules.
    before = [dict(vars(owner)) for owner in owners]
    for _ in range(2):
        undo = _cuda.install()
        kept = torch.cuda.is_available
        _cuda.install()()
        tensor = torch.ones(1, device="cuda")
        assert kept() and tensor.is_cuda
        undo()
        assert not kept() and not tensor.is_cuda
    assert [dict(vars(owner)) for owner in owners] == before
    assert torch._C._len_torch_function_stack() == 0


def test_older_tensors_are_on_the_host(request):
    old = torch.zeros(2)
    request.addfinalizer(_cuda.install())
    old.cuda().add_(1)
    assert not old.is_cuda and not old.any()


def test_other_modes_may_end_first():
    class Relay(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            return func(*args, **(kwargs or {}))

    with Relay(), torch.device("cpu"):
        undo = _cuda.install()
    try:
        assert torch.ones(1, device="cuda").is_cuda
    finally:
        undo()
    assert torch._C._len_torch_function_stack() == 0


def test_threads_started_before_and_after():
    def work():
        return (torch.ones(2, device="cuda") + 1).is_cuda

    with ThreadPoolExecutor(1) as early:
        early.submit(int).result()
        for _ in range(2):
            undo = _cuda.install()
            try:
                with ThreadPoolExecutor(1) as late:
                    assert early.submit(work).result() and late.submit(work).result()
                assert early.submit(sys.getprofile).result() is None
            finally:
                undo()
            assert early.submit(work).exception() is not None


def test_the_device_is_an_h100(stand_ins):
    assert torch.cuda.is_available() and torch.cuda.is_bf16_supported() and torch.version.cuda
    assert (torch.cuda.device_count(), torch.cuda.current_device()) == (1, 0)
    assert torch.cuda.get_device_capability("cuda") == (9, 0)
    assert torch.cuda.get_device_name(0) == _cuda.H100.name
    tensor = torch.ones(1).cuda()
    with torch.cuda.device(tensor.device), torch.cuda.device_of(tensor), torch.cuda.nvtx.range("x"):
        assert torch.cuda.get_device_properties(tensor.device).multi_processor_count == 132
    with pytest.raises(RuntimeError, match="invalid device ordinal"):
        torch.cuda.set_device(1)


def test_accelerator(stand_ins):
    assert torch.accelerator.is_available() and torch.accelerator.device_count() == 1
    assert torch.ones(1, device=torch.accelerator.current_accelerator()).is_cuda
    assert torch.accelerator.current_stream() == torch.cuda.default_stream()
    assert torch.get_device_module() is torch.cuda


def test_memory_statistics(stand_ins):
    torch.cuda.reset_peak_memory_stats()
    base = torch.cuda.memory_allocated()
    tensor, _host = torch.empty(1000, device="cuda"), torch.empty(1000)
    view = tensor[1:]
    del tensor
    assert torch.cuda.memory_allocated() == torch.accelerator.memory_allocated() == base + 4096
    del view
    assert (torch.cuda.memory_allocated(), torch.cuda.max_memory_allocated()) == (base, base + 4096)
    assert torch.cuda.mem_get_info() == (_cuda.H100.memory_bytes - base, _cuda.H100.memory_bytes)
    assert "Allocated memory" in torch.cuda.memory_summary()


@pytest.mark.parametrize("make", [lambda: torch.cuda.Stream(), lambda: torch.Stream("cuda")])
def test_streams(stand_ins, make):
    side, main = make(), torch.cuda.current_stream()
    side.wait_stream(main)
    with torch.cuda.stream(side):
        assert torch.cuda.current_stream() == side != main
        torch.ones(1, device="cuda").record_stream(side)
    main.wait_event(side.record_event())
    assert torch.cuda.current_stream() == main and main.cuda_stream == 0
    assert isinstance(side, torch.Stream) and side.query()


def test_events_measure_time(stand_ins):
    start, end = torch.cuda.Event(enable_timing=True), torch.Event(enable_timing=True)
    start.record()
    with pytest.raises(ValueError, match="recorded"):
        start.elapsed_time(end)
    time.sleep(0.01)
    end.record()
    end.synchronize()
    assert 10 <= start.elapsed_time(end) < 5000


def test_graphs_are_refused(stand_ins):
    graph = torch.cuda.CUDAGraph()
    with pytest.raises(NotImplementedError, match="CUDA graphs"), torch.cuda.graph(graph):
        pass
    with pytest.raises(NotImplementedError, match="CUDA graphs"):
        graph.replay()


@pytest.mark.skipif(torch.backends.cuda.is_built(), reason="CUDA's own error names the driver")
def test_a_missing_stand_in_is_named(stand_ins):
    with pytest.raises(AttributeError, match=r"BlasHandle.*needs a real GPU"):
        torch.cuda.current_blas_handle()


def test_dynamo_can_be_imported_afterwards():
    code = "import torch, tilesan._cuda; tilesan._cuda.install(); import torch._dynamo"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def draw(**kwargs):
    return torch.randn(4, device="cuda", **kwargs).tolist()


def test_own_generator(stand_ins):
    generator = torch.Generator(device="cuda").manual_seed(1)
    assert generator.device.type == "cuda" and isinstance(generator, torch.Generator)
    first, state = draw(generator=generator), generator.get_state()
    second = draw(generator=generator)
    assert first != second == draw(generator=generator.set_state(state))
    assert draw(generator=torch.Generator("cuda").manual_seed(1)) == first
    assert type(torch.Generator()) is torch._C.Generator


def test_the_device_has_its_own_random_stream(stand_ins):
    torch.manual_seed(3)
    device, host = draw(), torch.randn(4).tolist()
    torch.manual_seed(3)
    assert (torch.randn(4).tolist(), draw()) == (host, device)
    torch.cuda.manual_seed(3)
    assert draw() == device


def test_saving_the_random_state(stand_ins):
    ones = torch.ones(64, device="cuda")
    state = torch.cuda.get_rng_state()
    with torch.random.fork_rng():
        mask = torch.nn.functional.dropout(ones)
    assert torch.equal(torch.nn.functional.dropout(ones), mask)
    torch.cuda.set_rng_state(state)
    assert torch.equal(torch.nn.functional.dropout(ones), mask)


def test_philox_state(stand_ins):
    generator = torch.cuda.default_generators[0].manual_seed(7)
    generator.set_offset(generator.get_offset() + 8)
    assert generator.get_state().view(torch.int64).tolist() == [7, 8]
