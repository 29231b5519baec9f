"""Each way in which a script can launch a kernel, or pass it memory, reaches the checks."""

import gc
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import pytest
import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

import tilesan

pytestmark = pytest.mark.usefixtures("report")


def count(n, dtype=torch.float32):
    return torch.arange(n, device="cuda").to(dtype)


def zeros(*shape, dtype=torch.float32):
    return torch.zeros(*shape, device="cuda", dtype=dtype)


def fault_of(launch, *args, **kwargs):
    with pytest.raises(tilesan.KernelFault) as caught:
        launch(*args, **kwargs)
    return caught.value.finding


@triton.jit
def scale(x_ptr, out_ptr, n, factor=2.0, bias_ptr=None, BLOCK: tl.constexpr = 16):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(x_ptr + offsets, mask=offsets < n) * factor
    if bias_ptr is not None:
        x += tl.load(bias_ptr)
    tl.store(out_ptr + offsets, x, mask=offsets < n)


@pytest.mark.parametrize("n", [1, 16, 40])
def test_keywords_defaults_and_specialised_arguments(n):
    x, out = count(n) + 1, zeros(n)
    launch = scale[lambda meta: (triton.cdiv(meta["n"], meta["BLOCK"]),)]
    launch(x, out, n)
    assert torch.equal(out, 2 * x)
    launch(BLOCK=8, bias_ptr=x, factor=1, n=n, out_ptr=out, x_ptr=x, num_warps=2)
    assert torch.equal(out, x + 1)
    finding = fault_of(launch, out_ptr=zeros(n - 1), x_ptr=x, n=n)
    assert (finding.argument, finding.config) == ("out_ptr", "BLOCK=16")


@triton.jit
def put(out_ptr, value):
    tl.store(out_ptr, value)


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (True, torch.bool),
        (-(2**31), torch.int32),
        (2**31, torch.int64),
        (-(2**63), torch.int64),
        (2**64 - 1, torch.uint64),
        (0.1, torch.float32),
        (float("-inf"), torch.float32),
    ],
)
def test_scalars_arrive_whole(value, dtype):
    out = zeros(1, dtype=dtype)
    put[(1,)](out, value)
    assert out.item() == torch.tensor(value, dtype=dtype).item()


def test_annotations_set_a_scalars_type():
    @triton.jit
    def annotated(out_ptr, wide: tl.float64, half: tl.float16, byte: tl.uint8):
        tl.store(out_ptr, wide)
        tl.store(out_ptr + 1, half)
        tl.store(out_ptr + 2, byte)

    out = zeros(3, dtype=torch.float64)
    annotated[(1,)](out, 0.1, 1.5, 200)
    assert out.tolist() == [0.1, 1.5, 200]


def test_an_empty_grid_runs_nothing(report):
    put[(0,)](zeros(0), 1.0)
    assert not report.findings and not report.unchecked
    assert fault_of(put[(1,)], zeros(0), 1.0).argument == "out_ptr"


def test_heuristics():
    guessing = triton.heuristics({"BLOCK": lambda a: triton.next_power_of_2(a["n"])})(scale)
    x, out = count(40), zeros(40)
    guessing[(1,)](x, out, 40)
    assert torch.equal(out, 2 * x)
    assert fault_of(guessing[(1,)], x, out, 41).config == "BLOCK=64"


class Source(NamedTuple):
    data: object
    step: int


@triton.jit
def gather_pair(sources, out_ptr):
    lanes = tl.arange(0, 4)
    first = tl.load(sources[0].data + lanes * sources[0].step)
    tl.store(out_ptr + lanes, first + tl.load(sources[2].data + lanes * sources[2].step))


def test_tuples_are_flattened_and_their_leaves_named():
    x, out = count(7), zeros(4)
    gather_pair[(1,)]((Source(x, 1), None, Source(x, 2)), out)
    assert out.tolist() == [0, 3, 6, 9]
    finding = fault_of(gather_pair[(1,)], (Source(x, 1), None, Source(count(6), 2)), out)
    assert finding.argument == "sources[2].data"


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int32, torch.int64])
def test_reinterpret_keeps_the_bytes_and_their_bounds(dtype, report):
    x, out = triton.reinterpret(count(8).view(dtype), tl.float32), zeros(9)
    scale[(1,)](x, out, 8)
    assert torch.equal(out[:8], 2 * count(8)) and not report.findings
    assert fault_of(scale[(1,)], x, out, 9).bytes == [32, 35]


@triton.jit
def copy_block(source, row, target):
    target.store([0, 0], source.load([row, 0]))


@pytest.mark.parametrize("padding", ["zero", "nan"])
def test_a_host_descriptor_pads_its_overhang(padding, report):
    x, out = count(6 * 8).view(6, 8), zeros(4, 8) - 1
    source = TensorDescriptor(x, [6, 8], [8, 1], [4, 8], padding)
    copy_block[(1,)](source, 4, TensorDescriptor.from_tensor(out, [4, 8]))
    assert torch.equal(out[:2], x[4:]) and not report.findings
    assert (out[2:].isnan() if padding == "nan" else out[2:] == 0).all()


def test_a_host_descriptor_that_outgrows_its_tensor_is_a_fault():
    source = TensorDescriptor(zeros(6, 8), [8, 8], [8, 1], [4, 8])
    target = TensorDescriptor.from_tensor(zeros(4, 8), [4, 8])
    assert fault_of(copy_block[(1,)], source, 4, target).argument == "source"


