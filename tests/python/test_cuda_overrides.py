"""Built-in operators run the CUDA kernels that a script gives them, on device tensors alone."""

import threading

import pytest
import torch
import triton
import triton.language as tl

import tilesan


@triton.jit
def negate(x_ptr, out_ptr, BLOCK: tl.constexpr):
    """Has no mask."""
    offsets = tl.arange(0, BLOCK)
    tl.store(out_ptr + offsets, -tl.load(x_ptr + offsets))


def neg(x):
    assert x.is_cuda
    x = x.contiguous()
    out = torch.empty_like(x)
    negate[(1,)](x, out, BLOCK=triton.next_power_of_2(x.numel()))
    return out


@pytest.fixture
def aten():
    with torch.library._scoped_library("aten", "IMPL") as library:
        yield library


def sevens(x, *args, **kwargs):
    return torch.full(x.shape, 7.0, device=x.device)


def test_only_device_tensors_reach_an_override(report, aten):
    aten.impl("neg", neg, "CUDA")
    host = torch.arange(4.0)
    assert (-host).tolist() == [0, -1, -2, -3]
    assert report.launches == 0
    for call in (torch.neg, torch.Tensor.__neg__, torch.ops.aten.neg, torch.ops.aten.neg.default):
        result = call(host.cuda())
        assert (result.tolist(), result.is_cuda) == ([0, -1, -2, -3], True)
    assert report.launches == 4


def test_a_fault_in_an_override_is_raised(report, aten):
    aten.impl("neg", neg, "CUDA")
    with pytest.raises(tilesan.KernelFault, match="out-of-bounds"):
        torch.ones(3, device="cuda").neg()


def test_an_override_lasts_as_long_as_its_library(report):
    x = torch.ones(2, device="cuda")
    for name, expected in (("neg", [7, 1]), ("abs", [-1, 7])):
        with torch.library._scoped_library("aten", "IMPL") as library:
            library.impl(name, sevens, "CUDA")
            assert [x.neg().tolist()[0], x.abs().tolist()[0]] == expected
    assert (x.neg().tolist(), x.abs().tolist()) == ([-1, -1], [1, 1])


def test_an_override_may_be_older_than_the_block(aten):
    aten.impl("neg", neg, "CUDA")
    for _ in range(2):
        with tilesan.checking() as report:
            x = torch.ones(4, device="cuda")
            thread = threading.Thread(target=x.neg)
            thread.start()
            thread.join()
        assert (x.neg().tolist(), report.launches) == ([-1] * 4, 1)


def test_composite_operators_and_backward_passes_reach_it(report, aten):
    aten.impl("neg", neg, "CUDA")
    for device, launches in (("cpu", 0), ("cuda", 2)):
        x = torch.ones(4, device=device, requires_grad=True)
        torch.negative(x).sum().backward()
        assert (x.grad.tolist(), report.launches) == ([-1] * 4, launches)


def test_a_composite_operator_may_itself_be_overridden(report, aten):
    aten.impl("negative", sevens, "CUDA")
    assert torch.negative(torch.ones(1, device="cuda")).item() == 7
    assert torch.negative(torch.ones(1)).item() == -1


def test_a_number_for_a_tensor_stays_a_number(report, aten):
    seen = []

    def record(x, other):
        seen.append(other)
        return sevens(x)

    aten.impl("mul.Tensor", record, "CUDA")
    aten.impl("remainder.Tensor", record, "CUDA")
    x = torch.ones(1, device="cuda", requires_grad=True)
    assert (x % 3).item() == 7
    (x * 2.5).backward()
    assert seen == [3, 2.5, 2.5]


def test_a_factory_is_told_the_device(report, aten):
    def ones(size, *, device, **options):
        assert device == torch.device("cuda", 0)
        return torch.full(size, 7.0, device=device)

    aten.impl("ones", ones, "CUDA")
    assert (torch.ones(1, device="cuda").item(), torch.ones(1).item()) == (7, 1)
    assert torch.ones(1, device="meta").is_meta


def test_a_conversion_is_overridden_and_a_move_is_not(report, aten):
    aten.impl("_to_copy", sevens, "CUDA")
    x = torch.ones(1).cuda()
    assert [y.item() for y in (x.double(), x.to(torch.int8), x.to("cuda", torch.int8))] == [7] * 3
    assert (x.cpu().item(), x.cpu().is_cuda) == (1, False)


def test_an_override_can_leave_the_work_to_pytorch(report, aten):
    composite = torch.DispatchKeySet(torch.DispatchKey.CompositeExplicitAutograd)
    real_add = torch.library.get_kernel("aten::add.Tensor", "CUDA")

    def add(keys, x, other):
        return real_add.call_boxed(keys, x, other) * 10

    def to_copy(x, **options):
        options["device"] = x.device
        return torch.ops.aten._to_copy.default.redispatch(composite, x, **options) * 10

    x = torch.ones(1, device="cuda")
    aten.impl("add.Tensor", add, "CUDA", with_keyset=True)
    assert ((x + x).item(), (x + 2).item()) == (20, 30)
    aten.impl("_to_copy", to_copy, "CUDA")
    assert (x.half().item(), x.half().is_cuda) == (10, True)


def test_attention_reaches_the_fused_operator_of_a_gpu(report, aten):
    def efficient(query, *args, **kwargs):
        return (sevens(query),) * 4

    aten.impl("_scaled_dot_product_efficient_attention", efficient, "CUDA")
    for shape, device, expected in [
        ((1, 1, 2, 8), "cuda", 7),
        ((1, 1, 2, 8), "cpu", 1),
        ((1, 2, 8), "cuda", 1),
    ]:
        x = torch.ones(shape, device=device)
        assert torch.nn.functional.scaled_dot_product_attention(x, x, x).max().item() == expected


def test_an_override_gets_the_dtypes_that_the_script_gave(report, aten):
    seen = []

    def record(x, *args, **kwargs):
        seen.append(x.dtype)
        return x

    for name in ("mm", "mm.dtype", "histc", "_log_softmax"):
        aten.impl(name, record, "CUDA")
    x = torch.ones(2, 2, dtype=torch.float16, device="cuda")
    torch.mm(x, x), torch.mm(x, x, torch.float32), x.log_softmax(0), x.int().histc()
    assert seen == [torch.float16] * 3 + [torch.int32]


@pytest.mark.filterwarnings("ignore:torch.range is deprecated")
def test_range_makes_a_device_tensor(report):
    x = torch.range(1, 3, device="cuda")
    assert (x.tolist(), x.is_cuda, torch.range(1, 3).is_cuda) == ([1, 2, 3], True, False)
