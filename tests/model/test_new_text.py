import pytest

from mdfleet.model import new_text

DONE = "---\npriority: 2\n---\n# List orders\n\nShow 50 a page.\n\n## Evidence\n\n> Did it.\n\n- Cost: unknown\n"


@pytest.mark.parametrize(
    ("text", "added", "title"),
    [
        (DONE + "Also sort them.", "Also sort them.", "Also sort them"),
        (
            DONE + "\n## Follow-up\n\n- [ ] sort them\n\n  by date\n",
            "## Follow-up\n\n- [ ] sort them\n\n  by date",
            "sort them",
        ),
        (
            DONE + "\n## Sort them by date\n\nNewest first.\n",
            "## Sort them by date\n\nNewest first.",
            "Sort them by date",
        ),
        (DONE + "\n---\nFollow up: sort them\n", "---\nFollow up: sort them", "sort them"),
        (DONE.replace("50", "100"), "Show 100 a page.", "Show 100 a page"),
        (DONE.replace("page.\n", "page.\nSort them.\n") + "And test it.\n", "Sort them.\nAnd test it.", "Sort them"),
        (DONE + "```\nTraceback\n```\n", "```\nTraceback\n```", ""),
        (DONE.replace("priority: 2", "agent: codex"), "", ""),
        (DONE.replace("Show 50 a page.\n", ""), "", ""),
    ],
)
def test_what_is_new_and_its_title(text, added, title):
    assert new_text.is_edited(DONE, text)
    assert new_text.added(DONE, text) == added
    assert new_text.title(added) == title


def test_spacing_is_no_edit():
    assert not new_text.is_edited(DONE, DONE.replace("\n", " \t\n") + "\n\n")


def test_a_change_above_the_end_is_described_as_a_diff():
    assert "-Show 50 a page.\n+Show 100 a page." in new_text.describe(DONE, DONE.replace("50", "100"))
