"""Where tensors say that they are, and what moving them does."""

import copy
import io
import pickle

import numpy as np
import pytest
import torch

from tilesan import _cuda

pytestmark = pytest.mark.skipif(torch.cuda.device_count() > 0, reason="there is a real GPU")

CUDA = torch.device("cuda", 0)


@pytest.fixture(autouse=True)
def stand_ins():
    undo = _cuda.install()
    yield
    undo()


@pytest.mark.parametrize("device", ["cuda", "cuda:0", 0, torch.device("cuda"), CUDA])
def test_every_spelling_of_the_device(device):
    host = torch.ones(3)
    made = [
        torch.ones(3, device=device),
        torch.tensor([1.0, 1, 1], device=device),
        torch.ones_like(host, device=device),
        torch.as_tensor(host, device=device),
        host.new_ones(3, device=device),
        host.to(device),
        host.to(device=device, dtype=torch.half, non_blocking=True),
        host.to(device, torch.half, True, False),
        host.cuda(device),
        host.to(torch.device(device)),
    ]
    for tensor in made:
        assert type(tensor) is torch.Tensor
        assert (tensor.device, tensor.get_device()) == (CUDA, 0)
        assert tensor.is_cuda and not tensor.is_cpu
        assert tensor.tolist() == [1, 1, 1]
    assert (host.device.type, host.is_cuda, host.get_device()) == ("cpu", False, -1)


def test_there_is_one_device():
    with pytest.raises(RuntimeError, match="invalid device ordinal 1"):
        torch.ones(1, device="cuda:1")


@pytest.mark.parametrize(
    "move",
    [
        lambda x: x.cuda(),
        lambda x: x.to("cuda"),
        lambda x: x.to(torch.ones(1, device="cuda")),
        lambda x: x.type_as(torch.ones(1, device="cuda")),
        lambda x: x.type(torch.cuda.FloatTensor),
        lambda x: x.type("torch.cuda.FloatTensor"),
        lambda x: torch.as_tensor(x, device="cuda"),
        lambda x: torch.asarray(x, device="cuda"),
    ],
)
def test_a_move_copies_once(move):
    host = torch.zeros(3)
    moved = move(host).add_(1)
    assert host.tolist() == [0, 0, 0] and not host.is_cuda
    assert moved.is_cuda and move(moved).data_ptr() == moved.data_ptr()


def test_moving_back_copies():
    device = torch.zeros(3, device="cuda")
    host = device.cpu()
    device += 1
    assert host.tolist() == [0, 0, 0] and not host.is_cuda
    assert host.cpu() is host and device.cuda() is device
    assert not device.to("cpu").is_cuda and not device.type(torch.FloatTensor).is_cuda


def test_numpy_data_is_on_the_host():
    array = np.zeros(3, np.float32)
    assert not torch.from_numpy(array).is_cuda
    torch.from_numpy(array).cuda().add_(1)
    torch.as_tensor(array, device="cuda").add_(1)
    torch.cuda.FloatTensor(array).add_(1)
    assert not array.any()
    assert torch.asarray(array, device="cuda", requires_grad=True).is_leaf


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_results_follow_their_operands(device):
    x = torch.ones(4, 4, device=device)
    results = [
        x[1:],
        x.T.contiguous(),
        x.half(),
        x.to(torch.int8),
        torch.tensor(2.0) * x,
        torch.cat([x, x]),
        torch.add(input=x, other=1),
        x.max(0).indices,
        x.new_empty(2),
        x[torch.tensor([0])],
        torch.empty_like(x),
        torch.ops.aten.add(x, x),
        torch.nn.functional.softmax(x, 0),
        torch.nn.Parameter(x),
        copy.deepcopy(x),
        torch.vmap(torch.sin)(x) if device == "cuda" else x,
    ]
    assert [result.device.type for result in results] == [device] * len(results)


def test_copying_into_a_tensor_leaves_it_where_it_is():
    host, device = torch.zeros(2), torch.ones(2, device="cuda")
    assert not host.copy_(device).is_cuda and device.copy_(host).is_cuda


