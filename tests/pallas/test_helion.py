"""Helion's kernels, on its Pallas back end."""

import runpy

import pytest

import doc_pages
import tilesan

helion = pytest.importorskip("helion")
hl = pytest.importorskip("helion.language")
torch = pytest.importorskip("torch")


def add(x, y):
    out = torch.empty_like(x)
    for i, j in hl.tile(x.size()):
        out[i, j] = x[i, j] + y[i, j]
    return out


def tail_sum(x):
    out = torch.empty([x.size(1)], dtype=x.dtype, device=x.device)
    for columns in hl.tile(x.size(1)):
        total = hl.zeros([columns], dtype=x.dtype)
        for rows in hl.tile(3, x.size(0), block_size=16):
            total += x[rows, columns].sum(0)
        out[columns] = total
    return out


def pick(x, index):
    out = torch.empty([index.size(0), x.size(1), x.size(2)], dtype=x.dtype, device=x.device)
    for i in hl.grid(index.size(0)):
        out[i, :, :] = x[index[i], :, :]
    return out


def double_in_place(x):
    for i in hl.tile(x.size(0)):
        x[i] = 2 * x[i]


def on_pallas(function, **options):
    return helion.kernel(function, backend="pallas", **options)


def integers(*shape):
    return torch.randint(100, shape, generator=torch.Generator().manual_seed(0)).float()


def test_with_no_config_the_default_is_launched(clean, tmp_path):
    (example,) = (each for each in doc_pages.blocks("docs/pallas.md") if "by" in each.marks)
    (script := tmp_path / "example.py").write_text(example.text)
    add = runpy.run_path(str(script), {"helion": helion, "hl": hl, "torch": torch}, __name__)["add"]
    x = integers(20, 200)
    assert torch.equal(add(x, x), 2 * x)
    assert clean.launches == 1


def test_a_vector_is_changed_in_place(clean):
    x = integers(300)
    on_pallas(double_in_place, config=helion.Config(block_sizes=[128]))(x)
    assert torch.equal(x, 2 * integers(300))


def test_each_config_that_is_given_is_checked(clean):
    x = integers(32, 256)
    configs = [helion.Config(block_sizes=[rows, 128]) for rows in (8, 16)]
    assert torch.equal(on_pallas(add, configs=configs)(x, x), 2 * x)
    assert clean.launches == 2


@pytest.mark.parametrize("loop", ["unroll", "fori_loop"])
def test_tiles_that_begin_off_the_grid_are_padded(loop, report):
    x = integers(128, 128)
    config = helion.Config(block_sizes=[128], pallas_loop_type=loop)
    assert torch.equal(on_pallas(tail_sum, config=config)(x), x[3:].sum(0))
    # That loop copies from row 3, which is not the start of a tile.
    warnings = ["tile-alignment"] if loop == "fori_loop" else []
    assert ([finding.kind for finding in report.findings], report.exit_status) == (warnings, 0)


def test_a_finding_names_the_helion_source(report):
    x, kernel = integers(4, 8, 128), on_pallas(pick)
    assert torch.equal(kernel(x, torch.tensor([3, 0], dtype=torch.int32)), x[[3, 0]])
    with pytest.raises(tilesan.KernelFault):
        kernel(x, torch.tensor([4, 0], dtype=torch.int32))
    (finding,) = report.findings
    assert (finding.kind, finding.kernel) == ("out-of-bounds", "pick")
    assert finding.file.endswith("test_helion.py")
    assert finding.line == pick.__code__.co_firstlineno + 3
