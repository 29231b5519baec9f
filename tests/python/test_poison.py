"""Unwritten memory is poisoned, and its launches are told which line allocated it."""

import copy
import ctypes
import pickle
import sys
import threading

import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from functorch.compile import aot_function, make_boxed_func
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils.flop_counter import FlopCounterMode

import tilesan
from tilesan import _core

HAS_GPU = torch.cuda.device_count() > 0
on_each_device = pytest.mark.parametrize("device", ["cpu", "cuda"])


def poison(size):
    return bytes([0xFA, 0x7F] * size)[:size]


def contents(tensor):
    storage = tensor.untyped_storage().cpu()
    return ctypes.string_at(storage.data_ptr(), storage.nbytes())


def is_poisoned(tensor):
    found = contents(tensor)
    # Freed poison would turn up again in memory that was never filled.
    tensor.untyped_storage().fill_(0)
    return len(found) > 0 and found == poison(len(found))


def was_filled(tensor):
    """Where the bytes cannot tell, because they are whatever the allocator left."""
    return hasattr(tensor.untyped_storage(), "_tilesan_allocated_at")


class Subclass(torch.Tensor):
    pass


ALLOCATIONS = {
    "empty": lambda x: torch.empty(3, 5, device=x.device),
    "odd size": lambda x: torch.empty(13, dtype=torch.uint8, device=x.device),
    "scalar": lambda x: torch.empty((), dtype=torch.int64, device=x.device),
    "leaf": lambda x: torch.empty(9, device=x.device, requires_grad=True),
    "like": lambda x: torch.empty_like(x, dtype=torch.bfloat16),
    "like a subclass": lambda x: torch.empty_like(x.as_subclass(Subclass)),
    "strided": lambda x: torch.empty_strided((2, 3), (10, 2), device=x.device),
    "permuted": lambda x: torch.empty_permuted((2, 3), (1, 0), device=x.device),
    "new_empty": lambda x: x.new_empty(7),
    "new_empty_strided": lambda x: x.new_empty_strided((2, 3), (1, 4)),
    "new": lambda x: x.new(3, 4),
    "new of a shape": lambda x: x.new(x.shape),
    "Tensor": lambda x: torch.Tensor(3, 4).to(x.device),
    "resized": lambda x: x.new().resize_(11),
    "resized as": lambda x: x.new().resize_as_(x),
    "out": lambda x: torch.empty(11, out=x.new()),
    "to_empty": lambda x: torch.nn.Linear(3, 3, device="meta").to_empty(device=x.device).weight,
}


@on_each_device
def test_the_whole_family_is_poisoned(device, report):
    x = torch.ones(4, 6, device=device)
    made = {name: allocate(x) for name, allocate in ALLOCATIONS.items()}
    assert [name for name, tensor in made.items() if not is_poisoned(tensor)] == []
    assert {tensor.device.type for tensor in made.values()} == {device}


def test_other_ways_to_ask(report):
    from torch import empty

    assert is_poisoned(empty(9))
    assert is_poisoned(torch.empty(9, pin_memory=True))
    assert is_poisoned(torch._C._dynamo.guards._empty_strided_cpu((9,), (1,), torch.float32))
    # Compiled code makes its first call under a dispatch mode too.
    for mode in (torch.inference_mode(), FlopCounterMode(display=False)):
        with mode:
            made = torch.empty(9, device="cuda")
        assert is_poisoned(made)
    if HAS_GPU:
        assert is_poisoned(torch._C._dynamo.guards._empty_strided_cuda((9,), (1,), torch.float32))
    else:
        assert is_poisoned(torch.cuda.FloatTensor(3, 4))


