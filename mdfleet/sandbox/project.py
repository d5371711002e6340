"""The project as a sandbox shows it: the worktree at the checkout's path, with the checkout's ignored folders in it."""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from mdfleet.config.layout import Layout
from mdfleet.config.settings import Settings
from mdfleet.git import admin_folder, sandbox_git
from mdfleet.git.command import nul_separated, split_nul
from mdfleet.git.worktree import Worktree
from mdfleet.sandbox import ignored_folders, mounts, secrets
from mdfleet.sandbox.layers import Layer, LayerStore
from mdfleet.sandbox.mounts import Mount
from mdfleet.sandbox.support import Support
from mdfleet.system import files
from mdfleet.system.folders import make_real
from mdfleet.toolchains.conventions import is_virtualenv, makes_virtualenv

LINKED = Path("/run/mdfleet/linked")  # The symlinks of `link` lead here, since the checkout's own path is taken.

_MAX_COPIED_FILES = 500
_MAX_COPIED_BYTES = 2 * 1024**2


class Project:
    """Decides how each ignored folder is shown. `for_checks` leaves out what was built from the user's own files."""

    def __init__(
        self, layout: Layout, worktree: Worktree, settings: Settings, support: Support, for_checks: bool
    ) -> None:
        self.checkout = worktree.repo.root
        self.layers: list[Layer] = []
        self.symlinks: list[str] = []  # These lead back to the project, and are provided as if `copy` named them.
        self._worktree = worktree
        self._settings = settings
        self._support = support
        self._read_only: list[Layer] = []
        self._copied: list[Layer] = []

        never = [layout.root]
        if not self.checkout.is_relative_to(layout.home):
            never.append(layout.home)
        folders = ignored_folders.find(worktree.repo, settings.link, never)
        # A linked folder that has tracked files too gets a symlink for each of the others, as without a sandbox.
        self.link = tuple(path for path in settings.link if not _is_within(path, folders))
        for path in self.link:
            if (self.checkout / path).is_dir():
                self._show(LayerStore(worktree).outside((self.checkout / path).resolve(), LINKED / path))
        for path in folders:
            if not _is_within(path, self.link):
                self._choose(path, for_checks)

    def prepare(self) -> None:
        """Make the folders in the worktree. They are deleted again when it is reset."""
        worktree = self._worktree
        own = {layer.upper: layer for layer in self._shown() if layer.upper.is_relative_to(worktree.path)}
        names = {str(folder.relative_to(worktree.path)) for folder in [*own, *(layer.upper for layer in self._copied)]}
        if worktree.sandbox_writes.exists():  # This task has been here before.
            names.update(worktree.slot.shown)
        worktree.update_slot(sandboxed=True, shown=sorted(names))

        copies = [layer for layer in self._copied if not os.path.lexists(layer.upper)]
        empty = [layer for layer in [*own.values(), *copies] if make_real(layer.upper) and _is_empty(layer.upper)]
        for layer in copies:
            if layer in empty:
                with contextlib.suppress(OSError):  # The user may be building at this moment.
                    shutil.copytree(layer.source, layer.upper, symlinks=True, ignore=_secret_names, dirs_exist_ok=True)
        self._keep_ignored([layer.upper for layer in empty if not ignored_folders.ignores_itself(layer.source)])

    def mounts(self, hidden: Sequence[Path]) -> list[Mount]:
        """Git's folder must have been handed out. A folder that is `hidden` is not shown."""
        worktree = self._worktree
        git = worktree.sandbox_git
        found = [
            mounts.writable(worktree.path, self.checkout),
            mounts.symlink(self.checkout, worktree.path),
            mounts.writable(git.folder, sandbox_git.MOUNT_POINT),
        ]
        found += [mounts.read_only(folder, place) for place, folder in git.borrowed().items()]
        found += [mounts.read_only(file, self.checkout / path) for path, file in git.git_files().items()]
        # Hooks often reach the project's scripts by a path that starts at the git folder.
        for name in set(os.listdir(worktree.path)) - {".git"}:
            found.append(mounts.symlink(self.checkout / name, sandbox_git.MOUNT_POINT.parent / name))

        for layer in self._visible(hidden):
            if layer in self._read_only:
                found.append(mounts.read_only(layer.source, layer.destination))
            else:
                found.append(LayerStore(worktree).mount(layer))
        return found

    def secrets(self) -> list[Path]:
        """List what looks secret at the top of the folders that are shown, and is not named in `copy`."""
        found = []
        for layer in self._shown():
            if not ignored_folders.holds_dependencies(layer.source):
                names = _secret_names(str(layer.source), files.list_folder(layer.source))
                found += [layer.source / name for name in names if not self._is_copied(layer.upper / name)]
        return [*(path for path in found if not is_virtualenv(path)), *self._users_worktrees()]

    def places_of(self, hidden: Sequence[Path]) -> Iterator[tuple[Path, Path]]:
        """Yield each place at which a hidden path would be seen, with the file or folder that would be seen there."""
        layers = self._visible(hidden)
        for path in hidden:
            for layer in layers:
                if path.is_relative_to(layer.source):
                    yield layer.destination / path.relative_to(layer.source), path
            if not path.is_relative_to(self.checkout):
                yield path, path
                continue
            own = self._worktree.path / path.relative_to(self.checkout)
            if path != self.checkout and own.exists() and own.resolve() == own:
                yield path, own

    def _choose(self, path: str, for_checks: bool) -> None:
        layer = Layer((self.checkout / path).resolve(), self.checkout / path, self._worktree.path / path)
        leads_to_project = layer.source.is_relative_to(self.checkout) or self.checkout.is_relative_to(layer.source)
        if layer.destination.is_symlink() and leads_to_project:
            self.symlinks.append(path)  # An overlay would show the user's files, and not the worktree's.
        elif path.endswith(".egg-info") and _is_small(layer.source):
            self._copied.append(layer)
        elif path in self._settings.link or not ignored_folders.is_build_output(self.checkout, path):
            self._show(layer)
        elif for_checks:
            return  # A check that ran the user's build would not be testing the commit.
        elif _is_small(layer.source) and not self._holds_hidden(layer.source):
            self._copied.append(layer)  # Builds often begin by deleting their output, and a mount cannot be deleted.
        elif self._support.can_overlay(layer.source):
            self.layers.append(layer)

    def _show(self, layer: Layer) -> None:
        setup = self._settings.setup or ""
        if is_virtualenv(layer.source):
            is_made_by_setup = makes_virtualenv(setup)
        else:
            is_made_by_setup = bool(setup) and ignored_folders.holds_dependencies(layer.destination)
        if self._support.can_overlay(layer.source) and not self._worktree.path.is_relative_to(layer.source):
            self.layers.append(layer)
        elif not is_made_by_setup or layer.destination.is_relative_to(LINKED):
            self._read_only.append(layer)

    def _users_worktrees(self) -> list[Path]:
        """People keep worktrees in an ignored folder, each with its own `.env`."""
        worktrees = map(admin_folder.worktree_of, admin_folder.list_all(self._worktree.repo.common_dir))
        sources = [layer.source for layer in self._shown() if layer.source.is_relative_to(self.checkout)]
        return secrets.existing(path for path in worktrees if path and any(map(path.is_relative_to, sources)))

    def _holds_hidden(self, folder: Path) -> bool:
        return any(path.is_relative_to(folder) for path in self._hidden)

    @functools.cached_property
    def _hidden(self) -> list[Path]:
        return secrets.named_paths(self._settings.hide, self.checkout)

    def _keep_ignored(self, folders: Sequence[Path]) -> None:
        """The rule that ignores a folder may be only in the user's checkout. The folder must not land even so."""
        if not folders:
            return
        names = [f"./{folder.relative_to(self._worktree.path)}/" for folder in folders]
        listed = self._worktree.git.attempt("check-ignore", "--no-index", "-z", "--stdin", stdin=nul_separated(names))
        for name in set(names).difference(split_nul(listed.out)):
            files.atomic_write(self._worktree.path / name / ".gitignore", "*\n", durable=False)

    def _shown(self) -> list[Layer]:
        return [*self.layers, *self._read_only]

    def _visible(self, hidden: Sequence[Path]) -> list[Layer]:
        """The task may have put a file or a symlink in a folder's place, and the user may have deleted the folder."""
        hidden = [path for path in hidden if not self.checkout.is_relative_to(path)]
        layers = [layer for layer in self._shown() if not any(map(layer.source.is_relative_to, hidden))]
        return [layer for layer in layers if layer.source.is_dir() and make_real(layer.upper)]

    def _is_copied(self, path: Path) -> bool:
        return any((self._worktree.path / name).is_relative_to(path) for name in self._worktree.slot.copied)


def _is_within(path: str, folders: Sequence[str]) -> bool:
    return any(f"{path}/".startswith(f"{folder}/") for folder in folders)


def _is_empty(folder: Path) -> bool:
    return not files.list_folder(folder)


def _secret_names(_: str, names: list[str]) -> list[str]:
    return list(filter(secrets.looks_secret, names))


def _is_small(folder: Path) -> bool:
    # Unlike `rglob`, `os.walk` skips a folder that the user's build deletes meanwhile.
    every_path = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    paths = list(itertools.islice(every_path, _MAX_COPIED_FILES + 1))
    if len(paths) > _MAX_COPIED_FILES:
        return False
    return sum(size for _, size, _, _ in filter(None, map(files.signature, paths))) <= _MAX_COPIED_BYTES
