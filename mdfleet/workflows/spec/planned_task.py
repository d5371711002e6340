"""A task as a spec's task list describes it, and the rules that it must meet before it is filed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from mdfleet import words
from mdfleet.model import globs, graph


@dataclass(frozen=True)
class PlannedTask:
    id: str  # The id is unique only within the list. The task gets another on the board.
    title: str
    text: str
    depends_on: tuple[str, ...] = ()
    lane: str | None = None
    paths: tuple[str, ...] = ()
    check: str | None = None
    requirements: tuple[str, ...] = ()
    design: tuple[str, ...] = ()


@dataclass(frozen=True)
class TaskListRules:
    """What a task list is checked against."""

    max_tasks: int
    sections: Collection[str]  # A task may refer to these sections, such as R1 and D2.
    lane_paths: Mapping[str, Sequence[str]] = field(default_factory=dict)
    allowed_paths: Sequence[str] = ()  # If this is empty, a task may own any path.
    protected: Sequence[str] = ()
    earlier_ids: Collection[str] = ()  # A task may also depend on these tasks of earlier lists.
    # Some task must serve each of these requirements. The values are their sections.
    to_serve: Mapping[str, str] = field(default_factory=dict)


def task_problems(task: PlannedTask, rules: TaskListRules) -> Iterator[str]:
    """Find what is wrong with one task by itself."""
    if not task.text:
        yield "it has no text. Say what to do, under its keys."
    if not task.check:
        yield "it has no check. Add `- check: COMMAND`, which passes once the task is done."
    if not task.lane and not task.paths:
        yield "it owns nothing. Add `- paths: GLOB, GLOB` or `- lane: NAME`."
    if not task.requirements:
        yield "it serves no requirement. Add `- requirements: R1, R2`."
    for name in (*task.requirements, *task.design):
        if name not in rules.sections:
            yield f"there is no section {name}. There are: {words.listing(rules.sections, 30)}."
    yield from _ownership_problems(task, rules)


def list_problems(tasks: Sequence[PlannedTask], rules: TaskListRules) -> Iterator[str]:
    """Find what is wrong with the list as a whole: its length, ids and dependencies, and what it leaves out."""
    if len(tasks) > rules.max_tasks:
        yield f"There are {len(tasks)} tasks, and the most is {rules.max_tasks}. Merge some."
        return
    for name, count in Counter(task.id for task in tasks).items():
        if count > 1:
            yield f"{count} tasks have the id {name}. Give each its own."

    dependencies = {task.id: task.depends_on for task in tasks}
    for task in tasks:
        for needed in task.depends_on:
            if needed not in dependencies and needed not in rules.earlier_ids:
                suggestion = words.suggest(needed, dependencies)
                yield f"Task {task.id}: it depends on {needed}, which is not in the list. {suggestion}"

    # Each task in a cycle has its own copy of the cycle, and only the first task's copy is reported.
    cycles = {frozenset(cycle): cycle for cycle in reversed(graph.cycles(dependencies).values())}
    for cycle in cycles.values():
        yield f"A dependency cycle: {' → '.join(cycle)}. Take one of them out of depends_on."

    if not tasks:
        return
    for name in unserved(tasks, rules.to_serve):
        title = words.one_line(rules.to_serve[name].partition("\n")[0].strip("# "))
        yield f"No task serves “{title}”. Add a task for it, or add {name} to the requirements of the one that does."


def unserved(tasks: Sequence[PlannedTask], requirements: Mapping[str, str]) -> list[str]:
    """Name the requirements that no task serves. `requirements` maps their names to their sections."""
    named = {name for task in tasks for name in task.requirements}
    served = set()
    for name, section in requirements.items():
        for other in named:
            # A task that names R1 is given an R1.2 that stands under it, and R1 is served through its parts.
            if section in requirements.get(other, "") or other.startswith(f"{name}."):
                served.add(name)
    return [name for name in requirements if name not in served]


def _ownership_problems(task: PlannedTask, rules: TaskListRules) -> Iterator[str]:
    owned = list(task.paths)
    if task.lane:
        matching = [paths for name, paths in rules.lane_paths.items() if name.lower() == task.lane.lower()]
        if matching:
            owned += matching[0]
        else:
            suggestion = words.suggest(task.lane, rules.lane_paths) or "Use `paths` instead."
            yield f"unknown lane {task.lane}. {suggestion}"

    for pattern in task.paths:
        if globs.matches(rules.protected, pattern):
            yield f"{pattern} is protected, and no agent may change it. Leave it out."

    allowed = rules.allowed_paths
    for pattern in owned:
        if allowed and pattern not in allowed and not globs.matches(allowed, pattern):
            yield f"{pattern} is outside the spec's paths. Stay within {words.listing(allowed, 30)}."
