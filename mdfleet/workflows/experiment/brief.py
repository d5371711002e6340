"""What a trial is told: the task, and a digest of what was tried that stays the same size however long the night."""

from __future__ import annotations

from mdfleet import words
from mdfleet.model import markdown
from mdfleet.workflows.experiment.state import ExperimentState, Row

RECENT = 30
KEPT = 20

_HOW = """\
You are one trial of an experiment. The worktree holds the best version so far.

1. Analyse: read the code, the best run's output and what was tried. Do not repeat a failed idea.
2. Choose one hypothesis, and make the smallest change that tests it.
3. Run `mdfleet done 'your hypothesis, in one sentence'`.

mdfleet then runs {metric} itself and keeps the change only if the result is {direction} beyond the noise. \
A change to any file that you do not own is refused unmeasured, so keep scratch files and logs in your run \
folder. Do not ask questions; nobody is there."""


def write(instructions: str, state: ExperimentState) -> str:
    rules, best, noise = state.rules, state.kept[-1], state.judge().noise
    how = _HOW.format(metric=markdown.inline(rules.metric), direction=state.direction)
    standing = f"Baseline: {state.shown(state.rows[0])}. Best so far: {state.shown(best)}."
    standing += f" One measurement varies by about {noise:.2g}." if noise else ""
    shown = {row.trial: row for row in [*state.kept[1:][-KEPT:], *state.rows[1:][-RECENT:]]}
    left_out = len(state.rows) - 1 - len(shown)
    tried = [_line(state, shown[number]) for number in sorted(shown)]
    tried += [f"- and {words.plural(left_out, 'earlier trial')}"] if left_out else []
    parts = [instructions, "## How this works", how, "## What was tried", standing, "\n".join(tried)]
    return "\n\n".join(filter(None, [*parts, "## Output of the best run", markdown.code(state.best_output)]))


def _line(state: ExperimentState, row: Row) -> str:
    return f"- Trial {row.trial}, {state.outcome(row)}: {words.shorten(row.hypothesis, 200) or 'no hypothesis given'}"
