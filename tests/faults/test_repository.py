"""Worktrees are deleted and target branches are rewritten while a task is unfinished."""

import shutil

import pytest

from support.fleet import wait_for

pytestmark = pytest.mark.slow
GATED = 'touch "$OUT/check.reached"; while [ ! -e "$OUT/check.open" ]; do sleep 0.03; done; test -f "$PWD/work"'
ASKS = '[ $RUN != 1 ] || { echo precious > work; mdfleet ask "Well?"; }'


def start_and_wait_for_check(fleet):
    fleet.configure(attempts=1)
    fleet.drop("task", "echo precious > work", check=GATED)
    supervisor = fleet.start()
    fleet.reached("check")
    return supervisor


def test_every_worktree_is_deleted_during_the_check(fleet):
    start_and_wait_for_check(fleet)
    shutil.rmtree(fleet.home / "worktrees")
    fleet.open("check")
    wait_for(lambda: fleet.state("task") in ("done", "blocked"))
    assert (fleet.landed(), fleet.runs()) == (["task"], ["task"])
    assert fleet.git("show", "HEAD:work") == "precious"


def test_the_target_is_rewritten_during_the_check(fleet):
    fleet.commit({"secret": "oops\n"})
    start_and_wait_for_check(fleet)
    fleet.git("reset", "--quiet", "--hard", "HEAD^")
    fleet.commit({"other": "fine\n"})
    fleet.open("check")
    fleet.until("task", "done")
    assert fleet.git("ls-files").split() == ["README.md", "other", "work"]
    assert fleet.git("log", "--format=%h", "--", "secret") == ""


def test_the_target_gets_an_unrelated_history_and_the_old_one_is_pruned(fleet):
    fleet.drop("task", ASKS)
    fleet.run(code=3)
    fleet.git("checkout", "--quiet", "--orphan", "fresh")
    fleet.commit({"other": "fine\n"}, "A new beginning")
    fleet.git("branch", "-M", "main")
    fleet.git("reflog", "expire", "--expire=now", "--all")
    fleet.git("gc", "--quiet", "--prune=now")
    fleet.cli("answer", "task", "Go on")
    fleet.run()
    assert fleet.git("log", "--format=%s").splitlines() == ["Task task", "A new beginning"]
    assert fleet.git("show", "HEAD:work") == "precious"


def test_work_waits_for_a_missing_target_and_reports_it(fleet):
    supervisor = start_and_wait_for_check(fleet)
    fleet.git("branch", "-m", "renamed")
    fleet.open("check")
    supervisor.says("task cannot land yet")
    assert "main" in fleet.task("task")["status"]
    assert fleet.git("branch", "--format=%(refname:short)") == "renamed"
    fleet.git("branch", "-m", "main")
    fleet.until("task", "done")
    assert fleet.git("show", "HEAD:work") == "precious"
