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


@dataclass
class GitStatus:
    """How a checkout differs from its HEAD. A nested repository, or a folder that is ignored whole, ends in a slash."""

    head: str | None = None  # A branch without commits has no head.
    entries: dict[str, str] = field(default_factory=dict)  # Each path that differs from HEAD maps to git's line for it.
    ignored: list[str] = field(default_factory=list)
    untracked: list[str] = field(default_factory=list)
    staged: list[str] = field(default_factory=list)
    edited: list[str] = field(default_factory=list)  # These files are modified, but not staged, and keep their mode.
    executable_in_index_only: list[str] = field(default_factory=list)
    dirty_submodules: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, git: Git, *, untracked: bool = True, submodules: bool = True) -> GitStatus:
        """Run `git status`. Without `untracked`, ignored files are left out too."""
        options = ["--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames"]
        if untracked:
            options += ["--untracked-files=all", "--ignored=matching"]
        else:
            options.append("--untracked-files=no")
        options.append("--ignore-submodules=none" if submodules else "--ignore-submodules=all")
        status = cls()
        for line in git.fields("status", *options):
            kind = line[0]
            if kind == _IGNORED:
                status.ignored.append(line[2:])
            elif kind in _FIELDS_BEFORE_PATH:
                path = line.split(" ", _FIELDS_BEFORE_PATH[kind])[-1]
                status.entries[path] = line  # After `git rm --cached` a path has two lines, and the last one counts.
            elif line.startswith("# branch.oid") and not line.endswith("(initial)"):
                status.head = line.split()[2]
        for path, line in status.entries.items():
            if line[0] == _UNTRACKED:
                status.untracked.append(path)
            elif line[0] == _CHANGED:
                status._classify_change(path, line)
        return status

    def _classify_change(self, path: str, line: str) -> None:
        # `state` has a letter for the index and one for the file. A submodule's `submodule_state` is S, and then a
        # letter each for its commit, its edits and its untracked files. In both, a dot means that nothing has changed.
        _, state, submodule_state, _, index_mode, file_mode, _ = line.split(" ", 6)
        if not state.startswith("."):
            self.staged.append(path)
        if state == ".M" and index_mode == file_mode:
            self.edited.append(path)
        if index_mode == EXECUTABLE and file_mode == REGULAR:
            self.executable_in_index_only.append(path)
        if submodule_state.startswith("S") and not submodule_state.endswith(".."):
            self.dirty_submodules.append(path)
