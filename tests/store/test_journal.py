"""A transition is all or nothing, wherever its process dies or a person's editor cuts in."""

import contextlib
import threading

import pytest

from mdfleet.model.states import State
from mdfleet.store import actions
from mdfleet.store.audit import history
from mdfleet.store.board import Stale
from support import crash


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
        told = sum(line.startswith("blocked by") for line in desk.story("a"))
        outcomes.add((*desk.files(), desk.board.record("a").state, desk.text("a").count("Which one?"), told))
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


def test_an_echo_never_runs_unasked(desk):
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
