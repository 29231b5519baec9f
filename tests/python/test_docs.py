"""The README and the docs: their examples for Triton, their tables of results and their links."""

import re

import pytest

import doc_examples
import tilesan
from doc_pages import PAGES, ROOT, assert_is_in, blocks, prose
from tilesan._options import FLAGS


@doc_examples.each_page(doc_examples.TRITON)
def test_the_examples_do_as_the_page_says(page, tmp_path, monkeypatch, hooks):
    monkeypatch.chdir(tmp_path)
    doc_examples.follow(page, doc_examples.TRITON)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("```sh\nmake it\n```", "neither run nor excused"),
        ("```c\nint x;\n```", "neither run nor excused"),
        ("```sh\ntilesan run --fast bias_fixed.py\n```", "exits with 2"),
        ("```\n$ tilesan run bias_fixed.py\ntilesan: 2 launches checked\n```", "but the output is"),
        ("```python\nimport bias_faulty\n```", "is not clean"),
        ("```python\n>>> 1 + 1\n3\n```", "Expected"),
        ("```toml\n[tool.tilesan]\nfast = true\n```", "there is no key"),
    ],
)
def test_a_wrong_page_fails(text, complaint, tmp_path, monkeypatch, hooks):
    monkeypatch.chdir(tmp_path)
    (page := tmp_path / "page.md").write_text(text)
    with pytest.raises(AssertionError, match=complaint):
        doc_examples.follow(page, doc_examples.TRITON)


def test_dots_stand_for_any_text_and_the_rest_for_whole_lines():
    assert_is_in("a\n...\nb ... d", "a\nb c d\n", "")
    with pytest.raises(AssertionError):
        assert_is_in("b c", "a\nb c d\n", "")


def test_a_test_that_stands_for_a_block_names_its_page():
    for page in PAGES:
        for test in {block.marks["by"] for block in blocks(page) if "by" in block.marks}:
            assert page.rpartition("/")[2] in (ROOT / test).read_text(), (page, test)


@pytest.mark.parametrize("page", ["docs/meshes.md", "docs/padding.md"])
def test_the_tables_of_results_are_right(page):
    names, checked = {"padding": tilesan.padding}, 0
    for line in prose(page).splitlines():
        if heading := re.match(r"\| On `(.*?)` \| Result", line):
            names["mesh"] = tilesan.Mesh(eval(heading[1]))
        elif row := re.match(r"\| (`(?:mesh\.|padding\().*?) \| `?(.*?)`? \|", line):
            for call in re.findall("`(.*?)`", row[1]):
                try:
                    result = repr(eval(call, names))
                except ValueError:
                    result = "ValueError"
                assert result == row[2], call
                checked += 1
    assert checked >= 7


def test_every_option_is_in_the_table():
    table = prose("docs/usage.md")
    assert [flag for flag in FLAGS if not re.search(f"`{flag}[ `]", table)] == []


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^) ]+)\)", re.sub("`[^`]*`", "", prose(page))):
            name, _, anchor = link.partition("#")
            target = (ROOT / page).parent / name if name else ROOT / page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page}: {link}")
    assert broken == []


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
