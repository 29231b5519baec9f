"""With a real GPU, tensors are copied to the host for each launch, and back."""

import pytest
import torch
import triton
import triton.language as tl

import tilesan

pytestmark = pytest.mark.skipif(torch.cuda.device_count() == 0, reason="needs a GPU")


@triton.jit
def add_one(x_ptr, out_ptr, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out_ptr + offsets, tl.load(x_ptr + offsets) + 1)


@triton.jit
def write_then_read(a_ptr, b_ptr, out_ptr):
    tl.store(a_ptr + 4, 42.0)
    tl.debug_barrier()
    tl.store(out_ptr, tl.load(b_ptr))


@triton.jit
def fill_through(table_ptr):
    target = tl.load(table_ptr + tl.program_id(0)).to(tl.pointer_type(tl.float32))
    tl.store(target + tl.arange(0, 4), 7.0)


def count(n):
    return torch.arange(n, dtype=torch.float32, device="cuda")


def test_results_come_back_to_the_device(report):
    x, out = count(64), count(80)
    add_one[(2,)](x, out[8:72], 32)
    assert out.untyped_storage().device.type == "cuda" and report.launches == 1
    assert out.tolist() == [*range(8), *range(1, 65), *range(72, 80)]


@pytest.mark.parametrize("alias", [lambda view: view, torch.from_dlpack], ids=["view", "dlpack"])
def test_aliasing_is_kept(alias, report):
    x, out = count(8), count(1)
    write_then_read[(1,)](x, alias(x[4:]), out)
    assert out.item() == x[4].item() == 42


def test_a_fault_that_the_gpu_lets_pass_is_found():
    x, out = count(128), count(100)  # The allocator rounds both up to 512 bytes.
    add_one[(4,)](x, out, 32)
    assert torch.equal(out, x[:100] + 1)
    with tilesan.checking() as report, pytest.raises(tilesan.KernelFault):
        add_one[(4,)](x, out, 32)
    assert [(each.argument, each.bytes) for each in report.findings] == [("out_ptr", [400, 511])]


def test_device_addresses_are_resolved_even_if_taken_earlier():
    a, b = count(4), count(6)
    table = torch.tensor([a.data_ptr(), b[2:].data_ptr(), b[3:].data_ptr()], device="cuda")
    with tilesan.checking():
        fill_through[(2,)](table)
        assert (a.tolist(), b.tolist()) == ([7] * 4, [0, 1, 7, 7, 7, 7])
        with pytest.raises(IndexError, match=r"program \(2, 0, 0\)"):
            fill_through[(3,)](table)


def test_work_on_another_stream_is_awaited(report):
    x, out = count(32), count(32)
    add_one[(1,)](x, out, 32)  # Compiling would give the stream time to finish.
    side = torch.cuda.Stream()
    with torch.cuda.stream(side):
        torch.cuda._sleep(10**8)
        x.fill_(5)
        add_one[(1,)](x, out, 32)
    assert out.tolist() == [6] * 32


def test_pinned_host_memory_mixes_with_the_devices(report):
    out = torch.zeros(32).pin_memory()
    add_one[(1,)](count(32), out, 32)
    assert out.tolist() == [*range(1, 33)]


def test_autotuning_leaves_one_launch(report):
    configs = [triton.Config({"BLOCK": block}) for block in (8, 16, 32)]
    x = count(64)
    triton.autotune(configs, key=[])(add_one)[lambda meta: (64 // meta["BLOCK"],)](x, x)
    assert torch.equal(x, count(64) + 1) and report.launches == 4


def test_a_fault_crosses_from_the_backward_thread(report):
    x = count(20).requires_grad_()
    x.register_hook(lambda gradient: add_one[(1,)](gradient, count(32), 32) and None)
    with pytest.raises(tilesan.KernelFault):
        (x * 2).sum().backward()
    assert report.findings[0].argument == "x_ptr"


def test_a_launch_during_graph_capture_is_unchecked(report):
    x = count(32)
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        x += 1
        with pytest.raises(tilesan.UncheckedKernel, match="CUDA graph"):
            add_one[(1,)](x, x, 32)


def test_compiled_kernels_run_where_the_block_says():
    x = count(32)
    real = add_one[(1,)](x, x, 32)
    with tilesan.checking() as report:
        real[(1, 1, 1)](x, x, 32)
        ours = add_one[(1,)](x, x, 32)
    ours[(1, 1, 1)](x, x, 32)
    add_one[(1,)](x, x, 32)
    assert torch.equal(x, count(32) + 5) and report.launches == 2
