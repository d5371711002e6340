"""The terms that a task runs under: its own keys, then its lane's, then the settings."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from mdfleet import words
from mdfleet.config.settings import AgentSettings, Settings, real_path
from mdfleet.errors import BadInput
from mdfleet.model import globs, needs
from mdfleet.model.lane import Lane
from mdfleet.model.task import Task
from mdfleet.model.values import Budget


@dataclass(frozen=True)
class ResolvedSettings:
    settings: Settings  # as they apply to the task's repository
    repo: str | None
    target: str | None
    lane: Lane | None
    owns: tuple[str, ...]
    agent: AgentSettings
    model: str | None
    checks: tuple[str, ...]  # the task's and the lane's; the queue's is in `settings`
    land: str
    plan: bool
    budget: Budget | None
    timeout: float
    attempts: int


@dataclass(frozen=True)
class Config:
    """A queue's settings and lanes. `problems` names the files whose last good contents are standing in."""

    settings: Settings
    lanes: Mapping[str, Lane]
    project: str | None
    problems: tuple[str, ...] = ()
    broken: tuple[str, ...] = ()  # those of them that are there, but cannot be understood

    def broken_for(self, task: Task) -> str | None:
        """The settings file or the task's lane's, if it is broken. It may have been meant to add a check."""
        lane_file = f"lanes/{task.lane}.md".lower()
        return next((name for name in self.broken if not name.startswith("lanes/") or name.lower() == lane_file), None)

    def lane(self, name: str) -> Lane | None:
        return self.lanes.get(name) or next((v for k, v in self.lanes.items() if k.lower() == name.lower()), None)

    def lanes_of(self, path: str) -> list[str]:
        return [lane.name for lane in self.lanes.values() if globs.matches(lane.owns, path)]

    def owner_of(self, path: str, protected: Sequence[str]) -> str:
        """Why a path is not a task's to change."""
        if globs.matches(protected, path):
            return "it is protected, and no agent may change it"
        lanes = self.lanes_of(path)
        return f"it belongs to lane {lanes[0]}" if lanes else "it is outside this task's ownership"

    def resolve(self, task: Task) -> ResolvedSettings:
        repo = real_path(task.repo, self.project or "") if task.repo else self.project
        settings = self.settings.for_repo(repo)
        lane = self.lane(task.lane) if task.lane else None
        if task.lane and not lane:
            fix = f"{words.suggest(task.lane, self.lanes)} A lane is a file: lanes/{task.lane}.md.".strip()
            raise BadInput(f"unknown lane {task.lane}", fix).at(task.lines.get("lane"))
        agent, model = self._agent(task, lane, settings)
        # The project's branch name says nothing about another repository.
        foreign = self.project not in (None, repo) and "target" not in self.settings.repos.get(repo or "", {})
        owns = dict.fromkeys([*(lane.owns if lane else ()), *task.paths])
        self._check_workflow(task, lane, settings, bool(owns))
        if task.workflow == "spec":  # it changes no file; its tasks do
            owns = {}
        exclusive = [pattern for pattern in owns if not _is_shared(pattern, settings.shared)]
        return ResolvedSettings(
            settings=settings,
            repo=repo,
            target=task.target or (None if foreign else settings.target),
            lane=lane,
            owns=tuple(exclusive or owns),
            agent=agent,
            model=model,
            checks=tuple(dict.fromkeys(filter(None, [task.check, lane.check if lane else None]))),
            land=task.land or settings.land,
            plan=(task.plan or settings.plan) == "approve",
            budget=task.budget or settings.budget,
            timeout=task.timeout or settings.timeout,
            attempts=task.attempts or settings.attempts,
        )

    def _check_workflow(self, task: Task, lane: Lane | None, settings: Settings, declared: bool) -> None:
        for rival in task.rivals:
            self._agent(replace(task, agent=rival), lane, settings)
        if task.experiment and not declared:
            fix = "Add `paths`, leaving out whatever measures the result."
            raise BadInput("an experiment must say what its trials may change", fix).at(task.lines.get("metric"))
        for need, amount in task.experiment.needs.items() if task.experiment and settings.runner == "local" else ():
            units = len(settings.resources.get(need, ()))
            if units < amount and (units or need not in needs.EVERYWHERE):
                lack = f"there is only {need}:{units}" if units else f"there is no resource {need}"
                fix = f'List what there is in mdfleet.toml, under [resources]: {need} = ["0", "1"]'
                raise BadInput(lack, fix).at(task.lines.get("needs"))

    @staticmethod
    def _agent(task: Task, lane: Lane | None, settings: Settings) -> tuple[AgentSettings, str | None]:
        """The nearest level that names an agent decides. A model set for another agent does not carry over."""
        levels = [(task.agent, task.model), (lane.agent, lane.model) if lane else (None, None)]
        levels.append((settings.agent, None))
        name = next((named for named, _ in levels if named), "").partition(":")[0]
        agent = settings.find_agent(name)
        if agent is None:
            fix = (
                f"{words.suggest(name, settings.agents)} To add your own, give [agents.NAME] a command in mdfleet.toml."
            )
            raise BadInput(f"unknown agent {name}", fix).at(task.lines.get("agent"))
        for named, model in levels:
            level_agent, _, suffix = (named or name).partition(":")
            if level_agent == name and (model or suffix):
                return agent, model or suffix
        return agent, agent.model or (settings.model if settings.agent.partition(":")[0] == name else None)


def _is_shared(pattern: str, shared: tuple[str, ...]) -> bool:
    return pattern in shared or (globs.root(pattern) == pattern and globs.matches(shared, pattern))
