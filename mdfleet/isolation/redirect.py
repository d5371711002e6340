"""Finding paths of the user's checkouts in a text, and turning them to the same place in a worktree."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection
from functools import cached_property, lru_cache
from pathlib import Path, PurePosixPath

from mdfleet.git.command import Git
from mdfleet.git.worktree import Worktree
from mdfleet.system import files

# A path starts a word, follows a compiler's -I or -L, or is in a URL like file:///a or sqlite:////a.
_START = r"(?:(?<![\w./~}-])|(?<=-[IL])|(?<=://)|(?<=:///))"
_END = r"(?![^/\s:;,\"')])"
_REST = r"(?:/(?:[^\s:;,\"')]| (?![-/]))*)?"
_WORD = re.compile(rf"{_START}/[^\s:;,\"')]+")


def substitute(text: str, folders: Collection[Path], replacement: Callable[[Path, str], str | None]) -> str:
    """Replace each path that lies in one of `folders`, however links spell it.

    `replacement` gets the folder and the rest of the path, and returns None to leave the path as it is.
    """
    spellings = {str(folder): folder for folder in folders}
    spellings |= {spelling: real for spelling, real in _leading_paths(text).items() if real in folders}
    present = sorted((spelling for spelling in spellings if spelling in text), key=len, reverse=True)
    if not present:
        return text

    def replace(match: re.Match[str]) -> str:
        return replacement(spellings[match[1]], match[2]) or match[0]

    return re.sub(f"{_START}({'|'.join(map(re.escape, present))}){_END}({_REST})", replace, text)


@lru_cache(maxsize=256)  # every run has nearly the same variables
def _leading_paths(text: str) -> dict[str, Path]:
    """Each path in `text` and each folder on the way to it, with where that really is."""
    typed = {*_WORD.findall(text), *(part for part in re.split("[:\n]", text) if part.startswith("/"))}
    paths = (str(leading) for path in map(PurePosixPath, typed) for leading in [path, *path.parents[:-1]])
    return {path: _real(path) for path in paths}


def _real(path: str) -> Path:
    return Path(os.path.realpath(path.replace("\0", "")))


class Redirect:
    def __init__(self, worktree: Worktree) -> None:
        self._worktree = worktree

    @cached_property
    def _checkouts(self) -> set[Path]:
        """The main one, and the linked worktrees that the user made."""
        admins = self._worktree.repo.common_dir / "worktrees"
        pool = self._worktree.path.parent
        return {self._worktree.repo.root, *_linked_checkouts(admins, files.signature(admins), pool)}

    def text(self, text: str, always: bool = False) -> str:
        """What only the checkout has, such as an ignored data folder, is left as it is unless `always`."""

        def turn(checkout: Path, rest: str) -> str | None:
            if self._is_ours(checkout, rest) or not (always or self._has_twin(checkout, rest)):
                return None
            return f"{self._worktree.path}{rest}"

        return substitute(text, self._checkouts, turn)

    def paths(self, text: str) -> list[Path]:
        """The paths in `text` that lead into a checkout."""
        found: list[Path] = []

        def collect(checkout: Path, rest: str) -> None:
            if not self._is_ours(checkout, rest):
                found.append(Path(f"{checkout}{rest}"))

        substitute(text, self._checkouts, collect)
        return found

    def _is_ours(self, checkout: Path, rest: str) -> bool:
        """Git's folder and `$MDFLEET_HOME` may lie in a checkout, but are no part of it."""
        path, home = Path(f"{checkout}{rest}"), self._worktree.path.parents[2]
        in_home = path.is_relative_to(home) and not checkout.is_relative_to(home)
        return in_home or path.is_relative_to(checkout / ".git")

    def _has_twin(self, checkout: Path, rest: str) -> bool:
        if os.path.lexists(f"{self._worktree.path}{rest}") or not os.path.lexists(f"{checkout}{rest}"):
            return True
        # The work may have deleted or moved it, and then the checkout's must not stand in for it.
        return bool(Git(checkout).maybe("--literal-pathspecs", "ls-files", "--", f".{rest}"))


@lru_cache(maxsize=8)
def _linked_checkouts(admins: Path, signature: object, pool: Path) -> list[Path]:
    """`signature` only tells the cache when to look again."""
    links = (files.read_text(admins / name / "gitdir").strip() for name in files.names_in(admins))
    checkouts = (_real(os.path.dirname(link)) for link in links if os.path.isabs(link))
    return [checkout for checkout in checkouts if checkout.parent != pool]
