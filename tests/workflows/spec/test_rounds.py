"""A spec's file shows only its open question, and nothing that it held before is lost."""

import pytest

from mdfleet.model.events import SUPERVISOR
from mdfleet.notify import messages, news
from mdfleet.store import actions, answers
from mdfleet.store.board import Stale
from mdfleet.store.reconcile import duplicates
from mdfleet.system import files
from support.browser import Dashboard
from support.specs import Spec


@pytest.fixture
def spec(fleet):
    return Spec.asking_about(fleet, "requirements", requirements="## R1: Draft 0\n")


def test_after_five_rounds_every_face_shows_the_present_draft_alone(spec, fleet):
    actions.send_note(spec.board, spec.board.require("shop"), "Guests have orders too.", "ada")
    for number in range(1, 6):
        spec.answer(f"Feedback {number}")
        spec.hand_in(f"## R1: Draft {number}\n" + "Words.\n" * 1000)

    with Dashboard(fleet) as dashboard:
        faces = [dashboard.get("/").text, dashboard.get("/tasks/shop").text]
    notification = messages.format_single(news.describe_blocked(spec.board.require("shop")), None)
    for shown in (*faces, spec.text, fleet.cli("task", "shop").stdout, str(notification)):
        assert "Approve the requirements" in shown and "Other answers are feedback" in shown
        assert [number for number in range(6) if f"Draft {number}" in shown] == [5]
    assert "Guests have orders too." in spec.text
    assert all(f"Draft {n}" in spec.note("rounds") and f"Feedback {n + 1}" in spec.note("rounds") for n in range(5))


def test_a_stale_buffer_neither_approves_nor_undoes_a_newer_draft(spec, fleet):
    stale = spec.text.replace("Draft 0", "Stale edit")
    spec.answer("Again.")
    spec.hand_in("## R1: Draft 1\n")
    fleet.file("shop").write_text(stale)
    spec.answer("yes")
    assert "(Question 3)" in spec.question and spec.note("requirements") == "## R1: Draft 1\n"
    assert "Stale edit" in spec.note("rounds")

    answers.answer(spec.board, spec.board.require("shop"), "The real answer.", "ada")
    fleet.file("shop", "blocked").write_text(stale + "yes\n")
    duplicates.merge(spec.board, spec.board.read("todo", "shop.md"), spec.board.read("blocked", "shop.md"))
    assert "The real answer." in spec.text and "Stale edit" in spec.text


def test_a_save_while_the_file_is_being_shortened_wins(spec, fleet, monkeypatch):
    monkeypatch.setattr(files, "_flush", lambda _: fleet.type_answer("shop", "Just typed."))
    with pytest.raises(Stale):
        spec.board.replace_text(spec.board.require("shop"), b"# Short\n", SUPERVISOR, "")
    assert "Just typed." in spec.text and "Draft 0" in spec.text