def test_a_tensor_of_unknown_origin_passes_for_either():
    unknown = torch.jit.trace(lambda x: x + 1, torch.ones(2))(torch.ones(2, device="cuda"))
    assert unknown.is_cuda
    assert unknown.data_ptr() not in (unknown.cuda().data_ptr(), unknown.cpu().data_ptr())


def test_meta_and_sparse_tensors():
    meta = torch.ones(2, device="cuda").to("meta")
    assert meta.device.type == "meta" and not meta.is_cuda
    assert torch.eye(2).to_sparse().cuda().to_dense().is_cuda


def test_tilesan_sees_the_truth():
    scope = {"__name__": "tilesan._triton", "x": torch.ones(1, device="cuda"), "torch": torch}
    facts = "x.device.type, x.is_cuda, x.cpu() is x, torch.cuda.is_available()"
    assert eval(facts, scope) == ("cpu", False, True, False)


def test_modules_move_in_place():
    model = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.BatchNorm1d(2))
    weight = model[0].weight
    for move in (model.cuda, lambda: model.to(0), lambda: model.to("cuda", torch.half)):
        assert all(tensor.is_cuda for tensor in move().state_dict().values())
        assert not any(tensor.is_cuda for tensor in model.cpu().state_dict().values())
    assert model[0].weight is weight and weight.dtype == torch.half
    assert torch.nn.Linear(2, 2, device="meta").to_empty(device="cuda").weight.is_cuda


def test_default_device():
    with torch.device("cuda"):
        assert torch.nn.Linear(2, 2).weight.is_cuda and torch.as_tensor([1]).is_cuda
        assert not torch.ones(1, device="cpu").is_cuda
        with torch.device("meta"):
            assert torch.ones(1).is_meta
    torch.set_default_device("cuda")
    try:
        assert torch.randn(1).is_cuda and torch.get_default_device() == CUDA
    finally:
        torch.set_default_device(None)
    assert not torch.ones(1).is_cuda


@pytest.mark.parametrize("spell", [lambda name: name, eval])
def test_default_tensor_type(spell):
    torch.set_default_tensor_type(spell("torch.cuda.HalfTensor"))
    try:
        assert torch.ones(1).type() == "torch.cuda.HalfTensor"
    finally:
        torch.set_default_tensor_type(spell("torch.FloatTensor"))
    assert torch.ones(1).type() == "torch.FloatTensor"


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_dlpack_keeps_the_device_and_the_memory(device):
    source = torch.ones(2, device=device)
    shared = torch.from_dlpack(source)
    assert (shared.device, shared.data_ptr()) == (source.device, source.data_ptr())


def test_pinned_memory():
    plain = torch.ones(2)
    assert plain.pin_memory().is_pinned() and not plain.is_pinned()
    assert torch.empty(2, pin_memory=True).is_pinned()


def test_legacy_types():
    x = torch.cuda.LongTensor([1, 2])
    assert x.is_cuda and x.type() == "torch.cuda.LongTensor"
    assert isinstance(x, torch.cuda.LongTensor) and not isinstance(x.cpu(), torch.cuda.LongTensor)


@pytest.mark.parametrize(
    ("location", "expected"),
    [
        (None, "cuda"),
        ("cpu", "cpu"),
        ("cuda", "cuda"),
        (CUDA, "cuda"),
        ({"cpu": "cuda:0"}, "cuda"),
        (lambda storage, tag: storage.cuda(0), "cuda"),
    ],
)
def test_loading(location, expected):
    file = io.BytesIO()
    torch.save(torch.arange(3, device="cuda"), file)
    file.seek(0)
    loaded = torch.load(file, map_location=location)
    assert (loaded.device.type, loaded.tolist()) == (expected, [0, 1, 2])


def test_pickling():
    assert pickle.loads(pickle.dumps(torch.ones(2, device="cuda"))).is_cuda
