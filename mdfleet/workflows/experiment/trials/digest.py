"""What trials are told of the earlier ones: a digest of bounded size for the prompt, and the whole list as a file."""

from __future__ import annotations

from statistics import fmean

from mdfleet import words
from mdfleet.model import markdown
from mdfleet.runs import trial_run
from mdfleet.store.run_folder import RunFolder
from mdfleet.workflows.context import WorkflowContext
from mdfleet.workflows.experiment.judging.estimate import pooled_deviation
from mdfleet.workflows.experiment.measuring import output
from mdfleet.workflows.experiment.results import figures
from mdfleet.workflows.experiment.state import ExperimentState, TrialRow, TrialStatus

DRY_SPELL = 5  # After this many trials in a row without a gain, the next is asked for a different kind of idea.

_RECENT_TRIALS_SHOWN = 30
_RECENT_GAINS_SHOWN = 20
_RECENT_REPEATS = 3
_CRASHES_SHOWN = 3
_NEAR_MISSES_SHOWN = 3
_LONGEST_BEST_OUTPUT = 3000
_LONGEST_OTHER_OUTPUT = 800

_HOW_TO_LOOK = "`git show COMMIT` prints a trial's diff."
_OLDER_TRIALS = """\
TRIALS.md in your run folder lists every trial. Search it before you settle on an idea: `grep -i WORD` on that file."""
_DRY_SPELL = """\
## Time for a different kind of idea

The last {count} trials brought no gain, so one more variation on them is unlikely to. Unless the user gave you an \
idea, try a different kind: another method, another representation of the input, a part of the code that no trial \
has touched, removing something, or two near misses combined. A bold change is welcome, since a failure costs only \
this trial."""


def publish(context: WorkflowContext, state: ExperimentState) -> None:
    """Leave the digest and the list where a trial's run picks them up as it starts."""
    folder = RunFolder.of(context.board.layout, context.parent.id, context.parent.record.claim.ref)
    state = state.fixed()
    folder.write(trial_run.HISTORY, render_history(state))
    folder.write(trial_run.DIGEST, render(state))


def remember_output(state: ExperimentState, row: TrialRow, text: str) -> None:
    """Keep what the digest may show of the output of the newest row's measurement."""
    if row is state.best:
        state.best_output = words.tail(text, _LONGEST_BEST_OUTPUT)
    elif row.status is TrialStatus.CRASH:
        state.outputs[str(row.trial)] = output.find_error(text, _LONGEST_OTHER_OUTPUT)
    else:
        state.outputs[str(row.trial)] = words.tail(text, _LONGEST_OTHER_OUTPUT)
    recent = {str(other.trial) for other in state.rows[-_RECENT_TRIALS_SHOWN:]}
    state.outputs = {trial: kept for trial, kept in state.outputs.items() if kept and trial in recent}


def render(state: ExperimentState) -> str:
    parts = ["## What was tried", _describe_standing(state), *_list_trials(state)]
    parts += _show_outputs(state, "## Errors of the latest crashes", _latest_crashes(state))
    parts += _show_outputs(state, "## Output of the nearest misses", _near_misses(state))
    if state.best_output:
        parts += ["## Output of the best run", markdown.code(state.best_output)]
    since_last_gain = state.trials_since_last_gain
    if since_last_gain >= DRY_SPELL:
        parts.append(_DRY_SPELL.format(count=since_last_gain))
    return "\n\n".join(parts)


def render_history(state: ExperimentState) -> str:
    lines = [_describe_trial(state, row) for row in sorted(state.trials, key=lambda row: row.trial)]
    return "\n".join(["# Every trial so far", "", _HOW_TO_LOOK, "", *lines]) + "\n"


def _describe_standing(state: ExperimentState) -> str:
    standing = f"Baseline: {_describe_score(state, state.baseline)}. Best so far: {_describe_score(state, state.best)}."
    if state.noise:
        # The noise often shrinks as the score gets better, so the latest repeats say the most about it.
        repeated = [row.samples for row in state.rows if len(row.samples) > 1]
        noise = pooled_deviation(repeated[-_RECENT_REPEATS:])
        standing += f" A score may be the mean of several seeds, and one measurement varies by about {noise:.2g}."
    return standing


def _describe_score(state: ExperimentState, row: TrialRow) -> str:
    return ", ".join([figures.format_score(state, row), *_list_tracked(row)])


def _list_trials(state: ExperimentState) -> list[str]:
    trials = state.trials
    if not trials:
        return ["No trial has been judged yet."]
    gains = [row for row in trials if row.was_best]  # A trial must also know of a gain that the user has dropped.
    shown = {row.trial: row for row in gains[-_RECENT_GAINS_SHOWN:] + trials[-_RECENT_TRIALS_SHOWN:]}
    lines = [_describe_trial(state, row) for _, row in sorted(shown.items())]
    how = _HOW_TO_LOOK
    left_out = len(trials) - len(shown)
    if left_out:
        lines.append(f"- and {words.plural(left_out, 'earlier trial')}")
        how += f" {_OLDER_TRIALS}"
    return ["\n".join(lines), how]


def _describe_trial(state: ExperimentState, row: TrialRow) -> str:
    line = f"- Trial {row.trial}, {figures.format_outcome(state, row)}: {row.hypothesis or 'no hypothesis given'}"
    facts = _list_tracked(row)
    if row.commit:
        facts.append(f"commit {row.commit[:12]}")
    if facts:
        line += f" [{', '.join(facts)}]"
    if row.flags:
        line += f" Flagged: {words.one_line(' '.join(row.flags), 400)}"
    return line


def _list_tracked(row: TrialRow) -> list[str]:
    return [f"{name} {value:.6g}" for name, value in row.tracked.items()]


def _latest_crashes(state: ExperimentState) -> list[TrialRow]:
    crashes = [row for row in state.rows if row.status is TrialStatus.CRASH and str(row.trial) in state.outputs]
    return crashes[-_CRASHES_SHOWN:]


def _near_misses(state: ExperimentState) -> list[TrialRow]:
    """The best of the recent trials that were discarded. An output that is only the score says nothing new."""
    misses = []
    for row in state.rows:
        kept = state.outputs.get(str(row.trial), "")
        if row.status is TrialStatus.DISCARD and row.samples and len(kept.split()) > 1:
            misses.append(row)
    misses.sort(key=lambda row: (fmean(row.samples), row.trial), reverse=True)
    return misses[:_NEAR_MISSES_SHOWN]


def _show_outputs(state: ExperimentState, heading: str, rows: list[TrialRow]) -> list[str]:
    parts = []
    for row in rows:
        parts += [f"Trial {row.trial}:", markdown.code(state.outputs[str(row.trial)])]
    if not parts:
        return []
    return [heading, *parts]
