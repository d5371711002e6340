"""The files as an agent in a fresh worktree would see them, without making the worktree."""

from __future__ import annotations

import contextlib
import os
from collections import defaultdict
from pathlib import Path

from mdfleet.config.layout import home
from mdfleet.doctor.finding import abbreviate_home
from mdfleet.doctor.target_branch import TargetBranch
from mdfleet.git.command import GitError
from mdfleet.system import files

_MAX_LINKS = 40
_MAX_BYTES = 4 * 1024 * 1024


class WorktreeView:
    """A read-only file system.

    Under `root` are the target's files and those that `copy` names. Every other path is read from the real disk.
    Without a target, `root` is empty. In a sandbox, `root` is the checkout's own path, its ignored folders are
    there too, and what `hide` names is not.
    """

    def __init__(self, target: TargetBranch | None) -> None:
        self._target = target
        self._shown: tuple[str, ...] = ()
        self._hidden: list[Path] = []
        if target:
            self.root = target.pool.folder / "worktree"
            if target.settings.sandbox is True:
                self.root = target.repo.root
                self._shown = tuple(f"{folder}/" for folder in target.shown_folders)
                self._hidden = target.hidden
            self._tracked = target.tracked
            self._copied = set(target.copied)
        else:
            self.root = home() / "worktrees/none/worktree"
            self._tracked = {}
            self._copied = set()
        self._children: dict[str, set[str]] = defaultdict(set)
        for path in [*self._tracked, *self._copied, *(folder.removesuffix("/") for folder in self._shown)]:
            while path:
                path, _, name = path.rpartition("/")
                self._children[path].add(name)

    def display_name(self, path: Path) -> str:
        return self._relative(path) or abbreviate_home(path)

    def resolve(self, path: Path) -> Path:
        """Follow every symbolic link in `path`, including those in the repository."""
        resolved = Path("/")
        remaining = list(path.absolute().parts[1:])
        links_followed = 0
        while remaining:
            part = remaining.pop(0)
            candidate = resolved.parent if part == ".." else resolved / part
            destination = self._read_link(candidate)
            if destination and links_followed < _MAX_LINKS:
                remaining = [*(resolved / destination).parts[1:], *remaining]
                resolved = Path("/")
                links_followed += 1
            else:
                resolved = candidate
        return resolved

    def read_text(self, path: Path) -> str:
        """Return an empty string for a file that is missing, unreadable or binary."""
        text = self._read_resolved(self.resolve(path))
        return "" if "\0" in text else text

    def list_folder(self, folder: Path, with_checkout: bool = True) -> list[str]:
        """`with_checkout` adds the names that only the user's checkout has, so that they can be reported."""
        resolved = self.resolve(folder)
        relative = self._relative(resolved)
        names: set[str] = set()
        if relative is not None:
            names.update(self._children[relative])
        if relative is None or with_checkout or self._is_shown(relative):
            with contextlib.suppress(OSError, ValueError):
                names.update(os.listdir(self._in_checkout(resolved) or resolved))
        return sorted(names)

    def is_only_in_checkout(self, path: Path) -> bool:
        """Whether the user's checkout has text in this file, and a worktree would not."""
        resolved = self.resolve(path)
        in_checkout = self._in_checkout(resolved)
        if in_checkout is None or self.read_text(resolved) or self._is_hidden(resolved):
            return False
        return bool(_read_file(in_checkout).strip())

    def _read_resolved(self, path: Path) -> str:
        if self._read_link(path):  # A resolved path is still a link only in a loop of links.
            return ""
        if self._is_hidden(path):
            return ""
        relative = self._relative(path)
        if relative is None or self._is_shown(relative):
            return _read_file(path)
        if self._target and relative in self._copied:
            return _read_file(self._target.repo.root / relative)
        if relative in self._tracked:
            return self._read_blob(relative)
        return ""

    def _read_link(self, path: Path) -> str | None:
        relative = self._relative(path)
        is_on_disk = relative is None or self._is_shown(relative)
        if is_on_disk and os.path.islink(path):
            return os.readlink(path)
        if relative in self._tracked and self._tracked[relative].is_symlink:
            return self._read_blob(relative)
        return None

    def _is_shown(self, relative: str) -> bool:
        return relative not in self._tracked and f"{relative}/".startswith(self._shown)

    def _is_hidden(self, path: Path) -> bool:
        """The project is shown even inside a hidden folder."""
        hidden = self._hidden
        if path.is_relative_to(self.root):
            hidden = [folder for folder in hidden if not self.root.is_relative_to(folder)]
        return any(map(path.is_relative_to, hidden))

    def _read_blob(self, path: str) -> str:
        assert self._target
        try:
            return os.fsdecode(self._target.repo.read_blob(self._tracked[path].blob))
        except GitError:  # The path is a submodule.
            return ""

    def _in_checkout(self, path: Path) -> Path | None:
        """The same path in the user's checkout, if `path` is in the worktree."""
        relative = self._relative(path)
        if self._target is None or relative is None:
            return None
        return self._target.repo.root / relative

    def _relative(self, path: Path) -> str | None:
        """The path within the worktree, which is empty for `root`. None if `path` is outside."""
        if not path.is_relative_to(self.root):
            return None
        return "/".join(path.relative_to(self.root).parts)


def _read_file(path: Path) -> str:
    with contextlib.suppress(OSError):
        if os.path.isfile(path):
            data, _ = files.read_up_to(path, _MAX_BYTES)
            return data.decode(errors="replace")
    return ""
