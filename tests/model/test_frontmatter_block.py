"""Splitting the frontmatter from any markdown document."""

import pytest

from mdfleet.model import frontmatter_block


@pytest.mark.parametrize(
    ("text", "block", "body"),
    [
        ("---\na: 1\nb: 2\n---\n    code\n---\n", "a: 1\nb: 2", "    code\n---\n"),
        ("\ufeff---\r\na: 1\r\n---\r\nText", "a: 1\r", "Text"),
        ("\n—\na: |\n  ---\n...\nText", "a: |\n  ---", "Text"),
        ("---\n---", "", ""),
    ],
)
def test_frontmatter_is_split_from_an_unchanged_body(text, block, body):
    assert frontmatter_block.split(text) == (block, body)


@pytest.mark.parametrize("text", ["", "Text\n---\na: 1\n---\n", "---\na: 1\n", "---\na: 1\n## Answer\n---\n"])
def test_a_document_without_closed_frontmatter_is_all_body(text):
    assert frontmatter_block.split(text) == ("", text)
