"""What is approved is what was shown, and only a yes approves it."""

import os
from pathlib import Path

import pytest

from mdfleet import ChangedFile, Fleet, MdfleetError
from mdfleet.model import markdown


@pytest.fixture
def api(fleet, monkeypatch):
    monkeypatch.setenv("MDFLEET_HOME", str(fleet.home))
    return Fleet(fleet.repo, by="ada")


@pytest.mark.parametrize(
    "text", ["yes", "Yes.", "- yes", "**OK**", "lgtm, thanks! 🚀", "ok 👍🏽", "ok :)", "yes - ship it", "“yes”"]
)
def test_a_yes_may_have_punctuation_and_signs_that_agree(text):
    assert markdown.is_yes(text)


@pytest.mark.parametrize(
    "text",
    ["ok 👎", "yes ❌", "🚫 go", "ok :(", "ok :-/", "~~yes~~", "!ok", "[ ] yes", "ok？", "ok 🤔", "lgtm 🙄", "👍"],
)
def test_any_other_sign_makes_it_no_yes(text):
    assert not markdown.is_yes(text)


def test_the_diff_under_review_is_the_hand_in_which_lands_despite_a_note_with_the_yes(fleet, api):
    fleet.drop("a", "echo shown > a.txt", land="review")
    fleet.run(code=3)
    assert "- Check: none was set" in fleet.text("a")
    worktree = Path(api.task("a").worktree)
    (worktree / "a.txt").write_text("later\n")
    (worktree / "extra.txt").write_text("later\n")
    assert "+shown" in api.read("a", "diff") and "later" not in fleet.cli("task", "a", "diff").stdout
    assert fleet.cli("task", "a", "files").stdout.split() == ["added", "+1", "-0", "a.txt"]

    fleet.cli("approve", "a", "--note", "Rename it next time")
    fleet.run()
    assert fleet.git("show", "main:a.txt") == "shown" and fleet.runs() == ["a"]
    assert "Rename it next time" in fleet.text("a") and "Rename it next time" in fleet.audit()


def test_feedback_never_approves_and_an_old_question_id_approves_no_later_work(fleet, api):
    fleet.drop("a", "echo $RUN > a.txt", land="review")
    fleet.run(code=3)
    first = api.task("a").question_id
    fleet.cli("answer", "a", "lgtm", "--feedback")
    fleet.run(code=3)
    fleet.type_answer("a", "ok 👎")
    fleet.run(code=3)
    assert fleet.runs() == ["a"] * 3 and not fleet.landed()
    with pytest.raises(MdfleetError, match="has changed"):
        api.approve("a", question_id=first, note="Fine")
    assert "Fine" not in fleet.text("a")


def test_a_question_during_planning_is_a_question_and_outlasts_a_note(fleet, api):
    plan = 'echo Step > "$MDFLEET_RUN/PLAN.md"; [ $RUN != 1 ] || mdfleet ask "Keep it?" --option yes --option no'
    fleet.drop("a", f'if [ "$MDFLEET_STAGE" = plan ]; then {plan}; else touch built; fi', plan="approve")
    fleet.run(code=3)
    asked = api.task("a")
    assert (asked.question, asked.options) == ("Keep it?", ["yes", "no"])
    api.send("a", "One more thing")
    api.answer("a", "yes", question_id=asked.question_id)
    fleet.run(code=3)
    assert api.task("a").question == "Approve this plan?"

    api.approve("a", note="Mind the tests")
    fleet.run()
    assert fleet.landed() == ["a"] and "Mind the tests" in fleet.prompt("a", 3)


def test_the_files_of_a_diff_are_listed_whatever_their_names_and_kinds(fleet, api):
    fleet.commit({"old.txt": "kept\n" * 20, "gone.txt": "gone\n", "run.sh": "true\n"})
    fleet.drop("a")
    worktree = Path(api.claim("a").worktree)
    (worktree / "old.txt").rename(worktree / "new name.txt")
    (worktree / "gone.txt").unlink()
    (worktree / "run.sh").chmod(0o755)
    odd = os.fsdecode(b'x"\n\xff*.bin')
    (worktree / odd).write_bytes(b"\0\1")
    assert api.files("a") == [
        ChangedFile("gone.txt", "deleted", 0, 1, None, None, "100644"),
        ChangedFile("new name.txt", "renamed", 0, 0, "old.txt", "100644", "100644"),
        ChangedFile("run.sh", "modified", 0, 0, None, "100755", "100644"),
        ChangedFile(odd, "added", None, None, None, "100644", None),
    ]
    assert len(fleet.cli("task", "a", "files").stdout.splitlines()) == 4
