"""What `report.md`, `results.tsv` and `mdfleet report` say of a noisy experiment with tracked values."""

import pytest

from mdfleet.workflows.experiment.results import report as summaries
from mdfleet.workflows.experiment.state import ExperimentState, MetricRules, TrialRow, TrialStatus
from support.experiment import drop, report, results

# A commit's luck differs from seed to seed, and from that of other commits.
NOISY = """\
echo "files: $(ls gains | wc -l)"
awk -v seed="$MDFLEET_SEED" '{ n += $1 } END { print "score:", n + (seed * NR % 5) / 10 }' gains/*
"""


def test_the_trend_has_a_fixed_width_and_falls_when_lower_is_better():
    rows = [TrialRow(0, "c", TrialStatus.BASELINE, "", [-400.0])]
    rows += [TrialRow(number, "c", TrialStatus.KEEP, "", [number - 400.0]) for number in range(1, 400)]
    assert summaries.trend(ExperimentState(MetricRules("eval", -1, None), rows)) == "█▇▇▆▅▅▄▄▃▂▂▁"


@pytest.mark.slow
def test_the_reports_give_the_final_estimate_the_tracked_values_and_each_gains_diff(fleet):
    fleet.commit({"eval.sh": NOISY})
    long_change = "gain 7; yes '0 ``` <script>' | head -2000 > gains/long"
    drop(fleet, "gain 5", long_change, metric="sh eval.sh", holdout="sh eval.sh", track=["files"])
    fleet.run()

    assert list(results(fleet)[2].items())[6:] == [("hypothesis", "Idea 2"), ("files", "4")]
    [progress] = fleet.json("report")["experiments"]
    final = progress["final"]
    assert final["low"] < final["gain"] < final["high"] and final["gain"] == pytest.approx(12, abs=0.5)
    assert progress["holdout"]["after"] == pytest.approx(112, abs=0.5) and "95% interval" in progress["progress"]

    page = report(fleet)
    assert progress["progress"] in page and progress["progress"] in fleet.git("log", "-1", "--format=%B")
    assert "- Holdout: 100" in page and "- files: 1 → 4" in page and "+5\n```" in page
    assert "````diff" in page and "`mdfleet task tune.trial-2 diff`" in page and len(page) < 10_000
