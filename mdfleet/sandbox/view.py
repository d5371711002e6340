"""All that one sandboxed process sees. Start reading the package here."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mdfleet.agents import permissions
from mdfleet.agents.protocol import Storage
from mdfleet.config.layout import Layout
from mdfleet.config.settings import Settings
from mdfleet.git.worktree import Worktree
from mdfleet.sandbox import agent_storage, caches, git_logins, machine, mounts, secrets, support
from mdfleet.sandbox.layers import Layer, LayerStore
from mdfleet.sandbox.mounts import Mount
from mdfleet.sandbox.project import Project
from mdfleet.store.run_folder import RunFolder

Env = Mapping[str, str]

BUILD_FOLDER = Path("/run/mdfleet/build")  # This takes the build output that the user's settings send elsewhere.
_ENVIRONMENT_VARIABLES = ("VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT")


@dataclass(frozen=True)
class Access:
    """What one process gets besides the project. Without a sandbox, this has no effect."""

    network: bool = True
    sees_hidden: bool = False  # Whether what `hide` names is shown, as it is to an experiment's holdout.
    # The others are for an agent.
    run: RunFolder | None = None
    storage: Storage = field(default_factory=Storage)
    allow: Sequence[str] = ()  # This adds to the `allow` of the settings.
    variables: Collection[str] = ()  # These are the account's own, so they are kept even if they hold credentials.


class View:
    """The sandbox of one worktree. Creating it raises SandboxUnavailable if the machine has no sandbox."""

    def __init__(self, layout: Layout, worktree: Worktree, settings: Settings, for_checks: bool) -> None:
        self.support = support.probe(layout.home)
        self.project = Project(layout, worktree, settings, self.support, for_checks)
        self.store = LayerStore(worktree)
        self.worktree = worktree
        self.settings = settings
        self._layout = layout
        self._outer_layers_by_env: dict[tuple[str | None, ...], list[Layer]] = {}

    def layers(self, env: Env) -> list[Layer]:
        return [*self.project.layers, *self._outer_layers(env)]

    def writable_folders(self, env: Env) -> list[Path]:
        """List the folders in which a cache could be written to."""
        layered = [layer.destination for layer in self._outer_layers(env)]
        return [self.project.checkout, caches.user_cache(env), *layered, *self._allowed(env, Access())]

    def mounts(self, argv: Sequence[str], env: Env, access: Access, logins: Sequence[Path]) -> list[Mount]:
        """`logins` are the files of all accounts. Of two mounts on one path the later is used, so the order matters."""
        allowed = self._allowed(env, access)
        hidden = [*secrets.credential_paths(env), *logins, *self.project.secrets()]
        hidden += git_logins.paths(self._layout, self.worktree.repo)
        revealed = self._revealed(access, hidden)
        hidden = [path for path in hidden if path not in (*allowed, *revealed)]
        named = []
        if not access.sees_hidden:
            named = secrets.named_paths(self.settings.hide, self.project.checkout)
        own_files = secrets.existing([self._layout.home, self._layout.root, self.worktree.repo.common_dir])
        own_files = [path for path in own_files if not path.is_relative_to(self.project.checkout)]

        account = []
        if access.run:
            account = agent_storage.mounts_for(access.storage, self.support, access.run.scratch, logins)

        found = [
            *machine.mounts_for(env, self.project.checkout, [*argv, self._layout.home]),
            *self._caches(env),
            *self._masks([*hidden, *own_files]),
            *account,
            *self.project.mounts([*hidden, *named]),
            *map(mounts.read_only, revealed),
            *[mounts.writable(path) for path in allowed if path not in (*own_files, self.project.checkout)],
            *self._masks(named),
            mounts.writable(_made(self.worktree.private / "sandbox-build"), BUILD_FOLDER),
        ]
        if env.get("XDG_RUNTIME_DIR", "").startswith("/run/"):
            found.append(mounts.temporary(Path(env["XDG_RUNTIME_DIR"])))
        if access.run:
            found += self._run_folder(access.run)
        return found

    def _outer_layers(self, env: Env) -> list[Layer]:
        """Return the layers on package caches, and on a Python environment that is outside the checkout."""
        key = tuple(map(env.get, ("HOME", "XDG_CACHE_HOME", *_ENVIRONMENT_VARIABLES)))
        if key not in self._outer_layers_by_env:
            self._outer_layers_by_env[key] = self._find_outer_layers(env)
        return self._outer_layers_by_env[key]

    def _find_outer_layers(self, env: Env) -> list[Layer]:
        caches.user_cache(env).mkdir(parents=True, exist_ok=True)
        named = [Path(env[name]) for name in _ENVIRONMENT_VARIABLES if env.get(name, "").startswith("/")]
        folders = secrets.existing([*caches.folders(env), *named])
        layers = []
        for folder in folders:
            is_nested = any(parent in folders for parent in folder.parents)
            overlaps = folder.is_relative_to(self.project.checkout) or self._layout.home.is_relative_to(folder)
            if not is_nested and not overlaps and self.support.can_overlay(folder):
                layers.append(self.store.outside(folder))
        return layers

    def _caches(self, env: Env) -> list[Mount]:
        """Without an overlay, a folder of the worktree's covers the user's cache, but for an environment in it."""
        user_cache = caches.user_cache(env)
        layers = self._outer_layers(env)
        found = [self.store.mount(layer) for layer in layers]
        if user_cache not in [layer.destination for layer in layers]:
            found.append(mounts.writable(_made(self.worktree.sandbox / "cache"), user_cache))
            environments = secrets.existing(Path(env[name]) for name in _ENVIRONMENT_VARIABLES if env.get(name))
            found += [mounts.read_only(folder) for folder in environments if folder.is_relative_to(user_cache)]
        return found

    def _allowed(self, env: Env, access: Access) -> list[Path]:
        """A cache stays copy-on-write even if `allow` names it, so that no run can put code in the user's cache."""
        paths = secrets.existing(map(Path, permissions.allowed_paths(self._allow_entries(access), env)))
        layered = [layer.destination for layer in self._outer_layers(env)]
        return [path for path in paths if not any(map(path.is_relative_to, layered))]

    def _revealed(self, access: Access, hidden: Sequence[Path]) -> list[Path]:
        """List what `allow` names among the hidden paths. A file such as `~/.netrc` is shown, but stays read-only."""
        entries = map(os.path.expanduser, self._allow_entries(access))
        paths = secrets.existing(Path(entry) for entry in entries if os.path.isabs(entry))
        return [path for path in paths if any(map(path.is_relative_to, hidden))]

    def _allow_entries(self, access: Access) -> list[str]:
        return [secrets.with_variables_expanded(entry) for entry in [*self.settings.allow, *access.allow]]

    def _masks(self, hidden: Sequence[Path]) -> list[Mount]:
        empty_file = self.worktree.sandbox / "empty"
        empty_file.touch()
        return [mounts.mask(original, place, empty_file) for place, original in self.project.places_of(hidden)]

    def _run_folder(self, run: RunFolder) -> list[Mount]:
        """mdfleet writes to the read-only folders from outside, so the run must not be able to put links there."""
        run.attachments.mkdir(exist_ok=True)
        return [
            mounts.read_only(self._layout.launcher.parent),
            mounts.writable(run.path),
            mounts.read_only(run.private),
            mounts.read_only(run.attachments),
            mounts.writable(run.outbox),
            mounts.writable(run.scratch),
        ]


def _made(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    return folder
