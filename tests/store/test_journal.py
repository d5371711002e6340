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


def after_each_crash(desk, action, *disturb):
    # A lock cannot be carried across a fork.
    for _ in crash.after_each_crash(desk.layout.root, lambda: (desk.restart(), action()), *disturb):
        desk.restart()
        yield


def test_a_question_is_asked_wholly_and_once_or_not_at_all(desk):
    desk.start("a", "Do it\n")
    history.commit(desk.board)
    outcomes = set()
    for _ in after_each_crash(desk, lambda: desk.ask("a")):
        desk.look()
        events = sum(line.startswith("blocked by") for line in desk.story("a"))
        outcomes.add((*desk.files(), desk.board.record("a").state, desk.text("a").count("Which one?"), events))
    assert outcomes == {("doing/a.md", State.DOING, 0, 0), ("blocked/a.md", State.BLOCKED, 1, 1)}


@pytest.mark.parametrize("gap", [0, 0.05], ids=["replacing the file", "taking it away for a moment"])
def test_a_save_at_any_step_of_a_move_keeps_both_the_edit_and_the_question(desk, gap):
    desk.start("a", "Make it red.\n")
    saves = []

    def begin_saving():
        with contextlib.suppress(FileNotFoundError):
            desk.path("doing/a.md").rename(desk.path("doing/.a.md~"))
        saves.append(save := threading.Timer(gap, desk.write, ["doing/a.md", "Make it blue.\n"]))
        save.start()
        save.join(0 if gap else None)

    def ask():
        with contextlib.suppress(Stale):
            desk.ask("a")
        for save in saves:
            save.join()
        if desk.board.record("a").state is State.DOING:  # it was refused
            desk.ask("a")

    outcomes = set()
    for _ in after_each_crash(desk, ask, begin_saving):
        desk.settle()
        outcomes.add((*desk.files(), *map(desk.text("a").count, ["red", "blue", "Which one?"])))
    assert outcomes == {("blocked/a.md", 0, 1, 1)}


@pytest.fixture
def cut_in(desk, monkeypatch):
    """Start task `a`. Returns a function that arranges for an action just after the next commit point."""
    desk.start("a", "Make it red.\n")
    history.commit(desk.board)
    monkeypatch.setattr(journal, "SAVE_GRACE", 3600)
    actions_due = []
    write = files.atomic_write

    def write_then_act(path, *args, **kwargs):
        write(path, *args, **kwargs)
        if path.name == "intent.json" and actions_due:
            actions_due.pop()()

    monkeypatch.setattr(files, "atomic_write", write_then_act)
    return actions_due.append


def assert_edited_and_asked(desk):
    assert desk.files() == ["blocked/a.md"]
    assert [desk.text("a").count(word) for word in ("red", "blue", "Which one?")] == [0, 1, 1]
    assert not desk.board.journal.interrupted
    assert [line.split()[0] for line in desk.story("a")] == ["added", "started", "blocked", "edited"]


def test_the_lock_is_free_while_a_move_waits_for_an_editor(desk, cut_in):
    cut_in(desk.path("doing/a.md").unlink)
    asking = threading.Thread(target=desk.ask, args=["a"], daemon=True)
    asking.start()
    wait_for(desk.board.journal.postponed_ids)
    with desk.board.locked():
        desk.look()
        desk.look(3600)  # the missing file is not taken for deleted
        desk.write("doing/a.md", "Make it blue.\n")
        assert desk.settle() == []  # nor is it taken for moved back by the user
        with pytest.raises(Stale):
            desk.board.move(desk.board.require("a"), Move.RETRY, "ada")
    asking.join()
    assert_edited_and_asked(desk)


def test_another_process_completes_a_move_once_the_editor_has_closed_the_file(desk, cut_in, monkeypatch):
    opened = []
    cut_in(lambda: opened.append(desk.path("doing/a.md").open("w")))
    monkeypatch.setattr(desk.board, "_await_postponed_moves", lambda: None)  # as if the process had died there
    desk.ask("a")
    with opened.pop() as editor:
        editor.truncate()
        editor.write("Make it blue.\n")
    desk.restart()
    desk.look()
    assert_edited_and_asked(desk)


