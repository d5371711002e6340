"""Crashes and messages after the target has moved but before the task's file moves to done/."""

import pytest

from support.fleet import kill_all, wait_for


def hold_after_the_target_moves(fleet):
    hook = fleet.repo / ".git/hooks/post-merge"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text('#!/bin/sh\ntouch "$OUT/moved.reached"; until [ -e "$OUT/moved.open" ]; do sleep 0.05; done\n')
    hook.chmod(0o755)
    fleet.drop("work")
    supervisor = fleet.start()
    fleet.reached("moved")
    return supervisor


def test_work_that_landed_just_before_a_crash_is_not_landed_again(fleet):
    hold_after_the_target_moves(fleet).kill()
    fleet.open("moved")
    fleet.run()

    assert fleet.runs() == fleet.landed() == ["work"]
    assert fleet.task("work")["commit"] == fleet.git("rev-parse", "HEAD")


def test_work_that_landed_before_a_crash_is_not_run_again_after_its_saved_commit_is_pruned(fleet):
    hold_after_the_target_moves(fleet).kill()
    fleet.open("moved")
    # The next step of a landing frees the worktree and deletes the task's ref, which leaves the commit to `git gc`.
    saved, ref = fleet.git("for-each-ref", "--format=%(objectname) %(refname)", "refs/mdfleet/work").split()
    fleet.git("update-ref", "-d", ref)
    (fleet.repo / ".git/objects" / saved[:2] / saved[2:]).unlink()
    fleet.run()

    assert fleet.runs() == fleet.landed() == ["work"]


@pytest.mark.slow
def test_the_evidence_reports_a_message_that_came_too_late(fleet):
    hold_after_the_target_moves(fleet)
    fleet.cli("send", "work", "One more thing")
    fleet.open("moved")
    fleet.until("work", "done")

    assert "too late for its agent to see" in fleet.text("work")


@pytest.mark.slow
@pytest.mark.parametrize("has_crashed", [False, True])
def test_it_is_too_late_to_cancel_pause_or_retry(fleet, has_crashed):
    supervisor = hold_after_the_target_moves(fleet)
    if has_crashed:
        supervisor.kill()
    for verb in ("cancel", "pause", "retry"):
        assert f"too late to {verb} it" in fleet.cli(verb, "work", code=1).stderr
    fleet.open("moved")
    if has_crashed:
        fleet.run()
    fleet.until("work", "done")

    assert fleet.runs() == fleet.landed() == ["work"]
    assert fleet.json("undo", "work")["reverts"] == "work"


@pytest.mark.slow
@pytest.mark.parametrize("has_crashed", [False, True])
@pytest.mark.parametrize("folder", ["todo", "blocked", None])
def test_a_file_that_is_moved_or_deleted_too_late_ends_in_done(fleet, folder, has_crashed):
    supervisor = hold_after_the_target_moves(fleet)
    if has_crashed:
        supervisor.kill()
    fleet.file("work").rename(fleet.file("work", folder) if folder else fleet.out / "deleted")
    if has_crashed:
        fleet.open("moved")
        fleet.run()
    else:
        fleet.drop("later", "await later")  # Once this has started, the supervisor has seen the other file too.
        fleet.reached("later")
        fleet.open("moved")
    fleet.until("work", "done")

    assert fleet.runs().count("work") == 1 and "work: cancelled" not in fleet.audit()
    assert fleet.task("work")["commit"] == fleet.git("rev-parse", "HEAD")


@pytest.mark.slow
def test_a_half_made_landing_is_rolled_back_after_a_cancel_and_a_restart(fleet):
    hook = fleet.repo / ".git/hooks/reference-transaction"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text('#!/bin/sh\ngrep -q refs/heads/main || exit 0\ntouch "$OUT/half.reached"; sleep 300\n')
    hook.chmod(0o755)
    fleet.drop("work", "echo new > README.md; touch work.txt")
    supervisor = fleet.start()
    fleet.reached("half")
    supervisor.kill()
    wait_for(lambda: not kill_all(fleet.processes()))
    hook.unlink()
    assert fleet.git("status", "--porcelain") != ""

    fleet.cli("cancel", "work")
    fleet.run()
    assert (fleet.git("status", "--porcelain"), fleet.landed()) == ("", [])
    assert not list(fleet.repo.glob(".git/refs/heads/*.lock")) and "@landing" not in fleet.git("for-each-ref")
