"""The final measurement of a noisy metric: its count, its seeds, and which commits it is about."""

import pytest

from support.experiment import drop, measured, report, score
from support.fleet import replace

# Lower is better. The first run on the third fresh seed waits at a gate.
NOISY = """\
echo "$MDFLEET_TRIAL $MDFLEET_SEED" >> "$OUT/measured"
if [ "$MDFLEET_SEED" = 2000003 ]; then
    touch "$OUT/final.reached"
    until [ -e "$OUT/final.open" ]; do sleep 0.03; done
fi
awk -v seed="$MDFLEET_SEED" '{ n += $1 } END { print 500 - n + (seed * NR % 5) / 10 }' gains/*
"""


def file_experiment(fleet, **keys):
    fleet.commit({"eval.sh": NOISY})
    drop(fleet, "gain 5", "gain 70", metric="sh eval.sh", goal="min", trials=1, measurements=40, **keys)


def kill_in_the_final_measurement(fleet):
    supervisor = fleet.start()
    fleet.reached("final")
    supervisor.kill()
    fleet.open("final")


def fresh_seeds(fleet):
    return [seed - 2_000_000 for _, seed in measured(fleet) if seed > 2_000_000]


def final(fleet):
    return fleet.json("report", code=None)["experiments"][0]["final"]


@pytest.mark.slow
def test_after_a_kill_it_goes_on_with_the_seeds_that_it_has_and_counts_every_run(fleet):
    file_experiment(fleet)
    kill_in_the_final_measurement(fleet)
    fleet.run()

    assert fresh_seeds(fleet) == [1, 1, 2, 2, 3, 5, 5, 6, 6] and final(fleet)["seeds"] == 4
    assert f"Measurements: {len(measured(fleet))}\n" in report(fleet) and score(fleet) == 105


@pytest.mark.slow
def test_the_samples_of_an_earlier_best_are_not_pooled_with_those_of_a_later_one(fleet):
    file_experiment(fleet)
    kill_in_the_final_measurement(fleet)
    replace(fleet.file("tune"), fleet.text("tune").replace("trials: 1", "trials: 2"))
    fleet.run()

    assert final(fleet)["seeds"] == 4 and final(fleet)["gain"] == pytest.approx(75, abs=0.5)


@pytest.mark.slow
def test_only_an_answer_takes_it_beyond_the_limit_of_measurements(fleet):
    file_experiment(fleet, holdout='[ -e "$OUT/mended" ] && ls gains | wc -l')
    fleet.open("final")
    fleet.run(code=3)
    count = len(measured(fleet))

    # A holdout that failed is run again, and the metric is not.
    (fleet.out / "mended").touch()
    fleet.cli("retry", "tune")
    fleet.run(code=3)
    assert "The holdout got worse" in fleet.task("tune")["question"] and len(measured(fleet)) == count

    # That leaves room for a final estimate and a trial, but not for a new starting commit too.
    fleet.cli("retry", "tune", "--trials", "2", "--measurements", str(count + 10))
    fleet.run(code=3)
    assert f"another trial needs `measurements: {count + 13}` or more" in fleet.task("tune")["question"]

    fleet.cli("approve", "tune")
    fleet.run(code=3)
    assert "The holdout got worse" in fleet.task("tune")["question"] and len(measured(fleet)) == count

    fleet.cli("answer", "tune", "Measure more.")
    fleet.run(code=3)
    assert final(fleet)["seeds"] == 8 and len(measured(fleet)) == count + 8
