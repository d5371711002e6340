"""A transition is all or nothing, wherever its process dies or a user's editor cuts in."""

import contextlib
import json
import logging
import threading

import pytest

from mdfleet.model.states import Block, Move, State
from mdfleet.model.verbs import Verb
from mdfleet.store import actions, board, journal
from mdfleet.store.audit import history
from mdfleet.store.board import Stale
from mdfleet.system import files
from support import crash
from support.fleet import wait_for


def after_each_crash(store, action, *disturb):
    # A lock cannot be carried across a fork.
    for _ in crash.after_each_crash(store.layout.root, lambda: (store.restart(), action()), *disturb):
        store.restart()
        yield


def test_a_question_is_asked_wholly_and_once_or_not_at_all(store):
    store.start("a", "Do it\n")
    history.commit(store.board)
    outcomes = set()
    for _ in after_each_crash(store, lambda: store.ask("a")):
        store.reconcile()
        events = sum(line.startswith("blocked by") for line in store.history("a"))
        outcomes.add((*store.files(), store.board.record("a").state, store.text("a").count("Which one?"), events))
    assert outcomes == {("doing/a.md", State.DOING, 0, 0), ("blocked/a.md", State.BLOCKED, 1, 1)}


@pytest.mark.parametrize("gap", [0, 0.05], ids=["replacing the file", "taking it away for a moment"])
def test_a_save_at_any_step_of_a_move_keeps_both_the_edit_and_the_question(store, gap):
    store.start("a", "Make it red.\n")
    saves = []

    def begin_saving():
        with contextlib.suppress(FileNotFoundError):
            store.path("doing/a.md").rename(store.path("doing/.a.md~"))
        saves.append(save := threading.Timer(gap, store.write, ["doing/a.md", "Make it blue.\n"]))
        save.start()
        save.join(0 if gap else None)

    def ask():
        with contextlib.suppress(Stale):
            store.ask("a")
        for save in saves:
            save.join()
        if store.board.record("a").state is State.DOING:  # it was refused
            store.ask("a")

    outcomes = set()
    for _ in after_each_crash(store, ask, begin_saving):
        store.settle()
        outcomes.add((*store.files(), *map(store.text("a").count, ["red", "blue", "Which one?"])))
    assert outcomes == {("blocked/a.md", 0, 1, 1)}


@pytest.fixture
def after_commit_point(store, monkeypatch):
    """Start task `a`. Returns a function that arranges for an action just after the next commit point."""
    store.start("a", "Make it red.\n")
    history.commit(store.board)
    monkeypatch.setattr(journal, "SAVE_GRACE", 3600)
    actions_due = []
    write = files.atomic_write

    def write_then_act(path, *args, **kwargs):
        write(path, *args, **kwargs)
        if path.name == "intent.json" and actions_due:
            actions_due.pop()()

    monkeypatch.setattr(files, "atomic_write", write_then_act)
    return actions_due.append


def assert_edited_and_asked(store):
    assert store.files() == ["blocked/a.md"]
    assert [store.text("a").count(word) for word in ("red", "blue", "Which one?")] == [0, 1, 1]
    assert not store.board.journal.interrupted
    assert [line.split()[0] for line in store.history("a")] == ["added", "started", "blocked", "edited"]


def test_the_lock_is_free_while_a_move_waits_for_an_editor(store, after_commit_point):
    after_commit_point(store.path("doing/a.md").unlink)
    asking = threading.Thread(target=store.ask, args=["a"], daemon=True)
    asking.start()
    wait_for(store.board.journal.postponed_ids)
    with store.board.locked():
        store.reconcile()
        store.reconcile(3600)  # the missing file is not taken for deleted
        store.write("doing/a.md", "Make it blue.\n")
        assert store.settle() == []  # nor is it taken for moved back by the user
        with pytest.raises(Stale):
            store.board.move(store.board.require("a"), Move.RETRY, "ada")
    asking.join()
    assert_edited_and_asked(store)


def test_another_process_completes_a_move_once_the_editor_has_closed_the_file(store, after_commit_point, monkeypatch):
    opened = []
    after_commit_point(lambda: opened.append(store.path("doing/a.md").open("w")))
    monkeypatch.setattr(store.board, "_await_postponed_moves", lambda: None)  # as if the process had died there
    store.ask("a")
    with opened.pop() as editor:
        editor.truncate()
        editor.write("Make it blue.\n")
    store.restart()
    store.reconcile()
    assert_edited_and_asked(store)


