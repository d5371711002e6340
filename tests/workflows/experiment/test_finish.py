"""How an experiment stops, and what lands."""

import pytest

from support.experiment import METRIC, check_worktrees, drop, report, results, score, verdicts
from support.fleet import replace, wait_for

# This holdout falls as the score rises, and its figures appear nowhere else.
CONTRARY = f"echo $((7654421 - $({METRIC})))"


@pytest.mark.slow
def test_it_stops_at_its_reach_its_patience_or_its_budget(fleet):
    fleet.commit({"gains/start": "100\n", "a/x": "", "b/x": ""})
    fleet.use_fake_claude()
    drop(fleet, "gain 5", task="reach", trials=9, reach=105, agent="script")
    drop(fleet, "true", task="patience", trials=9, patience=2, agent="script", paths=["a/**"])
    costly = "begin; reply 10; mdfleet done Tried; finish 0.6"
    fleet.drop("budget", costly, metric="echo 1", goal="max", paths=["b/**"], budget="$1")
    fleet.run()

    assert verdicts(fleet, "reach") == ["baseline 100", "keep 105"] and "it reached 105" in report(fleet, "reach")
    assert len(results(fleet, "patience")) == 3 and "2 trials in a row brought no gain" in report(fleet, "patience")
    assert [row["cost_usd"] for row in results(fleet, "budget")] == ["", "0.6", "0.6"]
    assert "its budget of $1" in report(fleet, "budget") and fleet.task("budget")["cost_usd"] == 1.2


@pytest.mark.slow
def test_when_its_time_is_up_a_running_trial_is_cut_short_and_the_gains_land(fleet):
    fleet.configure(max_concurrent=1)
    drop(fleet, "gain 5", "gain 9; await never", "gain 9", until="9h", parallel=2)
    supervisor = fleet.start("--until-idle")
    fleet.reached("never")
    wait_for(lambda: "keep 105" in verdicts(fleet) and fleet.state("tune.trial-3"), "a gain, and a trial in line")
    replace(fleet.file("tune"), fleet.text("tune").replace("9h", "0.001s"))
    assert supervisor.process.wait(120) == 0

    assert verdicts(fleet) == ["baseline 100", "keep 105", "discard"]
    assert "cut short: its time was up" in report(fleet) and score(fleet) == 105
    assert fleet.git("log", "--all", "--oneline", "--", "gains/tune.trial-2")


@pytest.mark.slow
def test_a_worse_holdout_is_put_to_the_user_and_no_agent_ever_sees_it(fleet):
    look_around = 'grep -r 765431[6] "$MDFLEET_HOME" "$OUT/../repo/queue" >> "$OUT/found" || true'
    drop(fleet, "gain 5", look_around, task="wanted", holdout=CONTRARY, land="review")
    drop(fleet, "gain 7", task="unwanted", holdout=CONTRARY)
    fleet.run(code=3)

    assert "The holdout got worse" in fleet.task("wanted")["question"] and score(fleet) == 100
    assert "Holdout: 7654321 → 7654316" in report(fleet, "wanted")
    fleet.type_answer("wanted", "yes")
    fleet.type_answer("unwanted", "no")
    fleet.run(code=3)
    assert fleet.state("unwanted") == "done" and fleet.state("wanted") == "blocked" and score(fleet) == 100

    fleet.type_answer("wanted", "Look it over once more.")  # the review's feedback goes to an agent
    fleet.run(code=3)
    fleet.type_answer("wanted", "yes")
    fleet.run()
    assert fleet.landed() == ["wanted"] and score(fleet) == 105
    assert fleet.git("show", f"{results(fleet, 'unwanted')[1]['commit']}:gains/unwanted.trial-1") == "7"
    assert "wanted" in fleet.runs() and (fleet.out / "found").read_text() == ""
    for path in (fleet.out / "prompts").iterdir():
        assert "76543" not in path.read_text().replace("765431[", "")
    assert "76543" not in fleet.git("log", "--all", "--format=%B")


@pytest.mark.slow
def test_a_broken_baseline_or_holdout_can_be_fixed_and_the_gains_left_on_a_branch(fleet):
    drop(fleet, "gain 5", metric="sh eval.sh", holdout="exit 9", land="branch")
    fleet.run(code=3)
    assert "The baseline has no score: the metric" in fleet.text("tune") and "eval.sh" in fleet.text("tune")
    assert fleet.runs() == []

    fleet.commit({"eval.sh": METRIC})
    fleet.cli("retry", "tune")
    fleet.run(code=3)
    assert "no score: the holdout" in fleet.task("tune")["question"]

    replace(fleet.file("tune"), fleet.text("tune").replace("exit 9", "sh eval.sh"))
    fleet.cli("retry", "tune")
    fleet.run()
    assert "Holdout: 100 → 105" in report(fleet)
    assert (score(fleet), score(fleet, "mdfleet/tune")) == (100, 105)
    assert fleet.runs() == ["tune.trial-1"] and check_worktrees(fleet) == []


def test_a_trial_that_brings_in_randomness_does_not_land_on_its_luck(fleet):
    dice = "echo $((MDFLEET_SEED == 1 ? 5 : MDFLEET_SEED % 2 * 2 - 1))"
    drop(fleet, "touch gains/dice", metric=f"if [ -e gains/dice ]; then {dice}; else echo 0; fi")
    fleet.run(code=3)

    assert "not clear of zero. On 8 fresh seeds: 0 → 0, a gain of 0 (95% interval: -0.89" in fleet.text("tune")
    assert fleet.landed() == []

    fleet.type_answer("tune", "Measure more.")
    fleet.run(code=3)
    assert "On 16 fresh seeds" in fleet.task("tune")["question"]
