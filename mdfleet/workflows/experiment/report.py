"""Writes an experiment's results for the user: `results.tsv`, `report.md`, `progress.svg` and the commit's summary."""

from __future__ import annotations

import csv
import io
from collections import Counter

from mdfleet import words
from mdfleet.model import markdown
from mdfleet.workflows.context import WorkflowContext
from mdfleet.workflows.experiment import plot
from mdfleet.workflows.experiment.artifacts_report import describe_artifacts
from mdfleet.workflows.experiment.state import ExperimentState, TrialRow

_TSV_COLUMNS = ("trial", "commit", "metric", "status", "seconds", "cost_usd", "hypothesis")


def write_all(context: WorkflowContext, state: ExperimentState) -> None:
    if not state.rows:
        return
    context.write_note("results.tsv", render_tsv(state))
    context.write_note("progress.svg", plot.draw(state, context.parent.task.title, headline(state)))
    context.write_note("report.md", _render_page(context, state))


def trial_ref(context: WorkflowContext, trial: int | str) -> str:
    return f"{context.parent.record.claim.ref}-trial-{trial}"


def rows_by_trial(state: ExperimentState) -> list[TrialRow]:
    """The rows by trial number. Parallel trials may have been judged in another order."""
    return sorted(state.rows, key=lambda row: row.trial)


def headline(state: ExperimentState) -> str:
    """The result in one line, as in `100 → 88; kept 2 of 5 trials`."""
    gains = len(state.kept) - 1
    baseline = state.format_score(state.baseline)
    if gains:
        change = f"{baseline} → {state.format_score(state.best)}"
    else:
        change = f"no gain on {baseline}"
    return f"{change}; kept {gains} of {words.plural(len(state.rows) - 1, 'trial')}"


def render_summary(state: ExperimentState) -> str:
    """The text for the commit and the evidence. An agent may read it later, so it leaves the holdout out."""
    lines = [f"The result: {headline(state)}. It stopped because {state.stopped}.", state.describe_gain(), ""]
    for row in state.kept[1:]:
        lines.append(f"- Trial {row.trial} ({state.format_score(row)}): {row.hypothesis}")
    return "\n".join(lines).strip()


def render_tsv(state: ExperimentState) -> str:
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerow(_TSV_COLUMNS)
    for row in rows_by_trial(state):
        hypothesis = row.hypothesis
        if hypothesis.startswith(("=", "+", "-", "@")):
            hypothesis = f"'{hypothesis}"  # A spreadsheet would run a cell that begins like a formula.
        seconds = f"{row.seconds:.1f}"
        writer.writerow([row.trial, row.commit, state.format_score(row), row.status, seconds, row.cost_usd, hypothesis])
    return text.getvalue()


def _render_page(context: WorkflowContext, state: ExperimentState) -> str:
    rows = [
        [str(row.trial), row.status, state.format_score(row), row.hypothesis, row.note] for row in rows_by_trial(state)
    ]
    parts = [
        f"# {markdown.escape(context.parent.task.title)}",
        f"{headline(state)}.",
        "![Progress](progress.svg)",
        "\n".join(f"- {fact}" for fact in _list_facts(context, state)),
        markdown.table(["Trial", "Status", "Metric", "Hypothesis", "Note"], rows),
        *describe_artifacts(context, state),
    ]
    return "\n\n".join(parts) + "\n"


def _list_facts(context: WorkflowContext, state: ExperimentState) -> list[str]:
    facts = [f"Metric: {markdown.inline(state.rules.metric)}; {state.direction} is better"]
    if state.noise:
        facts.append(f"Noise: {state.noise:.3g} (standard deviation of one measurement)")
    else:
        facts.append("Noise: none seen")

    statuses = Counter(row.status for row in state.rows[1:])
    counts = ", ".join(f"{count} {status}" for status, count in statuses.items())
    facts.append(f"Trials: {counts or 'none yet'}")

    cost = context.usage().cost_usd
    if cost is None:
        facts.append("Cost: unknown")
    else:
        facts.append(f"Cost: {words.dollars(cost)}")

    if state.stopped:
        facts.append(f"Stopped because {state.stopped}")
    else:
        facts.append("Still running")
    if state.holdout:
        before, after = state.holdout
        facts.append(f"Holdout: {state.format_number(before)} → {state.format_number(after)}")
    facts.append(f"Each trial's commit is kept on {markdown.inline(trial_ref(context, 'N'))}")
    return facts
