"""Feedback that goes back to an earlier step."""

import pytest

from mdfleet.workflows.spec import reopening
from mdfleet.workflows.spec.outline import InvalidDocument
from mdfleet.workflows.spec.state import SpecDocument, SpecState
from support.specs import Spec

ANSWERS = {
    "Requirements: drop R2 and its task": "requirements",
    "`requirements:` add refunds": "requirements",
    "go back to the requirements: drop R2": "requirements",
    "No - let's reopen the analysis": "analysis",
    "Looks fine. But go back to the design, and split the tasks by table": "design",
    "design: use SQLite": "design",
    "R2 should also cover refunds": None,
    "Fix R2's paging": None,
    "Update the design doc in its own task": None,
    "Split the second. Design: fine.": None,
    "design: D2": None,
    "The design is fine, but split the first one": None,
    "Requirement 2 has no test": None,
    "Fix R2 in task api": None,
    "Don't go back to the design.": None,
    "Give the first one\ndesign: D2": None,
    "Design documents need updating too": None,
}


@pytest.mark.parametrize("answer", ANSWERS)
def test_only_a_plain_answer_names_a_step(answer):
    assert reopening.named_in(answer, SpecState(SpecDocument.TASKS)) == ANSWERS[answer]
    assert reopening.named_in(answer, SpecState(SpecDocument.VERIFICATION)) is None


def test_later_documents_are_revised_and_approved_again(fleet):
    spec = Spec.asking_about(fleet, "tasks")
    assert "begin your answer with `requirements:`" in spec.text
    spec.edit("Do api.", "Do api with care.")
    spec.answer("Requirements: in R2, oldest first.")

    for document in ("requirements", "analysis", "design", "tasks"):
        assert spec.step == f"shop.{document}-2"
        assert f"## The last {document}.md" in spec.prompt and "oldest first." in spec.prompt
        assert ("Do api with care." in spec.prompt) == (document == "tasks")
        spec.hand_in()
        assert f"{document}.md?" in spec.question and not fleet.state("shop-api")
        spec.answer("yes")
    assert fleet.state("shop-api") == "todo"


def test_an_agent_reopens_a_step_for_the_users_feedback(fleet):
    spec = Spec.asking_about(fleet, "design")
    spec.answer("We may keep nothing beyond a year.")
    assert spec.prompt.index("Reopen: requirements") < spec.prompt.index("Write the whole of design.md again")
    assert "The last design.md and the feedback are kept" in spec.prompt
    spec.hand_in("**Reopen:** `requirements.md`\n\nR1 says for ever.")
    assert spec.step == "shop.requirements-2" and "beyond a year" in spec.prompt and "R1 says for ever." in spec.prompt
    assert "One row an order." in spec.note("design")
    spec.hand_in()
    assert "was reopened" in spec.text and "R1 says for ever." in spec.text


@pytest.mark.parametrize(("feedback", "name"), [([], "requirements"), (["Be brief."], "tasks")])
def test_an_agent_cannot_reopen_unasked_or_go_forward(feedback, name):
    with pytest.raises(InvalidDocument):
        reopening.follow_agent(SpecState(SpecDocument.DESIGN, new_feedback=feedback), f"Reopen: {name}")
