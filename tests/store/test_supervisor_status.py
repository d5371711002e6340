"""A supervisor that is dead, suspended, stuck or left behind does not look healthy, and keeps no command waiting."""

import os
import shutil
import subprocess
import sys

import pytest

from mdfleet.config.layout import Layout
from mdfleet.errors import MdfleetError
from mdfleet.store import supervisor_status
from mdfleet.store.audit.repository import audit_lock
from support.endpoint import serving
from support.fleet import wait_for
from support.suspension import suspended
from support.telegram import TOKEN, Telegram

SUSPEND_UNDER_THE_LOCK = """
import os, pathlib, signal
from mdfleet.system.locks import Lock
with Lock(pathlib.Path(".git/mdfleet/board.lock")):
    print(flush=True)
    os.kill(os.getpid(), signal.SIGSTOP)
"""


def told(fleet, **options):
    return " ".join(need["text"] for need in fleet.json("status", **options)["needs"])


def test_a_killed_supervisor_is_told_of_until_stop(fleet):
    supervisor = fleet.start()
    with audit_lock(Layout(fleet.queue)):  # An interrupted audit commit would be told of too.
        supervisor.kill()
    assert not fleet.json("status")["running"]
    assert "died after" in told(fleet)
    fleet.cli("stop")
    assert told(fleet) == ""


def test_a_copy_of_a_supervised_queue_has_no_dead_supervisor(fleet):
    supervisor = fleet.start()
    copy = fleet.root / "copy"
    # A copy that is made during an audit commit has an interrupted commit, which is rightly told of.
    with suspended(fleet, supervisor):
        fleet.call("cp", "-a", fleet.repo, copy)
    assert told(fleet, cwd=copy) == ""


def test_a_supervisor_that_makes_no_pass_is_told_of_and_not_waited_for(fleet, monkeypatch):
    layout = Layout(fleet.queue)
    instance_lock = supervisor_status.InstanceLock(layout)
    instance_lock.acquire()
    try:
        assert told(fleet) == ""
        os.utime(layout.private / "supervisor.json", (1, 1))
        assert "has not responded" in told(fleet)
        monkeypatch.setattr(supervisor_status, "SILENCE", 0.2)
        with pytest.raises(MdfleetError, match=f"kill -9 {os.getpid()}"):
            list(supervisor_status.follow(layout))
    finally:
        instance_lock.release()


@pytest.mark.slow
def test_neither_stop_nor_an_agent_waits_for_a_suspended_supervisor(fleet):
    fleet.drop("a", 'await go; mdfleet check 2> "$OUT/error" || await failed')
    supervisor = fleet.start()
    fleet.reached("go")
    wake = f"kill -CONT {supervisor.process.pid}"
    with suspended(fleet, supervisor):
        assert wake in told(fleet)
        fleet.open("go")
        assert wake in fleet.cli("stop", "--now", code=1).stderr
        fleet.reached("failed")
        assert wake in (fleet.out / "error").read_text()
    assert supervisor.process.wait(60) == 0


@pytest.mark.slow
def test_a_command_that_is_suspended_with_the_lock_is_named_and_the_fleet_then_goes_on(fleet):
    fleet.start()
    with subprocess.Popen([sys.executable, "-c", SUSPEND_UNDER_THE_LOCK], cwd=fleet.queue, stdout=-1) as holder:
        try:
            holder.stdout.readline()
            fleet.drop("a")
            assert f"kill -CONT {holder.pid}" in fleet.cli("add", "More", code=1).stderr
            wait_for(lambda: f"kill -CONT {holder.pid}" in told(fleet))
        finally:
            holder.kill()
    fleet.until("a", "done")
    wait_for(lambda: told(fleet) == "")


@pytest.mark.slow
@pytest.mark.parametrize("what", ["repo", "repo/queue"])
def test_a_supervisor_stops_when_its_project_is_renamed_and_loses_no_work(fleet, what):
    fleet.drop("a", 'echo "$RUN" >> a.txt; [ "$RUN" != 1 ] || await never')
    supervisor = fleet.start()
    fleet.reached("never")
    wait_for(lambda: "a: started" in fleet.audit(), "the audit commit, whose git would make the old folder again")
    old, new = fleet.root / what, (fleet.root / what).with_name("renamed")
    old.rename(new)

    assert f"was moved from {fleet.queue}" in told(fleet, cwd=new)
    fleet.cli("stop", cwd=new, code=None)
    assert supervisor.process.wait(60) == 1
    assert "was moved or renamed, so the supervisor stops" in supervisor.output
    wait_for(lambda: not fleet.processes(), "the agent to end")
    assert not old.exists()

    new.rename(old)
    fleet.run()
    assert (fleet.repo / "a.txt").read_text() == "1\n2\n"


@pytest.mark.slow
def test_a_supervisor_stops_when_its_project_is_deleted_and_tells_the_phone(fleet):
    telegram = Telegram()
    with serving(telegram.answer) as address:
        fleet.configure(notify={"telegram_token": TOKEN, "telegram_users": [7], "telegram_server": f"http://{address}"})
        supervisor = fleet.start()
        with suspended(fleet, supervisor):
            wait_for(lambda: shutil.rmtree(fleet.repo, ignore_errors=True) or not fleet.repo.exists())
        assert supervisor.process.wait(60) == 1
        telegram.wait(7, "was moved or deleted")
    assert "is gone, so the supervisor stops" in supervisor.output
