"""Writes the files that the user reads in the morning: `report.md`, `results.tsv` and `progress.svg`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from mdfleet import words
from mdfleet.git.repository import Repository
from mdfleet.model import markdown
from mdfleet.model.record import Record
from mdfleet.workflows.context import WorkflowContext
from mdfleet.workflows.experiment.ending.archive import archives
from mdfleet.workflows.experiment.results import figures, plot, report
from mdfleet.workflows.experiment.results.artifacts_report import describe_artifacts
from mdfleet.workflows.experiment.state import ExperimentState, Night, TrialStatus

# The gains share the room for diffs. Each gets at least the shortest length, and at most the longest.
_ROOM_FOR_DIFFS = 60_000
_SHORTEST_DIFF = 500
_LONGEST_DIFF = 6000


def write_all(context: WorkflowContext, state: ExperimentState) -> None:
    if not state.rows:
        return
    state = state.fixed()
    context.write_note("results.tsv", report.render_tsv(state))
    context.write_note("progress.svg", plot.draw(state, context.parent.task.title, report.headline(state)))
    context.write_note("report.md", _render_page(context, state))


def _render_page(context: WorkflowContext, state: ExperimentState) -> str:
    parts = [
        f"# {markdown.escape(context.parent.task.title)}",
        f"{report.headline(state)}.",
        "![Progress](progress.svg)",
        _bullets([*_list_results(state), *_list_facts(context, state)]),
        *_section("Warnings", _bullets(_list_warnings(state))),
        *_section("Earlier nights", _nights_table(state, context.parent.record)),
        *describe_artifacts(context, state),
        *_section("Gains", *_describe_gains(context, state)),
        *_section("Trials", _trials_table(state)),
    ]
    return "\n\n".join(parts) + "\n"


def _section(heading: str, *paragraphs: str) -> list[str]:
    if not any(paragraphs):
        return []
    return [f"## {heading}", *filter(None, paragraphs)]


def _bullets(items: Sequence[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def _list_results(state: ExperimentState) -> list[str]:
    results = []
    if state.final:
        results.append(figures.describe_gain(state).removesuffix("."))
    if state.holdout:
        results.append(f"Holdout: {figures.format_change(state, state.holdout)}")
    for name in report.tracked_names(state):
        before = report.format_tracked(state.origin, name) or "unknown"
        after = report.format_tracked(state.best, name) or "unknown"
        results.append(f"{markdown.escape(name)}: {report.since_origin(state, before, after)}")
    return results


def _list_facts(context: WorkflowContext, state: ExperimentState) -> list[str]:
    facts = [f"Metric: {markdown.inline(state.rules.metric)}; {state.direction} is better"]
    if state.noise:
        facts.append(f"Noise: {state.noise:.3g} (standard deviation of one measurement)")
    else:
        facts.append("Noise: none seen")

    statuses = Counter(row.status for row in state.trials)
    counts = ", ".join(f"{count} {status}" for status, count in statuses.items())
    facts.append(f"Trials: {counts or 'none yet'}")
    if state.measurements:
        facts.append(f"Measurements: {state.measurements}")

    usage = context.usage()
    if usage.cost_usd is None:
        facts.append("Cost: unknown")
    else:
        facts.append(f"Cost: {words.money(usage.cost_usd, usage.estimated)}")

    if state.stopped:
        facts.append(f"Stopped because {markdown.escape_outside_code(state.stopped)}")
    else:
        facts.append("Still running")
    for row in state.kept:
        if not row.trial and row is not state.baseline:
            facts.append(f"{markdown.escape(row.hypothesis)}: {figures.format_score(state, row)}, measured afresh")

    refs = report.trial_ref(context, "N")
    if context.parent.record.workflow.earlier_refs:  # Each night's claim has a ref of its own.
        refs = refs.rpartition("/")[0] + "/*-trial-N"
    facts.append(f"Each trial's commit is kept on {markdown.inline(refs)}")
    for folder in archives(context.notes):
        facts.append(f"Results from before a fresh start: [{folder.name}/report.md]({folder.name}/report.md)")
    return facts


def _list_warnings(state: ExperimentState) -> list[str]:
    warnings = [*filter(None, [state.doubt]), *report.warn_of_luck(state), *state.warnings]
    for row in report.rows_by_trial(state):
        warnings += [f"Trial {row.trial} ({row.status}): {flag}" for flag in row.flags]
    return [markdown.escape_outside_code(warning) for warning in warnings]


def _nights_table(state: ExperimentState, record: Record) -> str:
    rows = []
    for night in state.nights:
        trials = "none"
        if night.trials:
            trials = f"{min(night.trials)} to {max(night.trials)}"
        holdout = figures.format_change(state, night.holdout)
        rows.append([trials, night.result, holdout, night.stopped or "it was moved", _describe_landing(night, record)])
    if not rows:
        return ""
    return markdown.table(["Trials", "Result", "Holdout", "Stopped because", "Landed"], rows)


def _describe_landing(night: Night, record: Record) -> str:
    for landed in record.landings:
        if landed.commit != night.commit:
            continue
        text = f"{landed.commit[:10]} on {landed.branch or landed.target}"
        if landed.undone_by:
            text += f", undone by {landed.undone_by}"
        return text
    return "no"


def _describe_gains(context: WorkflowContext, state: ExperimentState) -> list[str]:
    gains = state.gains
    if not gains:
        return []
    task_id = context.parent.id
    repo = context.repo
    limit = min(max(_ROOM_FOR_DIFFS // len(gains), _SHORTEST_DIFF), _LONGEST_DIFF)
    paragraphs = [f"{markdown.inline(f'mdfleet drop {task_id} N')} takes out the gain of trial N."]
    if state.noise:
        paragraphs.append("A gain was kept for its score, so the steps below have luck in them.")
    previous = state.baseline
    for row in state.rows:
        if row.status is TrialStatus.KEEP:
            paragraphs.append(f"### Trial {row.trial}: {markdown.escape(row.hypothesis)}")
            paragraphs.append(f"{figures.format_score(state, previous)} → {figures.format_score(state, row)}")
            diff = _start_of_diff(repo, row.commit)
            paragraphs.append(markdown.code(words.shorten(diff, limit), "diff"))
            if len(diff) > limit:
                paragraphs.append(f"All of it: {markdown.inline(f'mdfleet task {task_id}.trial-{row.trial} diff')}")
        if row.was_best:
            previous = row
    return paragraphs


@lru_cache(maxsize=1024)
def _start_of_diff(repo: Repository, commit: str) -> str:
    """The report is rewritten after each trial, so git is asked for each diff only once."""
    if not repo.resolve(commit):
        return ""  # The user has deleted the trial's ref.
    return repo.diff(f"{commit}^", commit)[: _LONGEST_DIFF + 1]


def _trials_table(state: ExperimentState) -> str:
    names = report.tracked_names(state)
    rows = []
    for row in report.rows_by_trial(state):
        tracked = [report.format_tracked(row, name) for name in names]
        rows.append([str(row.trial), row.status, figures.format_score(state, row), *tracked, row.hypothesis, row.note])
    return markdown.table(["Trial", "Status", "Metric", *names, "Hypothesis", "Note"], rows)
