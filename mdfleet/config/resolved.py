"""Resolving the settings for one task: its own keys come first, then its lane's, then the queue's."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from mdfleet import words
from mdfleet.config.agent_settings import AgentSettings
from mdfleet.config.settings import Settings, real_path
from mdfleet.errors import BadInput
from mdfleet.model import globs, needs, typos
from mdfleet.model.lane import Lane
from mdfleet.model.lenient_keys import NOBODY
from mdfleet.model.task import Task
from mdfleet.model.values import Budget

_MODEL_NAME = re.compile(r"(?:opus|sonnet|haiku|gpt-|claude-|gemini-|[a-z-]+:)[\w./-]*")


@dataclass(frozen=True)
class ResolvedSettings:
    """The values that one task runs with."""

    settings: Settings  # with the overrides for the task's repository applied
    repo: str | None
    target: str | None
    lane: Lane | None
    owns: tuple[str, ...]
    agent: AgentSettings
    model: str | None
    checks: tuple[str, ...]  # These are the task's and the lane's checks. The queue's check is in `settings`.
    land: str
    plan: bool
    budget: Budget | None
    timeout: float
    attempts: int
    test_changes: str
    prove: bool
    reviewer: str | None  # This and the next have names like "codex" and "claude:opus".
    escalate: tuple[str, ...]
    effort: str | None

    def agent_named(self, name: str) -> tuple[AgentSettings, str | None]:
        """The agent and the model that a name like `claude:opus` stands for, in `reviewer` or `escalate`."""
        return _agent_named(name, self.lane, self.settings)


@dataclass(frozen=True)
class QueueConfig:
    """A queue's settings and lanes."""

    settings: Settings
    lanes: Mapping[str, Lane]
    project: str | None
    problems: tuple[str, ...] = ()  # a message for each file that is broken or missing
    broken: tuple[str, ...] = ()  # the files that exist but cannot be understood

    def broken_file_for(self, task: Task) -> str | None:
        """Return the settings file or the task's lane file if it is broken. The broken edit may have added a check."""
        lane_file = f"lanes/{task.lane}.md".lower()
        for name in self.broken:
            if not name.startswith("lanes/") or name.lower() == lane_file:
                return name
        return None

    def lane(self, name: str) -> Lane | None:
        """Find a lane by its exact name, or else by its name in any case."""
        if name in self.lanes:
            return self.lanes[name]
        return next((lane for lane in self.lanes.values() if lane.name.lower() == name.lower()), None)

    def lanes_of(self, path: str) -> list[str]:
        """Return the names of the lanes that own `path`."""
        return [lane.name for lane in self.lanes.values() if globs.matches(lane.owns, path)]

    def explain_violation(self, path: str, protected: Sequence[str]) -> str:
        """Explain why a task may not change a path that it does not own."""
        if globs.matches(protected, path):
            return "it is protected, and no agent may change it"
        lanes = self.lanes_of(path)
        if lanes:
            return f"it belongs to lane {lanes[0]}"
        return "it is outside this task's ownership"

    def resolve(self, task: Task) -> ResolvedSettings:
        """Raises BadInput if the task names a lane, an agent or a resource that does not exist."""
        repo = self.project
        if task.repo:
            repo = real_path(task.repo, self.project or "")
        settings = self.settings.for_repo(repo)
        lane = self._require_lane(task)
        agent, model = _choose_agent(task, lane, settings)
        for rival in task.rivals:
            _choose_agent(replace(task, agent=rival), lane, settings)
        _check_experiment(task, lane, settings)

        levels: list[Task | Lane | Settings] = [level for level in (task, lane, settings) if level]
        escalate = _first_agents("escalate", [level.escalate for level in levels if level.escalate], settings)
        if task.escalated_to and task.escalated_to in escalate:
            agent, model = _agent_named(task.escalated_to, lane, settings)
        checks = [task.check]
        if lane:
            checks.append(lane.check)
        return ResolvedSettings(
            settings=settings,
            repo=repo,
            target=task.target or self.default_target(repo),
            lane=lane,
            owns=_owned_patterns(task, lane, settings),
            agent=agent,
            model=model,
            checks=tuple(dict.fromkeys(check for check in checks if check)),
            land=task.land or settings.land,
            plan=(task.plan or settings.plan) == "approve",
            budget=task.budget or settings.budget,
            timeout=task.timeout or settings.timeout,
            attempts=task.attempts or settings.attempts,
            test_changes=task.test_changes or settings.test_changes,
            prove=next(level.prove for level in levels if level.prove is not None),
            reviewer=_choose_reviewer(levels, settings),
            escalate=escalate,
            effort=next((level.effort for level in levels if level.effort), None),
        )

    def _require_lane(self, task: Task) -> Lane | None:
        if not task.lane:
            return None
        lane = self.lane(task.lane)
        if lane is None:
            fix = f"{words.suggest(task.lane, self.lanes)} A lane is a file: lanes/{task.lane}.md.".strip()
            raise BadInput(f"unknown lane {task.lane}", fix).at(task.lines.get("lane"))
        return lane

    def default_target(self, repo: str | None) -> str | None:
        """The name of the project's branch says nothing about another repository."""
        if self.project in (None, repo):
            return self.settings.for_repo(repo).target
        return self.settings.repos.get(repo or "", {}).get("target")


