"""The examples for Pallas in the README and the docs."""

import doc_examples


@doc_examples.each_page(doc_examples.PALLAS)
def test_the_examples_do_as_the_page_says(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    doc_examples.follow(page, doc_examples.PALLAS)
