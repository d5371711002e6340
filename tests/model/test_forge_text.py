import pytest

from mdfleet.model import forge_text


@pytest.mark.parametrize(
    ("said", "written"),
    [
        ("Ask @bob or @acme/team.", "Ask `@bob` or `@acme/team`."),
        ("Uses `@cache` for ada@example.com", "Uses `@cache` for ada@example.com"),
        ("```\n@cache\n```\n@bob", "```\n@cache\n```\n`@bob`"),
        ("A stray ` before @bob", "A stray &#96; before `@bob`"),
        ("Fixes #1, closes: acme/shop#2, see #3", "Fixes issue #1, closes: issue acme/shop#2, see #3"),
        ("Resolved https://example.com/a/b/issues/4", "Resolved issue https://example.com/a/b/issues/4"),
        ("Fix the #include", "Fix the #include"),
        ("<!-- @bob\n@bob", "&#60;!-- `@bob`\n`@bob`\n-->"),
        ("```\nnever closed", "```\nnever closed\n```"),
    ],
)
def test_an_agents_words_notify_nobody_and_close_nothing(said, written):
    assert forge_text.inert(said) == written
