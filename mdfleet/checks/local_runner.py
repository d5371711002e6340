"""Runs jobs on this machine, one at a time, in a worktree that no agent has used."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from mdfleet.checks import git_hooks
from mdfleet.checks.runner import Job, JobResult, Outputs
from mdfleet.config.layout import Layout
from mdfleet.config.settings import Settings
from mdfleet.executors.preparation import PreparedWorktree, prepare_worktree
from mdfleet.executors.registry import executor_for
from mdfleet.executors.shell import Shell, Stopped
from mdfleet.git.worktree import Worktree
from mdfleet.model.needs import Needs
from mdfleet.sandbox.view import Access
from mdfleet.system import ports, resources
from mdfleet.system.process import ProcessResult
from mdfleet.system.written_files import Manifest, WrittenFiles


@dataclass(frozen=True)
class LocalRunner:
    layout: Layout
    settings: Settings
    worktree: Worktree
    registry: Path | None = None  # See `executor_for`.

    def spare_capacity(self, needs: Needs) -> int:
        return 0  # Only `max_checks` runs jobs side by side here, because the agents need this machine too.

    def run(self, job: Job, should_stop: Callable[[], bool]) -> JobResult:
        units = self.settings.resources
        wanted = {name: (amount, units[name]) for name, amount in job.needs.items() if units.get(name)}
        with resources.reserve(self.layout.home / "resources", wanted, should_stop) as variables:
            if variables is None:
                raise Stopped
            with self._shell({**variables, **job.env}, should_stop) as shell:
                return self._run_commands(job, shell)

    def run_hooks(
        self, task_id: str, commit: str, message: str, should_stop: Callable[[], bool]
    ) -> git_hooks.Accepted | git_hooks.Refused:
        """Run the repository's hooks on the changes from the commit's parent to the commit."""
        with self._shell({}, should_stop) as shell:
            prepared = self._check_out(commit, replace(shell, tasks=[task_id]))
            if prepared.failed_setup:
                return git_hooks.Refused("setup", prepared.failed_setup)
            return git_hooks.run(self.worktree, prepared.shell, prepared.isolation, commit, message)

    @contextlib.contextmanager
    def _shell(self, env: Mapping[str, str], should_stop: Callable[[], bool]) -> Iterator[Shell]:
        with self.worktree.use_lock, ports.reserve_block(self.layout.ports) as port:
            yield Shell(
                self.layout,
                executor_for(self.layout, self.registry),
                tasks=(),
                cwd=self.worktree.path,
                env={**env, "MDFLEET_PORT": str(port)},
                timeout=self.settings.check_timeout,
                should_stop=should_stop,
                access=Access(network=self.settings.check_network),
            )

    def _check_out(self, commit: str, shell: Shell) -> PreparedWorktree:
        self.worktree.reset(commit)
        # Many checked commits never land. If a gc had taken a part of one, this log would make every later gc fail.
        (self.worktree.admin / "logs/HEAD").unlink(missing_ok=True)
        return prepare_worktree(self.worktree, self.settings, shell, strict=True)

    def _run_commands(self, job: Job, shell: Shell) -> JobResult:
        results: list[ProcessResult] = []
        leaks: list[str] = []
        on_line = None
        manifest = None
        if job.listener:
            job.listener.begin()
            on_line = job.listener.on_line
        for command in job.commands:
            # The previous command may have been a formatter, and each command must see the commit unchanged.
            if not results or self.worktree.modified():
                prepared = self._check_out(job.commit, replace(shell, tasks=command.tasks))
                if prepared.failed_setup:
                    return JobResult((prepared.failed_setup,), in_setup=True)
            command_shell = replace(prepared.shell, tasks=command.tasks, timeout=command.timeout or shell.timeout)
            command_shell = replace(command_shell, access=replace(shell.access, sees_hidden=command.sees_hidden))
            written = None
            if job.outputs and command is job.commands[-1]:
                written = WrittenFiles(self.worktree.path, job.outputs.patterns)
            result = command_shell.run(command.label, command.text, on_line)
            results.append(result)
            leaks += prepared.isolation.leaks([self.settings.setup or "", command.text])
            if not result.ok:
                break
            if job.outputs and written:
                manifest = _take_outputs(written, job.outputs)
        return JobResult(tuple(results), leaks=tuple(dict.fromkeys(leaks)), manifest=manifest)


def _take_outputs(written: WrittenFiles, outputs: Outputs) -> Manifest:
    manifest = written.select(outputs.limit)
    for name in manifest.sizes:
        written.move(name, outputs.destination / name)
    return manifest
