"""What the user does to an experiment while it runs, and how it shares the queue."""

import pytest

from support.experiment import METRIC, check_worktrees, drop, results, score, verdicts
from support.fleet import replace, wait_for


@pytest.mark.slow
def test_a_paused_experiment_stops_its_trials_and_goes_on_where_it_was(fleet):
    drop(fleet, "gain 5", "gain 7; await work", "await never", "gain 1")
    fleet.start()
    fleet.reached("work")
    fleet.file("tune").rename(fleet.file("tune", "blocked"))
    wait_for(lambda: "not under way" in fleet.task("tune.trial-2")["status"], "the trial to stop")
    assert verdicts(fleet) == ["baseline 100", "keep 105"]

    fleet.open("work")
    fleet.file("tune").rename(fleet.file("tune", "todo"))
    fleet.reached("never")
    fleet.cli("cancel", "tune.trial-3")
    fleet.until("tune", "done")
    assert verdicts(fleet) == ["baseline 100", "keep 105", "keep 112", "discard", "keep 113"]
    assert fleet.runs().count("tune.trial-1") == 1 and score(fleet) == 113


@pytest.mark.slow
def test_cancelled_experiments_leave_no_runs_and_no_pile_of_worktrees(fleet):
    fleet.start()
    for task in ("first", "second"):
        stuck = f'[ $MDFLEET_TRIAL != 1 ] || {{ touch "$OUT/{task}-metric.reached"; sleep 600; }}; {METRIC}'
        drop(fleet, "gain 5", f"await {task}-agent", task=task, metric=stuck, parallel=2)
        fleet.reached(f"{task}-metric")
        fleet.reached(f"{task}-agent")
        fleet.file(task).unlink()
        wait_for(lambda: len(fleet.processes()) == 1, "all but the supervisor to end")
        wait_for(lambda: not fleet.json("tasks"), "its trials to go")

    assert len(check_worktrees(fleet)) == 1 and score(fleet) == 100
    assert len(results(fleet, "first")) == 1
    assert fleet.git("log", "--all", "--oneline", "--", "gains/first.trial-1")


def test_a_task_in_the_experiments_lane_waits_for_it_and_others_do_not(fleet):
    fleet.lane("model", "gains/**")
    drop(fleet, "await work; gain 5", lane="model", paths=None)
    fleet.start()
    fleet.reached("work")
    fleet.drop("rival", "cat gains/tune.trial-1 > gains/rival", lane="model")
    fleet.drop("bystander")
    fleet.until("bystander", "done")
    assert fleet.task("rival")["waiting_for"] == ["tune"]

    fleet.open("work")
    fleet.until("rival", "done")
    assert fleet.landed() == ["bystander", "tune", "rival"] and score(fleet) == 110


@pytest.mark.slow
def test_a_check_that_is_added_to_a_running_experiment_runs(fleet):
    drop(fleet, "gain 5", "await work; gain 13", "gain 1")
    fleet.start()
    fleet.reached("work")
    file = fleet.file("tune")
    replace(file, file.read_text().replace("---\n", '---\ncheck: "! grep -qx 13 gains/*"\n', 1))
    fleet.open("work")
    fleet.until("tune", "done")
    assert verdicts(fleet) == ["baseline 100", "keep 105", "crash", "keep 106"]
    assert "`! grep -qx 13 gains/*` passed" in fleet.text("tune")
