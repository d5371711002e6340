"""A spec's decisions are made once, at whichever write to the disk its supervisor dies."""

from types import SimpleNamespace

import pytest

from mdfleet.config.layout import Layout
from mdfleet.config.loader import load_config
from mdfleet.model.events import SUPERVISOR
from mdfleet.model.states import Move, Phase
from mdfleet.store import actions, claims
from mdfleet.store.board import Board
from mdfleet.workflows.context import WorkflowContext
from mdfleet.workflows.spec.state import SpecDocument, SpecState, Stage
from mdfleet.workflows.spec.workflow import SpecWorkflow
from support import crash

TASK = "## Task {0}: Make {0}\n- paths: {0}\n- check: true\n- requirements: R1\n\nDo it.\n"


def claim_spec(fleet):
    """Claim the spec as a new supervisor would. Return its context, if its workflow is running."""
    board = Board(Layout(fleet.queue))
    with board.locked():
        spec = board.require("shop")
        resolved = load_config(board.layout).resolve(spec.task)
        if spec.state == "todo" and not spec.record.relations.awaits:
            spec = claims.claim(board, spec, resolved, Move.START_WORKFLOW, SUPERVISOR, "")
    if spec.record.phase is not Phase.WORKFLOW:
        return None
    return WorkflowContext(board, spec, resolved, SimpleNamespace(is_stopping=lambda: False), may_spawn=True)


def advance(fleet):
    context = claim_spec(fleet)
    if context:
        SpecWorkflow().advance(context)


def answer_yes(fleet):
    board = Board(Layout(fleet.queue))
    actions.answer(board, board.require("shop"), "yes", "ada")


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
    context.write_note("design.md", "## D1: One\n")
    context.write_note("tasks.md", TASK.format("a") + TASK.format("b"))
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
        assert asking.state("shop") == "blocked" and asking.text("shop").count("cannot be used") == 1
        assert not list((asking.queue / "todo").glob("*.md"))
