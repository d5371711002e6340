"""Running jobs on this machine, one at a time, in a worktree that no agent has used."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from mdfleet.checks import git_hooks
from mdfleet.checks.runner import Job, JobResult
from mdfleet.config.layout import Layout
from mdfleet.config.settings import Settings
from mdfleet.executors.preparation import Ready, prepare
from mdfleet.executors.shell import Shell, Stopped
from mdfleet.git.worktree import Worktree
from mdfleet.model.needs import Needs
from mdfleet.system import ports, resources
from mdfleet.system.process import Ended


@dataclass(frozen=True)
class LocalRunner:
    layout: Layout
    settings: Settings
    worktree: Worktree
    registry: Path | None = None  # of its processes, if they are not the supervisor's

    def room(self, needs: Needs) -> int:
        return 0  # the agents need this machine too

    def run(self, job: Job, should_stop: Callable[[], bool]) -> JobResult:
        layout, units = self.layout, self.settings.resources
        wanted = {name: (amount, units[name]) for name, amount in job.needs.items() if units.get(name)}
        with resources.lend(layout.home / "resources", wanted, should_stop) as lent:
            if lent is None:
                raise Stopped
            with self._shell({**lent, **job.env}, should_stop) as shell:
                return self._run(job, shell)

    def run_hooks(
        self, task_id: str, commit: str, message: str, should_stop: Callable[[], bool]
    ) -> git_hooks.Accepted | git_hooks.Refused:
        """Show the repository's hooks the difference that `commit` makes to its parent."""
        with self._shell({}, should_stop) as shell:
            ready = self._prepare(commit, replace(shell, tasks=[task_id]))
            if ready.failed_setup:
                return git_hooks.Refused("setup", ready.failed_setup)
            return git_hooks.run(self.worktree, ready.shell, commit, message)

    @contextlib.contextmanager
    def _shell(self, env: Mapping[str, str], should_stop: Callable[[], bool]) -> Iterator[Shell]:
        with ports.lend(self.layout.ports) as port:
            env = {**env, "MDFLEET_PORT": str(port)}
            yield Shell(
                self.layout, (), self.worktree.path, env, self.settings.check_timeout, should_stop, self.registry
            )

    def _prepare(self, commit: str, shell: Shell) -> Ready:
        self.worktree.reset(commit)
        return prepare(self.worktree, self.settings, shell, strict=True)

    def _run(self, job: Job, shell: Shell) -> JobResult:
        ends: list[Ended] = []
        leaks: list[str] = []
        if job.listener:
            job.listener.begin()
        for command in job.commands:
            if not ends or self.worktree.modified():  # as by a formatter in the last check
                ready = self._prepare(job.commit, replace(shell, tasks=command.tasks))
                if ready.failed_setup:
                    return JobResult((ready.failed_setup,), in_setup=True)
            own = replace(ready.shell, tasks=command.tasks, timeout=command.timeout or shell.timeout)
            ends.append(own.run(command.label, command.text, job.listener.hear if job.listener else None))
            leaks += ready.isolation.leaks([self.settings.setup or "", command.text])
            if not ends[-1].ok:
                break
        return JobResult(tuple(ends), leaks=tuple(dict.fromkeys(leaks)))
