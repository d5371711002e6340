"""What `git status` says of a worktree."""

from __future__ import annotations

from dataclasses import dataclass, field

from mdfleet.git.command import Git

_FIELDS_BEFORE_PATH = {"1": 8, "u": 10, "?": 1}  # changed, unmerged, untracked
_EVERYTHING = ("--untracked-files=all", "--ignored=matching")
EXECUTABLE, PLAIN, LINK = "100755", "100644", "120000"


@dataclass(frozen=True)
class GitStatus:
    head: str | None  # None on a branch without commits
    entries: dict[str, str]  # git's line for each path that differs from HEAD
    ignored: list[str] = field(compare=False)  # a folder that is ignored as a whole ends in a slash

    @classmethod
    def of(cls, git: Git) -> GitStatus:
        return cls._read(git, *_EVERYTHING, "--ignore-submodules=none")

    @classmethod
    def of_tracked(cls, git: Git) -> GitStatus:
        return cls._read(git, "--untracked-files=no", "--ignore-submodules=none")

    @classmethod
    def without_submodules(cls, git: Git) -> GitStatus:
        return cls._read(git, *_EVERYTHING, "--ignore-submodules=all")

    @classmethod
    def _read(cls, git: Git, *options: str) -> GitStatus:
        lines = git.fields("status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames", *options)
        head = next(line.split()[2] for line in lines if line.startswith("# branch.oid"))
        entries = {line.split(" ", _FIELDS_BEFORE_PATH[line[0]])[-1]: line for line in lines if line[0] not in "#!"}
        ignored = [line[2:] for line in lines if line[0] == "!"]
        return cls(None if head == "(initial)" else head, entries, ignored)

    @property
    def untracked(self) -> list[str]:
        """A nested repository's path ends in a slash."""
        return [path for path, line in self.entries.items() if line[0] == "?"]

    @property
    def staged(self) -> list[str]:
        return [path for path, fields in self._changed.items() if fields[1][0] != "."]

    @property
    def edited(self) -> list[str]:
        """Files with no staged change, and with the mode that the index has."""
        return [path for path, fields in self._changed.items() if fields[1] == ".M" and fields[4] == fields[5]]

    @property
    def executable_in_index_only(self) -> list[str]:
        return [path for path, fields in self._changed.items() if (fields[4], fields[5]) == (EXECUTABLE, PLAIN)]

    @property
    def dirty_submodules(self) -> list[str]:
        return [path for path, fields in self._changed.items() if fields[2][0] == "S" and fields[2][2:] != ".."]

    @property
    def _changed(self) -> dict[str, list[str]]:
        """The fields: `1`, the change's two letters, the submodule state, and the modes in HEAD, index and folder."""
        return {path: line.split(" ", 6) for path, line in self.entries.items() if line[0] == "1"}