@on_each_device
def test_data_is_never_overwritten(device, report):
    x = torch.arange(4.0, device=device)
    expected = x.tolist()
    assert torch.empty(4, out=x).tolist() == expected
    assert x.new(expected).tolist() == x.new(x).tolist() == expected
    assert x.new(x.untyped_storage()).tolist() == expected
    assert x.resize_(2).resize_(4).tolist() == expected
    for data in ([0, 1, 2, 3], (0, 1, 2, 3), x.cpu(), np.arange(4, dtype=np.float32)):
        assert torch.Tensor(data).tolist() == Subclass(data).tolist() == expected
    assert torch.cuda.FloatTensor(expected).tolist() == copy.deepcopy(x).tolist() == expected


@on_each_device
@pytest.mark.parametrize(("old", "new"), [(4, 9), (5, 12), (5, 6)])
@pytest.mark.parametrize("holder", [lambda x: x, torch.Tensor.untyped_storage])
def test_only_the_grown_part_is_poisoned(device, old, new, holder, report):
    x = torch.ones(old, dtype=torch.uint8, device=device)
    holder(x).resize_(new)
    assert contents(x) == b"\1" * old + poison(new)[old:]


@on_each_device
def test_threads_backward_passes_and_custom_operators(device, report):
    made = []
    thread = threading.Thread(target=lambda: made.append(torch.empty(9, device=device)))
    thread.start()
    thread.join()
    x = torch.ones(9, device=device, requires_grad=True)
    x.register_hook(lambda gradient: made.append(torch.empty_like(gradient)))
    (x * 2).sum().backward()
    with torch.library._scoped_library("poison_test", "DEF") as library:
        library.define("blank(Tensor x) -> Tensor")
        library.impl("blank", lambda x: x.new_empty(9), device.upper())
        made.append(torch.ops.poison_test.blank(x.detach()))
    assert [is_poisoned(each) for each in made] == [True] * 3


def test_the_innermost_checks_decide():
    with tilesan.checking(checks="no-uninitialized"):
        assert not was_filled(torch.empty(9))
        with tilesan.checking(checks="uninitialized"):
            kept = torch.empty
            assert was_filled(kept(9))
            with tilesan.checking(checks="race"):
                assert not was_filled(torch.ones(1).resize_(9))
    assert not was_filled(kept(9)) and not was_filled(torch.Tensor(9))
    assert torch.empty is torch._C._VariableFunctions.empty


def test_a_huge_storage_is_left_alone(report):
    assert not was_filled(torch.empty(2**30 + 1, dtype=torch.uint8))


def test_the_scripts_own_replacement_is_left_alone(monkeypatch):
    monkeypatch.setattr(torch, "empty", torch.zeros)
    with tilesan.checking():
        assert torch.empty(2).tolist() == [0, 0]


def test_tensors_with_no_plain_memory_are_left_alone(report):
    assert not was_filled(torch.empty(9, device="meta").resize_(12))
    assert torch.empty(3, 3, layout=torch.sparse_coo).to_dense().count_nonzero() == 0
    with FakeTensorMode():
        fake = torch.empty(9)
    assert not was_filled(fake) and not was_filled(torch.empty_like(fake))

    def double(x):
        return torch.empty_like(x).copy_(x) + x.new_empty(x.shape).copy_(x)

    x = torch.ones(2, 3)
    for transformed in (torch.vmap(double), torch.func.functionalize(double), make_fx(double)(x)):
        assert torch.equal(transformed(x), 2 * x)


def test_the_hook_passes_for_the_function(report):
    real = torch._C._VariableFunctions.empty
    assert real in {torch.empty} and torch.empty in {real} and torch.empty != torch.empty_like
    assert (torch.empty.__name__, torch.empty.__doc__) == (real.__name__, real.__doc__)
    for function in (torch.empty, torch.Tensor.new_empty):
        assert pickle.loads(pickle.dumps(function)) == function
    with torch.device("meta"):
        assert torch.empty(9).is_meta
    with torch.device("cuda"):
        assert torch.empty(9).is_cuda
    with pytest.raises(TypeError, match=r"empty\(\)"):
        torch.empty("nine")


