"""What is examined: the queue if there is one, and the repositories and agents that it would use."""

from __future__ import annotations

import contextlib
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from mdfleet.budgets.assignment import Assignment, choices
from mdfleet.config import agent_types, locate, settings
from mdfleet.config.layout import Layout, home
from mdfleet.config.loader import load_config
from mdfleet.config.resolved import Config, ResolvedSettings
from mdfleet.config.settings import AgentSettings, Settings
from mdfleet.errors import BadInput, MdfleetError
from mdfleet.executors import environment
from mdfleet.git import copies
from mdfleet.git.pool import Pool
from mdfleet.model.task import Task
from mdfleet.store.board import Board
from mdfleet.store.reader import Scan


@dataclass(frozen=True)
class Site:
    """A repository whose target has a commit, with the settings that hold there."""

    pool: Pool
    settings: Settings
    target: str
    tip: str

    @cached_property
    def tree(self) -> dict[str, tuple[str, str]]:
        """The mode and blob of each file on the target."""
        entries = (task_file.split("\t", 1) for task_file in self.pool.repo.git.fields("ls-tree", "-r", "-z", self.tip))
        return {path: (about.split()[0], about.split()[2]) for about, path in entries}

    @cached_property
    def copied(self) -> list[str]:
        """The files that `copy` names."""
        named = copies.files_named_by(self.pool.repo, self.settings.copy)
        return [path for path in named if path not in self.tree]


class Subject:
    """With no queue, or no settings that can be read, it stands for the current repository and the installed agents."""

    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch
        self.board: Board | None = None
        self.trouble: MdfleetError | None = None
        try:
            self.board = Board(locate.find(None))
            self.config = load_config(self.board.layout)
        except MdfleetError as error:
            self.trouble = error
            project = locate.project_of(self.board.layout.root.parent if self.board else Path.cwd())
            self.config = Config(settings.parse(""), {}, str(project) if project else None)
        self.scan = self.board.scan() if self.board else Scan()

    @cached_property
    def repos(self) -> list[str]:
        named = [self.config.project, *self.config.settings.repos, *(resolved.repo for resolved in self.task_terms)]
        return list(dict.fromkeys(filter(None, named)))

    @cached_property
    def sites(self) -> list[Site]:
        found = []
        for repo in self.repos:
            with contextlib.suppress(MdfleetError):  # told among git's findings
                found.append(self.site(repo))
        return found

    def site(self, repo: str) -> Site:
        pool = Pool(repo, home())
        pool.repo.require()
        # Any agent will do to learn the repository's own terms, and the one that is set may be unknown.
        resolved = self.config.resolve(Task("", "", repo=repo, agent=agent_types.BUILT_IN[0]))
        if not (target := resolved.target or pool.repo.current_branch()):
            raise MdfleetError(f"{repo} has no branch checked out", "Name one: mdfleet config set target=BRANCH")
        return Site(pool, resolved.settings, target, pool.repo.tip(target))

    @cached_property
    def task_terms(self) -> list[ResolvedSettings]:
        readable = (
            task_file.task for task_file in self.scan.entries.values() if not task_file.error and not self.trouble
        )
        return list(self._resolved(*readable))

    @cached_property
    def defaults(self) -> list[Task]:
        """A blank task for each repository and each lane."""
        if self.trouble:
            return [Task("", "", agent=name) for name in agent_types.BUILT_IN if shutil.which(name)]
        blanks = [Task("", ""), *(Task("", "", repo=repo) for repo in self.config.settings.repos)]
        return blanks + [Task("", "", lane=name) for name in self.config.lanes]

    @cached_property
    def in_use(self) -> list[ResolvedSettings]:
        return [*self._resolved(*self.defaults), *self.task_terms]

    @cached_property
    def accounts(self) -> list[Assignment]:
        """Each account of each agent that is in use, is a fallback, or has a table in the settings."""
        agents = self.config.settings.agents
        tables = (Task("", "", agent=name) for name in agents if agents[name] != AgentSettings(name, name))
        offered = (choice for resolved in [*self.in_use, *self._resolved(*tables)] for choice in choices(resolved))
        return list({choice.key: replace(choice, model=None) for choice in offered}.values())

    def environment(self, account: Assignment) -> dict[str, str]:
        """What a run would get. The launcher goes to our own folder, since a supervisor may be using the queue's."""
        layout = Layout(self.scratch)
        layout.state_dir = self.scratch
        return environment.for_agent(layout, account.env, {})

    def _resolved(self, *tasks: Task) -> Iterator[ResolvedSettings]:
        for task in tasks:
            with contextlib.suppress(BadInput):  # told among the findings on agents and on task files
                yield self.config.resolve(task)