def test_a_note_that_is_sent_while_an_editor_has_taken_the_file_away_is_kept(store, after_commit_point, monkeypatch):
    after_commit_point(store.path("doing/a.md").unlink)
    monkeypatch.setattr(store.board, "_await_postponed_moves", lambda: None)
    actions.send_note(store.board, store.board.require("a"), "Mind the border.", "ada")
    store.write("doing/a.md", "Make it blue.\n")
    store.reconcile()
    assert [store.text("a").count(word) for word in ("red", "blue", "Mind the border.")] == [0, 1, 1]
    assert not store.board.journal.interrupted


def test_a_note_is_kept_if_the_editor_puts_the_file_back_while_the_record_is_written(
    store, after_commit_point, monkeypatch
):
    after_commit_point(store.path("doing/a.md").unlink)
    write = files.atomic_write

    def write_then_save(path, *args, **kwargs):
        write(path, *args, **kwargs)
        if path.name == "record.json":
            store.write("doing/a.md", "Make it blue.\n")

    monkeypatch.setattr(files, "atomic_write", write_then_save)
    actions.send_note(store.board, store.board.require("a"), "Mind the border.", "ada")
    assert [store.text("a").count(word) for word in ("red", "blue", "Mind the border.")] == [0, 1, 1]


def test_a_move_is_given_up_if_the_file_stays_away(store, after_commit_point, monkeypatch):
    monkeypatch.setattr(journal, "SAVE_GRACE", 0.05)
    after_commit_point(store.path("doing/a.md").unlink)
    store.ask("a")
    assert not store.board.journal.interrupted
    store.settle()
    assert store.history("a")[-1].startswith("cancelled by a person: its file was deleted")


def test_holding_the_lock_for_long_is_logged_with_the_holder(store, monkeypatch, caplog):
    monkeypatch.setattr(board, "_LONG_HOLD", 0)
    with caplog.at_level(logging.DEBUG, board.__name__), store.board.locked(), store.board.locked():
        pass
    [record] = caplog.records
    assert "lock was held" in record.message and __file__ in record.stack_info


def test_events_are_read_back_with_their_enums(store):
    store.start("a", "Do it\n")
    store.ask("a")
    event = list(store.board.journal.pending().values())[-1].intent.event
    assert event.verb is Verb.BLOCKED and event.block is Block.QUESTION


def test_an_intent_that_has_only_the_first_releases_fields_is_completed(store):
    event = {"task": "a", "verb": "added", "by": "ada", "why": "", "source": "", "target": "todo/a.md"}
    intent = {"event": event | {"before": "", "after": "", "copy": False}, "record": None, "content": "Do", "offset": 0}
    (store.layout.private / "intent.json").write_text(json.dumps(intent))
    assert store.settle() == ["a"]


def test_a_task_is_filed_wholly_or_not_at_all(store):
    outcomes = set()
    for _ in after_each_crash(store, lambda: store.board.file("a", b"Do it\n", "ada", "")):
        store.reconcile()
        outcomes.add((*(store.path(place).read_text() for place in store.files()), *store.history("a")))
    assert outcomes == {(), ("Do it\n", "added by ada")}


def test_a_late_save_is_merged_once(store):
    store.start("a", "Make it red.\n")
    store.ask("a")
    store.write("todo/a.md", "Make it blue.\n")
    outcomes = set()
    for _ in after_each_crash(store, lambda: store.settle()):
        store.settle()
        outcomes.add((*store.files(), *map(store.text("a").count, ["red", "blue", "Which one?"])))
    assert outcomes == {("blocked/a.md", 0, 1, 1)}


def test_a_copy_of_a_finished_task_never_runs_unasked(store):
    store.start("a", "Do it\n")
    store.finish("a")
    store.write("todo/a.md", "Do it\n")
    outcomes = {(*store.settle(), *store.files()) for _ in after_each_crash(store, lambda: store.settle())}
    assert outcomes == {("blocked/a-2.md", "done/a.md")}


def test_a_half_made_cancellation_spares_a_file_written_since(store):
    store.write("todo/a.md", "Old job")
    texts = set()
    for _ in after_each_crash(store, lambda: actions.cancel(store.board, store.board.require("a"), "ada")):
        store.write("todo/a.md", "New job")
        store.reconcile()
        texts.add(store.text("a"))
    assert texts == {"New job"}


@pytest.mark.slow
def test_each_event_is_committed_exactly_once(store):
    store.start("a", "Do it\n")
    histories = {tuple(store.history("a")) for _ in after_each_crash(store, lambda: history.commit(store.board))}
    assert histories == {("added by a person: dropped into todo/", "started by the supervisor (todo → doing)")}


def test_even_a_command_that_only_reads_completes_a_transition(store):
    store.start("a", "Do it\n")
    for _ in after_each_crash(store, lambda: store.ask("a")):
        if store.board.journal.interrupted:
            shown = store.fleet.task("a")
            assert (shown["state"], shown["question"]) == ("blocked", "Which one?")
            return
    pytest.fail("no step left the transition half made")
