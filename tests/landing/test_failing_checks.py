"""Checks that fail through no fault of the work: flaky checks, a failing target, and checks that hang."""

import pytest

from support.fleet import wait_for
from support.landing import LOGGED, NO_BAD_FILE, checked


def wait_until_parked(fleet, task):
    wait_for(lambda: task in fleet.runs() and fleet.state(task) == "todo", f"{task} to be parked")


def test_a_check_that_fails_once_is_reported_as_flaky_and_blames_nobody(fleet):
    fleet.configure(check=f'{LOGGED}; [ $(wc -l < "$OUT/checked") -gt 1 ]')
    fleet.drop("work")

    assert "flaky" in fleet.run()
    assert fleet.runs() == fleet.landed() == ["work"]
    assert checked(fleet) == [fleet.git("rev-parse", "HEAD")] * 2
    assert "flaky: it failed once first" in fleet.text("work")
    assert "flaky check seen" in fleet.audit()


@pytest.mark.slow
def test_a_failing_target_is_reported_once_and_a_task_in_the_same_lane_can_fix_it(fleet):
    fleet.commit({"old.bad": ""})
    failing_commit = fleet.git("rev-parse", "HEAD")
    fleet.configure(check=f"{LOGGED}; {NO_BAD_FILE}", attempts=1)
    fleet.lane("all", "**")
    fleet.drop("one", lane="all")
    fleet.drop("two", lane="all")
    supervisor = fleet.start()
    wait_until_parked(fleet, "one")
    wait_until_parked(fleet, "two")
    assert "already fails on the target" in fleet.task("one")["status"]

    fleet.drop("mend", "rm old.bad", lane="all")
    fleet.until("one", "done")
    fleet.until("two", "done")
    assert fleet.landed()[0] == "mend"
    assert sorted(fleet.runs()) == ["mend", "one", "two"]
    assert supervisor.output.count("already fails on main") == supervisor.output.count("found old.bad") == 1
    assert f"main is red at {failing_commit[:10]}" in fleet.audit()
    assert checked(fleet).count(failing_commit) == 2


@pytest.mark.slow
def test_the_next_supervisor_retries_a_failing_target_with_all_parked_work_together(fleet):
    fleet.commit({"a.bad": "", "b.bad": "b"})
    fleet.configure(check=NO_BAD_FILE)
    for half in "ab":
        fleet.drop(half, f"rm {half}.bad")
        assert "already fails on the target" in fleet.run(code=3)

    fleet.run(code=None)
    assert sorted(fleet.landed()) == fleet.runs() == ["a", "b"]


@pytest.mark.slow
def test_setup_that_fails_on_the_target_blames_no_task_and_work_lands_once_the_user_fixes_it(fleet):
    fleet.configure(setup=NO_BAD_FILE, attempts=1)
    fleet.drop("work", "await go; touch work.txt", check="test -e work.txt")
    supervisor = fleet.start()
    fleet.reached("go")
    fleet.commit({"lock.bad": ""})
    fleet.open("go")
    supervisor.says("`setup` already fails on main")

    fleet.git("revert", "--no-edit", "HEAD")
    fleet.until("work", "done")
    assert fleet.runs() == ["work"]


@pytest.mark.slow
def test_parked_work_lands_once_copy_brings_the_file_that_the_check_lacked(fleet):
    fleet.commit({".gitignore": ".env\n"})
    (fleet.repo / ".env").touch()
    fleet.configure(check="test -e .env")
    fleet.drop("work")
    fleet.start()
    wait_until_parked(fleet, "work")
    fleet.configure(copy=[".env"])
    fleet.until("work", "done")
    assert fleet.runs() == ["work"]


@pytest.mark.slow
def test_work_that_began_under_a_mistyped_check_lands_on_a_yes_once_that_is_corrected(fleet):
    fleet.configure(check="no-such-program")
    fleet.drop("work")
    fleet.start()
    wait_until_parked(fleet, "work")
    fleet.configure(check="true")
    fleet.until("work", "blocked")
    assert "check has changed" in fleet.text("work")

    fleet.cli("answer", "work", "yes")
    fleet.until("work", "done")
    assert fleet.runs() == fleet.landed() == ["work"]


@pytest.mark.slow
def test_a_check_that_hangs_is_ended_and_other_work_lands(fleet):
    fleet.configure(check="if [ -e hangs.txt ]; then sleep 600 & wait; fi", check_timeout=2, attempts=1)
    fleet.drop("hangs")
    fleet.drop("fine")
    fleet.run(code=3)

    assert fleet.landed() == ["fine"]
    assert "timed out" in fleet.text("hangs")
    assert fleet.processes() == []
