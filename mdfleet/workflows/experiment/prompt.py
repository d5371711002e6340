"""The text of a trial's task: the user's instructions, and a digest of earlier trials that has a bounded size."""

from __future__ import annotations

from mdfleet import words
from mdfleet.model import markdown
from mdfleet.workflows.experiment.state import ExperimentState

_RECENT_TRIALS_SHOWN = 30
_RECENT_GAINS_SHOWN = 20

_HOW_IT_WORKS = """\
You are one trial of an experiment. The worktree holds the best version so far.

1. Analyse: read the code, the best run's output and what was tried. Do not repeat a failed idea.
2. Choose one hypothesis, and make the smallest change that tests it.
3. Run `mdfleet done 'your hypothesis, in one sentence'`.

mdfleet then runs {metric} itself and keeps the change only if the result is {direction} beyond the noise. \
A change to any file that you do not own is refused unmeasured, so keep scratch files and logs in your run \
folder. Do not ask questions; nobody is there."""


def build(instructions: str, state: ExperimentState) -> str:
    standing = f"Baseline: {state.format_score(state.baseline)}. Best so far: {state.format_score(state.best)}."
    if state.noise:
        standing += f" One measurement varies by about {state.noise:.2g}."
    parts = [
        instructions,
        "## How this works",
        _HOW_IT_WORKS.format(metric=markdown.inline(state.rules.metric), direction=state.direction),
        "## What was tried",
        standing,
        _list_trials(state),
        "## Output of the best run",
        markdown.code(state.best_output),
    ]
    return "\n\n".join(part for part in parts if part)


def _list_trials(state: ExperimentState) -> str:
    trials = state.rows[1:]
    gains = state.kept[1:]
    shown = {row.trial: row for row in gains[-_RECENT_GAINS_SHOWN:] + trials[-_RECENT_TRIALS_SHOWN:]}

    lines = []
    for number, row in sorted(shown.items()):
        hypothesis = words.shorten(row.hypothesis, 200) or "no hypothesis given"
        lines.append(f"- Trial {number}, {state.format_outcome(row)}: {hypothesis}")
    left_out = len(trials) - len(shown)
    if left_out:
        lines.append(f"- and {words.plural(left_out, 'earlier trial')}")
    return "\n".join(lines)
