"""Finding cancelled tasks, and filing them again."""

import pytest

from mdfleet import Fleet, NoSuchTask
from mdfleet.config.layout import Layout
from mdfleet.store import actions, cancelled
from mdfleet.store.board import Board
from support import experiment
from support.fleet import wait_for


def test_cancelled_and_deleted_tasks_are_listed_with_their_last_text_until_they_come_back(fleet):
    api = Fleet(fleet.repo, by="grace")
    for task in ("by-hand", "by-command", "kept"):
        fleet.drop(task, text=f"About {task}.")
    fleet.file("invalid", "todo").write_text("---\npriority: soon\n---\n")
    fleet.file("tidied", "done").write_text("# Old\n")
    api.cancel_many(["invalid", "by-command"])
    fleet.file("by-hand").unlink()
    fleet.file("tidied").unlink()

    found = api.cancelled()
    assert [(work.id, work.by, work.ref) for work in found[:2]] == [
        ("by-hand", "a person", None),
        ("by-command", "grace", None),
    ]
    assert [work.title for work in found] == ["Task by-hand", "Task by-command", "invalid"]
    assert "could be" in fleet.cli("cancelled", "by-", code=1).stderr
    assert "About by-hand." in fleet.cli("cancelled", "by-h").stdout

    fleet.cli("refile", "by-h")
    assert fleet.text("by-hand") == found[0].text
    assert [work["id"] for work in fleet.json("cancelled", "--limit", "1")] == ["by-command"]
    with pytest.raises(NoSuchTask):
        api.refile("by-hand")


def test_a_renamed_file_is_no_cancelled_task_until_it_is_deleted(fleet):
    api = Fleet(fleet.repo)
    fleet.drop("old")
    api.cancelled()  # The audit trail now has the file.
    fleet.file("old").rename(fleet.file("new", "todo"))
    assert api.cancelled() == [] and fleet.json("report")["cancelled"] == []
    assert api.history("old")[-1].text == "renamed by a person: it is now new"

    fleet.file("new").unlink()
    assert [work.id for work in api.cancelled()] == ["new"]
    assert [task["why"] for task in fleet.json("report")["cancelled"]] == ["its file was deleted from todo/"]


def test_a_cancellation_is_found_before_it_is_committed(fleet):
    task = Fleet(fleet.repo).add("Soon gone").id
    board = Board(Layout(fleet.queue))
    actions.cancel(board, board.require(task), "grace")
    [deletion] = cancelled.find_all(board)
    assert (deletion.by, cancelled.last_data(board.layout, deletion)) == ("grace", b"# Soon gone\n")


@pytest.mark.slow
def test_the_work_of_a_cancelled_task_is_shown_and_its_dependents_go_on_once_it_is_filed_again(fleet):
    fleet.drop("a", "echo half > a.txt; await go")
    fleet.drop("b", depends_on=["a"])
    fleet.start()
    fleet.reached("go")
    ref = fleet.json("cancel", "a")["ref"]
    wait_for(lambda: "+half" in fleet.cli("cancelled", "a", "--diff").stdout, "its work to be saved")
    assert fleet.json("cancelled")[0]["ref"] == ref

    base, commit = fleet.git("rev-parse", f"{ref}^", ref).split()
    fleet.open("go")
    fleet.cli("refile", "a")
    fleet.until("b", "done")
    assert f"git diff {base} {commit}" in fleet.prompt("a", 2)


@pytest.mark.slow
def test_the_work_of_a_cancelled_experiment_is_its_gains_and_its_trials_are_not_listed(fleet):
    experiment.drop(fleet, "gain 5", "gain 7", "await go")
    fleet.start()
    fleet.reached("go")
    fleet.cli("cancel", "tune")
    wait_for(lambda: not fleet.state("tune.trial-3"), "its trial to be dismissed")
    [work] = fleet.json("cancelled")
    assert work["ref"].endswith("-trial-2")
    assert {"+5", "+7"} <= set(fleet.cli("cancelled", "tune", "--diff").stdout.split())
