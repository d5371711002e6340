"""The audit trail is read back as typed events, whichever version of mdfleet wrote it."""

import json
from dataclasses import replace
from pathlib import Path

from mdfleet.config.layout import Layout
from mdfleet.model.events import SUPERVISOR, Event
from mdfleet.model.record import Attempts, Landing, Question
from mdfleet.model.states import Block, Move
from mdfleet.model.verbs import Verb
from mdfleet.store.audit import history, reader
from mdfleet.store.board import Board
from support import rich_queue

COMMIT = "0123456789" * 4


def last_event(store, task):
    history.commit(store.board)
    return reader.task_history(store.layout, task)[-1].event


def test_the_fields_of_a_move_survive_its_commit(store):
    store.start("a", "Do it")
    failed = replace(store.board.record("a"), attempts=Attempts(failures=2), question=Question(Block.FAILED, "No"))
    store.board.move(store.board.require("a"), Move.BLOCK, SUPERVISOR, "No", record=failed)
    assert last_event(store, "a") == Event(
        "a", Verb.BLOCKED, SUPERVISOR, "No", "doing", "blocked", block=Block.FAILED, attempt=2
    )

    landed = replace(store.board.record("a"), landing=Landing(commit=COMMIT, branch="side"))
    store.board.move(store.board.require("a"), Move.FINISH, SUPERVISOR, "in any words", record=landed)
    finished = last_event(store, "a")
    assert (finished.commit, finished.branch) == (COMMIT, "side")


def test_text_that_looks_like_the_format_stays_text(store):
    task = "Mdfleet-Event"
    by = "ada: by phone (todo → done)"
    why = '"},{"task":"b","verb":"finished"} \\ é'
    store.board.note(task, Verb.SENT_NOTE, by, why)

    assert last_event(store, task) == Event(task, Verb.SENT_NOTE, by, why)
    assert reader.task_history(store.layout, "b") == []


def test_a_trailer_that_cannot_be_read_hides_no_other_event(store):
    trailers = ["not JSON", "[7]", "{}", '{"task":"a","verb":"levitated"}', '{"task":"a","verb":"saved"}']
    message = "Mine\n\nMdfleet-Task: a\n" + "".join(f"Mdfleet-Event: {trailer}\n" for trailer in trailers)
    store.fleet.git("commit", "--allow-empty", "-m", message, cwd=store.layout.root)

    assert [entry.text for entry in reader.task_history(store.layout, "a")] == ["saved"]


def test_an_undo_whose_trailer_has_only_its_reason_names_the_revert(store):
    message = 'Undone\n\nMdfleet-Task: a\nMdfleet-Event: {"task":"a","verb":"undone","why":"by revert-a"}\n'
    store.fleet.git("commit", "--allow-empty", "-m", message, cwd=store.layout.root)

    assert last_event(store, "a").undone_by == "revert-a"


def test_every_line_that_the_first_release_wrote_becomes_a_typed_event(bare):
    rich_queue.restore(bare, Path(__file__).parents[2] / "data/format-1")
    entries = reader.entries_since(Board(Layout(bare.queue)), 1)
    events = [entry.event for entry in entries if entry.commit]

    bodies = bare.git("log", "--reverse", "--format=%b", cwd=bare.queue).splitlines()
    assert [str(event) for event in events] == [line for line in bodies if line and not line.startswith("Mdfleet-Task")]
    assert all(isinstance(event.verb, Verb) for event in events)
    latest = {event.task: event for event in events}
    assert (latest["branched"].commit, latest["branched"].branch) == ("c5a02da1b0", "mdfleet/branched")
    assert (latest["failed"].block, latest["failed"].attempt) == (Block.FAILED, 1)
    assert latest["asks"] == Event("asks", Verb.BLOCKED, "agent script", "Which?", "doing", "blocked")


def test_a_landing_that_the_first_release_left_in_the_journal_is_committed_with_its_fields(store):
    event = {"task": "a", "verb": "finished", "by": SUPERVISOR, "why": "landed as 0123456789 on main"}
    (store.layout.journal / "01700000000000000000.json").write_text(json.dumps({"event": event}))

    finished = last_event(store, "a")
    assert (finished.commit, finished.branch) == ("0123456789", "main")
