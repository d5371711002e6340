"""A second file with a task's name: a late save, a copy restored by a sync tool, or a new task."""

import threading
import time

import pytest

from mdfleet.model import markdown
from mdfleet.model.states import Move, State
from mdfleet.store.board import Stale

TEXT = "# A\n\nMake it red.\n"


def test_late_saves_replace_the_text_and_keep_what_was_asked_since(desk):
    desk.start("a", TEXT)
    desk.ask("a", "Which shade?")
    for colour in ("green", "blue"):
        desk.write("todo/a.md", TEXT.replace("red", colour))
        assert desk.settle() == []
        assert desk.files() == ["blocked/a.md"]
        assert markdown.without_sections(desk.text("a")).strip() == f"# A\n\nMake it {colour}."
        assert desk.text("a").count("Which shade?") == 1


def test_an_unchanged_late_save_changes_nothing(desk):
    desk.start("a", TEXT)
    desk.ask("a")
    before = desk.text("a")
    desk.write("todo/a.md", TEXT)
    desk.settle()
    assert (desk.files(), desk.text("a")) == (["blocked/a.md"], before)


def test_an_answer_that_goes_on_after_the_task_resumed_is_completed(desk):
    desk.start("a", TEXT)
    desk.ask("a")
    buffer = desk.text("a")
    desk.write("blocked/a.md", buffer + "Dark")
    desk.settle()
    desk.start("a")
    desk.write("blocked/a.md", buffer + "Light, after all")
    desk.settle()
    assert desk.files() == ["doing/a.md"]
    assert markdown.question_and_answer(desk.text("a"))[1] == "Light, after all"


def test_a_buffer_from_before_the_question_does_not_wipe_out_the_answer(desk):
    desk.start("a", TEXT)
    desk.ask("a")
    desk.append("blocked/a.md", "Crimson\n")
    desk.settle()
    desk.start("a")
    desk.write("todo/a.md", TEXT + "And round.\n")
    desk.settle()
    assert desk.files() == ["doing/a.md"]
    assert "Crimson" in desk.text("a")
    assert "And round." in desk.text("a")


def test_two_edits_that_raced_are_both_kept_and_the_question_can_still_be_answered(desk):
    desk.start("a", TEXT)
    desk.write("doing/a.md", TEXT.replace("red", "green"))
    desk.ask("a")
    for _ in range(2):
        desk.write("todo/a.md", TEXT.replace("red", "blue"))
        assert desk.settle() == []
    assert [desk.text("a").count(colour) for colour in ("green", "blue")] == [1, 1]

    desk.append("blocked/a.md", "Blue wins\n")
    assert desk.settle() == ["a"]


def test_a_late_save_in_another_encoding_does_not_garble_the_task(desk):
    desk.start("a", TEXT)
    desk.ask("a", "Which shade?")
    desk.write("todo/a.md", TEXT.replace("red", "blue").encode("utf-16"))
    desk.settle()
    assert desk.board.require("a").error is None
    assert "Which shade?" in desk.text("a")
    assert "Make it blue." in desk.text("a")


def test_a_move_decided_before_an_edit_is_refused(desk):
    desk.write("todo/a.md", TEXT)
    task_file = desk.board.require("a")
    desk.append("todo/a.md", "And round.\n")
    with pytest.raises(Stale):
        desk.board.move(task_file, Move.CANCEL, "ada")
    assert desk.text("a") == TEXT + "And round.\n"


def test_saves_that_race_the_moves_leave_one_task_with_the_last_text(desk):
    def type_on():
        for count in range(1, 301):
            desk.write("todo/.a.tmp", TEXT + "".join(f"Point {n}.\n" for n in range(count)))
            desk.path("todo/.a.tmp").rename(desk.path("todo/a.md"))
            time.sleep(0.002)  # spreads the saves over many moves

    desk.start("a", TEXT)
    typist = threading.Thread(target=type_on)
    typist.start()
    while typist.is_alive():
        desk.look(11)
        try:
            task_file = desk.board.require("a")
            desk.board.move(task_file, Move.START if task_file.state is State.TODO else Move.PARK, "the supervisor")
        except Stale:
            continue
    desk.settle()
    assert len(desk.files()) == 1
    assert "Point 299." in desk.text("a")


@pytest.mark.parametrize("tidied", [False, True])
def test_new_text_under_a_finished_name_is_a_new_task(desk, tidied):
    desk.start("a", TEXT)
    desk.finish("a")
    if tidied:
        desk.path("done/a.md").unlink()
    for number in (2, 3):
        desk.write("todo/a.md", f"Job {number}")
        assert f"a-{number}" in desk.settle()
    assert desk.files() == ["done/a.md", "todo/a-2.md", "todo/a-3.md"][tidied:]


@pytest.mark.parametrize("echo", ["as filed", "with other line ends", "as finished"])
def test_the_same_text_under_a_finished_name_asks_first(desk, echo):
    desk.start("a", TEXT)
    desk.finish("a")
    text = {"as filed": TEXT, "with other line ends": TEXT.replace("\n", "\r\n"), "as finished": desk.text("a")}[echo]
    for number in (2, 3):
        desk.write("todo/a.md", text)
        assert desk.settle() == []
        assert "Run it again?" in desk.text(f"a-{number}")

    desk.append("blocked/a-2.md", "no")
    desk.append("blocked/a-3.md", "yes")
    assert desk.settle() == ["a-3"]
    assert desk.files() == ["done/a.md", "todo/a-3.md"]
