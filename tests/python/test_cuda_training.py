"""Training code: autograd, autocast, optimizers, data loading, custom operators, compilation."""

import pytest
import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader

from tilesan import _cuda

pytestmark = [
    pytest.mark.filterwarnings("error::UserWarning"),
    pytest.mark.skipif(torch.cuda.device_count() > 0, reason="there is a real GPU"),
]


@pytest.fixture(autouse=True)
def stand_ins():
    undo = _cuda.install()
    yield
    undo()


def test_backward_code_is_on_the_device():
    seen = []

    class Double(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x * 2

        @staticmethod
        def backward(ctx, grad):
            seen.append(grad.is_cuda and ctx.saved_tensors[0].is_cuda)
            return grad * torch.full((2,), 2.0, device="cuda")

    x = torch.ones(2, device="cuda", requires_grad=True)
    x.register_hook(lambda grad: seen.append(grad.is_cuda))
    Double.apply(x).sum().backward()
    (grad,) = torch.autograd.grad(Double.apply(x).sum(), x)
    assert seen == [True] * 4
    assert x.grad.cuda() is x.grad and grad.is_cuda and x.grad.tolist() == [2, 2]


def test_the_scripts_own_error_is_left_alone():
    def unfinished(grad):
        raise NotImplementedError("no backward yet")

    x = torch.ones((), device="cuda", requires_grad=True)
    x.register_hook(unfinished)
    with pytest.raises(NotImplementedError, match=r"^no backward yet$"):
        x.backward()


def test_gradients_cross_a_move():
    host = torch.ones(2, requires_grad=True)
    (host.cuda() * 3).sum().backward()
    assert host.grad.tolist() == [3, 3] and not host.grad.is_cuda


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpoint_replays_dropout_and_autocast(reentrant):
    layer = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Dropout()).cuda()
    x = torch.randn(8, 8, device="cuda", requires_grad=True)
    grads = []
    for run in (layer, lambda x: checkpoint(layer, x, use_reentrant=reentrant)):
        torch.manual_seed(0)
        with torch.autocast("cuda", torch.bfloat16):
            run(x).square().sum().backward()
        grads.append(x.grad)
        x.grad = None
    assert torch.equal(*grads)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_autocast_follows_cuda_rules(dtype):
    x, host = torch.randn(4, 4, device="cuda"), torch.randn(4, 4)
    attention = torch.nn.MultiheadAttention(4, 2).cuda()
    with torch.autocast("cuda", dtype):
        assert torch.is_autocast_enabled() and torch.get_autocast_dtype("cuda") == dtype
        low = x @ x
        products = [low, F.linear(x, weight=x), torch.einsum("ij,jk", x, x), attention(x, x, x)[0]]
        assert {result.dtype for result in products} == {dtype}
        wide = [low.softmax(0), F.layer_norm(low, (4,)), low.sum(), low**2, low[0].dot(x[0])]
        assert {result.dtype for result in wide} == {torch.float32}
        assert (host @ host).dtype == torch.float32
        with torch.autocast("cuda", enabled=False):
            assert (x @ x).dtype == torch.float32


def test_custom_fwd_and_bwd():
    seen = []

    class Square(torch.autograd.Function):
        @staticmethod
        @torch.amp.custom_fwd(device_type="cuda", cast_inputs=torch.bfloat16)
        def forward(ctx, x):
            seen.append((x.dtype, torch.is_autocast_enabled()))
            return x * x

        @staticmethod
        @torch.amp.custom_bwd(device_type="cuda")
        def backward(ctx, grad):
            seen.append((grad.dtype, torch.is_autocast_enabled()))
            return grad

    with torch.autocast("cuda"):
        Square.apply(torch.ones(2, device="cuda", requires_grad=True)).sum().backward()
    assert seen == [(torch.bfloat16, False)] * 2


@pytest.mark.filterwarnings("ignore:.*capturable=True")
@pytest.mark.parametrize("option", ["amsgrad", "fused", "foreach", "capturable"])
def test_mixed_precision_training(option):
    torch.manual_seed(0)
    model = torch.nn.Linear(4, 1).cuda()
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.1, **{option: True})
    scaler = torch.amp.GradScaler("cuda", init_scale=2.0**18)
    x = torch.randn(16, 4, device="cuda")
    losses = []
    for _ in range(20):
        optimizer.zero_grad()
        with torch.autocast("cuda"):
            loss = F.mse_loss(model(x), x[:, :1])
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        assert torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0).is_cuda
        scaler.step(optimizer)
        scaler.update()
        losses.append(loss.item())
    assert losses[-1] < losses[0] / 2
    assert scaler.get_scale() < 2.0**18  # The first steps overflowed float16.
    optimizer.load_state_dict(optimizer.state_dict())
    assert optimizer.state[model.weight]["exp_avg"].is_cuda


@pytest.mark.parametrize(("workers", "pin"), [(0, True), (1, True), (1, False)])
def test_data_loader(workers, pin):
    batches = list(DataLoader(torch.arange(4), 2, num_workers=workers, pin_memory=pin))
    assert [(batch.is_pinned(), batch.is_cuda) for batch in batches] == [(pin, False)] * 2
    assert batches[1].to("cuda", non_blocking=True).tolist() == [2, 3]