def test_a_move_is_given_up_if_the_file_stays_away(desk, cut_in, monkeypatch):
    monkeypatch.setattr(journal, "SAVE_GRACE", 0.05)
    cut_in(desk.path("doing/a.md").unlink)
    desk.ask("a")
    assert not desk.board.journal.interrupted
    desk.settle()
    assert desk.story("a")[-1].startswith("cancelled by a person: its file was deleted")


def test_holding_the_lock_for_long_is_logged_with_the_holder(desk, monkeypatch, caplog):
    monkeypatch.setattr(board, "_LONG_HOLD", 0)
    with caplog.at_level(logging.DEBUG, board.__name__), desk.board.locked(), desk.board.locked():
        pass
    [record] = caplog.records
    assert "lock was held" in record.message and __file__ in record.stack_info


def test_events_are_read_back_with_their_enums(desk):
    desk.start("a", "Do it\n")
    desk.ask("a")
    *_, event = desk.board.journal.pending().values()
    assert event.verb is Verb.BLOCKED and event.block is Block.QUESTION


def test_an_intent_that_has_only_the_first_releases_fields_is_completed(desk):
    event = {"task": "a", "verb": "added", "by": "ada", "why": "", "source": "", "target": "todo/a.md"}
    intent = {"event": event | {"before": "", "after": "", "copy": False}, "record": None, "content": "Do", "offset": 0}
    (desk.layout.private / "intent.json").write_text(json.dumps(intent))
    assert desk.settle() == ["a"]


def test_a_task_is_filed_wholly_or_not_at_all(desk):
    outcomes = set()
    for _ in after_each_crash(desk, lambda: desk.board.file("a", b"Do it\n", "ada", "")):
        desk.look()
        outcomes.add((*(desk.path(place).read_text() for place in desk.files()), *desk.story("a")))
    assert outcomes == {(), ("Do it\n", "added by ada")}


def test_a_late_save_is_merged_once(desk):
    desk.start("a", "Make it red.\n")
    desk.ask("a")
    desk.write("todo/a.md", "Make it blue.\n")
    outcomes = set()
    for _ in after_each_crash(desk, lambda: desk.settle()):
        desk.settle()
        outcomes.add((*desk.files(), *map(desk.text("a").count, ["red", "blue", "Which one?"])))
    assert outcomes == {("blocked/a.md", 0, 1, 1)}


def test_a_copy_of_a_finished_task_never_runs_unasked(desk):
    desk.start("a", "Do it\n")
    desk.finish("a")
    desk.write("todo/a.md", "Do it\n")
    outcomes = {(*desk.settle(), *desk.files()) for _ in after_each_crash(desk, lambda: desk.settle())}
    assert outcomes == {("blocked/a-2.md", "done/a.md")}


def test_a_half_made_cancellation_spares_a_file_written_since(desk):
    desk.write("todo/a.md", "Old job")
    texts = set()
    for _ in after_each_crash(desk, lambda: actions.cancel(desk.board, desk.board.require("a"), "ada")):
        desk.write("todo/a.md", "New job")
        desk.look()
        texts.add(desk.text("a"))
    assert texts == {"New job"}


@pytest.mark.slow
def test_each_event_is_committed_exactly_once(desk):
    desk.start("a", "Do it\n")
    stories = {tuple(desk.story("a")) for _ in after_each_crash(desk, lambda: history.commit(desk.board))}
    assert stories == {("added by a person: dropped into todo/", "started by the supervisor (todo → doing)")}


def test_even_a_command_that_only_reads_completes_a_transition(desk):
    desk.start("a", "Do it\n")
    for _ in after_each_crash(desk, lambda: desk.ask("a")):
        if desk.board.journal.interrupted:
            shown = desk.fleet.task("a")
            assert (shown["state"], shown["question"]) == ("blocked", "Which one?")
            return
    pytest.fail("no step left the transition half made")
