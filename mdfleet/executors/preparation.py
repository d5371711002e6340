"""Making a worktree ready for commands: `copy`, `link`, an environment of its own, and `setup`."""

from __future__ import annotations

from dataclasses import dataclass, replace

from mdfleet.config.settings import Settings
from mdfleet.executors.shell import Shell
from mdfleet.git.provision import provision
from mdfleet.git.worktree import Worktree
from mdfleet.isolation.isolation import Isolation
from mdfleet.system.process import Ended


@dataclass(frozen=True)
class Ready:
    shell: Shell  # runs commands in the worktree's own environment
    isolation: Isolation
    failed_setup: Ended | None


def prepare(worktree: Worktree, settings: Settings, shell: Shell, strict: bool) -> Ready:
    """For `strict`, see `provision`."""
    isolation = Isolation(worktree, settings)
    shell = replace(shell, isolation=isolation)
    if not isolation.pythons.are_current:  # what `setup` installed goes with the old overlay
        worktree.note(stamp="")

    def run_setup(command: str) -> Ended:
        isolation.pythons.make(before_setup=True)
        return shell.run("setup", command)

    failed = provision(worktree, settings, run_setup, strict)
    isolation.pythons.make()
    return Ready(shell, isolation, failed)
