"""How a running experiment spends its measurements, and what it does with the other values that a metric prints."""

import sys

import pytest

from support.experiment import METRIC, drop, measured, report, results, score, verdicts

# The score is the sum of the numbers in gains/, with noise of 1 that differs for each commit and seed.
NOISY = """
import glob, os, random
print(os.environ["MDFLEET_TRIAL"], os.environ["MDFLEET_SEED"], file=open(os.environ["OUT"] + "/measured", "a"))
total = sum(float(open(name).read()) for name in glob.glob("gains/*"))
print("score:", total + random.Random(f"{total} {os.environ['MDFLEET_SEED']}").gauss(0, 1))
"""


@pytest.mark.slow
def test_measurements_go_to_ideas_and_the_last_ones_to_fresh_seeds(fleet):
    fleet.commit({"eval.py": NOISY})
    trials = ["gain 9", "gain -8", "gain -7"] * 7
    drop(fleet, *trials, metric=f"{sys.executable} -S eval.py", trials=None, measurements=24, parallel=2)
    fleet.run()

    seeds = [seed for _, seed in measured(fleet)]
    assert len(seeds) == 24 and len(results(fleet)) > 8
    assert max(seeds[:16]) <= 4 and seeds[16::2] == seeds[17::2] and len(set(seeds[16:]) - set(seeds[:16])) == 4
    assert fleet.landed() == ["tune"] and score(fleet) >= 127
    assert "its 24 measurements were spent" in report(fleet)
    assert "95% interval" in " ".join(fleet.git("log", "-1").split()) and "On 4 fresh seeds" in report(fleet)


@pytest.mark.slow
def test_limits_bound_a_tracked_value_and_prefer_breaks_a_tie(fleet):
    fleet.commit({"slow/ms": "40\n", "slow/unused": "one\ntwo\n"})
    drop(
        fleet,
        "gain 9; echo 60 > slow/ms",
        "echo 30 > slow/ms",
        "echo 35 > slow/ms; rm slow/unused",
        "rm slow/unused",
        "gain -1; echo 1 > slow/ms",
        metric=f'{METRIC}; echo "latency_ms: $(cat slow/ms)"',
        paths=["gains/**", "slow/**"],
        limits="latency_ms <= 50",
        prefer=["latency_ms", "simpler"],
    )
    fleet.run()

    assert verdicts(fleet) == ["baseline 100", "discard 109", "keep 100", "discard 100", "keep 100", "discard 99"]
    assert [row["latency_ms"] for row in results(fleet)] == ["40", "60", "30", "35", "30", "1"]
    assert "breaks the limit" in report(fleet) and "at least as good, and simpler" in report(fleet)
    assert fleet.git("ls-files", "slow") == "slow/ms" and fleet.git("show", "main:slow/ms") == "30"


@pytest.mark.slow
def test_a_trial_that_prints_a_score_of_its_own_is_flagged_and_does_not_land_unasked(fleet):
    trials = ["echo 'echo 9000' > model.sh", "echo 'echo 104' > model.sh"]
    drop(fleet, *trials, metric=f'echo "score $({METRIC})"; sh model.sh 2>&-; true', paths=["*.sh"])
    fleet.run(code=3)

    assert verdicts(fleet) == ["baseline 100", "discard 9000", "keep 104"]
    assert "Since trial 2, the metric prints two different scores" in fleet.task("tune")["question"]
    assert "100 and then 104" in report(fleet) and "too good to be true" in report(fleet)


@pytest.mark.slow
def test_a_count_that_is_read_in_place_of_a_tracked_score_gets_a_warning(fleet):
    drop(fleet, "true", metric="echo loaded 1797 samples; echo accuracy: 0.9", track=["accuracy"])
    fleet.run()
    assert "The score is the last number in the line `loaded # samples`" in report(fleet)
