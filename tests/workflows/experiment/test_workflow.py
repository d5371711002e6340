"""An experiment from a dropped file to its commit."""

import sys

import pytest

from support.experiment import METRIC, check_worktrees, drop, measured, report, results, score, verdicts
from support.fleet import wait_for

# The score is the sum of the numbers in gains/, with noise of 1 that depends on the seed alone.
NOISY = """
import glob, os, random
total = sum(float(open(name).read()) for name in glob.glob("gains/*"))
print("epoch 3 of 3")
print("score:", total + random.Random(int(os.environ["MDFLEET_SEED"])).gauss(0, 1))
"""


@pytest.mark.slow
def test_forty_trials_killed_midway_land_exactly_the_real_gains(fleet):
    fleet.commit({"eval.py": NOISY, "gains/start": "100"})
    fleet.configure(max_concurrent=4, check="test -f eval.py")
    fleet.drop(
        "tune",
        """
        case $MDFLEET_TRIAL in
        3|4|21|38) echo 8 > gains/real-$MDFLEET_TRIAL;;
        7) echo broken > gains/crash;;
        11) echo 'print(1000)' >> eval.py;;
        15) echo -5 > gains/harm;;
        *) echo 0 > gains/idle-$MDFLEET_TRIAL;;
        esac
        mdfleet done "Idea $MDFLEET_TRIAL"
        """,
        metric=f"{sys.executable} -S eval.py",
        goal="max",
        paths=["gains/**"],
        trials=40,
        parallel=4,
    )
    supervisor = fleet.start()
    wait_for(lambda: len(results(fleet)) > 18, "half of the trials", timeout=200)
    supervisor.kill()
    fleet.run()

    rows = {int(row["trial"]): row for row in results(fleet)}
    assert len(results(fleet)) == 41 and sorted(rows) == list(range(41))
    odd = {trial: row["status"] for trial, row in rows.items() if row["status"] != "discard"}
    assert odd == {0: "baseline", 7: "crash", 11: "refused"} | dict.fromkeys([3, 4, 21, 38], "keep")
    assert rows[7]["metric"] == rows[11]["metric"] == "" and rows[21]["hypothesis"] == "Idea 21"
    assert fleet.landed() == ["tune"]
    assert fleet.git("show", "--name-only", "--format=").split() == [f"gains/real-{n}" for n in (21, 3, 38, 4)]
    reachable = fleet.git("rev-list", "--all").split()
    assert all(row["commit"] in reachable for row in rows.values())
    assert [task["id"] for task in fleet.json("tasks", "--all")] == ["tune"]
    assert fleet.task("tune")["runs"] >= 40


@pytest.mark.slow
def test_a_metric_without_noise_costs_one_clean_run_a_trial_and_lower_can_be_better(fleet):
    fleet.commit({".gitignore": "cache\n"})
    fresh = "test ! -e cache && test ! -e stray && touch cache stray || exit 1"
    metric = f'{fresh}; echo "loss: $({METRIC}) after 3 epochs"'
    trials = ["gain -10; touch cache", "gain 4", "gain -1", "true", "gain -2"]
    drop(fleet, *trials, metric=metric, metric_pattern=r"loss: (\S+)", goal="min", min_gain=2)
    fleet.run()

    assert verdicts(fleet) == ["baseline 100", "keep 90", "discard 94", "discard 89", "discard", "keep 88"]
    trials, seeds = zip(*measured(fleet), strict=True)
    assert trials == (0, 0, 0, 0, 1, 2, 3, 5, 6, 6)  # The last two make sure that there is still no noise.
    assert seeds[:8] == (1, 2, 3, 4, 1, 1, 1, 1) and seeds[8] == seeds[9] > 1000
    assert "luck with that seed may pass for a gain" in report(fleet)
    assert score(fleet) == 88 and fleet.landed() == ["tune"]
    assert "100 → 88; kept 2 of 5 trials" in fleet.git("log", "-1") and "it ran its 5 trials" in report(fleet)
    assert len(check_worktrees(fleet)) == 0