def test_a_subclass_is_still_initialised_by_its_other_bases(report):
    class Labelled:
        def __init__(self, data):
            self.label = data

    class Both(torch.Tensor, Labelled):
        pass

    assert Both([1, 2]).label == [1, 2]


def tripled(x):
    a, b, c = torch.empty(x.shape, device=x.device), torch.empty_like(x), x.new_empty(x.shape)
    return a.copy_(x) + b.copy_(x) + c.copy_(x)


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_compilers_work_during_a_block_and_after_it():
    def check():
        x = torch.ones(4)
        compiled = torch.compile(tripled, fullgraph=True, backend="aot_eager")
        for function in (compiled, torch.jit.script(tripled), torch.jit.trace(tripled, x)):
            assert function(x).tolist() == [3] * 4
        torch.compiler.reset()

    with tilesan.checking():
        check()
    check()


def test_hooked_methods_work_across_a_graph_break(report):
    def grow(x):
        return (x + x.data_ptr() % 2).resize_(8)

    grown = torch.compile(grow, backend="eager")(torch.zeros(4))
    assert contents(grown) == bytes(16) + poison(16)


@triton.jit
def touch(a_ptr, b_ptr, BLOCK: tl.constexpr):
    tl.store(a_ptr, 1.0)
    tl.store(b_ptr, 1.0)


@triton.jit
def touch_through(table_ptr):
    tl.store(tl.load(table_ptr).to(tl.pointer_type(tl.float32)), 1.0)


@pytest.fixture
def allocations(monkeypatch):
    """For each allocation that a launch is told of: the argument with that memory, and the line."""
    names, told = {}, []

    def spy(name, note):
        real = getattr(_core, name)
        monkeypatch.setattr(_core, name, lambda *words: (note(*words[1:]), real(*words))[1])

    def note_allocation(memory, file, line):
        if __file__.endswith(file.decode()):  # Other tests' tensors may still be alive.
            told.append((names[memory], line))

    spy("launch_describe", lambda *_: names.clear())
    spy("launch_add_tensor", lambda name, memory, *_: names.update({memory: name.decode()}))
    spy("launch_add_storage", lambda memory, *_: names.update({memory: None}))
    spy("launch_add_allocation", note_allocation)
    return told


def here():
    return sys._getframe(1).f_lineno


def test_a_launch_is_told_the_line_even_of_a_view_or_a_trials_copy(allocations, report):
    written = torch.zeros(4, device="cuda")
    blank, line = written.new_empty(8)[4:], here()
    configs = [triton.Config({"BLOCK": block}) for block in (1, 2)]
    triton.autotune(configs, key=[])(touch)[(1,)](written, blank)
    assert allocations == [("b_ptr", line)] * 3


def test_a_launch_is_told_the_line_of_a_storage_behind_an_address(allocations, report):
    blank, line = torch.empty(8, device="cuda"), here()
    touch_through[(1,)](torch.tensor([blank.data_ptr()], device="cuda"))
    assert (None, line) in allocations


def test_the_line_is_the_scripts_when_compiled_code_allocates(allocations, report):
    def compiler(graph, inputs):
        """Like Inductor's code, the result allocates with no frame of the script's."""
        (node,) = graph.graph.find_nodes(op="call_function", target=torch.ops.aten.neg.default)
        node.target = torch.empty_like
        graph.recompile()
        return make_boxed_func(graph.forward)

    compiled = aot_function(torch.neg, fw_compiler=compiler)
    blank, line = compiled(torch.ones(8)), here()
    touch[(1,)](blank, torch.ones(1), 1)
    assert allocations == [("a_ptr", line)]


@pytest.mark.skipif(HAS_GPU, reason="a real move is not watched")
def test_the_line_follows_a_move(allocations, report):
    blank, line = torch.empty(8), here()
    touch[(1,)](blank.cuda(), blank.to("cuda").cpu().to(0), 1)
    assert allocations == [("a_ptr", line), ("b_ptr", line)]
