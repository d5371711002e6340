"""Edits to a spec's file at an approval."""

import pytest

from support import rich_queue
from support.specs import DOCUMENTS, TASK, Spec


@pytest.fixture
def spec(fleet):
    return Spec.asking_about(fleet, "requirements")


def test_an_edit_to_the_shown_draft_is_approved(spec):
    spec.edit("> For ever.\n", "> For a year.\nTyped with no mark.\n\n>Then deleted.\n")
    spec.edit("\n## Answer", "\n## R3: Orders are counted\n\n## Answer")
    spec.answer("yes")
    assert spec.step == "shop.analysis"
    assert "stored\nFor a year.\nTyped with no mark.\n\nThen deleted.\n" in spec.note("requirements")
    assert " ".join(spec.note("requirements").split()).endswith("Newest first. ## R3: Orders are counted")


def test_the_next_draft_starts_from_the_edited_one(spec):
    spec.edit("For ever.", "For a year.")
    spec.edit("their orders", "their refunds")
    spec.answer("Be brief.")
    assert all(text in spec.prompt for text in ("For a year.", "Be brief.", "+Let people see their refunds."))


def test_moving_the_file_keeps_the_edit_and_approves_only_with_a_yes(spec, fleet):
    spec.edit("For ever.", "For a year.")
    spec.move_back()
    assert "> For a year." in spec.text and "no answer" in spec.text and "(Question 2)" in spec.question
    spec.edit("a year", "a day")
    fleet.type_answer("shop", "yes")
    spec.move_back()
    assert spec.step == "shop.analysis" and "For a day." in spec.prompt


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_editors_habits_are_no_edit_and_stay(spec, fleet, encoding):
    text = spec.text.replace("- yes", "* yes").replace("any edits", "any\nedits").replace("> For", ">\n> For")
    fleet.file("shop").write_text(text.replace("orders.\n", "orders.  \n"), encoding, newline="\r\n")
    spec.answer("yes")
    assert spec.step == "shop.analysis" and spec.note("requirements") == DOCUMENTS["requirements"]
    spec.hand_in()
    saved = fleet.file("shop").read_bytes().decode(encoding)
    assert saved.count("\n") == saved.count("\r\n") and "For ever." not in saved and "orders.  \r\n" in saved


def test_edits_in_both_places_are_merged_or_else_shown_side_by_side(spec):
    spec.edit("For ever.", "For a year.")
    spec.edit("Newest", "Oldest", "requirements")
    spec.move_back()
    assert "For a year." in spec.note("requirements") and "Oldest" in spec.note("requirements")

    spec.edit("a year", "a day")
    spec.edit("a year", "a week", "requirements")
    spec.answer("yes")
    assert "cannot be used" in spec.question
    spec.edit("> <<<<<<< notes/shop/requirements.md\n> For a week.\n> =======\n", "")
    spec.edit("> >>>>>>> the spec's file\n", "")
    spec.answer("yes")
    assert spec.step == "shop.analysis" and "stored\nFor a day.\n" in spec.note("requirements")


def test_an_edit_that_is_saved_after_the_answer_is_not_written_over(spec):
    spec.answer("Be brief.")
    spec.edit("For ever.", "For a year.")
    spec.hand_in()
    assert spec.step == "shop.requirements-3" and "For a year." in spec.prompt


def test_a_yes_with_a_changed_request_stands_unless_the_draft_must_change(spec):
    spec.edit("their orders", "their own orders")
    spec.answer("yes")
    assert spec.step == "shop.requirements-2"
    spec.hand_in()
    assert spec.step == "shop.analysis"

    spec.hand_in()
    spec.edit("own orders", "own orders and refunds")
    spec.answer("yes")
    assert "Reopen: requirements" in spec.prompt
    spec.hand_in("There are no refunds either.")
    assert "Approve the analysis" in spec.question and "revised after your yes" in spec.text


def test_the_user_who_removes_a_task_is_told_and_can_go_on(fleet):
    spec = Spec.asking_about(fleet, "tasks")
    spec.edit("> ## Task api: Make api\n> - paths: api\n> - check: true\n> - requirements: R2\n>\n> Do api.\n", "")
    spec.edit("their orders.", "their orders. Use no ORM.")
    spec.answer("yes")
    assert spec.question.startswith("No task serves R2. Approve the 1 task") and not fleet.state("shop-table")
    spec.answer("yes")
    assert "Use no ORM." in fleet.text("shop-table") and not fleet.state("shop-api")


def test_a_new_draft_need_not_bring_back_a_task_that_the_user_removed(fleet):
    spec = Spec.asking_about(fleet, "tasks")
    spec.edit(TASK.format("api", "R2"), "", "tasks")
    spec.answer("Call it storage.")
    assert "The user has left R2 without a task" in spec.prompt
    spec.hand_in(TASK.format("storage", "R1"))
    assert spec.question.startswith("No task serves R2.")


def test_feedback_can_drop_a_task_with_no_attempt_to_spare(fleet):
    fleet.configure(attempts=1)
    spec = Spec.asking_about(fleet, "tasks")
    spec.answer("Drop the API.")
    assert "must keep it so. The exception is a requirement whose only task the feedback" in spec.prompt
    spec.hand_in(TASK.format("table", "R1"))
    assert spec.question.startswith("No task serves R2.")


def test_edits_count_at_a_question_that_the_released_version_asked(bare, request):
    rich_queue.restore(bare, request.config.rootpath / "tests/data/format-1")
    spec = Spec(bare, "spec")
    spec.edit("> There is no table.\n", "> There is no table.\n> Nor an index.\n")
    spec.edit("There is", "It uses SQLite.\nThere is", "analysis")
    spec.answer("yes")
    assert spec.note("analysis") == "It uses SQLite.\nThere is no table.\nNor an index.\n"
    assert spec.step == "spec.design"
    spec.hand_in()
    assert spec.text.count("## Question") == 1 and spec.note("rounds").count("## Question") == 2
    spec.answer("requirements: cover refunds")
    assert spec.step == "spec.requirements-2" and "## The last requirements.md" in spec.prompt
