"""An experiment that is moved back to todo/ goes on with its history."""

import json

import pytest

from support.experiment import METRIC, drop, report, results, score, verdicts
from support.fleet import replace

CONTRARY = f"echo $((7654421 - $({METRIC})))"
# Each of these trials changes the line that the one before it wrote.
SAME_LINE = [f"echo {total} > gains/start" for total in (105, 112, 113)]


def move_back(fleet, old="", new=""):
    file = fleet.file("tune")
    replace(file, file.read_text().replace(old, new))
    file.rename(fleet.file("tune", "todo"))


def test_a_second_night_keeps_the_first_and_lands_only_what_is_new(fleet):
    drop(fleet, "gain 5", "gain 7", trials=1)
    fleet.run()
    first_night = results(fleet)
    fleet.commit({"gains/other": "1000\n"})

    move_back(fleet)
    fleet.run(code=3)
    assert "until a limit is raised: it ran its 1 trial" in fleet.task("tune")["question"]
    assert results(fleet) == first_night

    move_back(fleet, "trials: 1", "trials: 2")
    fleet.run()
    assert results(fleet)[:2] == first_night and verdicts(fleet)[2:] == ["keep 1112"]
    assert fleet.runs() == ["tune.trial-1", "tune.trial-2"] and "Idea 1" in fleet.prompt("tune.trial-2")
    assert fleet.git("show", "--format=", "--name-only", "main") == "gains/tune.trial-2"
    message = fleet.git("log", "-1", "--format=%B")
    assert "1105 → 1112; kept 1 of 1 new trial" in message and "Idea 1" not in message
    assert "| 1 to 1 | 100 → 105 |" in report(fleet)


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["question", "no", "review", "undone", "branch"])
def test_gains_that_are_not_on_the_target_are_carried_over_and_land_with_the_new_ones(fleet, ending):
    keys = {
        "question": {"holdout": CONTRARY},
        "no": {"holdout": CONTRARY},
        "review": {"land": "review"},
        "undone": {},
        "branch": {"land": "branch"},
    }[ending]
    drop(fleet, *SAME_LINE, trials=1, **keys)
    fleet.run(code=None)
    if ending == "no":
        fleet.cli("answer", "tune", "no")
    if ending == "undone":
        fleet.cli("undo", "tune")
    fleet.run(code=None)
    assert score(fleet) == 100

    fleet.commit({"gains/other": "1000\n"})
    fleet.cli("retry", "tune", "--trials", "2")
    fleet.run(code=None)
    if fleet.state("tune") == "blocked":
        fleet.cli("approve", "tune")
        fleet.run()
    assert verdicts(fleet) == ["baseline 100", "keep 105", "keep 1112"]
    assert score(fleet, fleet.task("tune")["branch"] or "main") == 1112
    assert "1100 → 1112; kept 2 of 2 trials" in report(fleet)
    assert fleet.runs() == ["tune.trial-1", "tune.trial-2"] and "76543" not in fleet.prompt("tune.trial-2")


@pytest.mark.slow
def test_a_third_night_carries_over_two_that_were_undone_and_claims_nothing_of_the_targets(fleet):
    drop(fleet, *SAME_LINE, trials=1, metric=f'echo "files: $(ls gains | wc -l)"; {METRIC}', track=["files"])
    fleet.run()
    fleet.cli("retry", "tune", "--trials", "2")
    fleet.run()
    for total in (105, 100):
        fleet.cli("undo", "tune")
        fleet.run()
        assert score(fleet) == total

    fleet.commit({"gains/other": "1000\n"})
    fleet.cli("retry", "tune", "--trials", "3")
    fleet.run()
    assert "The gains so far" in report(fleet) and ": 1112, measured afresh" in report(fleet)
    assert "1100 → 1113; kept 3 of 3 trials" in fleet.git("log", "-1", "--format=%B") and score(fleet) == 1113
    assert "files: 1 → 2, with the target's own changes" in report(fleet)


@pytest.mark.slow
def test_an_undone_night_that_conflicts_with_the_target_is_named_in_a_warning(fleet):
    drop(fleet, SAME_LINE[0], "gain -1", "gain 7", trials=1)
    fleet.run()
    fleet.cli("retry", "tune", "--trials", "2")
    fleet.run()
    fleet.cli("undo", "tune")
    fleet.run()

    fleet.commit({"gains/start": "50\n"})
    fleet.cli("retry", "tune", "--trials", "3")
    fleet.run()
    assert "were undone, and could not be carried over" in report(fleet) and score(fleet) == 57


@pytest.mark.slow
def test_what_an_agent_changed_on_a_reviews_feedback_is_carried_over(fleet):
    drop(
        fleet, "gain 5", "gain 7", text='RUN: [ -n "$MDFLEET_TRIAL" ] || echo 20 > gains/asked', trials=1, land="review"
    )
    fleet.run(code=3)
    fleet.cli("answer", "tune", "Add twenty.")
    fleet.run(code=3)
    fleet.cli("retry", "tune", "--trials", "2")
    fleet.run(code=3)
    fleet.cli("approve", "tune")
    fleet.run()
    assert verdicts(fleet)[2] == "keep 132" and score(fleet) == 132


@pytest.mark.slow
def test_a_duration_counts_anew_and_an_experiment_with_no_room_can_be_put_back(fleet):
    drop(fleet, "gain 5", "gain 7", trials=1, until="2h")
    fleet.run()
    move_back(fleet)
    fleet.run(code=3)
    fleet.cli("approve", "tune")
    fleet.run()
    assert fleet.state("tune") == "done" and fleet.landed() == ["tune"]

    # The first night began long ago.
    path = fleet.queue / "notes/tune/experiment.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"began": 1.0}))
    move_back(fleet, "trials: 1", "trials: 2")
    fleet.run()
    assert score(fleet) == 112


@pytest.mark.slow
def test_another_metric_starts_afresh_and_keeps_the_old_results(fleet):
    drop(fleet, "gain 5", holdout=CONTRARY)
    fleet.run(code=3)
    first = results(fleet)
    move_back(fleet, 'goal: "max"', 'goal: "min"')
    fleet.run()

    assert verdicts(fleet) == ["baseline 100", "discard 105"] and "earlier-1/report.md" in report(fleet)
    assert results(fleet, "tune/earlier-1") == first
    assert fleet.git("for-each-ref", "--points-at", first[1]["commit"])


@pytest.mark.slow
def test_a_later_trial_cannot_ask_for_an_earlier_nights_holdout(fleet):
    ask = '{ mdfleet report --json; mdfleet report; mdfleet search Holdout; mdfleet task tune log; } > "$OUT/seen" 2>&1'
    look_back = 'mdfleet task tune.trial-1 log >> "$OUT/seen"; mdfleet finish tune 2> "$OUT/refused"'
    drop(
        fleet,
        "echo Thinking; gain 5",
        f"{ask} || true; {look_back} || true",
        trials=1,
        holdout=f"echo $((7654000 + $({METRIC})))",
    )
    fleet.run()
    assert "Holdout: 7654100 → 7654105" in fleet.cli("report").stdout
    fleet.cli("retry", "tune", "--trials", "2")
    fleet.run()

    seen = (fleet.out / "seen").read_text()
    assert "Thinking" in seen and "765410" not in seen + fleet.prompt("tune.trial-2")
    assert "not for use inside a run" in (fleet.out / "refused").read_text()
    assert "7654100 → 7654105" in report(fleet) and fleet.landed() == ["tune"]
