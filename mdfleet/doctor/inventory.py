"""What the doctor examines: the queue, and the repositories, agents and accounts that the queue would use."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from mdfleet.budgets.assignment import Assignment, choices
from mdfleet.config import agent_types, locate, settings
from mdfleet.config.agent_settings import AgentSettings
from mdfleet.config.layout import Layout, home
from mdfleet.config.loader import load_config
from mdfleet.config.resolved import QueueConfig, ResolvedSettings
from mdfleet.doctor.target_branch import TargetBranch
from mdfleet.errors import BadInput, MdfleetError
from mdfleet.executors import environment
from mdfleet.git.pool import Pool
from mdfleet.model.task import Task
from mdfleet.sandbox import support
from mdfleet.store.board import Board
from mdfleet.store.reader import Scan


class Inventory:
    """Everything that the topics look at.

    If there is no queue, or its settings cannot be read, `load_error` says why. The current repository and the
    installed agents are then examined with default settings.
    """

    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch
        self.board: Board | None = None
        self.load_error: MdfleetError | None = None
        try:
            self.board = Board(locate.find(None))
            self.config = load_config(self.board.layout)
        except MdfleetError as error:
            self.load_error = error
            project = locate.project_of(self.board.layout.root.parent if self.board else Path.cwd())
            self.config = QueueConfig(settings.parse(""), {}, str(project) if project else None)
        self.scan = self.board.scan() if self.board else Scan()

    @cached_property
    def repo_paths(self) -> list[str]:
        """Each repository that the settings or a task name."""
        paths = [self.config.project, *self.config.settings.repos]
        paths += [resolved.repo for resolved in self.task_settings]
        return [path for path in dict.fromkeys(paths) if path]

    @cached_property
    def targets(self) -> list[TargetBranch]:
        targets = []
        for path in self.repo_paths:
            with contextlib.suppress(MdfleetError):  # The git topic reports the error.
                targets.append(self.find_target(path))
        return targets

    def find_target(self, repo_path: str) -> TargetBranch:
        pool = Pool(repo_path, home())
        pool.repo.require()
        # A built-in agent stands in for the configured agent, which may be unknown. The target is the same.
        resolved = self.config.resolve(Task("", "", repo=repo_path, agent=agent_types.BUILT_IN[0]))
        branch = resolved.target or pool.repo.current_branch()
        if not branch:
            raise MdfleetError(f"{repo_path} has no branch checked out", "Name one: mdfleet config set target=BRANCH")
        queue = self.board.layout.root if self.board else None
        return TargetBranch(branch, pool.repo.require_branch(branch), pool, resolved.settings, queue)

    @cached_property
    def task_settings(self) -> list[ResolvedSettings]:
        """The resolved settings of each valid task in the queue."""
        if self.load_error:
            return []
        return self._resolve_valid(task_file.task for task_file in self.scan.task_files.values() if not task_file.error)

    @cached_property
    def blank_tasks(self) -> list[Task]:
        """An empty task for each repository and each lane. Resolving them shows what future tasks would get."""
        if self.load_error:
            return [Task("", "", agent=name) for name in agent_types.BUILT_IN if shutil.which(name)]
        tasks = [Task("", "")]
        tasks += [Task("", "", repo=path) for path in self.config.settings.repos]
        tasks += [Task("", "", lane=name) for name in self.config.lanes]
        return tasks

    @cached_property
    def settings_in_use(self) -> list[ResolvedSettings]:
        """What tasks run with, both on their own agents and on those in `escalate` and `reviewer`."""
        in_use = self._resolve_valid(self.blank_tasks) + self.task_settings
        others = []
        for resolved in in_use:
            for name in filter(None, [*resolved.escalate, resolved.reviewer]):
                agent, model = resolved.agent_named(name)
                others.append(replace(resolved, agent=agent, model=model))
        return in_use + others

    @cached_property
    def accounts(self) -> list[Assignment]:
        """Each account of each agent that is in use, is a fallback, or has a table in the settings."""
        agents = self.config.settings.agents
        configured = [Task("", "", agent=name) for name in agents if agents[name] != AgentSettings(name, name)]
        accounts = {}
        for resolved in self.settings_in_use + self._resolve_valid(configured):
            for choice in choices(resolved):
                accounts[choice.key] = replace(choice, model=None)
        return list(accounts.values())

    @cached_property
    def sandbox(self) -> support.Support | support.SandboxUnavailable:
        """What this machine's sandbox can do, or why it does not start. The doctor never makes `$MDFLEET_HOME`."""
        is_usable = home().is_dir() and os.access(home(), os.W_OK)
        try:
            return support.probe(home() if is_usable else self.scratch)
        except support.SandboxUnavailable as error:
            return error

    def run_environment(self, account: Assignment) -> dict[str, str]:
        """The environment that a run on this account would get."""
        # The `mdfleet` launcher is written to the scratch folder, because a supervisor may be using the queue's.
        layout = Layout(self.scratch)
        layout.launcher = self.scratch / "bin/mdfleet"
        env = environment.for_agent(layout, account.agent, account.account, {})
        if self.board:
            for name in environment.forge_token_variables(self.board.layout):
                if name not in {**account.agent.env, **account.account.env}:
                    env.pop(name, None)
        return env

    def _resolve_valid(self, tasks: Iterable[Task]) -> list[ResolvedSettings]:
        resolved = []
        for task in tasks:
            with contextlib.suppress(BadInput):  # The agents topic or the queue topic reports the error.
                resolved.append(self.config.resolve(task))
        return resolved
