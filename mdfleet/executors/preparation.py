"""Prepares a worktree for commands: applies `copy` and `link`, isolates its environment, and runs `setup`."""

from __future__ import annotations

from dataclasses import dataclass, replace

from mdfleet.config.settings import Settings
from mdfleet.executors.shell import Shell
from mdfleet.git.private_git import PrivateGit
from mdfleet.git.provision import provision
from mdfleet.git.worktree import Worktree
from mdfleet.isolation.isolation import Isolation
from mdfleet.system.process import ProcessResult


@dataclass(frozen=True)
class PreparedWorktree:
    shell: Shell  # This shell runs commands in the worktree's own environment.
    isolation: Isolation
    failed_setup: ProcessResult | None


def prepare_worktree(worktree: Worktree, settings: Settings, shell: Shell, strict: bool) -> PreparedWorktree:
    """Prepare the worktree, and run `setup` in `shell` if that is needed. `provision` explains `strict`."""
    isolation = Isolation(worktree, settings)
    private_git = PrivateGit(worktree)
    if strict:
        private_git.forget()
    shell = replace(shell, isolation=isolation, private_git=private_git)
    if not isolation.overlays.are_current:
        # `setup` must run again, because the packages that it installed are deleted along with the old overlay.
        worktree.update_slot(stamp="")

    def run_setup(command: str) -> ProcessResult:
        isolation.overlays.make(before_setup=True)
        return shell.run("setup", command)

    failed_setup = provision(worktree, settings, run_setup, strict)
    isolation.overlays.make()
    return PreparedWorktree(shell, isolation, failed_setup)