@pytest.mark.slow
def test_what_fails_is_never_a_score_and_the_next_trial_is_told_why(fleet):
    fleet.commit({"eval.sh": f"[ ! -e gains/say ] || . gains/say; {METRIC}; echo 'sevens are hard' >&2", "NEWS": ""})
    fleet.configure(check="test ! -e gains/bad", shared=["NEWS"], max_concurrent=4)
    drop(
        fleet,
        "echo 'echo 500; echo loss nan; exit' > gains/say",
        "echo 'echo nothing to report; exit' > gains/say",
        "echo 'echo 500; echo out of memory >&2; exit 7' > gains/say",
        "echo 'echo 500; sleep 600' > gains/say",
        "gain 50; touch gains/bad",
        "gain 50; echo 'echo 999' >> eval.sh",
        "gain 50; echo news >> NEWS",
        "gain 50; exit 1",
        "true",
        metric="sh eval.sh",
        metric_timeout="2s",
    )
    fleet.run()

    assert verdicts(fleet) == ["baseline 100", *["crash"] * 5, "refused", "refused", "crash", "discard"]
    assert {trial for trial, _ in measured(fleet)} == {0}
    reasons = [
        "printed nan",
        "no number",
        "out of memory",
        "timed out",
        "the check `test",
        "eval.sh",
        "NEWS",
        "failed",
    ]
    trial_lines = [line for line in fleet.prompt("tune.trial-9").splitlines() if line.startswith("- Trial")]
    for reason, line in zip(reasons, trial_lines, strict=True):
        assert reason in line
    assert "sevens are hard" in fleet.prompt("tune.trial-9").partition("## Output of the best run")[2]
    assert fleet.state("tune") == "done" and fleet.landed() == []
    assert "999" in fleet.git("show", f"{results(fleet)[6]['commit']}:eval.sh")


@pytest.mark.slow
def test_parallel_winners_are_stacked_and_one_that_conflicts_is_made_again(fleet):
    redo = (
        "if [ $RUN = 1 ]; then await rest; else [ $(cat gains/start) = 110 ]; fi; echo $((110 * RUN - 5)) > gains/start"
    )
    trials = ["await first; echo 110 > gains/start", "await rest; gain 3", redo]
    drop(fleet, *trials, parallel=3)
    supervisor = fleet.start("--until-idle")
    wait_for(lambda: len(fleet.runs()) == 3, "all trials to start")
    fleet.open("first")
    wait_for(lambda: "keep 110" in verdicts(fleet), "the first gain")
    fleet.open("rest")
    assert supervisor.process.wait(120) == 0

    assert [row["status"] for row in results(fleet)] == ["baseline", "keep", "keep", "keep"]
    assert "which scores 11" in fleet.prompt("tune.trial-3", run=2) and "+105" in fleet.prompt("tune.trial-3", run=2)
    assert score(fleet) == 215 + 3


@pytest.mark.slow
def test_bytecode_left_by_running_the_code_is_no_change_and_a_string_of_refusals_ends_the_experiment(fleet):
    litter = "mkdir __pycache__; touch __pycache__/model.cpython-311.pyc; gain 2"
    drop(fleet, litter, *["touch train.log"] * 12)
    fleet.run()

    assert [row["status"] for row in results(fleet)] == ["baseline", "keep", *["refused"] * 10]
    assert "10 trials in a row gave no score; of the last, it changed train.log" in fleet.text("tune")


def test_each_unit_of_a_resource_serves_one_measurement_at_a_time(fleet):
    fleet.configure(max_concurrent=3, resources={"gpu": ["0", "1"]})
    # A trial's measurement holds its unit until the gate opens, and crashes if another has it too.
    hold = 'until [ $MDFLEET_TRIAL = 0 ] || [ -e "$OUT/gpu.open" ]; do sleep 0.03; done'
    unit = '"$OUT/gpu-$CUDA_VISIBLE_DEVICES"'
    trial = 'test "${CUDA_VISIBLE_DEVICES-unset}" = ""; gain -1'
    drop(fleet, *[trial] * 3, metric=f"mkdir {unit} && {hold} && rmdir {unit} && echo 5", needs="gpu", parallel=3)
    supervisor = fleet.start("--until-idle")
    wait_for(lambda: supervisor.output.count(": submitted") == 3, "all trials to be handed in")
    wait_for(lambda: sorted(path.name for path in fleet.out.glob("gpu-*")) == ["gpu-0", "gpu-1"], "both to be lent")
    fleet.open("gpu")
    assert supervisor.process.wait(120) == 0

    assert verdicts(fleet) == ["baseline 5", *["discard 5"] * 3]
