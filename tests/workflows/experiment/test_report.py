"""What an experiment writes: `results.tsv` and the plot."""

import csv
from xml.etree import ElementTree

from hypothesis import given
from hypothesis import strategies as st

from mdfleet.workflows.experiment.judging.estimate import Estimate
from mdfleet.workflows.experiment.results import figures, plot, report
from mdfleet.workflows.experiment.state import ExperimentState, MetricRules, TrialRow, TrialStatus


def state_of(*rows, baseline=(1.0,) * 4):
    return ExperimentState(MetricRules("eval", 1, None), [TrialRow(0, "c0", TrialStatus.BASELINE, "", baseline), *rows])


def test_no_hypothesis_becomes_a_formula_in_a_spreadsheet():
    ideas = ["=1+1", "+1", "-1 layer", "@SUM(A1)", '"=1+1" in quotes', "Plain"]
    table = report.render_tsv(
        state_of(*(TrialRow(n, "c", TrialStatus.DISCARD, idea, [-0.5]) for n, idea in enumerate(ideas, 1)))
    )
    header, _, *rows = csv.reader(table.splitlines(), delimiter="\t")

    assert header == ["trial", "commit", "metric", "status", "seconds", "cost_usd", "hypothesis"]
    assert [row[6] for row in rows] == [f"'{idea}" for idea in ideas[:4]] + ideas[4:]
    assert {row[2] for row in rows} == {"-0.5"}


def test_a_summary_claims_no_more_than_was_measured():
    state = state_of(TrialRow(1, "c1", TrialStatus.KEEP, "Idea", [9.0]), baseline=(1.0, 2.0, 3.0))
    assert "some of it is luck" in report.render_summary(state)

    state.base_has_moved = True
    assert report.headline(state).startswith("2 → 9, with the target's own changes")

    state.final = Estimate([1.0, 3.0], [5.0, 7.0])
    assert "luck" not in report.render_summary(state) and report.headline(state).startswith("2 → 6; kept")
    assert figures.describe_gain(state) == "On 2 fresh seeds: 2 → 6, a gain of 4 on each."


SCORES = st.floats(-1e300, 1e300, allow_subnormal=False)
TRIALS = st.tuples(st.sampled_from([TrialStatus.KEEP, TrialStatus.DISCARD]), st.lists(SCORES, min_size=1, max_size=2))


@given(st.lists(SCORES, min_size=2, max_size=2), st.lists(TRIALS, max_size=5))
def test_any_scores_make_a_plot_with_every_mark_inside_it(baseline, trials):
    rows = [TrialRow(n, f"c{n}", status, "a <b> & c", samples) for n, (status, samples) in enumerate(trials, 1)]
    svg = ElementTree.fromstring(plot.draw(state_of(*rows, baseline=baseline), "<Title>", ""))

    assert len(svg.findall(".//{*}title")) == len(rows) + 1
    assert all(0 < float(mark.get("cy")) < 430 for mark in svg.findall("{*}circle"))
