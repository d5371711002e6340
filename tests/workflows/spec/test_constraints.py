"""What every task of a spec is given, and which requirements a list serves."""

import pytest

from mdfleet.model import markdown
from mdfleet.workflows.spec import constraints
from mdfleet.workflows.spec.outline import numbered_sections
from mdfleet.workflows.spec.planned_task import PlannedTask, unserved
from mdfleet.workflows.spec.state import SpecDocument
from support.specs import DOCUMENTS, Spec


def test_text_outside_the_sections_reaches_every_task(fleet):
    documents = {name: f"Before {name}.\n\n{text}\n## Non-goals\nAfter {name}.\n" for name, text in DOCUMENTS.items()}
    Spec.asking_about(fleet, "tasks", "Use no ORM.", **documents).answer("yes")
    for task in ("shop-table", "shop-api"):
        text = fleet.text(task)
        assert "Use no ORM." in text and "analysis" not in text and "One row an order." not in text
        for name in ("requirements", "design", "tasks"):
            assert f"Before {name}." in text and f"After {name}." in text
    assert "Newest first." not in fleet.text("shop-table") and "Do api." not in fleet.text("shop-table")


@pytest.mark.parametrize(
    "note",
    [
        "Card numbers stay out of logs.",
        "---\n\nCard numbers stay out of logs.\n\nSo do names.",
        "### Constraints\nCard numbers stay out of logs.\n\nSo do names.",
        "**For all tasks:** card numbers stay out of logs.\n\nSo do names.",
        "Keep out of logs:\n\n- card numbers\n- names",
    ],
)
@pytest.mark.parametrize("document", [SpecDocument.REQUIREMENTS, SpecDocument.DESIGN, SpecDocument.TASKS])
def test_a_closing_note_needs_no_heading(document, note):
    assert not constraints.outside_sections(DOCUMENTS[document], document, "it")
    assert list(constraints.outside_sections(f"{DOCUMENTS[document]}\n{note}\n", document, "it").values()) == [note]


@pytest.mark.parametrize("separator", ["\n\n", "\n", " "])
def test_long_text_is_cut_to_what_looks_like_a_constraint(separator):
    filler = separator.join(f"Some history, part {number}." for number in range(2000))
    sources = {
        "request": separator.join([filler, "Never log names.", filler])
        + f"\n\n## Non-goals\nRefunds.\n## More\n{filler}",
        "design": f"## Constraints\n{filler}",
        "tasks": "Python 3.8.",
    }
    kept = constraints.excerpts(sources)
    assert "Never log names." in kept["request"] and "## Non-goals\n\nRefunds." in kept["request"]
    assert kept["tasks"] == "Python 3.8." and "part 0." in kept["design"]
    assert sum(len(markdown.quote(text)) for text in kept.values()) <= constraints.MAX_CHARACTERS


@pytest.mark.parametrize(("named", "left"), [("R1", ["R10"]), ("R1.1", ["R1.2", "R10"]), ("R10 R1.1 R1.2", [])])
def test_a_requirement_is_served_whole_or_through_its_parts(named, left):
    requirements = numbered_sections("## R1: A\n### R1.1: B\n### R1.2: C\n## R10: D\n", "R")
    assert unserved([PlannedTask("a", "A", "Do it.", requirements=tuple(named.split()))], requirements) == left
