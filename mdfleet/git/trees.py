"""The entries of a git tree, and a change to an entry."""

from __future__ import annotations

from dataclasses import dataclass

ABSENT = "000000"
REGULAR = "100644"
EXECUTABLE = "100755"
SYMLINK = "120000"
GITLINK = "160000"


@dataclass(frozen=True)
class TreeEntry:
    """What a tree or an index holds at a path. If `mode` is ABSENT, it holds nothing there."""

    path: str
    mode: str
    blob: str

    @property
    def deleted(self) -> bool:
        return self.mode == ABSENT

    @property
    def is_blob(self) -> bool:
        """Whether the path holds a file or a symlink."""
        return self.mode not in (ABSENT, GITLINK)

    @property
    def is_file(self) -> bool:
        return self.mode in (REGULAR, EXECUTABLE)


@dataclass(frozen=True)
class Change(TreeEntry):
    """A path's entry in the newer of two trees, along with its entry in the older tree."""

    old: TreeEntry

    @property
    def old_blob(self) -> str:
        """The blob that the path held before. It is empty if the path is new, or was a submodule."""
        return self.old.blob if self.old.is_blob else ""
