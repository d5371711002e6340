"""Crashes and messages after the target has moved but before the task's file moves to done/."""

import pytest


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


@pytest.mark.slow
def test_the_evidence_reports_a_message_that_came_too_late(fleet):
    hold_after_the_target_moves(fleet)
    fleet.cli("send", "work", "One more thing")
    fleet.open("moved")
    fleet.until("work", "done")

    assert "too late for its agent to see" in fleet.text("work")
