"""A task as its file states it, and the keys that such a file may have."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from mdfleet import words
from mdfleet.errors import BadInput
from mdfleet.model import (
    experiment,
    frontmatter,
    globs,
    instance_ids,
    lenient_keys,
    markdown,
    own_notes,
    syntax,
    times,
    values,
)
from mdfleet.model.experiment import Experiment
from mdfleet.model.hold_keys import HoldKey, find_hold_keys
from mdfleet.model.raw_value import RawValue
from mdfleet.model.values import Budget

MAX_BYTES = 1024 * 1024
LAND_CHOICES = ("merge", "review", "branch", "pr")
PLAN_CHOICES = ("approve", "none")
TEST_CHANGES_CHOICES = ("hold", "report", "allow")  # from the strictest
PICK_CHOICES = ("cheapest", "fastest", "smallest")


@dataclass(frozen=True)
class Task:
    """A field is None if the file does not set it. The lane or the settings then supply the value."""

    id: str
    title: str
    priority: int = 2
    depends_on: tuple[str, ...] = ()
    lane: str | None = None
    paths: tuple[str, ...] = ()
    agent: str | None = None
    model: str | None = None
    check: str | None = None
    land: str | None = None
    plan: str | None = None
    test_changes: str | None = None
    prove: bool | None = None
    reviewer: str | None = None
    escalate: tuple[str, ...] = ()
    escalated_to: str | None = None  # This is no key. It comes from the record; see `TaskFile.effective_task`.
    effort: str | None = None
    repo: str | None = None
    target: str | None = None
    dir: str = ""
    budget: Budget | None = None
    timeout: float | None = None
    attempts: int | None = None
    not_before: str | None = None  # This stays as typed, because a bare clock time counts from when the task was filed.
    labels: tuple[str, ...] = ()
    parent: str | None = None
    reverts: str | None = None
    workflow: str | None = None  # experiment, spec or comparison
    experiment: Experiment | None = None
    auto: bool = False  # whether a spec runs without stopping for approval
    rivals: tuple[str, ...] = ()  # the agents to compare
    pick: str | None = None
    hold_keys: tuple[HoldKey, ...] = ()  # keys such as `draft: true`
    every: str | None = None  # This schedules only a file in recurring/. Elsewhere it gets a hint.
    recurring: str | None = None  # the name of the recurring task that this is an instance of
    lines: Mapping[str, int] = field(default_factory=dict, compare=False)  # each key's line number, for errors


def read_globs(raw: RawValue) -> tuple[str, ...]:
    return tuple(globs.clean(item) for item in raw.items(ambiguous=globs.FORGOTTEN_COMMA))


def _read_ids(raw: RawValue) -> tuple[str, ...]:
    return tuple(dict.fromkeys(values.parse_task_id(item) for item in raw.items()))


def _read_not_before(raw: RawValue) -> str:
    times.parse_timestamp(raw.word(), times.ANY_START)
    return raw.word()


SCHEMA = frontmatter.Schema(
    readers={
        "title": lambda raw: words.one_line(raw.text(), 500),
        "priority": lambda raw: values.parse_priority(raw.word()),
        "depends_on": _read_ids,
        "lane": RawValue.word,
        "paths": read_globs,
        "agent": lambda raw: tuple(raw.items()),
        "model": RawValue.word,
        "check": RawValue.command,
        "land": lambda raw: values.parse_choice(raw.word(), LAND_CHOICES),
        "plan": lambda raw: values.parse_choice(raw.word(), PLAN_CHOICES),
        "test_changes": lambda raw: values.parse_choice(raw.word(), TEST_CHANGES_CHOICES),
        "repo": RawValue.word,
        "target": RawValue.word,
        "dir": lambda raw: values.parse_repo_path(raw.word()),
        "budget": lambda raw: values.parse_budget(raw.word()),
        "timeout": lambda raw: times.parse_time_limit(raw.word()),
        "attempts": lambda raw: values.parse_count(raw.word()),
        "not_before": _read_not_before,
        "labels": lambda raw: tuple(raw.tags()),
        "parent": lambda raw: values.parse_task_id(raw.word()),
        "reverts": lambda raw: values.parse_task_id(raw.word()),
        "metric": RawValue.command,
        "kind": lambda raw: syntax.strip_comment(raw.text()).lower(),  # Any kind but `spec` is the user's own.
    },
    aliases={
        "coder": "agent",
        "prio": "priority",
        "deps": "depends_on",
        "dependency": "depends_on",
        "depends": "depends_on",
        "dependencies": "depends_on",
        "blockedby": "depends_on",
        "path": "paths",
        "label": "labels",
        "checks": "check",
        "maxattempts": "attempts",
        "timelimit": "timeout",
    },
)

# Keys like `goal` and `auto` are the user's own, except in the workflow that gives them a meaning.
_WORKFLOW_READERS: Mapping[str, Mapping[str, Callable[[RawValue], Any]]] = {
    "experiment": experiment.READERS,
    "spec": {"auto": lenient_keys.read_boolean},
    "comparison": {"pick": lambda raw: values.parse_choice(raw.word(), PICK_CHOICES)},
}


def parse(task_id: str, text: str) -> Task:
    """Read a task file's text. Raises BadInput with the line, the cause and the fix."""
    entries, body = frontmatter.split_entries(text, SCHEMA)
    schema = SCHEMA
    keys, lines = schema.read_entries(entries)

    workflow = _choose_workflow(keys, lines)
    if workflow:
        # The workflow's own keys also decide which indented lines are keys, so the entries are parsed again.
        schema = frontmatter.Schema({**SCHEMA.readers, **_WORKFLOW_READERS[workflow]}, SCHEMA.aliases)
        workflow_entries, _ = frontmatter.split_entries(text, schema)
        settings, warnings = own_notes.set_aside(workflow_entries, schema)
        workflow_keys, lines = schema.read_entries(settings)
        keys = workflow_keys | keys
        if workflow == "experiment":
            keys["experiment"] = _pop_experiment(keys, lines, warnings)

    hold_keys = find_hold_keys(entry for entry in entries if not schema.name(entry.key))
    if any(key.clearly_asks_for_review for key in hold_keys):
        keys.setdefault("land", "review")

    keys |= lenient_keys.read(entries)
    for entry in entries:
        if frontmatter.normalize_key(entry.key) == "every":
            keys["every"] = syntax.strip_comment(entry.value.first).strip("\"'")
        if entry.key == "recurring":
            keys["recurring"] = instance_ids.name_of(task_id)
    keys.pop("kind", None)
    agents = keys.pop("agent", ())
    if agents:
        keys["agent"] = agents[0]
    if workflow == "comparison":
        keys["rivals"] = agents

    title = keys.pop("title", "") or words.one_line(markdown.title(body), 500) or task_id
    return Task(task_id, title, workflow=workflow, hold_keys=hold_keys, lines=lines, **keys)


def _choose_workflow(keys: Mapping[str, Any], lines: Mapping[str, int]) -> str | None:
    workflows = []
    if "metric" in keys:
        workflows.append("experiment")
    if keys.get("kind") == "spec":
        workflows.append("spec")
    if len(keys.get("agent", ())) > 1:
        workflows.append("comparison")

    if len(workflows) > 1:
        fix = "Keep one of `metric`, `kind: spec` and a list of agents."
        raise BadInput(f"a task cannot be both {' and '.join(workflows)}", fix).at(lines.get("agent") or lines["kind"])
    return workflows[0] if workflows else None


def _pop_experiment(keys: dict[str, Any], lines: Mapping[str, int], warnings: tuple[str, ...]) -> Experiment:
    """Move the experiment's keys out of `keys`."""
    if "goal" not in keys:
        raise BadInput("an experiment needs a goal", "Add `goal: max` or `goal: min`.").at(lines["metric"])
    own_keys = {name: keys.pop(name) for name in ("metric", *experiment.READERS) if name in keys}
    return Experiment(**own_keys, warnings=warnings)
