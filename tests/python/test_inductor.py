"""The kernels that `torch.compile` generates."""

import pytest
import torch
import triton
import triton.language as tl
from torch.testing import assert_close

import doc_pages
import tilesan


@triton.autotune([triton.Config({"BLOCK": 16}), triton.Config({"BLOCK": 64})], key=["n"])
@triton.jit
def double(x_ptr, out_ptr, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(x_ptr + offsets, mask=offsets < n, other=0)
    tl.store(out_ptr + offsets, 2 * x, mask=offsets < n)


def launch_double(x, n, wrap=lambda kernel: kernel):
    assert x.is_cuda and torch.cuda.is_available()
    out = torch.empty(x.shape, device=x.device)
    with torch.cuda.device(x.device):
        wrap(double)[lambda meta: (triton.cdiv(n, meta["BLOCK"]),)](x, out, n)
    return out


def normal(*shape, **options):
    return torch.randn(shape, device="cuda", **options)


def source_line(place):
    with open(place["file"]) as file:
        return file.read().splitlines()[place["line"] - 1].strip()


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """Gives the suffixes of the files that Inductor has kept."""
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    return lambda: {path.suffix for path in tmp_path.rglob("*") if path.is_file()}


def test_both_passes_run_at_several_sizes_and_only_source_is_kept(report, cache):
    def loss(x):
        return x.softmax(1).square().sum()

    compiled = torch.compile(loss, dynamic=True, fullgraph=True, mode="reduce-overhead")
    for shape in ((5, 7), (9, 33)):
        x = normal(*shape, requires_grad=True)
        launches = [report.launches]
        result = compiled(x)
        launches.append(report.launches)
        result.backward()
        assert launches[0] < launches[1] < report.launches
        assert_close((result, x.grad), (loss(x), *torch.autograd.grad(loss(x), x)))
    assert report.findings == [] and cache() == {".py"}


def test_a_bad_index_is_blamed_on_its_own_line_of_a_fused_kernel(report):
    @torch.compile
    def gather(x, first, second):
        a = x[first] * 2
        b = x[second] + 1
        return a + b

    x, good = normal(10, 8), torch.tensor([9, 0, -1], device="cuda")
    assert_close(gather(x, good, good.clone()), 3 * x[good] + 1)
    for indices in ((good + 1, good), (good, good + 1)):
        with pytest.raises(tilesan.KernelFault, match="index out of bounds"):
            gather(x, *indices)
    assert list(map(source_line, report.findings)) == ["a = x[first] * 2", "b = x[second] + 1"]
    (quoted,) = doc_pages.blocks("docs/generated.md")
    doc_pages.assert_is_in(quoted.text, str(report), quoted.place, is_exact=False)
    assert len({finding.kernel for finding in report.findings}) == 1
    launch, generated = report.findings[0].related
    assert launch["file"].endswith("test_inductor.py")
    assert source_line(generated).startswith("tl.device_assert(")


def test_the_users_kernel_stays_in_the_graph_with_its_lines_and_configs(report):
    compiled = torch.compile(lambda x, n: launch_double(x + 1, n), fullgraph=True, dynamic=False)
    x = normal(100)
    assert_close(compiled(x, 100), 2 * x + 2)
    with pytest.raises(IndexError):
        compiled(x, 101)
    (finding,) = report.findings
    assert (finding.kernel, finding.config) == ("double", "BLOCK=16")
    assert source_line(finding).startswith("x = tl.load(x_ptr")


def test_an_operator_is_traced_on_the_device(report):
    @torch.library.triton_op("tilesan_test::double", mutates_args=())
    def operator(x: torch.Tensor) -> torch.Tensor:
        return launch_double(x, x.numel(), torch.library.wrap_triton)

    x = normal(100)
    assert_close(torch.compile(operator, fullgraph=True)(x), 2 * x)
    assert report.launches == 3


def test_a_product_takes_a_template_whose_false_hints_are_not_the_users(report, cache):
    a, b = normal(70, 50), normal(50, 90)
    result = torch.compile(lambda a, b: (a @ b).relu(), mode="max-autotune")(a, b)
    assert_close(result, (a @ b).relu(), atol=1e-4, rtol=1e-4)
    assert (report.launches, report.findings, cache()) == (1, [], {".py"})
    assert report.silenced > 0


def test_an_unwritten_input_is_still_reported(report):
    torch.compile(lambda x: x + 1)(torch.empty(8, device="cuda"))
    assert [finding.kind for finding in report.findings] == ["uninitialized"]


def test_flex_attention_takes_its_template(report):
    from torch.nn.attention.flex_attention import flex_attention

    q, k, v = normal(3, 1, 1, 20, 16)
    expected = torch.nn.functional.scaled_dot_product_attention(q, k, v)
    assert_close(torch.compile(flex_attention)(q, k, v), expected, atol=1e-4, rtol=1e-4)
    assert report.launches > 0 and report.findings == []


def test_compiled_code_does_not_cross_the_edge_of_a_session():
    from torch._inductor import compile_fx, config  # noqa: F401

    backends = []

    @torch.compile(backend=lambda graph, inputs: backends.append(config.cpu_backend) or graph)
    def increment(x):
        return x + 1

    increment(torch.ones(2))
    with tilesan.checking():
        increment(torch.ones(2))
    increment(torch.ones(2))
    assert backends == ["cpp", "cpp" if torch.cuda.device_count() else "triton", "cpp"]


def test_compiling_ahead_of_time_is_unchecked(report):
    graph = torch.fx.symbolic_trace(lambda x: (x + 1,))
    with pytest.raises(tilesan.UncheckedKernel, match="AOTInductor"):
        torch._inductor.aot_compile(graph, (normal(4),))
    assert report.exit_status == 87


def test_generated_host_code_can_draw_seeds_on_the_device(report):
    from torch._inductor import inductor_prims

    seeds = inductor_prims.seeds(2, torch.device("cuda"))
    assert seeds.is_cuda and seeds.shape == (2,)
