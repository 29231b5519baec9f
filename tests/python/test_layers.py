"""The code is as docs/architecture.md says."""

import ast
import graphlib
import re
import runpy
from pathlib import Path

import pytest

import tilesan
from tilesan import _launch

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "architecture.md").read_text()


def test_includes_point_one_way():
    layers = re.findall(r"^\| `src/(\w+)` \|", PAGE, re.MULTILINE)
    assert sorted(layers) == sorted(folder.name for folder in (ROOT / "src").iterdir())
    backwards = [
        f"{file.relative_to(ROOT)} includes from {folder}"
        for file in ROOT.glob("src/*/*.[ch]")
        for folder in re.findall(r'^#include "(\w+)/', file.read_text(), re.MULTILINE)
        if layers.index(folder) > layers.index(file.parent.name)
    ]
    assert not backwards


def imports_of(node):
    """Those inside functions too, but not those that are only for types."""
    if isinstance(node, ast.ImportFrom):
        yield from ((node.module, alias.name) for alias in node.names)
    elif not (isinstance(node, ast.If) and "TYPE_CHECKING" in ast.unparse(node.test)):
        for child in ast.iter_child_nodes(node):
            yield from imports_of(child)


def test_no_module_imports_itself_by_way_of_others():
    source = ROOT / "python"
    files = {
        ".".join(file.relative_to(source).with_suffix("").parts).removesuffix(".__init__"): file
        for file in source.rglob("*.py")
    }
    needs = {
        name: {
            f"{module}.{member}" if f"{module}.{member}" in files else module
            for module, member in imports_of(ast.parse(file.read_text()))
        }
        for name, file in files.items()
    }
    assert "tilesan._checking" in needs["tilesan"]
    graphlib.TopologicalSorter(needs).prepare()  # which names a cycle, if there is one


@pytest.mark.parametrize("page", ["architecture.md", "internals.md"])
def test_the_files_that_are_named_exist(page):
    text = (ROOT / "docs" / page).read_text()
    names = set(re.findall(r"`((?:\w+/)*\w+\.(?:c|h|def|py))`", text))
    files = [str(file) for top in ("src", "python", "tests") for file in (ROOT / top).rglob("*")]
    files += map(str, ROOT.glob("examples/*"))
    assert names and not [n for n in names if not any(file.endswith("/" + n) for file in files)]


def test_the_load_is_imported_as_shown(monkeypatch):
    kernels, run = [], _launch.run

    def noting(request, *others):
        kernels.append(request.kernel)
        run(request, *others)

    monkeypatch.setattr(_launch, "run", noting)
    with tilesan.checking(), pytest.raises(tilesan.KernelFault):
        runpy.run_path(str(ROOT / "examples" / "bias_faulty.py"))
    shown = re.findall(r"^ +(%\d+: .*)$", PAGE, re.MULTILINE)
    assert len(shown) == 2 and all(line in str(kernels[0]) for line in shown)
