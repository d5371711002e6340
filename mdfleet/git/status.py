"""Parsing `git status --porcelain=v2`."""

from __future__ import annotations

from dataclasses import dataclass, field

from mdfleet.git.command import Git
from mdfleet.git.trees import EXECUTABLE, REGULAR

# The first character of a line says what kind of line it is.
_CHANGED = "1"
_UNMERGED = "u"
_UNTRACKED = "?"
_IGNORED = "!"
_FIELDS_BEFORE_PATH = {_CHANGED: 8, _UNMERGED: 10, _UNTRACKED: 1}
_ALL_FILES = ("--untracked-files=all", "--ignored=matching")


@dataclass(frozen=True)
class _ChangedFile:
    """The line for a tracked file that has changed. In each state, a dot means that nothing has changed."""

    path: str
    state: str  # One letter describes the index, and one describes the file.
    submodule_state: str  # For a submodule this is S, then a letter each for its commit, edits and untracked files.
    index_mode: str
    file_mode: str

    @property
    def is_dirty_submodule(self) -> bool:
        return self.submodule_state.startswith("S") and not self.submodule_state.endswith("..")


@dataclass(frozen=True)
class GitStatus:
    """How a checkout differs from its HEAD."""

    head: str | None  # A branch without commits has no head.
    entries: dict[str, str]  # Each path that differs from HEAD maps to git's line for it.
    ignored: list[str] = field(compare=False)  # A folder that is ignored as a whole ends in a slash.

    @classmethod
    def of(cls, git: Git) -> GitStatus:
        return cls._read(git, *_ALL_FILES, "--ignore-submodules=none")

    @classmethod
    def of_tracked(cls, git: Git) -> GitStatus:
        return cls._read(git, "--untracked-files=no", "--ignore-submodules=none")

    @classmethod
    def without_submodules(cls, git: Git) -> GitStatus:
        return cls._read(git, *_ALL_FILES, "--ignore-submodules=all")

    @classmethod
    def _read(cls, git: Git, *options: str) -> GitStatus:
        lines = git.fields("status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames", *options)
        head = None
        entries = {}
        ignored = []
        for line in lines:
            kind = line[0]
            if kind == _IGNORED:
                ignored.append(line[2:])
            elif kind in _FIELDS_BEFORE_PATH:
                path = line.split(" ", _FIELDS_BEFORE_PATH[kind])[-1]
                entries[path] = line
            elif line.startswith("# branch.oid") and not line.endswith("(initial)"):
                head = line.split()[2]
        return cls(head, entries, ignored)

    @property
    def untracked(self) -> list[str]:
        """The untracked paths. A nested repository's path ends in a slash."""
        return [path for path, line in self.entries.items() if line[0] == _UNTRACKED]

    @property
    def staged(self) -> list[str]:
        return [file.path for file in self._changed_files() if not file.state.startswith(".")]

    @property
    def edited(self) -> list[str]:
        """The modified files that have no staged change, and whose mode has not changed."""
        return [file.path for file in self._changed_files() if file.state == ".M" and file.index_mode == file.file_mode]

    @property
    def executable_in_index_only(self) -> list[str]:
        changed = self._changed_files()
        return [file.path for file in changed if file.index_mode == EXECUTABLE and file.file_mode == REGULAR]

    @property
    def dirty_submodules(self) -> list[str]:
        return [file.path for file in self._changed_files() if file.is_dirty_submodule]

    def _changed_files(self) -> list[_ChangedFile]:
        changed = []
        for path, line in self.entries.items():
            if line[0] == _CHANGED:
                _, state, submodule_state, _, index_mode, file_mode, _ = line.split(" ", 6)
                changed.append(_ChangedFile(path, state, submodule_state, index_mode, file_mode))
        return changed
