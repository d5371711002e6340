"""Full disks, and a queue that becomes read-only."""

import contextlib
import os
import shutil

import pytest

from support import mounts
from support.fleet import FleetDriver, wait_for

pytestmark = pytest.mark.slow
SOAK = os.environ.get("SOAK")
ASKS = '[ $RUN != 1 ] || { echo precious > work; echo learnt > "$MDFLEET_RUN/KNOWLEDGE.md"; mdfleet ask "Well?"; }'


def with_unfinished_work(fleet):
    fleet.drop("asks", ASKS)
    fleet.run(code=3)
    return fleet


def assert_nothing_lost(fleet):
    assert sorted(fleet.landed()) == ["asks", "new"], fleet.audit()
    assert fleet.git("show", "HEAD:work") == "precious"
    assert fleet.git("status", "--porcelain") == ""
    assert fleet.text("asks").count("Go on") == fleet.text("asks").count("## Evidence") == 1
    assert (fleet.queue / "notes/asks/KNOWLEDGE.md").read_text() == "learnt\n"
    trail = fleet.audit()
    assert [trail.count(f"\n{line}") for line in ("asks: answered", "asks: finished", "new: finished")] == [1, 1, 1], (
        trail
    )
    for repository in (fleet.repo, fleet.queue, *fleet.home.glob("queues/*/mirror.git")):
        fleet.git("fsck", "--no-dangling", cwd=repository)


@pytest.mark.parametrize("place", ["repo/queue", "repo", "mdfleet-home"])
@mounts.private
def test_a_full_disk_is_reported_and_work_continues_once_there_is_space(template, tmp_path, place):
    fleet = FleetDriver(tmp_path)
    shutil.copytree(template.repo, fleet.repo, dirs_exist_ok=True)
    fleet.git("update-index", "--refresh")
    fleet.configure(min_free_disk=0)
    with_unfinished_work(fleet).type_answer("asks", "Go on")
    fleet.configure(settle=0)
    fleet.drop("new")
    for pages in (0, 13) if SOAK else (13,):
        with contextlib.ExitStack() as stack:
            # Each round works on temporary mounts, so that every round starts from the same files.
            for folder in (fleet.repo, fleet.queue, fleet.home, fleet.out):
                stack.enter_context(mounts.small_disk(folder))
            fleet.git("update-index", "--refresh")
            with mounts.full(tmp_path / place, pages):
                result = fleet.cli("run", "--until-idle", code=None)
            output = result.stdout + result.stderr
            print(f"With {pages} pages left:\n{output}")
            assert result.returncode == 0 or "No space left" in output or "disk is full" in output
            print(fleet.run())
            assert_nothing_lost(fleet)
    fleet.close()


@mounts.private
def test_on_a_full_disk_a_failed_command_changes_nothing(fleet, tmp_path):
    with_unfinished_work(fleet)
    commands = [("add", "More"), ("answer", "asks", "x" * 9000), ("config", "set", "attempts=5"), ("cancel", "asks")]
    with mounts.small_disk(fleet.queue):
        with mounts.full(fleet.queue):
            for command in commands:
                assert "Free some space" in fleet.cli(*command, code=1).stderr
            assert fleet.task("asks")["question"] == "Well?"
        assert fleet.git("status", "--porcelain", cwd=fleet.queue) == ""


@mounts.private
def test_a_read_only_queue_can_be_read_and_says_why_it_cannot_be_changed(fleet, tmp_path):
    with_unfinished_work(fleet).drop("new")
    read_commands = [
        "tasks",
        "ready",
        "status",
        "task asks",
        "task asks history",
        "task asks log",
        "task asks diff",
        "usage",
    ]
    write_commands = ["add More", "answer asks yes", "cancel asks", "config set attempts=5", "claim", "pause", "run"]
    with mounts.read_only(fleet.queue):
        for command in [*read_commands, "lanes", "report", "search learnt", "config show"]:
            assert fleet.cli(*command.split()).stdout
        for command in write_commands:
            output = fleet.cli(*command.split(), code=1).stderr
            assert "read-only" in output.lower() and str(fleet.queue) in output, output
    fleet.cli("answer", "asks", "Go on")
    fleet.run()
    assert_nothing_lost(fleet)


@mounts.private
def test_a_queue_that_becomes_read_only_during_a_run_pauses_the_fleet_and_loses_no_work(fleet, tmp_path):
    fleet.configure(attempts=1)
    with_unfinished_work(fleet)
    supervisor = fleet.start()
    fleet.drop("new", "[ $RUN = 1 ] || exit 0; echo mine > new.txt; await gate")
    fleet.reached("gate")
    with mounts.read_only(fleet.queue):
        fleet.open("gate")
        wait_for(lambda: "read-only" in supervisor.output.lower(), "the supervisor to say why it pauses")
        wait_for(lambda: len(fleet.processes()) == 1, "the agent to end")
    fleet.cli("answer", "asks", "Go on")
    fleet.until("asks", "done")
    fleet.until("new", "done")
    assert supervisor.interrupt() in (0, 130)
    assert_nothing_lost(fleet)
    assert fleet.git("show", "HEAD:new.txt") == "mine"
