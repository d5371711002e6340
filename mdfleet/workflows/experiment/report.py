"""An experiment's results, for people: `results.tsv`, `report.md` and `progress.svg`."""

from __future__ import annotations

import csv
import io
from collections import Counter

from mdfleet import words
from mdfleet.model import markdown
from mdfleet.workflows.context import WorkflowContext
from mdfleet.workflows.experiment import plot
from mdfleet.workflows.experiment.state import ExperimentState, Row

COLUMNS = ("trial", "commit", "metric", "status", "seconds", "cost_usd", "hypothesis")


def publish(context: WorkflowContext, state: ExperimentState) -> None:
    if state.rows:
        context.write("results.tsv", table(state))
        context.write("progress.svg", plot.draw(state, context.lead.task.title, headline(state)))
        context.write("report.md", _page(context, state))


def trial_ref(context: WorkflowContext, trial: int | str) -> str:
    return f"{context.lead.record.claim.ref}-trial-{trial}"


def headline(state: ExperimentState) -> str:
    first, best = state.shown(state.rows[0]), state.shown(state.kept[-1])
    change = f"{first} → {best}" if len(state.kept) > 1 else f"no gain on {first}"
    return f"{change}; kept {len(state.kept) - 1} of {words.plural(len(state.rows) - 1, 'trial')}"


def summary(state: ExperimentState) -> str:
    """For the commit and the evidence. An agent may yet read it, so the holdout is not in it."""
    gains = [f"- Trial {row.trial} ({state.shown(row)}): {row.hypothesis}" for row in state.kept[1:]]
    return "\n".join([f"The result: {headline(state)}. It stopped because {state.stopped}.", "", *gains]).strip()


def in_order(state: ExperimentState) -> list[Row]:
    return sorted(state.rows, key=lambda row: row.trial)


def table(state: ExperimentState) -> str:
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerow(COLUMNS)
    for row in in_order(state):
        # A spreadsheet would run a cell that begins like a formula.
        hypothesis = f"'{row.hypothesis}" if row.hypothesis.startswith(("=", "+", "-", "@")) else row.hypothesis
        writer.writerow(
            [row.trial, row.commit, state.shown(row), row.status, f"{row.seconds:.1f}", row.cost_usd, hypothesis]
        )
    return text.getvalue()


def _page(context: WorkflowContext, state: ExperimentState) -> str:
    rules, noise, spent = state.rules, state.judge().noise, context.spent()
    counts = Counter(row.status for row in state.rows[1:])
    facts = [
        f"Metric: {markdown.inline(rules.metric)}; {state.direction} is better",
        f"Noise: {noise:.3g} (standard deviation of one measurement)" if noise else "Noise: none seen",
        f"Trials: {', '.join(f'{count} {status}' for status, count in counts.items()) or 'none yet'}",
        f"Cost: {'unknown' if spent.cost_usd is None else words.dollars(spent.cost_usd)}",
        f"Stopped because {state.stopped}" if state.stopped else "Still running",
        *([f"Holdout: {' → '.join(map(state.figure, state.holdout))}"] if state.holdout else []),
        f"Each trial's commit is kept on {markdown.inline(trial_ref(context, 'N'))}",
    ]
    rows = [[str(row.trial), row.status, state.shown(row), row.hypothesis, row.note] for row in in_order(state)]
    parts = [f"# {markdown.escape(context.lead.task.title)}", f"{headline(state)}.", "![Progress](progress.svg)"]
    parts += [
        "\n".join(f"- {fact}" for fact in facts),
        markdown.table(["Trial", "Status", "Metric", "Hypothesis", "Note"], rows),
    ]
    return "\n\n".join(parts) + "\n"
