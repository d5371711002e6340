"""What is examined: the queue if there is one, and the repositories and agents that it would use."""

from __future__ import annotations

import contextlib
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from mdfleet.board import locate
from mdfleet.board.board import Board
from mdfleet.board.layout import Layout, home
from mdfleet.board.reader import Scan
from mdfleet.errors import BadInput, MdfleetError
from mdfleet.repo import copies
from mdfleet.repo.pool import Pool
from mdfleet.supervisor import environment
from mdfleet.supervisor.rations import Assignment, choices
from mdfleet.tasks import agent_types, settings
from mdfleet.tasks.settings import AgentSettings, Settings
from mdfleet.tasks.task import Task
from mdfleet.tasks.terms import Config, Terms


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
        entries = (entry.split("\t", 1) for entry in self.pool.repo.git.fields("ls-tree", "-r", "-z", self.tip))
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
            self.config = self.board.config()
        except MdfleetError as error:
            self.trouble = error
            project = locate.project_of(self.board.layout.root.parent if self.board else Path.cwd())
            self.config = Config(settings.parse(""), {}, str(project) if project else None)
        self.scan = self.board.scan() if self.board else Scan()

    @cached_property
    def repos(self) -> list[str]:
        named = [self.config.project, *self.config.settings.repos, *(terms.repo for terms in self.task_terms)]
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
        terms = self.config.terms(Task("", "", repo=repo, agent=agent_types.BUILT_IN[0]))
        if not (target := terms.target or pool.repo.current_branch()):
            raise MdfleetError(f"{repo} has no branch checked out", "Name one: mdfleet config set target=BRANCH")
        return Site(pool, terms.settings, target, pool.repo.tip(target))

    @cached_property
    def task_terms(self) -> list[Terms]:
        readable = (entry.task for entry in self.scan.entries.values() if not entry.error and not self.trouble)
        return list(self._terms(*readable))

    @cached_property
    def defaults(self) -> list[Task]:
        """A blank task for each repository and each lane."""
        if self.trouble:
            return [Task("", "", agent=name) for name in agent_types.BUILT_IN if shutil.which(name)]
        blanks = [Task("", ""), *(Task("", "", repo=repo) for repo in self.config.settings.repos)]
        return blanks + [Task("", "", lane=name) for name in self.config.lanes]

    @cached_property
    def in_use(self) -> list[Terms]:
        return [*self._terms(*self.defaults), *self.task_terms]

    @cached_property
    def accounts(self) -> list[Assignment]:
        """Each account of each agent that is in use, is a fallback, or has a table in the settings."""
        agents = self.config.settings.agents
        tables = (Task("", "", agent=name) for name in agents if agents[name] != AgentSettings(name, name))
        offered = (choice for terms in [*self.in_use, *self._terms(*tables)] for choice in choices(terms))
        return list({choice.key: replace(choice, model=None) for choice in offered}.values())

    def environment(self, account: Assignment) -> dict[str, str]:
        """What a run would get. The launcher goes to our own folder, since a supervisor may be using the queue's."""
        layout = Layout(self.scratch)
        layout.away = self.scratch
        return environment.for_agent(layout, account.env, {})

    def _terms(self, *tasks: Task) -> Iterator[Terms]:
        for task in tasks:
            with contextlib.suppress(BadInput):  # told among the findings on agents and on task files
                yield self.config.terms(task)
