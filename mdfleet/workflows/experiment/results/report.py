"""An experiment's results in a few words, for the status line and the commit, and as `results.tsv`."""

from __future__ import annotations

import csv
import io
from collections.abc import Sequence

from mdfleet import words
from mdfleet.workflows.context import WorkflowContext
from mdfleet.workflows.experiment.results import figures
from mdfleet.workflows.experiment.state import ExperimentState, TrialRow

_TSV_COLUMNS = ("trial", "commit", "metric", "status", "seconds", "cost_usd", "hypothesis")
_TREND_LEVELS = "▁▂▃▄▅▆▇█"
_TREND_WIDTH = 12


def trial_ref(context: WorkflowContext, trial: int | str) -> str:
    return f"{context.parent.record.claim.ref}-trial-{trial}"


def rows_by_trial(state: ExperimentState) -> list[TrialRow]:
    """The baseline, and then the trials by number. Parallel trials may have been judged in another order."""
    return [state.baseline, *sorted(state.trials, key=lambda row: row.trial)]


def tracked_names(state: ExperimentState) -> list[str]:
    return list(dict.fromkeys(name for row in state.rows for name in row.tracked))


def headline(state: ExperimentState) -> str:
    """The result in one line, as in `100 → 88; kept 2 of 5 trials`. It is about the gains that land together."""
    text = f"{describe_change(state)}; kept {len(state.new_gains)} of "
    if not state.landed_rows:
        return text + words.plural(len(state.trials), "trial")
    new_trials = [row for row in state.rows[state.landed_rows :] if row.trial]
    if not new_trials and state.removals:
        return f"{describe_change(state)}; dropped {name_trials(state.removals)}"
    text += words.plural(len(new_trials), "new trial")
    return f"{text}, after {words.plural(len(state.gains) - len(state.new_gains), 'earlier gain')}"


def describe_change(state: ExperimentState) -> str:
    """The best commit was chosen for its high score, so the final estimate replaces that score once it is made."""
    final = state.final
    if final:
        change = figures.format_change(state, state.final_scores())
        if final.low == final.high:
            return change
        return f"{change}, {figures.describe_interval(final)}"
    origin = figures.format_score(state, state.origin)
    best = figures.format_score(state, state.best)
    if state.new_gains or state.removals:
        return since_origin(state, origin, best)
    return f"no gain on {best}"


def since_origin(state: ExperimentState, before: str, after: str) -> str:
    """A change from the origin to the best. Commits that others have made since are not the experiment's gain."""
    if state.base_has_moved:
        return f"{before} → {after}, with the target's own changes"
    return f"{before} → {after}"


def warn_of_luck(state: ExperimentState) -> list[str]:
    """A warning if the headline rests on the scores by which the gains were chosen."""
    if state.final or not (state.noise and state.new_gains):
        return []
    return ["It has no final measurement. The best's score was chosen for being good, so some of it is luck."]


def progress_line(state: ExperimentState) -> str:
    """What `tasks` and `watch` show while the experiment runs. The trend comes first, since a long line is cut."""
    return f"{trend(state)} {headline(state)}".lstrip()


def trend(state: ExperimentState) -> str:
    """A sparkline of the best score over all the trials. It falls if a lower score is better."""
    if not state.trials:
        return ""
    best_so_far = []
    best = 0.0
    for row in state.rows:
        if row.was_best:
            best = state.mean_score(row) or 0.0
        best_so_far.append(best)
    width = min(len(best_so_far), _TREND_WIDTH)
    shown = [best_so_far[column * (len(best_so_far) - 1) // (width - 1)] for column in range(width)]
    low = min(shown)
    span = (max(shown) - low) or 1.0
    return "".join(_TREND_LEVELS[round((score - low) / span * (len(_TREND_LEVELS) - 1))] for score in shown)


def name_trials(trials: Sequence[int]) -> str:
    numbers = words.listing(map(str, trials), 30)
    if len(trials) == 1:
        return f"trial {numbers}"
    return f"trials {numbers}"


def render_summary(state: ExperimentState) -> str:
    """The text for the commit and the evidence. An agent may read it later, so it leaves the holdout out."""
    lines = [f"The result: {headline(state)}. It stopped because {state.stopped}."]
    lines += warn_of_luck(state)
    if state.final and len(state.final.before) > 1:
        lines.append(f"Those scores are the means on {len(state.final.before)} fresh seeds.")
    lines.append("")
    for row in state.trials:
        if row.trial in state.removals:
            lines.append(f"- Dropped trial {row.trial}: {row.hypothesis}")
    for row in state.new_gains:
        score = f" ({figures.format_score(state, row)})"
        if _has_started_anew_since(state, row):
            score = ""  # It was measured with a gain that has been dropped, or on an older target.
        lines.append(f"- Trial {row.trial}{score}: {row.hypothesis}")
    return "\n".join(lines).strip()


def _has_started_anew_since(state: ExperimentState, row: TrialRow) -> bool:
    return any(not later.trial for later in state.rows[state.rows.index(row) :])


def render_tsv(state: ExperimentState) -> str:
    names = tracked_names(state)
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerow([*_TSV_COLUMNS, *names])
    for row in rows_by_trial(state):
        hypothesis = row.hypothesis
        if hypothesis.startswith(("=", "+", "-", "@")):
            hypothesis = f"'{hypothesis}"  # A spreadsheet would run a cell that begins like a formula.
        seconds = f"{row.seconds:.1f}"
        cells = [row.trial, row.commit, figures.format_score(state, row), row.status, seconds, row.cost_usd, hypothesis]
        writer.writerow([*cells, *(format_tracked(row, name) for name in names)])
    return text.getvalue()


def format_tracked(row: TrialRow, name: str) -> str:
    if name not in row.tracked:
        return ""
    return f"{row.tracked[name]:.10g}"