def _choose_agent(task: Task, lane: Lane | None, settings: Settings) -> tuple[AgentSettings, str | None]:
    """Return the agent and the model.

    The first of the task, the lane and the settings that names an agent decides. A model that was set for a different
    agent is not used.
    """
    levels = [(task.agent, task.model)]
    if lane:
        levels.append((lane.agent, lane.model))
    levels.append((settings.agent, None))

    chosen = next((level_agent for level_agent, _ in levels if level_agent), "")
    name = chosen.partition(":")[0]
    agent = settings.find_agent(name)
    if agent is None:
        fix = f"{words.suggest(name, settings.agents)} To add your own, give [agents.NAME] a command in mdfleet.toml."
        raise BadInput(f"unknown agent {name}", fix).at(task.lines.get("agent"))

    for level_agent, level_model in levels:
        level_name, _, model_suffix = (level_agent or name).partition(":")  # as in `claude:opus`
        model = level_model or model_suffix
        if level_name == name and model:
            return agent, model
    if not agent.model and settings.agent.partition(":")[0] == name:
        return agent, settings.model
    return agent, agent.model


def _agent_named(name: str, lane: Lane | None, settings: Settings) -> tuple[AgentSettings, str | None]:
    """A lane's `model` is for the agent that does the lane's work. Another agent would not know it."""
    if lane and not lane.agent:
        lane = lane._replace(agent=settings.agent)
    return _choose_agent(Task("", "", agent=name), lane, settings)


def _choose_reviewer(levels: Sequence[Task | Lane | Settings], settings: Settings) -> str | None:
    named = [[name.strip() for name in level.reviewer.split(",")] for level in levels if level.reviewer]
    reviewers = _first_agents("reviewer", named, settings)
    if len(reviewers) > 1:
        raise BadInput(f"reviewer: it takes one agent, not {len(reviewers)}", "Keep one.")
    return next(iter(reviewers), None)


def _first_agents(key: str, levels: Sequence[Sequence[str]], settings: Settings) -> tuple[str, ...]:
    """Return the first of the task's, the lane's and the queue's values that names agents.

    A value like `reviewer: Ada` is the user's own note, and is passed over. A misspelt agent or a model is refused.
    """
    for names in levels:
        if [name.lower() for name in names] == [NOBODY]:
            return ()
        unknown = [name for name in names if not settings.find_agent(name.partition(":")[0])]
        if not unknown:
            return tuple(names)
        name = unknown[0].partition(":")[0]
        if _MODEL_NAME.fullmatch(unknown[0]):
            raise BadInput(f"{key}: unknown agent {name}", "Name an agent, and then any model, like claude:opus.")
        is_typo = any(typos.is_typo(name.lower(), agent) for agent in settings.agents)
        if is_typo or len(unknown) < len(names):
            raise BadInput(f"{key}: unknown agent {name}", words.suggest(name, settings.agents))
    return ()


def _check_experiment(task: Task, lane: Lane | None, settings: Settings) -> None:
    if not task.experiment:
        return
    if not task.paths and not (lane and lane.owns):
        fix = "Add `paths`, leaving out whatever measures the result."
        raise BadInput("an experiment must say what its trials may change", fix).at(task.lines.get("metric"))
    if settings.runner != "local":
        return

    for resource, amount in task.experiment.needs.items():
        units = len(settings.resources.get(resource, ()))
        fix = f'List what there is in mdfleet.toml, under [resources]: {resource} = ["0", "1"]'
        if units == 0 and resource not in needs.ON_EVERY_MACHINE:
            raise BadInput(f"there is no resource {resource}", fix).at(task.lines.get("needs"))
        if 0 < units < amount:
            raise BadInput(f"there is only {resource}:{units}", fix).at(task.lines.get("needs"))


def _owned_patterns(task: Task, lane: Lane | None, settings: Settings) -> tuple[str, ...]:
    """Return the lane's and the task's patterns. Shared patterns are left out, unless there are no others."""
    if task.workflow == "spec":  # A spec changes no files. The tasks that it files do.
        return ()
    patterns = task.paths
    if lane:
        patterns = lane.owns + task.paths
    patterns = tuple(dict.fromkeys(patterns))
    exclusive = tuple(pattern for pattern in patterns if not _is_shared(pattern, settings.shared))
    return exclusive or patterns


def _is_shared(pattern: str, shared: tuple[str, ...]) -> bool:
    is_literal_path = globs.root(pattern) == pattern
    return pattern in shared or (is_literal_path and globs.matches(shared, pattern))
