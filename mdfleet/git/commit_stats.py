"""The files that commits change, with their line counts. Any number of commits takes two git processes."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from mdfleet.git.command import Git, split_nul
from mdfleet.git.trees import Change, TreeEntry


@dataclass(frozen=True)
class FileStat:
    change: Change  # For a renamed file, `change.old` has the old path.
    added: int | None  # This and the next count lines, and are None for a binary file.
    removed: int | None

    @property
    def lines(self) -> int:
        return (self.added or 0) + (self.removed or 0)


def read(git: Git, commits: Iterable[str], bases: Mapping[str, str] | None = None) -> dict[str, list[FileStat]]:
    """Map the full id of each commit to its files. The ids may be abbreviated, and a missing commit is left out.

    A commit whose full id is in `bases` is compared with that base, and not with its parent.
    """
    names = "".join(f"{commit}\n" for commit in commits)
    existing = git("rev-list", "--no-walk", "--ignore-missing", "--stdin", stdin=names)
    bases = bases or {}
    lines = "".join(f"{commit} {bases.get(commit, '')}".strip() + "\n" for commit in existing.split())
    output = git("diff-tree", "--stdin", "--root", "-r", "-M", "-z", "--raw", "--numstat", stdin=lines)

    fields = deque(split_nul(output))
    stats = {}
    while fields:
        commit = fields.popleft()
        stats[commit] = _take_files(fields)
    return stats


def between(git: Git, old: str, new: str) -> list[FileStat]:
    return _take_files(deque(git.fields("diff-tree", "-r", "-M", "-z", "--raw", "--numstat", old, new, "--")))


def parse_raw(output: str) -> list[Change]:
    """Read what `git diff-tree -z --raw` prints."""
    return _take_changes(deque(split_nul(output)))


def _take_files(fields: deque[str]) -> list[FileStat]:
    """Git prints a `--raw` entry for each file, and then a `--numstat` entry for each."""
    return [FileStat(change, *_take_line_counts(fields)) for change in _take_changes(fields)]


def _take_changes(fields: deque[str]) -> list[Change]:
    changes = []
    while fields and fields[0].startswith(":"):
        changes.append(_take_change(fields))
    return changes


def _take_change(fields: deque[str]) -> Change:
    old_mode, mode, old_blob, blob, status = fields.popleft().removeprefix(":").split()
    old_path = path = fields.popleft()
    if status.startswith("R"):
        path = fields.popleft()
    return Change(path, mode, blob, old=TreeEntry(old_path, old_mode, old_blob))


def _take_line_counts(fields: deque[str]) -> tuple[int | None, int | None]:
    added, removed, path = fields.popleft().split("\t", 2)
    if not path:  # A rename's two paths follow as fields of their own.
        fields.popleft()
        fields.popleft()
    if added == "-":
        return None, None
    return int(added), int(removed)
