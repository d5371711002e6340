"""A step that fails for one task blocks that task with the cause, and every other task goes on."""

import errno
import os
import subprocess
import threading

import pytest

from mdfleet.config.layout import Layout
from mdfleet.errors import ProcessKilled
from mdfleet.executors.environment import SUPERVISOR_MARK
from mdfleet.runs import policy, workspace
from mdfleet.store import claims
from mdfleet.store.board import Board
from mdfleet.store.run_folder import RunFolder
from mdfleet.supervisor import cleanup, failures
from mdfleet.supervisor.loop import Supervisor
from mdfleet.workflows import driver
from mdfleet.workflows.comparison import workflow as comparison
from support.fleet import AGENT

BROKEN_DISK = OSError(errno.EIO, "it broke")
BUG = KeyError("it broke")


@pytest.fixture
def supervise(fleet, monkeypatch):
    """Run a supervisor in this process until it is idle, with two sound tasks behind the task `bad`."""
    monkeypatch.setattr(failures, "RETRY", 0.05)
    monkeypatch.setattr("mdfleet.supervisor.loop.RESCAN", 0.05)
    monkeypatch.setenv(SUPERVISOR_MARK, "")  # The supervisor sets this, and it must not outlast the test.
    agent = {"command": ["sh", str(AGENT)], "env": {"OUT": str(fleet.out)}}
    fleet.configure(agents={"script": agent, "rival": agent})
    fleet.configure(max_concurrent=1, attempts=1, settle=0)
    fleet.drop("bad", priority=0)
    fleet.drop("sound-1")
    fleet.drop("sound-2")

    def run():
        said = []
        Supervisor(Board(Layout(fleet.queue)), said.append).run(until_idle=True)
        return "\n".join(said)

    return run


def fail_for_bad(monkeypatch, owner, name, error, times=1000):
    """Make a function raise when it is called about the task `bad`. Returns the list of the calls that failed."""
    original = getattr(owner, name)
    failed = []

    def replacement(*args, **options):
        about = [getattr(arg, "id", None) or getattr(arg, "task_id", arg) for arg in args]
        is_for_bad = "bad" in about or threading.current_thread().name.endswith(" of bad")
        if is_for_bad and len(failed) < times:
            failed.append(args)
            raise error
        return original(*args, **options)

    monkeypatch.setattr(owner, name, replacement)
    return failed


def assert_only_bad_is_blocked(fleet):
    assert sorted(fleet.landed()) == ["sound-1", "sound-2"]
    assert fleet.state("bad") == "blocked"
    assert "it broke" in fleet.text("bad")


@pytest.mark.parametrize(
    ("owner", "name", "error", "tries"),
    [
        (claims, "claim", BROKEN_DISK, 1),
        (claims, "claim", BUG, 1),
        (workspace, "save", BROKEN_DISK, 1),
        (workspace, "save", BUG, 1),
        (policy, "decide", BUG, 2),
        (RunFolder, "endings", BROKEN_DISK, 2),
        (workspace, "save", ProcessKilled("it broke"), 5),
    ],
    ids=["claim", "bug in claim", "save", "bug in save", "bug in policy", "run folder", "always killed"],
)
def test_a_step_that_keeps_failing_blocks_its_task_alone(fleet, supervise, monkeypatch, owner, name, error, tries):
    failed = fail_for_bad(monkeypatch, owner, name, error)
    supervise()
    assert_only_bad_is_blocked(fleet)
    assert len(failed) == tries
    assert fleet.runs().count("bad") <= 1


@pytest.mark.slow
def test_the_work_of_a_task_that_was_blocked_lands_once_the_cause_is_gone(fleet, supervise, monkeypatch):
    fleet.drop("bad", "echo $RUN >> work", priority=0)
    fail_for_bad(monkeypatch, policy, "decide", BUG, times=2)
    supervise()
    fleet.cli("retry", "bad")
    supervise()
    assert fleet.git("show", "HEAD:work").split() == ["1", "2"]


@pytest.mark.slow
@pytest.mark.parametrize(("owner", "name"), [(workspace, "save"), (subprocess, "Popen")], ids=["saving", "starting"])
def test_too_many_open_files_cost_no_attempt(fleet, supervise, monkeypatch, owner, name):
    failed = fail_for_bad(monkeypatch, owner, name, OSError(errno.EMFILE, os.strerror(errno.EMFILE)), times=6)
    while len(failed) < 6:
        supervise()
    supervise()
    assert sorted(fleet.landed()) == ["bad", "sound-1", "sound-2"]


@pytest.mark.parametrize(
    ("owner", "name"),
    [(driver, "absorb_dismissed_steps"), (driver, "WorkflowContext"), (comparison, "evaluate")],
    ids=["absorbing", "advancing", "in the background"],
)
def test_a_failing_workflow_blocks_its_parent_alone(fleet, supervise, monkeypatch, owner, name):
    fleet.drop("bad", priority=0, agent=["script", "rival"])
    fail_for_bad(monkeypatch, owner, name, BROKEN_DISK)
    supervise()
    assert_only_bad_is_blocked(fleet)


def test_a_run_folder_that_cannot_be_cleared_is_told_and_the_others_are_cleared(fleet, supervise, monkeypatch):
    fail_for_bad(monkeypatch, cleanup, "clear", BROKEN_DISK)
    assert "cleaning up after bad failed: [Errno 5] it broke" in supervise()
    assert [folder.task_id for folder in RunFolder.all(Layout(fleet.queue))] == ["bad"]
