"""A task is done only once its own checks have passed on its work and that same work is on the target."""

import pytest

from support.fleet import wait_for
from support.landing import GATED, hand_in_behind_a_check, phase


@pytest.mark.slow
@pytest.mark.parametrize("key", ["check", "lane"])
def test_a_check_that_two_tasks_share_runs_for_each(fleet, key):
    fleet.commit({"verify.sh": 'test "$MDFLEET_TASK" != bad\n'})
    fleet.configure(check=GATED, attempts=1)
    tasks = {}
    for task in ("good", "bad"):
        fleet.lane(task, f"{task}.txt", check="sh verify.sh")
        tasks[task] = {"check": "sh verify.sh"} if key == "check" else {"lane": task}
    supervisor = hand_in_behind_a_check(fleet, **tasks)
    fleet.open("check")

    assert supervisor.process.wait(60) == 3
    assert (fleet.landed(), fleet.state("bad")) == (["first", "good"], "blocked")


@pytest.mark.slow
@pytest.mark.parametrize("more", ["", "\nMdfleet-Claim: 123abc-0123456789ab"])
def test_another_commit_with_the_tasks_id_is_not_mistaken_for_its_landing(fleet, more):
    fleet.drop("deps", "await go; echo mine > mine.txt")
    fleet.start()
    fleet.reached("go")
    fleet.commit({"theirs.txt": "theirs\n"}, f"A teammate's\n\nMdfleet-Task: deps{more}")
    fleet.open("go")
    fleet.until("deps", "done")

    assert fleet.git("show", "HEAD:mine.txt") == "mine"
    assert fleet.task("deps")["commit"] == fleet.git("rev-parse", "HEAD")


@pytest.mark.slow
def test_a_landing_without_a_claim_is_recognised_by_its_contents(fleet):
    """The first release leaves such a commit if it is killed just after the target has moved."""
    fleet.configure(check=GATED)
    hand_in_behind_a_check(fleet).interrupt()
    fleet.commit({"first.txt": "first\n"}, "Task first\n\nMdfleet-Task: first")
    fleet.run()
    assert fleet.task("first")["commit"] == fleet.git("rev-parse", "HEAD")
    assert fleet.landed() == fleet.runs() == ["first"]


@pytest.mark.parametrize("name", ["mdfleet.toml", "lanes/api.md"])
def test_nothing_lands_while_the_settings_or_the_lane_file_cannot_be_read(fleet, name):
    fleet.lane("api", "*.txt")
    fleet.cli("status")
    path = fleet.queue / name
    good = path.read_text()
    path.write_text(f"check = “make test”\n{good}" if name.endswith("toml") else good.replace("owns", "onws"))
    fleet.drop("work", lane="api")

    assert f"{name} cannot be read; it lands once that file is fixed" in fleet.run(code=3)
    assert fleet.landed() == []
    path.write_text(good)
    fleet.run()
    assert fleet.landed() == fleet.runs() == ["work"]


def test_a_check_added_to_a_lane_during_the_landing_is_run(fleet):
    fleet.lane("api", "*.txt")
    fleet.configure(check=GATED, attempts=1)
    fleet.drop("work", lane="api")
    fleet.start()
    fleet.reached("check")
    fleet.lane("api", "*.txt", check="false")
    fleet.open("check")
    wait_for(lambda: phase(fleet, "work") is None, "the landing to end")
    assert fleet.landed() == []
