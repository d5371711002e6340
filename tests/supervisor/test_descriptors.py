"""A low limit on open files is raised, or else fewer agents run. No task is blamed for it."""

import pytest

from support.fleet import wait_for
from support.limited import with_open_files

pytestmark = pytest.mark.slow
TASKS = [f"task-{number:02}" for number in range(50)]


def start_fifty(fleet, soft, hard):
    fleet.configure(max_concurrent=len(TASKS), attempts=1, check="true")
    for task in TASKS:
        fleet.drop(task, f"await crowd; touch {task}")
    fleet.prefix = with_open_files(soft, hard)
    return fleet.start("--until-idle")


def assert_all_land(fleet, supervisor):
    fleet.open("crowd")
    assert supervisor.process.wait(600) == 0, supervisor.output
    assert sorted(fleet.landed()) == sorted(fleet.runs()) == TASKS
    assert "Too many open files" not in supervisor.output


def test_a_low_soft_limit_is_raised(fleet):
    supervisor = start_fifty(fleet, soft=256, hard=1024)
    wait_for(lambda: len(fleet.runs()) == len(TASKS), "all agents to be at work", timeout=300)
    assert_all_land(fleet, supervisor)
    assert "open files" not in supervisor.output


def test_under_a_low_hard_limit_fewer_agents_run(fleet):
    supervisor = start_fifty(fleet, soft=256, hard=256)
    supervisor.says("only 14 of the 50 slots are used, because the limit on open files is 256")
    wait_for(lambda: len(fleet.runs()) == 14, "the agents to be at work", timeout=300)
    assert "only 14 of the 50 slots" in " ".join(fleet.cli("status").stdout.split())
    assert_all_land(fleet, supervisor)