@triton.jit
def fill_through(table_ptr):
    target = tl.load(table_ptr + tl.program_id(0)).to(tl.pointer_type(tl.float32))
    tl.store(target + tl.arange(0, 4), 7.0)


def table_of(*addresses):
    return torch.tensor(addresses, device="cuda")


def test_pointers_from_data_ptr_reach_their_own_storage_alone():
    a, b = zeros(4), zeros(6)
    fill_through[(2,)](table_of(a.data_ptr(), b.untyped_storage().data_ptr() + 8))
    assert (a.tolist(), b.tolist()) == ([7] * 4, [0, 0, 7, 7, 7, 7])
    finding = fault_of(fill_through[(2,)], table_of(a.data_ptr(), b[3:].data_ptr()))
    assert (finding.kind, finding.program) == ("out-of-bounds", [1, 0, 0])


def test_a_pointer_to_a_freed_tensor_is_a_fault():
    doomed = zeros(4)
    table = table_of(doomed.data_ptr())
    del doomed
    gc.collect()
    assert fault_of(fill_through[(1,)], table).kind == "out-of-bounds"


def test_an_object_with_data_ptr_is_a_pointer():
    class Buffer:
        dtype = torch.float32

        def __init__(self, tensor):
            self.data_ptr = tensor.data_ptr

    x, out = count(8), zeros(9)
    scale[(1,)](Buffer(x), out, 8)
    assert torch.equal(out[:8], 2 * x)
    assert fault_of(scale[(1,)], Buffer(x), out, 9).argument == "x_ptr"


def test_a_storage_that_was_resized_has_its_new_bounds():
    x = count(8)
    scale[(1,)](x, x, 8)
    x.untyped_storage().resize_(0)  # as sharded training does to parameters
    assert fault_of(scale[(1,)], x, zeros(8), 8).argument == "x_ptr"


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: torch.empty(4, device="meta"), "a meta tensor"),
        (lambda: torch.eye(2).to_sparse(), "a sparse_coo tensor"),
    ],
)
def test_a_tensor_with_no_plain_memory_is_unchecked(make, reason, report):
    with pytest.raises(tilesan.UncheckedKernel, match=f"`out_ptr` is {reason}"):
        put[(1,)](make(), 1.0)
    assert report.launches == 0 and report.unchecked[0].file.endswith("test_capture.py")


def test_a_kernel_that_was_compiled_ahead_is_checked(report):
    x, out = count(40), zeros(40)
    compiled = scale.warmup(x, out, 40, grid=(3,))
    assert report.launches == 0
    compiled[(3, 1, 1)](x, out, 40, 3.0, None, 16)
    assert torch.equal(out, 3 * x)
    assert fault_of(compiled[(3, 1, 1)], x, out, 41, 3.0, None, 16).argument == "x_ptr"


def test_a_compile_error_is_tritons_own(report):
    with pytest.raises(triton.CompilationError, match="power of 2"):
        scale[(1,)](zeros(4), zeros(4), 4, BLOCK=3)
    assert not report.findings and not report.unchecked


def test_a_benchmark_launches_once(report):
    out = zeros(1)
    assert triton.testing.do_bench(lambda: put[(1,)](out, 1.0)) > 0
    assert report.launches == 1


class Double(torch.autograd.Function):
    @staticmethod
    def forward(context, x, excess):
        context.excess = excess
        out = torch.empty_like(x)
        scale[(1,)](x, out, len(x))
        return out

    @staticmethod
    def backward(context, gradient):
        out = torch.empty(len(gradient), device="cuda")
        scale[(1,)](gradient.contiguous(), out, len(out) + context.excess)
        return out, None


def test_a_backward_pass_is_checked(report):
    x = count(8).requires_grad_()
    Double.apply(x, 0).sum().backward()
    assert x.grad.tolist() == [2] * 8 and report.launches == 2
    assert fault_of(Double.apply(x, 1).sum().backward).kind == "out-of-bounds"


def test_threads_launch_at_once_and_each_gets_its_own_fault(report):
    def work(index):
        x, out = count(1000) + index, zeros(1000 - index % 2)
        scale[(32,)](x, out, 1000, BLOCK=32)
        assert torch.equal(out, 2 * x)

    with ThreadPoolExecutor(4) as pool:
        errors = [future.exception() for future in [pool.submit(work, i) for i in range(40)]]
    assert errors[::2] == [None] * 20
    assert all(isinstance(error, tilesan.KernelFault) for error in errors[1::2])
    assert (report.launches, [finding.count for finding in report.findings]) == (40, [20])


@pytest.mark.filterwarnings("error:Dynamo")
def test_a_kernel_inside_torch_compile_is_checked(report):
    @torch.compile(backend="eager")
    def double(x, n):
        out = torch.empty_like(x)
        scale[(1,)](x + 1, out, n)
        return out

    assert torch.equal(double(count(8), 8), 2 * count(8) + 2) and report.launches == 1
    assert fault_of(double, count(8), 9).kind == "out-of-bounds"


def test_a_compiled_kernel_has_the_name_that_its_repr_gives():
    @triton.jit(repr=lambda given: f"idle_{given.signature['n']}_{given.constants['BLOCK']}")
    def idle(n, BLOCK: tl.constexpr):
        pass

    kernel = idle[(1,)](2**40, BLOCK=8)
    assert kernel.name == kernel.metadata.name == "idle_i64_8"
    assert triton.jit(idle.fn)[(1,)](2, BLOCK=8).name == "idle"
