"""Answering, moving and deleting the file of a task that has started."""

import codecs
import os
import time

import pytest

from mdfleet.model.record import Attempts, Conversation
from mdfleet.model.states import Block, State
from mdfleet.store import answers
from support.records import set_record


@pytest.fixture
def asked(store):
    store.start("a", "# A\n\nDo it\n")
    store.ask("a")
    store.reconcile()
    return store


def test_an_answer_is_taken_once_the_typing_has_stopped(asked):
    assert asked.text("a").endswith("## Answer\n\n")
    for typed in ("Use", " the second", " one"):
        asked.append("blocked/a.md", typed)
        assert asked.reconcile() == asked.reconcile(9) == []
    assert asked.reconcile(1.1) == ["a"]
    assert asked.history("a")[-1] == "answered by a person (blocked → todo): Use the second one"


def test_an_edit_above_the_question_or_blank_lines_under_it_are_no_answer(asked):
    asked.write("blocked/a.md", asked.text("a").replace("Do it", "Do it well") + " \n\n")
    assert asked.settle() == []


def test_an_answer_typed_while_no_supervisor_ran_settles_from_when_it_was_saved(asked):
    asked.append("blocked/a.md", "The first\n")
    asked.restart()
    assert asked.reconcile() == []
    os.utime(asked.path("blocked/a.md"), (time.time() - 60,) * 2)
    asked.restart()
    assert asked.reconcile() == ["a"]


def test_an_old_answer_does_not_answer_a_new_question(asked):
    asked.append("blocked/a.md", "The first\n")
    asked.settle()
    asked.start("a")
    asked.ask("a", "Are you sure?\n## Answer\nyes")
    assert asked.settle() == []


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (b"", "utf-8"),
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
    ],
)
@pytest.mark.parametrize("how", ["typed", "command"])
def test_a_windows_file_is_asked_and_answered_in_its_own_encoding(store, mark, encoding, how):
    original = mark + "# Café\r\n\r\nDo it".encode(encoding)
    store.start("a", original)
    store.ask("a", "Thé?")
    if how == "typed":
        store.append("blocked/a.md", "Café\r\n".encode(encoding))
    else:
        answers.answer(store.board, store.board.require("a"), "Café", "ada")
    assert store.settle() == ["a"]

    data = store.path("todo/a.md").read_bytes()
    assert data.startswith(original)
    text = data.decode(encoding)
    assert "> Thé?\r\n" in text
    assert text.endswith("## Answer\r\n\r\nCafé\r\n")
    assert text.count("\n") == text.count("\r\n")


def test_a_default_is_taken_when_due_but_not_while_the_user_is_typing(store):
    for task, due in (("due", -1), ("later", 3600), ("typing", -1)):
        store.start(task, "Do it")
        store.ask(task, default="SQLite", default_at=time.time() + due)
    store.append("blocked/typing.md", "Postgr")
    assert store.reconcile() == ["due"]
    assert "## Answer\n\nSQLite" in store.text("due")
    assert store.settle() == ["due", "typing"]
    assert "SQLite" not in store.text("typing")
    assert 3500 < store.reconciler.next_due <= 3600


@pytest.mark.parametrize("moved", [False, True], ids=["left there", "then moved to todo"])
@pytest.mark.parametrize(("answer", "approved"), [("Yes.", True), ("yes, but skip step 2", False), ("", False)])
def test_only_a_plain_yes_approves_a_plan(store, answer, approved, moved):
    store.start("a", "Do it")
    store.ask("a", "Approve this plan?", Block.PLAN)
    store.append("blocked/a.md", answer)
    if moved:
        store.mv("blocked/a.md", "todo")
    assert store.settle() == (["a"] if answer or moved else [])
    assert store.board.record("a").approvals.plan is approved


def test_moving_a_blocked_task_to_todo_gives_fresh_attempts_and_keeps_its_work(asked):
    before = set_record(asked.board, "a", attempts=Attempts(failures=3), conversation=Conversation("c1"))
    asked.mv("blocked/a.md", "todo")
    assert asked.settle() == ["a"]
    after = asked.board.record("a")
    assert (after.attempts.failures, after.claim.ref, after.conversation.id) == (0, before.claim.ref, "c1")


def test_moving_a_finished_task_to_todo_runs_it_afresh_even_if_edited(store):
    store.start("a", "Do it")
    store.finish("a")
    store.mv("done/a.md", "todo")
    store.append("todo/a.md", "And better this time.\n")
    assert store.settle() == ["a"]
    assert store.board.record("a").claim.ref == ""


def test_a_paused_task_resumes_when_anything_is_typed(store):
    store.start("a", "Do it")
    store.mv("doing/a.md", "blocked")
    assert store.settle() == []
    assert store.board.record("a").question.kind is Block.PAUSED
    store.append("blocked/a.md", "go on")
    assert store.settle() == ["a"]


def test_a_file_put_straight_into_doing_is_taken_as_filed(store):
    store.write("doing/a.md", "Do it")
    assert store.settle() == ["a"]
    assert store.files() == ["todo/a.md"]


def test_a_file_is_deleted_only_once_it_has_stayed_away(store):
    store.start("a", "Do it")
    store.path("doing/a.md").rename(store.path("doing/a.md~"))
    store.reconcile()
    store.reconcile(0.5)
    store.path("doing/a.md~").rename(store.path("doing/a.md"))
    store.reconcile(5)
    record = store.board.record("a")
    assert record.state is State.DOING

    store.path("doing/a.md").unlink()
    store.settle()
    assert store.board.holders() == []
    assert (
        store.history("a")[-1] == f"cancelled by a person: its file was deleted; any work stays on {record.claim.ref}"
    )


def test_moving_a_started_task_to_done_finishes_it_with_no_commit(store):
    store.start("a", "Do it")
    store.mv("doing/a.md", "done")
    store.settle()
    record = store.board.record("a")
    assert (record.state, record.landing.commit, store.board.holders()) == (State.DONE, None, [])
