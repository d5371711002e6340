"""`mdfleet finish`, `mdfleet drop`, and reading an experiment's and a finished trial's diff and log."""

import pytest

from mdfleet.model.experiment import trials_to_drop
from support.experiment import METRIC, drop, report, results, score, verdicts
from support.fleet import wait_for

CONTRARY = f"echo $((7654421 - $({METRIC})))"


def test_only_a_bare_request_is_an_answer_that_drops():
    assert trials_to_drop("drop 7") == trials_to_drop("Drop trial-7.") == (7,)
    assert trials_to_drop("drop trials 3, 5 and 7") == (3, 5, 7)
    assert not any(map(trials_to_drop, ["drop", "drop 7 layers", "do not drop 7", "drop 0.5"]))


def test_a_running_experiment_drops_a_gain_shows_its_diffs_and_ends_when_told(fleet):
    drop(fleet, "echo Thinking; gain 5", "gain 7", "await work; gain 1", "await never", trials=9)
    fleet.start()
    fleet.reached("work")
    assert fleet.task("tune")["status"].startswith("▁▄█ 100 → 112")
    assert "+5" in fleet.cli("task", "tune.trial-1", "diff").stdout
    log = fleet.cli("task", "tune.trial-1", "log").stdout
    assert "Thinking" in log and "output  105" in log
    assert fleet.task("tune.trial-1")["status"] == "keep 105"
    assert "trial 3 has no result. It kept trials 1, 2" in fleet.cli("drop", "tune", "3", code=1).stderr

    fleet.cli("drop", "tune", "1")
    wait_for(lambda: "dropped 105" in verdicts(fleet), "the gain to be dropped")
    diff = fleet.cli("task", "tune", "diff").stdout
    assert "+7" in diff and "+5" not in diff
    fleet.open("work")
    fleet.reached("never")
    assert "dropped" in fleet.prompt("tune.trial-4")

    fleet.cli("finish", "tune")
    fleet.until("tune", "done")
    assert verdicts(fleet) == ["baseline 100", "dropped 105", "keep 112", "keep 108", "discard"]
    assert score(fleet) == 108 and "100 → 108; kept 2 of 4 trials" in report(fleet)
    assert "has ended already" in fleet.cli("finish", "tune", code=1).stderr


@pytest.mark.slow
def test_a_paused_experiment_is_finished_by_the_next_supervisor_even_if_the_fleet_is_paused(fleet):
    drop(fleet, "gain 5", "await never", trials=9)
    supervisor = fleet.start()
    fleet.reached("never")
    fleet.cli("pause", "tune")
    fleet.cli("pause")
    supervisor.interrupt()

    assert "once a supervisor runs" in fleet.cli("finish", "tune").stdout
    fleet.run(code=3)
    assert score(fleet) == 105 and fleet.runs() == ["tune.trial-1", "tune.trial-2"]


@pytest.mark.slow
def test_a_landed_gain_is_taken_out_through_the_merge_queue_unless_later_ones_need_it(fleet):
    drop(fleet, "echo 105 > gains/start", "gain 7", "echo 106 > gains/start", until="9h")
    fleet.run()
    before = results(fleet)
    assert "trial 3 cannot apply without trial 1" in fleet.cli("drop", "tune", "1", code=1).stderr
    assert fleet.state("tune") == "done" and results(fleet) == before

    fleet.commit({"gains/other": "1000\n"})
    fleet.cli("drop", "tune", "trial-2")
    fleet.run()
    assert score(fleet) == 1106 and fleet.landed() == ["tune", "tune"]
    assert fleet.git("log", "-1", "--format=%s").startswith("Drop trial 2")
    assert "1113 → 1106; dropped trial 2" in report(fleet) and "100 → 113" in report(fleet)
    assert "dropped already" in fleet.cli("drop", "tune", "2", code=1).stderr


@pytest.mark.slow
@pytest.mark.parametrize("keys", [{"holdout": CONTRARY}, {"land": "review"}], ids=["question", "review"])
def test_an_answer_drops_a_gain_and_one_that_the_rest_needs_stays(fleet, keys):
    check = "[ ! -e gains/tune.trial-3 ] || [ -e gains/tune.trial-1 ]"
    metric = f"cat gains/* > model; {METRIC}"
    drop(fleet, "gain 5", "gain 7", "gain 1", check=check, metric=metric, artifacts=["model"], **keys)
    fleet.run(code=3)
    assert "trial 9 has no result" in fleet.cli("answer", "tune", "drop 9", code=1).stderr

    fleet.type_answer("tune", "drop 1")
    fleet.run(code=3)
    assert "Nothing was dropped: without trial 1" in fleet.task("tune")["question"]
    fleet.type_answer("tune", "drop 2")
    fleet.run(code=3)
    assert "100 → 106; kept 2 of 3 trials" in report(fleet)
    fleet.cli("approve", "tune")
    fleet.run()
    assert score(fleet) == 106 and len(fleet.runs()) == 3
    assert "- Trial 3: Idea 3" in fleet.git("log", "-1", "--format=%B")  # Its score of 113 needed the dropped gain.
    [best] = fleet.home.glob("queues/*/artifacts/tune/best")
    assert (best / "model").read_text() == "100\n5\n1\n" and "wrote (Without trial 2)" in report(fleet)
