"""What every task of a spec is given, and which requirements a list serves."""

import pytest

from mdfleet.store import answers
from mdfleet.workflows.spec import constraints
from mdfleet.workflows.spec.outline import numbered_sections
from mdfleet.workflows.spec.planned_task import PlannedTask, unserved
from mdfleet.workflows.spec.state import SpecDocument
from support.specs import DOCUMENTS, TASK, Spec, claim_spec


def test_text_outside_the_sections_reaches_every_task(fleet):
    documents = {name: f"Before {name}.\n\n{text}\n## Non-goals\nAfter {name}.\n" for name, text in DOCUMENTS.items()}
    Spec.asking_about(fleet, "tasks", "Use no ORM.", **documents).answer("yes")
    for task in ("shop-table", "shop-api"):
        text = fleet.text(task)
        assert "Use no ORM." in text and "Before analysis." not in text and "One row an order." not in text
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
        "Card numbers stay out of logs.\n\nSo do names.",
        "Keep out of logs:\n\n- card numbers\n- names",
    ],
)
@pytest.mark.parametrize("document", [SpecDocument.REQUIREMENTS, SpecDocument.DESIGN, SpecDocument.TASKS])
def test_a_closing_note_needs_no_heading(document, note):
    assert not constraints.outside_sections(DOCUMENTS[document], document)
    shared = constraints.outside_sections(f"{DOCUMENTS[document]}\n{note}\n", document)
    assert shared.partition("only about that.)\n\n")[2] == note


def test_a_note_between_sections_is_shared_if_a_rule_sets_it_off():
    text = "## R1: A\nOwn.\n\nOwn too.\n\n---\nNo ORM.\n\n## R2: B\nOwn.\n\n---\n\n## R3: C\n```\nOwn\n\nOwn\n```\n"
    shared = constraints.outside_sections(text, SpecDocument.REQUIREMENTS)
    assert "No ORM." in shared and "Own" not in shared and "R2" not in shared


def test_the_constraints_of_the_analysis_reach_every_task_and_the_rest_is_linked(fleet):
    analysis = "There is only a README.\n\n## Constraints\nIt runs on PyPy.\n\n## Tests\nThere are none.\n"
    Spec.asking_about(fleet, "tasks", analysis=analysis).answer("yes")
    text = fleet.text("shop-api")
    assert "It runs on PyPy." in text and "README" not in text and "There are none." not in text
    assert all(f"(../notes/shop/{name}.md)" in text for name in DOCUMENTS)


@pytest.mark.parametrize("heading", ["Evidence", "Question"])
def test_a_heading_that_mdfleet_uses_too_hides_nothing_of_the_request(fleet, heading):
    spec = Spec.asking_about(fleet, "design", f"## {heading}\nThree tickets.\n\n## Constraints\nUse no ORM.")
    spec.answer("yes")
    assert "Use no ORM." in spec.prompt and "Approve the" not in spec.prompt
    spec.hand_in()
    spec.answer("yes")
    assert "Three tickets." in fleet.text("shop-api") and "Use no ORM." in fleet.text("shop-api")


def test_a_follow_up_is_given_what_the_verification_says_outside_its_tasks(fleet):
    spec = Spec.asking_about(fleet, "tasks")
    answers.answer(spec.board, spec.board.require("shop"), "yes", "ada")
    context = claim_spec(fleet)
    context.write_note("verification.md", "Verdict: fail\nR1 and R2 leak names.\n\n" + TASK.format("fix", "R1"))
    shared = "\n".join(constraints.describe(context, SpecDocument.VERIFICATION))
    assert "R1 and R2 leak names." in shared and "Do fix." not in shared


@pytest.mark.parametrize(("named", "left"), [("R1", ["R10"]), ("R1.1", ["R1.2", "R10"]), ("R10 R1.1 R1.2", [])])
def test_a_requirement_is_served_whole_or_through_its_parts(named, left):
    requirements = numbered_sections("## R1: A\n### R1.1: B\n### R1.2: C\n## R10: D\n", "R")
    assert unserved([PlannedTask("a", "A", "Do it.", requirements=tuple(named.split()))], requirements) == left
