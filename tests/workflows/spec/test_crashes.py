"""A spec's decisions are made once, at whichever write to the disk its supervisor dies."""

from dataclasses import asdict
from types import SimpleNamespace

import pytest

from mdfleet.config.layout import Layout
from mdfleet.config.loader import load_config
from mdfleet.model.events import SUPERVISOR
from mdfleet.model.states import Move, Phase
from mdfleet.store import actions, claims
from mdfleet.store.board import Board
from mdfleet.workflows.context import WorkflowContext
from mdfleet.workflows.spec.state import SpecState, Stage, Step
from mdfleet.workflows.spec.workflow import SpecWorkflow
from support import crash

TASK = "## Task {0}: Make {0}\n- paths: {0}\n- check: true\n- requirements: R1\n\nDo it.\n"


def take_up(fleet):
    """What a new supervisor does. Returns the spec's crew, if it is under way."""
    board = Board(Layout(fleet.queue))
    with board.locked():
        lead = board.require("shop")
        resolved = load_config(board.layout).resolve(lead.task)
        if lead.state == "todo" and not lead.record.relations.awaits:
            lead = claims.claim(board, lead, resolved, Move.START_WORKFLOW, SUPERVISOR, "")
    return (
        WorkflowContext(board, lead, resolved, SimpleNamespace(is_stopping=lambda: False), True)
        if lead.record.phase is Phase.WORKFLOW
        else None
    )


def go_on(fleet):
    if crew := take_up(fleet):
        SpecWorkflow().advance(crew)


def answer_yes(fleet):
    board = Board(Layout(fleet.queue))
    actions.answer(board, board.require("shop"), "yes", "ada")


def after_each_crash(fleet):
    for _ in crash.after_each_crash(fleet.queue, lambda: go_on(fleet), events=["os.rename"]):
        go_on(fleet)
        yield


@pytest.fixture
def asking(fleet):
    """A spec that waits for a yes to its two tasks."""
    fleet.drop("shop", kind="spec")
    crew = take_up(fleet)
    crew.write("requirements.md", "## R1: One\n")
    crew.write("design.md", "## D1: One\n")
    crew.write("tasks.md", TASK.format("a") + TASK.format("b"))
    crew.save(asdict(SpecState(Step.TASKS, Stage.DECIDING)))
    go_on(fleet)
    return fleet


def test_approved_tasks_are_all_filed_and_none_twice(asking):
    answer_yes(asking)
    for _ in after_each_crash(asking):
        assert sorted(path.stem for path in (asking.queue / "todo").glob("*.md")) == ["shop", "shop-a", "shop-b"]
        record = Board(Layout(asking.queue)).record("shop")
        assert record.relations.children == record.relations.awaits == ("shop-a", "shop-b")
        assert asking.text("shop").count("## Question") == 1


def test_a_list_spoilt_before_its_yes_is_asked_about_once_and_never_filed(asking):
    (asking.queue / "notes/shop/tasks.md").write_text("Spoilt.")
    answer_yes(asking)
    for _ in after_each_crash(asking):
        assert asking.state("shop") == "blocked" and asking.text("shop").count("cannot be used") == 1
        assert not list((asking.queue / "todo").glob("*.md"))
