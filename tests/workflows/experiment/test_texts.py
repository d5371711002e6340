"""What an experiment reads and writes: scores, the trials' digest, the results and the plot."""

import csv
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdfleet.workflows.experiment import brief, plot, report
from mdfleet.workflows.experiment.score import Score
from mdfleet.workflows.experiment.state import ExperimentState, Row, Rules, TrialStatus


def state_of(*rows, baseline=(1.0,) * 4):
    return ExperimentState(Rules("eval", 1, None), [Row(0, "c0", TrialStatus.BASELINE, "", baseline), *rows])


@pytest.mark.parametrize(
    ("printed", "pattern", "expected"),
    [
        ("epoch 3\naccuracy: 0.91\ndone", None, 0.91),
        ("\x1b[32m-1.5e-3\x1b[0m", None, -0.0015),
        ("loss −2", None, -2),
        ("[1.e-05]", None, 1e-5),
        ("1,234,567 ops/s", None, 1234567),
        ("It took 12ms.", None, 12),
        ("score....5", None, 5),
        ("0.8 is the f1", None, 0.8),
        ("10%\r95%", None, 95),
        ("0.5\nloss: NaN", None, None),
        ("0.5\nloss: -inf", None, None),
        ("1e999", None, None),
        ("0.5 from inference", None, 0.5),
        ("acc 0.7\nacc 0.8 in 3s", r"^acc (\S+)", 0.8),
        ("top5=0.9 n=100", r"top5=\S+", 0.9),
        ("acc 0.7\nacc None\n3", r"acc (\S+)", None),
        ("3", r"acc (\S+)", None),
    ],
)
def test_the_score_is_the_last_number_or_match(printed, pattern, expected):
    score = Score(pattern)
    for line in printed.split("\n"):
        score.hear(line, stderr=False)
    assert score.value == expected


def test_the_digest_stays_bounded_and_holds_old_gains_and_recent_failures():
    gain = Row(1, "c1", TrialStatus.KEEP, "An early gain", [2.0])
    crashes = [Row(n, "", TrialStatus.CRASH, "long " * 60, note="out of memory " * 28) for n in range(2, 1001)]
    text = brief.write("Raise it.", state_of(gain, *crashes))

    assert len(text) < 20_000
    assert "Trial 1, keep 2: An early gain" in text and "Trial 1000, crash (out of memory" in text
    assert "and 969 earlier trials" in text


def test_no_hypothesis_becomes_a_formula_in_a_spreadsheet():
    ideas = ["=1+1", "+1", "-1 layer", "@SUM(A1)", '"=1+1" in quotes', "Plain"]
    table = report.table(state_of(*(Row(n, "c", TrialStatus.DISCARD, idea, [-0.5]) for n, idea in enumerate(ideas, 1))))
    header, _, *rows = csv.reader(table.splitlines(), delimiter="\t")

    assert header == ["trial", "commit", "metric", "status", "seconds", "cost_usd", "hypothesis"]
    assert [row[6] for row in rows] == [f"'{idea}" for idea in ideas[:4]] + ideas[4:]
    assert {row[2] for row in rows} == {"-0.5"}


SCORES = st.floats(-1e300, 1e300, allow_subnormal=False)
TRIALS = st.tuples(st.sampled_from([TrialStatus.KEEP, TrialStatus.DISCARD]), st.lists(SCORES, min_size=1, max_size=2))


@given(st.lists(SCORES, min_size=2, max_size=2), st.lists(TRIALS, max_size=5))
def test_any_scores_make_a_plot_with_every_mark_inside_it(baseline, trials):
    rows = [Row(n, f"c{n}", status, "a <b> & c", samples) for n, (status, samples) in enumerate(trials, 1)]
    svg = ElementTree.fromstring(plot.draw(state_of(*rows, baseline=baseline), "<Title>", ""))

    assert len(svg.findall(".//{*}title")) == len(rows) + 1
    assert all(0 < float(mark.get("cy")) < 430 for mark in svg.findall("{*}circle"))
