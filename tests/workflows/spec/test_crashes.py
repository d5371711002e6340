"""A spec's decisions are made once, at whichever write to the disk its supervisor dies."""

import pytest

from mdfleet.config.layout import Layout
from mdfleet.store import answers
from mdfleet.store.board import Board
from mdfleet.workflows.spec.state import SpecDocument, SpecState, Stage
from support import crash
from support.specs import TASK, advance, claim_spec


def answer_yes(fleet):
    board = Board(Layout(fleet.queue))
    answers.answer(board, board.require("shop"), "yes", "ada")


def after_each_crash(fleet):
    for _ in crash.after_each_crash(fleet.queue, lambda: advance(fleet), events=["os.rename"]):
        advance(fleet)
        yield


@pytest.fixture
def asking(fleet):
    """A spec that waits for a yes to its two tasks."""
    fleet.drop("shop", kind="spec")
    context = claim_spec(fleet)
    context.write_note("requirements.md", "## R1: One\n")
    context.write_note("analysis.md", "There is nothing yet.\n")
    context.write_note("design.md", "## D1: One\n")
    context.write_note("tasks.md", TASK.format("a", "R1") + TASK.format("b", "R1"))
    context.save_state(SpecState(SpecDocument.TASKS, Stage.DECIDING))
    advance(fleet)
    return fleet


@pytest.mark.slow
def test_approved_tasks_are_all_filed_and_none_twice(asking):
    answer_yes(asking)
    for _ in after_each_crash(asking):
        assert sorted(path.stem for path in (asking.queue / "todo").glob("*.md")) == ["shop", "shop-a", "shop-b"]
        record = Board(Layout(asking.queue)).record("shop")
        assert record.relations.children == record.relations.awaits == ("shop-a", "shop-b")
        assert asking.text("shop").count("## Question") == 1


def test_a_list_damaged_before_its_yes_is_asked_about_once_and_never_filed(asking):
    (asking.queue / "notes/shop/tasks.md").write_text("Spoilt.")
    answer_yes(asking)
    for _ in after_each_crash(asking):
        assert (asking.queue / "notes/shop/rounds.md").read_text().count("## Task a") == 1
        assert asking.state("shop") == "blocked" and asking.text("shop").count("cannot be used") == 1
        assert not list((asking.queue / "todo").glob("*.md"))


@pytest.mark.slow
def test_edits_in_both_places_are_merged_once(asking):
    with (asking.queue / "notes/shop/tasks.md").open("a") as notes:
        notes.write(TASK.format("c", "R1"))
    blocked = asking.file("shop")
    blocked.write_text(blocked.read_text().replace("\nEnd of", TASK.format("d", "R1") + "\nEnd of"))
    answer_yes(asking)
    for _ in after_each_crash(asking):
        assert Board(Layout(asking.queue)).record("shop").relations.children == tuple(f"shop-{n}" for n in "abcd")
