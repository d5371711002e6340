"""The JSON schema of a new task, as a model is shown it. `Fleet` checks the values."""

from __future__ import annotations

from collections.abc import Iterable

from mdfleet.api.keys import NEW_TASK_KEYS
from mdfleet.mcp.results import Json

_DESCRIPTIONS = {
    "title": "One line, in the imperative.",
    "description": "Markdown. Its agent sees the repository and this text, but nothing of your conversation. Say what "
    "to change, why, and how to tell that it is done.",
    "name": "A short name by which the other tasks in this call refer to this one. It is not the id.",
    "depends_on": "What must land first: names from this call, or whole ids of tasks in the queue.",
    "paths": "Globs from the repository's root, such as src/api/**. It may change only these, so include its tests. "
    "Tasks whose paths overlap take turns. Without paths or a lane, it locks files as it edits them.",
    "lane": "A lane from the `lanes` tool, whose paths it owns.",
    "check": "A shell command that must pass before it lands, besides the queue's own check.",
    "priority": "0 (first) to 4. The default is 2.",
    "land": "Overrides the queue's setting. merge: lands when its checks pass. review: waits for approval first. "
    "branch: is left on a branch. pr: opens a pull request.",
    "plan": "approve: its agent writes a plan, and waits for approval before it edits.",
    "agent": "An agent from the queue's settings, like codex or claude:opus. Several, with commas, are compared.",
    "effort": "How hard the model thinks, like low or high.",
    "budget": "For all its runs, like $2 or 500k.",
    "timeout": "For each run, like 30m.",
    "attempts": "Failed runs before it is blocked.",
    "not_before": "Local time, like 22:00 or 2027-01-31 09:00.",
    "attach": "Paths of pictures, logs or other files to give its agent.",
    "parent": "The name or id of the task that this is part of. It only groups tasks.",
    "reviewer": "An agent that reviews the work before it lands.",
    "escalate": "Agents that take over, in turn, after a failed check.",
    "test_changes": "allow, if it is meant to change what existing tests demand.",
    "prove": "Tell whether its new tests fail without the change.",
    "repo": "The repository's path, if not the queue's own.",
    "target": "The branch to land on.",
    "dir": "The subfolder in which its agent starts.",
    "spec": "Have the fleet itself plan this request in steps, and split it into tasks.",
    "auto": "With spec: stop for no approval.",
    "pick": "With several agents: land the cheapest, fastest or smallest.",
    "metric": "Makes it an experiment: a command whose last printed number is the score. Needs goal and paths.",
    "goal": "An experiment's max or min.",
    "trials": "An experiment's limit on trials.",
    "until": "An experiment's deadline, like 07:00 or 8h.",
    "reach": "The score at which an experiment stops.",
}
_LISTS = ("depends_on", "paths", "labels", "attach", "escalate", "needs", "artifacts", "track", "limits", "prefer")
_NUMBERS = ("priority", "attempts", "trials", "patience", "measurements", "parallel")
_FLAGS = ("prove", "spec", "auto")
_NOT_SHOWN = {"kind", "reverts"}  # `spec` and the tool `undo` stand for these.


def of_new_task() -> Json:
    first = [*_DESCRIPTIONS]
    first.insert(first.index("attach"), "labels")
    first.insert(first.index("effort"), "model")
    others = sorted(NEW_TASK_KEYS - {*first, *_NOT_SHOWN})
    properties = _properties(first) | _properties(others, "For an experiment.")
    return {"type": "object", "properties": properties, "required": ["title"]}


def _properties(keys: Iterable[str], otherwise: str = "") -> Json:
    properties = {}
    for key in keys:
        properties[key] = _type_of(key)
        description = _DESCRIPTIONS.get(key, otherwise)
        if description:
            properties[key]["description"] = description
    return properties


def _type_of(key: str) -> Json:
    if key in _LISTS:
        return {"type": "array", "items": {"type": "string"}}
    if key in _NUMBERS:
        return {"type": "integer"}
    if key in _FLAGS:
        return {"type": "boolean"}
    return {"type": "string"}
