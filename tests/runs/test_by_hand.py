"""`claim`, `done --task` and `release`: a person as the worker."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from mdfleet.config.layout import Layout
from mdfleet.store.run_folder import RunFolder
from support.fleet import wait_for


def claim(fleet, *task):
    return Path(fleet.cli("claim", *task).stdout.strip())


def returned(fleet, task, times):
    wait_for(lambda: fleet.text(task).count("## Message") == times, f"{task} to come back")
    return fleet.text(task).rpartition("## Message")[2]


def test_eight_racing_claims_never_get_the_same_task(fleet):
    tasks = [f"task-{number}" for number in range(6)]
    for task in tasks:
        fleet.drop(task)

    with ThreadPoolExecutor(8) as racers:
        results = list(racers.map(lambda _: fleet.cli("claim", code=None), range(8)))

    assert sorted(result.returncode for result in results) == [0] * 6 + [3] * 2, [r.stderr for r in results]
    claimed = {task["id"]: task["worktree"] for task in fleet.json("tasks")}
    assert sorted(claimed) == tasks
    assert sorted(claimed.values()) == sorted({result.stdout.strip() for result in results} - {""})
    assert all(Path(worktree, "README.md").exists() for worktree in claimed.values())
    assert fleet.audit().count("Mdfleet-Task: task-") >= 6


@pytest.mark.slow
def test_a_claim_outlives_its_process_takes_no_slot_and_is_handed_in(fleet):
    fleet.configure(max_concurrent=1, setup='touch "$OUT/set-up"', check="true")
    fleet.drop("mine", paths=["notes.txt"], priority=0)
    fleet.drop("overlaps", "echo more >> notes.txt", paths=["*.txt"])
    fleet.drop("unrelated", "touch other", paths=["other"])
    claimed = fleet.json("claim")
    assert (claimed["id"], claimed["state"], claimed["claimed_by"]) == ("mine", "doing", "ada")
    assert (fleet.out / "set-up").exists()
    Path(claimed["worktree"], "notes.txt").write_text("by hand\n")

    fleet.run(code=3)
    assert (fleet.runs(), fleet.state("mine")) == (["unrelated"], "doing")

    fleet.cli("done", "--task", "mine", "Wrote the notes")
    fleet.run()
    assert fleet.landed() == ["unrelated", "mine", "overlaps"]
    assert (fleet.repo / "notes.txt").read_text() == "by hand\nmore\n"
    assert "Wrote the notes" in fleet.git("log", "-1", "HEAD^")
    assert "ada (by hand)" in fleet.text("mine")


@pytest.mark.slow
def test_a_failed_check_or_a_conflict_comes_back_to_the_person(fleet):
    fleet.configure(check="! grep typo README.md")
    fleet.drop("mine", paths=["README.md"])
    worktree = claim(fleet)
    fleet.start()

    (worktree / "README.md").write_text("a typo\n")
    fleet.cli("done", "First try", cwd=worktree)
    assert "a typo" in returned(fleet, "mine", 1)

    fleet.commit({"README.md": "theirs\n", "their-file": ""})
    (worktree / "README.md").write_text("mine\n")
    fleet.cli("done", "Second try", cwd=worktree)
    assert "git merge main" in returned(fleet, "mine", 2)

    fleet.git("commit", "-qam", "Mine", cwd=worktree)
    fleet.git("merge", "main", cwd=worktree, code=1)
    (worktree / "README.md").write_text("both\n")
    fleet.cli("done", "Resolved", cwd=worktree)
    fleet.until("mine", "done")
    assert (fleet.repo / "README.md").read_text() == "both\n"
    assert fleet.runs() == []


def test_release_keeps_the_work_for_whoever_comes_next(fleet):
    fleet.drop("begun", "cat half newer > whole")
    (claim(fleet, "beg") / "half").write_text("begun by hand\n")
    fleet.cli("release", "begun")
    assert fleet.state("begun") == "todo"
    fleet.commit({"newer": "on the target\n"})

    fleet.run()
    assert (fleet.repo / "whole").read_text() == "begun by hand\non the target\n"
    assert "Mdfleet-Agent: script" in fleet.git("log", "-1")


@pytest.mark.slow
def test_a_claim_whose_worktree_is_gone_or_whose_file_is_broken_can_still_be_released(fleet):
    fleet.drop("mine")
    worktree = claim(fleet)
    fleet.call("sh", "-c", "touch work; git add .; git commit -qm Mine", cwd=worktree)
    shutil.rmtree(worktree)
    assert "mdfleet release mine" in fleet.cli("done", "--task", "mine", code=1).stderr

    fleet.cli("release", "mine")
    assert claim(fleet) == worktree and (worktree / "work").exists()

    fleet.file("mine").write_text("---\npriority: whenever\n---\n")
    fleet.cli("release", "mine")
    assert fleet.state("mine") == "todo"


def test_what_cannot_be_claimed_or_handed_in_says_why(fleet):
    fleet.drop("first")
    fleet.drop("second", depends_on=["first"])
    claim(fleet)

    assert fleet.json("claim", code=3) is None
    for command, reason in [
        ("claim first", "claimed by ada"),
        ("claim second", "needs first"),
        ("done --task second", "mdfleet claim second"),
        ("done", "--task"),
    ]:
        assert reason in fleet.cli(*command.split(), code=1).stderr


@pytest.mark.slow
def test_a_claim_does_not_hang_while_someone_else_uses_the_worktree(fleet):
    fleet.drop("mine")
    fleet.cli("claim", "mine")
    fleet.cli("release", "mine")
    [folder] = RunFolder.all(Layout(fleet.queue))
    with folder.worktree_lock():
        assert "the worktree of mine is in use" in fleet.cli("claim", "mine", code=1).stderr
    assert fleet.state("mine") == "todo"
    fleet.cli("claim", "mine")
