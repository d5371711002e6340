"""The state that mdfleet keeps about a worktree, in a JSON file beside the worktree."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Slot:
    """The state of one worktree. The field names are the keys of the stored file.

    Attributes:
        lease: The ref of the task that has the worktree.
        base: The commit that the task started from. It is empty while the files do not belong to the task.
        admin: Git's administrative folder for the worktree.
        copied: The files and symlinks that `copy` and `link` put in the worktree.
        made: The files that `setup` wrote and git does not ignore, with their digests.
        installed: The files and folders that `setup` wrote and git ignores.
        stamp: A digest of the last successful `setup` and its inputs.
        leased_at: When the task got the worktree, in nanoseconds.
        setup_times: When each `setup` started and ended, in nanoseconds. The end is 0 if `setup` never ended.
        sandboxed: Whether the worktree was last prepared for a sandbox.
        shown: The folders in which a sandbox shows the checkout's ignored folders, and keeps the changes to them.
    """

    lease: str = ""
    base: str = ""
    admin: str = ""
    copied: list[str] = field(default_factory=list)
    made: dict[str, str] = field(default_factory=dict)
    installed: list[str] = field(default_factory=list)
    stamp: str = ""
    leased_at: int = 0
    setup_times: list[tuple[int, int]] = field(default_factory=list)
    sandboxed: bool = False
    shown: list[str] = field(default_factory=list)
