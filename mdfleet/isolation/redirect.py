"""Finding paths into the user's checkouts in a text, and redirecting them to the same place in a worktree."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection
from functools import cached_property, lru_cache
from pathlib import Path, PurePosixPath

from mdfleet.git import admin_folder
from mdfleet.git.command import Git
from mdfleet.git.worktree import Worktree
from mdfleet.system import files

# A path starts a word, follows a compiler's -I or -L, or is in a URL like file:///a or sqlite:////a.
_PATH_START = r"(?:(?<![\w./~}-])|(?<=-[IL])|(?<=://)|(?<=:///))"
_END_OF_FOLDER_NAME = r"(?![^/\s:;,\"')])"
_REST_OF_PATH = r"(?:/(?:[^\s:;,\"')]| (?![-/]))*)?"
_ABSOLUTE_PATH = re.compile(rf"{_PATH_START}/[^\s:;,\"')]+")


class Redirect:
    """Redirects paths from the user's checkouts to one worktree."""

    def __init__(self, worktree: Worktree) -> None:
        self._worktree = worktree

    def rewrite(self, text: str, always: bool = False) -> str:
        """Redirect the paths in `text`.

        A path that only the checkout has, such as an ignored data folder, is redirected only with `always`.
        """

        def redirect(checkout: Path, rest: str) -> str | None:
            if self._is_internal(checkout, rest):
                return None
            if always or not self._is_only_in_checkout(checkout, rest):
                return f"{self._worktree.path}{rest}"
            return None

        return replace_paths(text, self._checkouts, redirect)

    def checkout_paths(self, text: str) -> list[Path]:
        """List the paths in `text` that lead into a checkout."""
        found: list[Path] = []

        def collect(checkout: Path, rest: str) -> None:
            if not self._is_internal(checkout, rest):
                found.append(Path(f"{checkout}{rest}"))

        replace_paths(text, self._checkouts, collect)
        return found

    @cached_property
    def _checkouts(self) -> set[Path]:
        """The main checkout, and the linked worktrees that the user made."""
        repo = self._worktree.repo
        signature = files.signature(repo.common_dir / "worktrees")
        return {repo.root, *_linked_checkouts(repo.common_dir, signature, pool_folder=self._worktree.path.parent)}

    def _is_internal(self, checkout: Path, rest: str) -> bool:
        """Git's folder and `$MDFLEET_HOME` may lie in a checkout, but are not part of the project."""
        path = Path(f"{checkout}{rest}")
        if path.is_relative_to(checkout / ".git"):
            return True
        mdfleet_home = self._worktree.path.parents[2]
        return path.is_relative_to(mdfleet_home) and not checkout.is_relative_to(mdfleet_home)

    def _is_only_in_checkout(self, checkout: Path, rest: str) -> bool:
        if os.path.lexists(f"{self._worktree.path}{rest}") or not os.path.lexists(f"{checkout}{rest}"):
            return False
        # The work may have deleted or moved a tracked file, and then the checkout's file must not replace it.
        return not Git(checkout).maybe("--literal-pathspecs", "ls-files", "--", f".{rest}")


def replace_paths(text: str, folders: Collection[Path], replacement: Callable[[Path, str], str | None]) -> str:
    """Replace each path in `text` that lies in one of `folders`, even if the path gets there through symlinks.

    `replacement` gets the folder and the rest of the path. It returns None to leave the path as it is.
    """
    folders_by_spelling = {str(folder): folder for folder in folders}
    for spelling, real in _real_paths_in(text).items():
        if real in folders:
            folders_by_spelling[spelling] = real
    present = [spelling for spelling in folders_by_spelling if spelling in text]
    if not present:
        return text

    def replace(match: re.Match[str]) -> str:
        return replacement(folders_by_spelling[match["folder"]], match["rest"]) or match[0]

    longest_first = "|".join(re.escape(spelling) for spelling in sorted(present, key=len, reverse=True))
    pattern = f"{_PATH_START}(?P<folder>{longest_first}){_END_OF_FOLDER_NAME}(?P<rest>{_REST_OF_PATH})"
    return re.sub(pattern, replace, text)


@lru_cache(maxsize=256)  # Every run has nearly the same variables.
def _real_paths_in(text: str) -> dict[str, Path]:
    """Map each absolute path in `text`, and each of its parent folders, to its real path."""
    list_entries = [part for part in re.split("[:\n]", text) if part.startswith("/")]
    spellings: set[str] = set()
    for typed in {*_ABSOLUTE_PATH.findall(text), *list_entries}:
        path = PurePosixPath(typed)
        spellings.update(str(prefix) for prefix in [path, *path.parents[:-1]])
    return {spelling: _real_path(spelling) for spelling in spellings}


def _real_path(path: str) -> Path:
    return Path(os.path.realpath(path.replace("\0", "")))


@lru_cache(maxsize=8)
def _linked_checkouts(common_dir: Path, signature: object, pool_folder: Path) -> list[Path]:
    """List the linked worktrees outside the pool. `signature` is only part of the cache key."""
    worktrees = [admin_folder.worktree_of(admin) for admin in admin_folder.list_all(common_dir)]
    checkouts = [_real_path(str(worktree)) for worktree in worktrees if worktree]
    return [checkout for checkout in checkouts if checkout.parent != pool_folder]