@pytest.mark.parametrize("backend", ["FLASH_ATTENTION", "EFFICIENT_ATTENTION", "CUDNN_ATTENTION"])
def test_attention_backends(backend):
    q = torch.randn(1, 2, 8, 8, device="cuda")
    with sdpa_kernel(getattr(SDPBackend, backend)):
        result = F.scaled_dot_product_attention(q, q, q)
        assert not torch.backends.cuda.math_sdp_enabled()
    torch.testing.assert_close(result, (q @ q.mT / 8**0.5).softmax(-1) @ q)


def test_product_with_a_wider_result():
    x = torch.full((1, 1), 300.0, device="cuda", dtype=torch.half)
    assert torch.mm(x, x, out_dtype=torch.float32).item() == 90000
    assert torch.mm(x, x, torch.float32).item() == 90000


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_products_of_halves_are_those_of_float32_rounded_once(dtype):
    torch.manual_seed(0)
    x, w, grad = (torch.randn(160, 160, device="cuda").to(dtype) for _ in range(3))
    bias = w[0].clone()
    y = torch.nn.functional.linear(x.requires_grad_(), w, bias)
    assert y.is_cuda and y.grad_fn._saved_mat2.data_ptr() == w.data_ptr()
    assert torch.equal(y, torch.addmm(bias.float(), x.float(), w.float().T).to(dtype))
    y.backward(grad)
    assert torch.equal(x.grad, (grad.float() @ w.float()).to(dtype))
    batch = w.view(2, 80, 160), grad.view(2, 160, 80)
    wide = torch.baddbmm(bias[:80].float(), *(each.float() for each in batch), beta=3, alpha=0.5)
    assert torch.equal(torch.baddbmm(bias[:80], *batch, beta=3, alpha=0.5), wide.to(dtype))
    assert (w.to("meta") @ w.to("meta")).dtype == dtype
    with pytest.raises(RuntimeError, match="same dtype"):
        w @ w.float()


def test_histogram_of_integers():
    experts = torch.tensor([0, 2, 2, 3], device="cuda", dtype=torch.int32)
    counts = torch.histc(experts, bins=4, min=0, max=4)
    assert counts.is_cuda and counts.dtype == torch.int32 and counts.tolist() == [1, 0, 2, 1]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_log_softmax_of_halves_is_rounded_once(dtype):
    x = torch.linspace(-3, 3, 4000, device="cuda").view(4, 1000).to(dtype)
    exact = x.float().log_softmax(-1)
    assert x.log_softmax(-1).is_cuda and torch.equal(x.log_softmax(-1), exact.to(dtype))
    assert torch.equal(torch.log_softmax(x, -1, torch.float32), exact)
    target, weight = torch.arange(4, device="cuda"), torch.ones(1000, device="cuda", dtype=dtype)
    loss = torch.nn.functional.cross_entropy(x, target, weight, reduction="none")
    assert torch.equal(loss, -exact.diagonal().to(dtype))


def test_the_gradient_of_a_layer_norm_of_halves_is_summed_in_float32():
    x = torch.linspace(-3, 3, 4096 * 8, device="cuda").view(4096, 8).half()
    bias = torch.zeros(8, device="cuda", dtype=torch.half, requires_grad=True)
    y = torch.nn.functional.layer_norm(x, (8,), torch.ones_like(bias), bias)
    y.backward(torch.full_like(x, 0.1))
    assert y.dtype == torch.half and bias.grad.tolist() == [409.5] * 8


def test_an_operation_that_only_cuda_has_is_named():
    q = torch.ones(1, 1, 8, 8, device="cuda")
    with pytest.raises(NotImplementedError, match=r"CPU version.*flash_attention[^\n]*$"):
        torch.ops.aten._scaled_dot_product_flash_attention(q, q, q)


# Defined before any stand-ins, as under `tilesan.checking()`.
@torch.library.custom_op("tilesan_test::shift", mutates_args=(), device_types="cuda")
def shift(x: torch.Tensor) -> torch.Tensor:
    assert x.is_cuda
    return x + torch.ones(1, dtype=x.dtype, device="cuda")


shift.register_kernel("cpu")(lambda x: x - 1)
shift.register_fake(torch.empty_like)
shift.register_autograd(lambda ctx, grad: shift(grad))
shift.register_autocast("cuda", torch.half)


def test_custom_op_picks_its_kernel_by_place():
    x = torch.zeros(1, device="cuda", requires_grad=True)
    assert shift(x).item() == torch.ops.tilesan_test.shift(x).item() == 1
    assert shift(x.cpu()).item() == -1
    shift(x).backward()
    assert x.grad.item() == 2
    with torch.autocast("cuda"):
        assert shift(x).dtype == torch.half


def test_triton_op_body_is_on_the_device():
    @torch.library.triton_op("tilesan_test::fill", mutates_args=())
    def fill(x: torch.Tensor, value: float) -> torch.Tensor:
        return torch.full(x.shape, value if x.is_cuda else 0, device="cuda")

    result = fill(torch.zeros(2, device="cuda"), 3)
    assert result.is_cuda and result.tolist() == [3, 3]


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_compiling_gives_one_graph(device):
    def function(x):
        return (x.to(device) + torch.ones(2, device=device)).relu() @ x

    x = torch.ones(2, device=device, requires_grad=True)
    compiled = torch.compile(function, fullgraph=True, backend="aot_eager")
    result = compiled(x)
    result.backward()
    assert result.item() == 4 and x.grad.tolist() == [3, 3] and x.grad.device.type == device
    with torch.autocast("cuda", enabled=device == "cuda"):
        assert compiled(x).dtype == function(x).dtype
