"""The options that set a task's frontmatter keys, for `add` and `retry`."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable

import click

from mdfleet.api.keys import flag_of

CommandFunction = Callable[..., None]

# Each key's metavar and help.
KEY_FLAGS = {
    "priority": ("0-4", "0 (first) to 4, P1, high, low and so on."),
    "depends_on": ("ID", "A task that must be done first. Repeatable."),
    "lane": ("NAME", "The lane that it owns."),
    "paths": ("GLOB", "Paths that it owns. Repeatable."),
    "agent": ("NAME", "The agent to run."),
    "model": ("NAME", "The agent's model."),
    "check": ("COMMAND", "Must pass, besides the queue's check."),
    "land": ("HOW", "merge, review, branch or pr."),
    "plan": ("approve", "Wait for a yes to the plan before any edit."),
    "test_changes": ("HOW", "allow, if it is meant to change what the tests demand."),
    "prove": ("true|false", "Tell whether its new tests fail without the change."),
    "reviewer": ("AGENT", "Reviews the work before it lands, like codex or claude:opus."),
    "escalate": ("AGENTS", "Take over, in turn, after a failed check."),
    "effort": ("LEVEL", "How hard the model thinks, like low or high."),
    "repo": ("DIR", "The repository, if not the queue's."),
    "target": ("BRANCH", "The branch to land on."),
    "dir": ("DIR", "The subfolder in which the agent starts."),
    "budget": ("AMOUNT", "Like '$2', or 500k tokens."),
    "timeout": ("TIME", "For each run, like 30m."),
    "attempts": ("N", "Failed runs before it is blocked."),
    "not_before": ("WHEN", "Like 22:00 or '2027-01-31 09:00'."),
    "labels": ("LABEL", "Repeatable."),
    "parent": ("ID", "The task that this is part of."),
}
WORKFLOW_FLAGS = {
    "pick": ("HOW", "With several agents: land the cheapest, fastest or smallest."),
    "metric": ("COMMAND", "Make it an experiment: the last number printed is the score."),
    "goal": ("max|min", "Which way the score should go."),
}
_LIMIT_FLAGS = {
    "trials": ("N", "An experiment's limit on trials, over all its nights."),
    "until": ("WHEN", "An experiment's deadline, like 07:00 or 8h."),
    "patience": ("N", "An experiment's limit on trials in a row without a gain."),
    "reach": ("SCORE", "The score at which an experiment stops."),
    "measurements": ("N", "An experiment's limit on runs of its metric."),
}
_ALIASES = {"agent": ["--coder"], "labels": ["--label"], "paths": ["--path"], "priority": ["-p"]}


def key_options(keys: Iterable[str], repeatable: Collection[str] = ()) -> Callable[[CommandFunction], CommandFunction]:
    """Give a command one option for each key. A key that has no help above is hidden."""

    def decorate(function: CommandFunction) -> CommandFunction:
        for key in reversed(list(keys)):
            metavar, text = (KEY_FLAGS | WORKFLOW_FLAGS | _LIMIT_FLAGS).get(key, (None, None))
            if key == "agent" and key in repeatable:
                text = f"{text} Several, repeated or with commas, are compared."
            names = [flag_of(key), *_ALIASES.get(key, []), key]
            option = click.option(*names, metavar=metavar, help=text, hidden=not text, multiple=key in repeatable)
            function = option(function)
        return function

    return decorate
