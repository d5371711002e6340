"""Noticing the git commands that an agent aims at the user's own checkout, which no worktree can prevent.

The run gets a global git config of its own. That file includes the user's, and takes the writes of `git config
--global`. In the user's checkouts only, it also marks the run's commands in git's trace and in the reflogs.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from mdfleet.git import config_file, trace
from mdfleet.git.checkout_changes import Change, CheckoutChanges, CheckoutState
from mdfleet.git.config_file import Setting
from mdfleet.git.pool import Pool
from mdfleet.git.private_git import UsersGit
from mdfleet.store.run_folder import RunFolder
from mdfleet.system import files

# The state from before such a command is needed to undo it.
_OVERWRITES = ("config", "remote", "stash")


@dataclass(frozen=True)
class _Start:
    """What a supervisor that takes over after a crash needs to know. The field names are the keys of the file."""

    email: str
    before: CheckoutState


class CheckoutWatch:
    """Watches one run. Its files are in the run folder."""

    def __init__(self, pool: Pool, folder: RunFolder) -> None:
        self._pool = pool
        self._repo = pool.repo
        self._folder = folder.git
        self._start_file = self._folder / "start.json"
        self._trace = trace.Trace(self._folder / "trace")
        self._email = f"run-{os.urandom(4).hex()}@mdfleet.invalid"
        self._signatures: list[files.Signature | None] = []
        self._inspected = 0

    def forget_earlier_run(self) -> None:
        files.remove(self._folder)

    def start(self, env: Mapping[str, str], users: UsersGit) -> dict[str, str]:
        """Begin to watch. Return the environment that the agent must be given in place of `env`."""
        self._folder.mkdir()
        self._signatures = self._read_signatures()
        self._remember(CheckoutState.from_listings(self._repo, users.refs, users.settings))
        env = dict(env)
        config = [Setting("include.path", path) for path in config_file.global_files(env)]
        if "GIT_COMMITTER_EMAIL" in env:  # As a variable, it would win over the mark.
            config.append(Setting("committer.email", env.pop("GIT_COMMITTER_EMAIL")))
        marks = self._folder / "marks"
        for git_dir in self._users_git_dirs():
            pattern = re.sub(r"[*?\[\\]", r"\\\g<0>", str(git_dir))
            config.append(Setting(f"includeif.gitdir:{pattern}.path", str(marks)))
        mark_settings = [
            Setting(trace.MARK, "true"),
            Setting("committer.email", self._email),
            Setting("core.logallrefupdates", "true"),  # A bare repository keeps no reflogs by default.
        ]
        marks.write_bytes(os.fsencode(config_file.render(mark_settings)))
        (self._folder / "config").write_bytes(os.fsencode(config_file.render(config)))
        return {**env, "GIT_CONFIG_GLOBAL": str(self._folder / "config"), **trace.variables(self._folder / "trace")}

    def poll(self) -> bool:
        """Return whether the run has changed the checkout, and should be stopped before it does more."""
        if not self._signatures:  # The watch was never started, because the run's sandbox hides the checkout.
            return False
        if self._signatures != self._read_signatures():
            self._signatures = self._read_signatures()
            self._remember(CheckoutState.of(self._repo))
        self._trace.read()
        # An agent that has stashed is likely to pop again, and is left to do so.
        finished = [command for command in self._trace.marked if command.succeeded_at and command.outermost != "stash"]
        if len(finished) == self._inspected:
            return False
        self._inspected = len(finished)
        return bool(self.changes())

    def changes(self) -> list[Change]:
        """List what the run has changed in the checkout, and not undone."""
        self._trace.read()
        if not self._trace.marked:
            return []
        start = files.read_typed_json(self._start_file, _Start)
        if start is None:
            return []
        return CheckoutChanges(self._repo, start.before, self._trace.marked, start.email).find()

    def _remember(self, state: CheckoutState) -> None:
        """Take in the user's latest config and stash, unless the run may be what changed them."""
        self._trace.read()
        if any(command.name in _OVERWRITES for command in self._trace.marked):
            return
        earlier = files.read_typed_json(self._start_file, _Start)
        if earlier:
            state = replace(earlier.before, config=state.config, stash=state.stash)
        files.atomic_write(self._start_file, json.dumps(_Start(self._email, state), default=vars), durable=False)

    def _read_signatures(self) -> list[files.Signature | None]:
        return [files.signature(self._repo.common_dir / name) for name in ("config", "logs/refs/stash")]

    def _users_git_dirs(self) -> list[Path]:
        return [self._repo.common_dir, *self._pool.others_admin_folders()]
