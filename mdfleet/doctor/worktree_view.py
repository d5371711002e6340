"""The files as an agent in a fresh worktree would see them, without making the worktree."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

from mdfleet.config.layout import home
from mdfleet.doctor.finding import shown
from mdfleet.doctor.subject import Site
from mdfleet.system import files

_SYMLINK = "120000"
_MAX_LINKS = 40
_MAX_BYTES = 4 * 1024 * 1024


class WorktreeView:
    """Under `root` are the target's files and those in `copy`; everywhere else is the real disk."""

    def __init__(self, site: Site | None) -> None:
        self._site = site
        self._tree = site.tree if site else {}
        self._copied = set(site.copied if site else ())
        self._folders: dict[str, set[str]] = {}
        for path in [*self._tree, *self._copied]:
            while path:
                path, _, name = path.rpartition("/")
                self._folders.setdefault(path, set()).add(name)
        self._blobs: dict[str, str] = {}
        self.root = (site.pool.folder if site else home() / "worktrees/none") / "worktree"

    def name(self, path: Path) -> str:
        return self._inside(path) or shown(path)

    def real(self, path: Path) -> Path:
        """With every link followed, those in the repository included."""
        done, left, links = Path("/"), list(path.absolute().parts[1:]), 0
        while left:
            step = done.parent if left[0] == ".." else done / left[0]
            if links < _MAX_LINKS and (target := self._link(step)):
                done, left, links = Path("/"), [*(done / target).parts[1:], *left[1:]], links + 1
            else:
                done, left = step, left[1:]
        return done

    def text(self, path: Path) -> str:
        """Nothing for what is missing, unreadable or not text."""
        real = self.real(path)
        inside = self._inside(real)
        if self._link(real):  # a loop of links
            text = ""
        elif inside is None:
            text = _read(real)
        elif self._site and inside in self._copied:
            text = _read(self._site.pool.repo.root / inside)
        else:
            text = self._blob(inside) if inside in self._tree else ""
        return "" if "\0" in text else text

    def names(self, folder: Path, checkout: bool = True) -> list[str]:
        """With `checkout`, also those that only the person's checkout has: see `left_behind`."""
        real = self.real(folder)
        inside = self._inside(real)
        found = set() if inside is None else set(self._folders.get(inside, ()))
        with contextlib.suppress(OSError, ValueError):
            found.update(os.listdir(self._in_checkout(real) or real) if checkout or inside is None else ())
        return sorted(found)

    def left_behind(self, path: Path) -> str | None:
        """The file's name, if the person's checkout has it and a worktree would not."""
        real = self.real(path)
        own = self._in_checkout(real)
        return self.name(real) if own and not self.text(real) and _read(own).strip() else None

    def _in_checkout(self, path: Path) -> Path | None:
        inside = self._inside(path)
        return self._site.pool.repo.root / inside if self._site and inside is not None else None

    def _inside(self, path: Path) -> str | None:
        return "/".join(path.relative_to(self.root).parts) if path.is_relative_to(self.root) else None

    def _link(self, path: Path) -> str | None:
        if (inside := self._inside(path)) is not None:
            return self._blob(inside) if inside in self._tree and self._tree[inside][0] == _SYMLINK else None
        return os.readlink(path) if os.path.islink(path) else None

    def _blob(self, path: str) -> str:
        if path not in self._blobs and self._site:
            self._blobs[path] = self._site.pool.repo.git.attempt("cat-file", "blob", self._tree[path][1]).out
        return self._blobs[path]


def _read(path: Path) -> str:
    with contextlib.suppress(OSError):
        if os.path.isfile(path):
            return files.read_whole(path, _MAX_BYTES)[0].decode(errors="replace")
    return ""
