"""A task, as its file states it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from mdfleet import words
from mdfleet.errors import BadInput
from mdfleet.model import experiment, frontmatter, globs, lookalikes, markdown, syntax, values
from mdfleet.model.experiment import Experiment
from mdfleet.model.lookalikes import Lookalike
from mdfleet.model.values import Budget, Raw

MAX_BYTES = 1024 * 1024
LAND = ("merge", "review", "branch")
PLAN = ("approve", "none")
PICK = ("cheapest", "fastest", "smallest")


@dataclass(frozen=True)
class Task:
    """None means that the file does not say; `terms` then looks to the lane and the settings."""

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
    repo: str | None = None
    target: str | None = None
    dir: str = ""
    budget: Budget | None = None
    timeout: float | None = None
    attempts: int | None = None
    not_before: str | None = None  # as typed, since a bare clock time counts from when the task was filed
    labels: tuple[str, ...] = ()
    parent: str | None = None
    reverts: str | None = None
    workflow: str | None = None  # experiment, spec or comparison
    experiment: Experiment | None = None
    auto: bool = False  # a spec that stops for no approval
    rivals: tuple[str, ...] = ()  # the agents to compare
    pick: str | None = None
    lookalikes: tuple[Lookalike, ...] = ()  # keys such as `draft: true`
    lines: Mapping[str, int] = field(default_factory=dict, compare=False)


def read_globs(raw: Raw) -> tuple[str, ...]:
    return tuple(globs.clean(item) for item in raw.items(doubtful=r"(?:[*/]|\.[a-z]{1,4})\s"))


def _ids(raw: Raw) -> tuple[str, ...]:
    return tuple(dict.fromkeys(values.task_id(item) for item in raw.items()))


def _moment(raw: Raw) -> str:
    values.moment(raw.word(), written=86400)
    return raw.word()


SCHEMA = frontmatter.Schema(
    readers={
        "title": lambda raw: words.one_line(raw.text(), 500),
        "priority": lambda raw: values.priority(raw.word()),
        "depends_on": _ids,
        "lane": Raw.word,
        "paths": read_globs,
        "agent": lambda raw: tuple(raw.items()),
        "model": Raw.word,
        "check": Raw.command,
        "land": lambda raw: values.choice(raw.word(), LAND),
        "plan": lambda raw: values.choice(raw.word(), PLAN),
        "repo": Raw.word,
        "target": Raw.word,
        "dir": lambda raw: values.inside_path(raw.word()),
        "budget": lambda raw: values.budget(raw.word()),
        "timeout": lambda raw: values.time_limit(raw.word()),
        "attempts": lambda raw: values.count(raw.word()),
        "not_before": _moment,
        "labels": lambda raw: tuple(raw.tags()),
        "parent": lambda raw: values.task_id(raw.word()),
        "reverts": lambda raw: values.task_id(raw.word()),
        "metric": Raw.command,
        "kind": lambda raw: syntax.uncomment(raw.text()).lower(),  # any other kind is the user's own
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
    watched=lookalikes.KEYS,
)


# Words like `goal` and `auto` are the user's own, except in the kind of task that gives them a meaning.
_MORE_KEYS: Mapping[str, Mapping[str, Callable[[Raw], Any]]] = {
    "experiment": experiment.READERS,
    "spec": {"auto": lambda raw: values.choice(raw.word(), ("true", "false", "yes", "no")) in ("true", "yes")},
    "comparison": {"pick": lambda raw: values.choice(raw.word(), PICK)},
}


def parse(task_id: str, text: str) -> Task:
    keys, lines, body = frontmatter.read(text, SCHEMA)
    watched = keys.pop(frontmatter.WATCHED, [])
    agents = keys.pop("agent", ())
    signs = {"experiment": "metric" in keys, "spec": keys.pop("kind", "") == "spec", "comparison": len(agents) > 1}
    workflows = [name for name, present in signs.items() if present]
    if len(workflows) > 1:
        fix = "Keep one of `metric`, `kind: spec` and a list of agents."
        raise BadInput(f"a task cannot be both {' and '.join(workflows)}", fix).at(lines.get("agent") or lines["kind"])
    if workflows:
        more = _MORE_KEYS[workflows[0]]
        found, lines, _ = frontmatter.read(text, frontmatter.Schema({**SCHEMA.readers, **more}, SCHEMA.aliases))
        watched = [entry for entry in watched if frontmatter.squash(entry.key) not in more]
        keys |= {key: found[key] for key in more if key in found} | {"workflow": workflows[0]}
    if signs["experiment"]:
        keys["experiment"] = made = Experiment(**{k: keys.pop(k) for k in ("metric", *experiment.READERS) if k in keys})
        if not made.goal:
            raise BadInput("an experiment needs a goal", "Add `goal: max` or `goal: min`.").at(lines["metric"])
    keys["lookalikes"] = lookalikes.read(watched)
    if any(key.plainly_asks_for_review for key in keys["lookalikes"]):
        keys.setdefault("land", "review")
    title = keys.pop("title", "") or words.one_line(markdown.title(body), 500) or task_id
    return Task(
        task_id,
        title,
        agent=next(iter(agents), None),
        rivals=agents if signs["comparison"] else (),
        lines=lines,
        **keys,
    )
