"""A second file with a task's name: a late save, a copy restored by a sync tool, or a new task."""

import os
import threading
import time

import pytest

from mdfleet.model import markdown
from mdfleet.model.states import Move, State
from mdfleet.store.board import Stale

TEXT = "# A\n\nMake it red.\n"


def test_late_saves_replace_the_text_and_keep_what_was_asked_since(store):
    store.start("a", TEXT)
    store.ask("a", "Which shade?")
    for colour in ("green", "blue"):
        store.write("todo/a.md", TEXT.replace("red", colour))
        assert store.settle() == []
        assert store.files() == ["blocked/a.md"]
        assert markdown.without_sections(store.text("a")).strip() == f"# A\n\nMake it {colour}."
        assert store.text("a").count("Which shade?") == 1


def test_an_unchanged_late_save_changes_nothing(store):
    store.start("a", TEXT)
    store.ask("a")
    before = store.text("a")
    store.write("todo/a.md", TEXT)
    store.settle()
    assert (store.files(), store.text("a")) == (["blocked/a.md"], before)


def test_an_answer_that_goes_on_after_the_task_resumed_is_completed(store):
    store.start("a", TEXT)
    store.ask("a")
    buffer = store.text("a")
    store.write("blocked/a.md", buffer + "Dark")
    store.settle()
    store.start("a")
    store.write("blocked/a.md", buffer + "Light, after all")
    store.settle()
    assert store.files() == ["doing/a.md"]
    assert markdown.question_and_answer(store.text("a"))[1] == "Light, after all"


def test_a_buffer_from_before_the_question_does_not_wipe_out_the_answer(store):
    store.start("a", TEXT)
    store.ask("a")
    store.append("blocked/a.md", "Crimson\n")
    store.settle()
    store.start("a")
    store.write("todo/a.md", TEXT + "And round.\n")
    store.settle()
    assert store.files() == ["doing/a.md"]
    assert "Crimson" in store.text("a")
    assert "And round." in store.text("a")


def test_two_edits_that_raced_are_both_kept_and_the_question_can_still_be_answered(store):
    store.start("a", TEXT)
    store.write("doing/a.md", TEXT.replace("red", "green"))
    store.ask("a")
    for _ in range(2):
        store.write("todo/a.md", TEXT.replace("red", "blue"))
        assert store.settle() == []
    assert [store.text("a").count(colour) for colour in ("green", "blue")] == [1, 1]

    store.append("blocked/a.md", "Blue wins\n")
    assert store.settle() == ["a"]


def test_a_late_save_in_another_encoding_does_not_garble_the_task(store):
    store.start("a", TEXT)
    store.ask("a", "Which shade?")
    store.write("todo/a.md", TEXT.replace("red", "blue").encode("utf-16"))
    store.settle()
    assert store.board.require("a").error is None
    assert "Which shade?" in store.text("a")
    assert "Make it blue." in store.text("a")


def test_a_move_decided_before_an_edit_is_refused(store):
    store.write("todo/a.md", TEXT)
    task_file = store.board.require("a")
    store.append("todo/a.md", "And round.\n")
    with pytest.raises(Stale):
        store.board.move(task_file, Move.CANCEL, "ada")
    assert store.text("a") == TEXT + "And round.\n"


def test_saves_that_race_the_moves_leave_one_task_with_the_last_text(store):
    def type_on():
        for count in range(1, 301):
            store.write("todo/.a.tmp", TEXT + "".join(f"Point {n}.\n" for n in range(count)))
            store.path("todo/.a.tmp").rename(store.path("todo/a.md"))
            time.sleep(0.002)  # spreads the saves over many moves

    store.start("a", TEXT)
    typist = threading.Thread(target=type_on)
    typist.start()
    while typist.is_alive():
        store.reconcile(11)
        try:
            task_file = store.board.require("a")
            store.board.move(task_file, Move.START if task_file.state is State.TODO else Move.PARK, "the supervisor")
        except Stale:
            continue
    store.settle()
    assert len(store.files()) == 1
    assert "Point 299." in store.text("a")


@pytest.mark.parametrize("tidied", [False, True])
def test_new_text_under_a_finished_name_is_a_new_task(store, tidied):
    store.start("a", TEXT)
    store.finish("a")
    if tidied:
        store.path("done/a.md").unlink()
    for number in (2, 3):
        store.write("todo/a.md", f"Job {number}")
        assert f"a-{number}" in store.settle()
    assert store.files() == ["done/a.md", "todo/a-2.md", "todo/a-3.md"][tidied:]


@pytest.mark.parametrize("echo", ["as filed", "with other line ends", "as finished"])
def test_the_same_text_under_a_finished_name_asks_first(store, echo):
    store.start("a", TEXT)
    store.finish("a")
    text = {"as filed": TEXT, "with other line ends": TEXT.replace("\n", "\r\n"), "as finished": store.text("a")}[echo]
    for number in (2, 3):
        store.write("todo/a.md", text)
        assert store.settle() == []
        assert "Run it again?" in store.text(f"a-{number}")

    store.append("blocked/a-2.md", "no")
    store.append("blocked/a-3.md", "yes")
    assert store.settle() == ["a-3"]
    assert store.files() == ["done/a.md", "todo/a-3.md"]


@pytest.mark.parametrize("edited", [["todo"], ["done"], ["todo", "done"]], ids="+".join)
def test_a_finished_file_that_is_also_in_todo_is_a_follow_up_if_either_has_new_text(store, edited):
    store.start("a", TEXT)
    store.finish("a")
    store.write("todo/a.md", store.text("a"))
    for folder in edited:
        store.append(f"{folder}/a.md", "And round.\n")
    assert store.settle() == ["a"]
    assert store.files() == ["todo/a.md"]
    assert store.board.record("a").follow_up.title == "And round"


def test_a_copy_that_is_deleted_from_a_large_done_folder_during_a_pass_stops_nothing(store, monkeypatch):
    for number in range(20):
        store.write(f"done/old-{number}.md", "Done\n")
    store.start("a", "Do it\n")
    store.write("done/a.md", "Do it\n")
    access = os.access

    def delete_once_found(path, mode):
        found = access(path, mode)
        if found and str(path).endswith("done/a.md"):
            os.unlink(path)
        return found

    monkeypatch.setattr(os, "access", delete_once_found)
    store.reconcile()
    assert [copy.place for copy in store.board.copies("a")] == ["doing/a.md"]
